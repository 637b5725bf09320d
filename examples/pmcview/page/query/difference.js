// Adds up one measure in a frame and in a typical one, node by node. It serves the measures, filters and kinds of
// frame for which the page holds no answer in words, and it names no causes.

import { about } from "data/about.js";
import { begin, end, nodeIndex, parent } from "data/calls.js";
import { callsOf, nodes } from "data/tree.js";
import { entry, indices, knownValues, percentile } from "lib/arrays.js";
import { listedFrames } from "query/series.js";

/** Medians are taken over at most this many frames, which keeps a click quick however long the capture. */
const MAX_REFERENCE_FRAMES = 255;

/** @typedef {import("data/frames.js").Frames} Frames @typedef {import("query/filter.js").Filter} Filter */

/** Whether a call's sum includes the calls inside it that are hidden, so that it explains the filtered chart.
 * @param {Filter} filter */
export const includesHidden = (filter) => filter.isActive || Boolean(about.filter);

/** Steps by the golden ratio, so that a spike in every nth frame is picked no more than its share. @param {Uint32Array} all */
function spreadOver(all) {
  if (all.length <= MAX_REFERENCE_FRAMES) return [...all];
  return Array.from({ length: MAX_REFERENCE_FRAMES }, (_, i) => all[Math.floor(((i * 0.6180339887) % 1) * all.length)]);
}

export class Typical {
  /** @param {Frames} frames @param {Filter} filter @param {import("data/measures.js").Measure} measure */
  constructor(frames, filter, measure) {
    this.frames = frames;
    this.filter = filter;
    this.measure = measure;
    this.listed = listedFrames(frames, filter);
    const reference = spreadOver(this.listed.filter((frame) => !frames.isIncomplete[frame]));
    this.frameCount = reference.length;

    /** @type {Map<number, number[]>} */
    const seen = new Map();
    for (const frame of reference) for (const [node, sum] of this.sumsIn(frame)) entry(seen, node, () => []).push(sum);

    /** For each node that has calls in a typical frame. @type {Map<number, number>} */
    this.medians = new Map();
    for (const [node, sums] of seen) {
      if (sums.length * 2 <= reference.length) continue;
      const inEveryFrame = new Float64Array(reference.length);
      inEveryFrame.set(sums);
      this.medians.set(node, percentile(knownValues(inEveryFrame, indices(reference.length)), 50));
    }
  }

  /** Each node's self, or NaN if a call lacks it. @param {number} frame */
  sumsIn(frame) {
    const { frames, filter } = this;
    const { values, self } = this.measure;
    /** @type {Map<number, number>} */
    const sums = new Map();
    /** @param {number} row @param {number} amount */
    const add = (row, amount) => sums.set(nodeIndex[row], (sums.get(nodeIndex[row]) ?? 0) + amount);
    /** @param {number} row */
    const addsWhole = (row) => includesHidden(filter) && !frames.isSplit[row];
    for (const row of filter.keep(frames.rowsOf(frame))) {
      let holder = parent[row];
      while (holder >= 0 && filter.isHidden[holder]) holder = parent[holder];
      add(row, addsWhole(row) && self[row] >= 0 ? values[row] : self[row]);
      if (addsWhole(holder) && frames.frameOfRow[holder] === frame) add(holder, -values[row]);
    }
    for (const [node, sum] of sums) sums.set(node, Math.max(0, sum));
    return sums;
  }

  /** Whether a call that counts in another frame, or in none, ran during this one.
   * @param {import("data/tree.js").TreeNode} node @param {number} frame */
  runsInto(node, frame) {
    const { frameOfRow, from, to } = this.frames;
    return callsOf(node).some((row) => frameOfRow[row] !== frame && begin[row] < to[frame] && end[row] > from[frame]);
  }

  /** The nodes that differ, largest change first, and then those whose change is not known. @param {number} frame */
  against(frame) {
    const own = this.sumsIn(frame);
    const all = [...new Set([...own.keys(), ...this.medians.keys()])].map((index) => {
      const [node, sum, typical] = [nodes[index], own.get(index) ?? 0, this.medians.get(index) ?? 0];
      // A call's counts cannot be split between frames, so such a node did not fall: its share here is not known.
      const ranInto = !own.has(index) && this.runsInto(node, frame);
      const here = ranInto ? NaN : sum;
      return { node, here, typical, ranInto, change: here - typical };
    });
    return {
      changed: all.filter(({ change }) => change).sort((a, b) => Math.abs(b.change) - Math.abs(a.change)),
      unknown: all.filter(({ change }) => Number.isNaN(change)),
    };
  }
}
