// How one frame differs from a typical one: node by node, against the median over frames.

import { entry, indices, knownValues, percentile } from "arrays.js";
import { items, measures } from "measures.js";
import { hasUnknownChild, nodeOfRow, nodes } from "nesting.js";

/** Medians are taken over at most this many frames, which keeps a click quick however long the capture. */
const MAX_REFERENCE_FRAMES = 255;

/** A node's sums in one frame: the self value of each measure in turn, then these. NaN where one call lacks it. */
export const CALLS = measures.length;
export const ITEMS = measures.length + 1;
const NO_CALLS = new Float64Array(ITEMS + 1);

/** @param {Uint32Array} rows */
function sumsByNode(rows) {
  const selves = measures.map((measure) => measure.self);
  const makeSums = () => NO_CALLS.slice();
  /** @type {Map<number, Float64Array>} */
  const byNode = new Map();
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    const sums = entry(byNode, nodeOfRow[row], makeSums);
    for (let m = 0; m < CALLS; m++) sums[m] += hasUnknownChild[row] ? NaN : selves[m][row];
    sums[CALLS]++;
    sums[ITEMS] += items.values[row];
  }
  return byNode;
}

/** Steps by the golden ratio, so that a spike in every nth frame is picked no more than its share. @param {Uint32Array} all */
function spreadOver(all) {
  if (all.length <= MAX_REFERENCE_FRAMES) return [...all];
  return Array.from({ length: MAX_REFERENCE_FRAMES }, (_, i) => all[Math.floor(((i * 0.6180339887) % 1) * all.length)]);
}

export class Typical {
  /** @param {import("frames.js").Frames} frames */
  constructor(frames) {
    this.frames = frames;
    const reference = spreadOver(indices(frames.length).filter((frame) => !frames.hasGap[frame]));
    this.frameCount = reference.length;

    /** @type {Map<number, Float64Array[]>} */
    const seen = new Map();
    for (const frame of reference)
      for (const [node, sums] of sumsByNode(frames.rowsOf(frame))) entry(seen, node, () => []).push(sums);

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
    const own = sumsByNode(this.frames.rowsOf(frame));
    return [...new Set([...own.keys(), ...this.medians.keys()])].map((index) => ({
      node: nodes[index],
      here: own.get(index) ?? NO_CALLS,
      typical: this.medians.get(index) ?? NO_CALLS,
    }));
  }
}
