// How one frame differs from a typical one: node by node, against the median over frames.

import { about } from "data/about.js";
import { nodeIndex, parent } from "data/calls.js";
import { items, measures } from "data/measures.js";
import { nodes } from "data/tree.js";
import { entry, indices, knownValues, percentile } from "lib/arrays.js";
import { listedFrames } from "query/series.js";

/** Medians are taken over at most this many frames, which keeps a click quick however long the capture. */
const MAX_REFERENCE_FRAMES = 255;

/** A node's sums in one frame: the self of each measure in turn, then these two. A sum is NaN if a call lacks it. */
export const CALLS = measures.length;
export const ITEMS = measures.length + 1;
const NO_CALLS = new Float64Array(ITEMS + 1);

/** @typedef {import("data/frames.js").Frames} Frames @typedef {import("query/filter.js").Filter} Filter */

/** Whether a call's sums include the calls inside it that are hidden, so that they explain the filtered chart.
 * @param {Filter} filter */
export const includesHidden = (filter) => filter.isActive || Boolean(about.filter);

/** @param {Frames} frames @param {number} frame @param {Filter} filter */
function sumsByNode(frames, frame, filter) {
  /** @type {Map<number, Float64Array>} */
  const byNode = new Map();
  /** @param {number} row */
  const sumsOf = (row) => entry(byNode, nodeIndex[row], () => NO_CALLS.slice());
  for (const row of filter.keep(frames.rowsOf(frame))) {
    const sums = sumsOf(row);
    let holder = parent[row];
    while (holder >= 0 && filter.isHidden[holder]) holder = parent[holder];
    for (let m = 0; m < CALLS; m++) {
      const { values, self } = measures[m];
      sums[m] += includesHidden(filter) && self[row] >= 0 ? values[row] : self[row];
      if (includesHidden(filter) && frames.frameOfRow[holder] === frame) sumsOf(holder)[m] -= values[row];
    }
    sums[CALLS]++;
    sums[ITEMS] += items.values[row];
  }
  for (const sums of byNode.values()) sums.forEach((sum, field) => (sums[field] = Math.max(0, sum)));
  return byNode;
}

/** Steps by the golden ratio, so that a spike in every nth frame is picked no more than its share. @param {Uint32Array} all */
function spreadOver(all) {
  if (all.length <= MAX_REFERENCE_FRAMES) return [...all];
  return Array.from({ length: MAX_REFERENCE_FRAMES }, (_, i) => all[Math.floor(((i * 0.6180339887) % 1) * all.length)]);
}

export class Typical {
  /** @param {Frames} frames @param {Filter} filter */
  constructor(frames, filter) {
    this.frames = frames;
    this.filter = filter;
    this.listed = listedFrames(frames, filter);
    const reference = spreadOver(this.listed.filter((frame) => !frames.isIncomplete[frame]));
    this.frameCount = reference.length;

    /** @type {Map<number, Float64Array[]>} */
    const seen = new Map();
    for (const frame of reference)
      for (const [node, sums] of sumsByNode(frames, frame, filter)) entry(seen, node, () => []).push(sums);

    /** The median of each sum, for each node that has calls in a typical frame. @type {Map<number, Float64Array>} */
    this.medians = new Map();
    const everyFrame = indices(reference.length);
    for (const [node, inFrames] of seen) {
      if (inFrames.length * 2 <= reference.length) continue;
      /** @param {number} field */
      const column = (field) => new Float64Array(reference.length).map((_, i) => (inFrames[i] ?? NO_CALLS)[field]);
      this.medians.set(
        node,
        NO_CALLS.map((_, field) => percentile(knownValues(column(field), everyFrame), 50)),
      );
    }
  }

  /** Each node with calls in this frame or a typical one. @param {number} frame */
  against(frame) {
    const own = sumsByNode(this.frames, frame, this.filter);
    return [...new Set([...own.keys(), ...this.medians.keys()])].map((index) => ({
      node: nodes[index],
      here: own.get(index) ?? NO_CALLS,
      typical: this.medians.get(index) ?? NO_CALLS,
    }));
  }
}
