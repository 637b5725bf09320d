// How one frame differs from a typical one: node by node, against the median over frames.

import { entry, indices, knownValues, percentile } from "lib/arrays.js";
import { OVERLAPS, flags } from "data/capture.js";
import { items, measures } from "data/measures.js";
import { nodes, parent, wholeTree } from "data/tree.js";
import { isSelfUnknown } from "data/self.js";

/** Medians are taken over at most this many frames, which keeps a click quick however long the capture. */
const MAX_REFERENCE_FRAMES = 255;

/** A node's sums in one frame: the self value of each measure in turn, then these. NaN where one call lacks it. */
export const CALLS = measures.length;
export const ITEMS = measures.length + 1;
const NO_CALLS = new Float64Array(ITEMS + 1);

/**
 * A call that the filter hides counts as part of the nearest one around it that passes, so that the sums explain the
 * chart of frames.
 * @param {import("query/frames.js").Frames} frames @param {number} frame @param {import("query/filter.js").Filter} filter
 */
function sumsByNode(frames, frame, filter) {
  const rows = filter.keep(frames.rowsOf(frame));
  /** @type {Map<number, Float64Array>} */
  const byNode = new Map();
  /** @param {number} row */
  const sumsOf = (row) => entry(byNode, wholeTree.nodeOfRow[row], () => NO_CALLS.slice());
  /** @type {Set<Float64Array>} */
  const unknown = new Set();
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    let holder = parent[row];
    while (holder >= 0 && filter.refusedBy[holder]) holder = parent[holder];
    const sums = sumsOf(row);
    const outer = holder >= 0 && frames.frameOfRow[holder] === frame ? sumsOf(holder) : null;
    for (let m = 0; m < CALLS; m++) {
      sums[m] += measures[m].values[row];
      if (outer) outer[m] -= measures[m].values[row];
    }
    sums[CALLS]++;
    sums[ITEMS] += items.values[row];
    if (isSelfUnknown[row]) unknown.add(sums);
    if (outer && flags[row] & OVERLAPS) unknown.add(outer);
  }
  for (const sums of byNode.values())
    for (let m = 0; m < CALLS; m++) sums[m] = unknown.has(sums) ? NaN : Math.max(0, sums[m]);
  return byNode;
}

/** Steps by the golden ratio, so that a spike in every nth frame is picked no more than its share. @param {Uint32Array} all */
function spreadOver(all) {
  if (all.length <= MAX_REFERENCE_FRAMES) return [...all];
  return Array.from({ length: MAX_REFERENCE_FRAMES }, (_, i) => all[Math.floor(((i * 0.6180339887) % 1) * all.length)]);
}

export class Typical {
  /** @param {import("query/frames.js").Frames} frames @param {import("query/filter.js").Filter} filter */
  constructor(frames, filter) {
    this.frames = frames;
    this.filter = filter;
    this.listed = frames.listed(filter);
    const reference = spreadOver(this.listed.filter((frame) => !frames.hasGap[frame]));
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
