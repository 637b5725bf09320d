// The times that threads were off the CPU, as export/page_waits.c writes them. A wait is a row number.

import { about } from "data/about.js";
import { fileShifts } from "data/calls.js";
import { firstWhere, groupRows, sortRows } from "lib/arrays.js";
import { readValues } from "lib/columns.js";
import { visible } from "lib/format.js";

/** The kinds. page_waits.c defines them. A row that is NOT_KNOWN stands for a time in which waits may be missing. */
export const [BLOCKED, PREEMPTED, NOT_KNOWN] = [0, 1, 2];

const [threads, starts, lengths, kinds, isOpen, readyAfter, reasons, others, otherThreads, otherPaths, otherLabels] =
  readValues("waits");
const thread = new Int32Array(threads);
const begin = starts.map((time, wait) => time + fileShifts[about.threads[thread[wait]].file]);

/** The other thread is the one that woke a blocked thread, or that took the CPU of a preempted one. */
export const waits = {
  count: thread.length,
  thread,
  begin,
  end: begin.map((time, wait) => time + lengths[wait]),
  length: lengths,
  kind: kinds,
  /** 1 if it lasted to the end of the recording. */
  isOpen,
  /** -1 unless it is a thread of this program. */
  otherThread: new Int32Array(otherThreads).map((index) => index - 1),
  /** From then on it waited only for a CPU. That is when the other thread acted. */
  ready: readyAfter.map((after, wait) => begin[wait] + after),
  /** The label of the innermost call that the other thread was in, or -1. */
  otherLabel: new Int32Array(otherLabels).map((index) => index - 1),
};

/** Why it was blocked, or "" if that is not known. @param {number} wait */
export const reasonOfWait = (wait) => about.waitTexts[reasons[wait]];
/** Who woke it or took its CPU, in words, or "" if that is not known. @param {number} wait */
export const otherOfWait = (wait) => visible(about.waitTexts[others[wait]]);
/** The calls that the other thread was in, or "". @param {number} wait */
export const otherPathOfWait = (wait) => visible(about.waitTexts[otherPaths[wait]]);

/** @param {(kind: number) => boolean} isWanted */
function byThread(isWanted) {
  const unsorted = groupRows(
    thread.map((index, wait) => (isWanted(kinds[wait]) ? index : -1)),
    about.threads.length,
  );
  return about.threads.map((_, index) => sortRows(unsorted(index), begin));
}

/** Both are in order of time. The waits of one thread do not overlap. */
export const waitsOfThread = byThread((kind) => kind !== NOT_KNOWN);
export const lostWaitsOfThread = byThread((kind) => kind === NOT_KNOWN);

/** The length of all earlier waits of the same thread. */
const earlierNs = new Float64Array(waits.count);
for (const own of waitsOfThread)
  for (let i = 1; i < own.length; i++) earlierNs[own[i]] = earlierNs[own[i - 1]] + lengths[own[i - 1]];

/** How long a thread had been off the CPU by then. @param {Uint32Array} own its waits @param {number} time */
export function waitedBy(own, time) {
  const last = own[firstWhere(own.length, (i) => begin[own[i]] > time) - 1];
  return last === undefined ? 0 : earlierNs[last] + Math.min(lengths[last], time - begin[last]);
}
