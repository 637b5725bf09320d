// The captures as html_data.c wrote them. A result is a row number, the same in every array here.

import { groupRows, indices, keepRows, sortRows } from "lib/arrays.js";
import { readTable } from "lib/columns.js";
import { byId } from "lib/dom.js";
import { fileName, visible } from "lib/format.js";

/**
 * @typedef {object} CaptureFile
 * @property {string} path
 * @property {string} machine
 * @property {string} message from start-up
 * @property {number} counterMask
 * @typedef {{ file: number, id: number, name: string }} Thread
 * @typedef {{ name: string, portable: string, isTime: boolean }} Counter
 * @typedef {object} Share see pmctrace_share
 * @property {string} name
 * @property {string} verdict
 * @property {string} advice
 * @property {number} part
 * @property {number} whole
 * @property {number} least
 * @property {number} threshold
 * @typedef {object} Site an address; a text is empty where it is not known
 * @property {string} module
 * @property {string} offset
 * @property {string} function or words that stand in for its name
 * @property {string} inlined the function inlined there, to which source and line belong
 * @property {string} source
 * @property {number} line
 * @property {string} callSource where that was called
 * @property {number} callLine
 * @property {string} instruction
 * @property {string} previous the instruction before it
 * @typedef {object} Change of one label in one measure
 * @property {string} label
 * @property {string} measure
 * @property {string} per what before and after are means of: "frame" or "call"
 * @property {boolean} isWhole it is of the whole frame, and no label
 * @property {number} before
 * @property {number} after
 * @property {number} noise
 * @property {boolean} hasNoise
 * @property {boolean} isSame within the noise
 * @property {number} callsBefore
 * @property {number} callsAfter
 * @property {string} verdict
 * @property {string} excuse why it does not fail, though it grew
 * @property {number} direction 1 if worse beyond the noise, -1 if better, else 0
 * @property {boolean} fails
 * @typedef {object} BaselineRow of the baseline's tree, whose parent is the latest with one less depth
 * @property {string} label
 * @property {number} depth
 * @property {number} calls
 * @property {(number | null)[]} totals wall time, CPU time, then this capture's counters; null unless every call had it
 * @typedef {object} Baseline
 * @property {string[]} paths
 * @property {BaselineRow[]} rows
 * @property {Change[]} changes
 * @property {string[]} notes
 * @property {string[]} gapNotes
 * @property {string[]} warnings
 * @typedef {object} About
 * @property {number} results
 * @property {number} frames
 * @property {boolean} areFramesTags
 * @property {string} frameLabel
 * @property {string} frameNote which thread's frames were taken, if several mark them
 * @property {number} samples
 * @property {number} stacks
 * @property {number} steps in all the stacks
 * @property {boolean} hasCallers
 * @property {string} cutName stands for the callers that a cut stack lacks
 * @property {CaptureFile[]} files
 * @property {Thread[]} threads
 * @property {Counter[]} counters
 * @property {Share[]} shares
 * @property {string[]} labels
 * @property {string[]} statuses
 * @property {string[]} reasons why a result is not OK, and the remedy
 * @property {string[]} gapNotes the same, once for each cause
 * @property {string[]} warnings
 * @property {number} emptyNs what an empty bracket shows, or 0
 * @property {number} nearEmptyFactor a median up to so many times that is near it
 * @property {string} filter as typed on the command line
 * @property {boolean} picksWork that filter is by label or thread, or during a label
 * @property {Site[]} sites
 * @property {string[]} siteNotes why names, instructions or callers are missing
 * @property {Baseline} [baseline]
 */

/** @type {About} */
export const about = JSON.parse(byId("about").textContent ?? "");
export const count = about.results;
/** @param {string} text */
export const shownLabel = (text) => (text === "" ? "(no label)" : visible(text));
export const labels = about.labels.map(shownLabel);
export const [OK, LOST, PARTIAL, EXPIRED, MISUSE, OFF] = ["OK", "LOST", "PARTIAL", "EXPIRED", "MISUSE", "OFF"].map(
  (name) => about.statuses.indexOf(name),
);
/** A result's own flags, then those that html_results.c adds. */
export const [OVERLAPS, LOST_CHILD, SUSPENDED, HAS_CPU_TIME, IS_GAP] = [1, 2, 4, 64, 128];

