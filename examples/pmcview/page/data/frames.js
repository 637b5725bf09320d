// The ways to cut the capture into frames, as export/page_frames.c writes them.

import { about } from "data/about.js";
import { fileShifts } from "data/calls.js";
import { shownLabel } from "data/tree.js";
import { entry, firstWhere, groupRows } from "lib/arrays.js";
import { readTable, readValues } from "lib/columns.js";
import { visible } from "lib/format.js";

/** What the menu calls each way. */
export const sourceNames = about.frameSources.map(({ kind, label }) =>
  kind === "label"
    ? `call of “${shownLabel(label)}”`
    : { mark: "frame mark", tag: "tag", slice: "slice of time" }[kind],
);

export class Frames {
  /** @param {number} source */
  constructor(source) {
    const { kind, label, note } = about.frameSources[source];
    const [files, from, to, numbers, isTagged, hasLoss, isIncomplete, isUnfinished] = readTable(`frames-${source}`);
    this.source = source;
    /** Whether each has a start and an end of its own, on one thread. */
    this.areTimed = kind === "label" || kind === "mark";
    this.noun = kind === "label" ? shownLabel(label) : kind === "mark" ? "frame" : kind;
    this.note = visible(note);
    this.length = files.values.length;
    this.file = files.values;
    this.from = from.values.map((time, frame) => time + fileShifts[files.values[frame]]);
    this.to = to.values.map((time, frame) => time + fileShifts[files.values[frame]]);
    this.numbers = numbers;
    /** 1 where the frame's number is its tag. */
    this.isTagged = isTagged.values;
    /** 1 where calls were lost. */
    this.hasLoss = new Uint8Array(hasLoss.values);
    /** 1 where calls may be missing: by a loss, a pause or the end of the recording. */
    this.isIncomplete = new Uint8Array(isIncomplete.values);
    /** 1 where the frame hung, so that it ends only because the capture does. */
    this.isUnfinished = new Uint8Array(isUnfinished.values);
    /** -1 for a call that is in no frame. */
    this.frameOfRow = new Int32Array(readValues(`frame-of-row-${source}`)[0]).map((place) => place - 1);
    /** Where a call may hold work that another holds too: bit 0 for its wall time, and bit 1 for the other measures. */
    this.countedTwice = new Uint8Array(this.frameOfRow.length);
    /** 1 where a frame's mark lies inside a call, so that the calls in it count in frames of their own. */
    this.isSplit = new Uint8Array(this.frameOfRow.length);
    const [rows, bits, isSplit] = readValues(`exceptions-${source}`);
    rows.forEach((row, i) => ([this.countedTwice[row], this.isSplit[row]] = [bits[i], isSplit[i]]));
    this.rowsOf = groupRows(this.frameOfRow, this.length);
  }

  /** The last frame begun by then, or -1. @param {number} time */
  at(time) {
    return firstWhere(this.length, (frame) => this.from[frame] > time) - 1;
  }

  /** @param {number} frame */
  number(frame) {
    return String(this.numbers.key(frame) ?? "");
  }

  /** @param {number} frame */
  name(frame) {
    return `${this.noun} ${this.number(frame)}`;
  }
}

/** @type {Map<number, Frames>} */
const decoded = new Map();

/** Decodes a source's tables on first use. @param {number} source */
export const framesOf = (source) => entry(decoded, source, () => new Frames(source));