const table = readTable("results", count, 12 + about.counters.length);
export const [label, thread, reason] = table.splice(0, 3).map(({ values }) => new Int32Array(values));
/** isLeftOut has a bit for each filter on the command line that hides a bracket. It is here for the sake of others. */
export const [status, flags, isLeftOut] = table.splice(0, 3).map(({ values }) => new Uint8Array(values));
const [start, wall, cpu, switches, tag, items, ...counters] = table;
export const columns = { start, wall, cpu, switches, tag, items, counters };

/** Whether it stands for brackets that gave no result. @param {number} row */
export const isGap = (row) => (flags[row] & IS_GAP) !== 0;
/** Whether it is a bracket that ended, even if its counts are not OK. @param {number} row */
export const hasTimes = (row) => status[row] === OK || status[row] === LOST || status[row] === PARTIAL;
/** A bracket in which the recording ended is not OK, and yet no fault. @param {number} row */
export const isFault = (row) => status[row] !== OK && status[row] !== OFF;
/** @param {number} row */
export const statusText = (row) => (status[row] === OFF ? "still open" : about.statuses[status[row]]);
/** @param {number} row */
export const reasonOf = (row) => about.reasons[reason[row]];
/** @param {number} row */
export const fileOf = (row) => about.threads[thread[row]].file;

export const notOk = keepRows(indices(count), (row) => status[row] !== OK).slice();
export const faults = keepRows(notOk, isFault);

/** When each result began and ended, with the files laid end to end because their clocks are unrelated. */
export const begin = start.values.slice();
export const end = begin.map((time, row) => time + wall.values[row]);

/** The frames that pmcview found, on their files' own clocks. */
export const foundFrames = (() => {
  const [files, from, to, numbers, areTagged, brackets] = readTable("frames", about.frames, 6);
  return Array.from(files.values, (file, i) => ({
    from: from.values[i],
    to: to.values[i],
    file,
    bracket: brackets.values[i] - 1,
    tag: areTagged.values[i] ? numbers.key(i) : null,
    number: numbers.key(i),
  }));
})();

/** Those that could be anywhere in their file. */
export const untimedGaps = new Set(keepRows(notOk, (row) => isGap(row) && end[row] === 0));

/** Moves each file to the end of the one before. Returns by how much. */
function layFilesEndToEnd() {
  const spans = about.files.map(() => ({ from: Infinity, to: 0, shift: 0 }));
  const spanOfThread = about.threads.map(({ file }) => spans[file]);
  for (let row = 0; row < count; row++) {
    if (isLeftOut[row] || (isGap(row) && untimedGaps.has(row))) continue;
    const span = spanOfThread[thread[row]];
    if (begin[row] < span.from) span.from = begin[row];
    if (end[row] > span.to) span.to = end[row];
  }
  for (const { file, from, to } of foundFrames) {
    spans[file].from = Math.min(spans[file].from, from);
    spans[file].to = Math.max(spans[file].to, to);
  }
  let used = 0;
  for (const span of spans) {
    span.from = Math.min(span.from, span.to);
    span.shift = used;
    used += span.to + (spans.length > 1 ? 1 : 0); // so that no instant is in two files
  }
  for (let row = 0; row < count; row++) {
    const { from, to, shift } = spanOfThread[thread[row]];
    const couldBeAnywhere = isGap(row) && untimedGaps.has(row);
    begin[row] = shift + (couldBeAnywhere ? from : begin[row]);
    end[row] = shift + (couldBeAnywhere || status[row] === OFF ? to : end[row]);
  }
  return { shifts: spans.map(({ shift }) => shift), from: spans[0].from, to: used };
}

const layout = layFilesEndToEnd();
export const fileShifts = layout.shifts;
export const extent = { from: layout.from, to: Math.max(layout.to, layout.from + 1) };

/** In end order. */
export const rowsOfThread = groupRows(thread, about.threads.length);
about.threads.forEach((_, index) => sortRows(rowsOfThread(index), end));

/** Those that have brackets. */
export const activeThreads = [...about.threads.keys()].filter((index) =>
  rowsOfThread(index).some((row) => !isGap(row) && !isLeftOut[row]),
);

export const threadNames = about.threads.map(({ file, id, name }) => {
  const own = name ? `${visible(name)} (${id})` : id ? `thread ${id}` : "thread not known";
  return about.files.length > 1 ? `${own} in ${fileName(about.files[file].path)}` : own;
});
