// What the user has chosen. Views change it through update, and learn of changes through watch.

import { begin, end, extent } from "data/capture.js";
import { Filter, NOTHING_TYPED } from "query/filter.js";
import { sources } from "data/frame_sources.js";
import { Frames } from "query/frames.js";
import { wall } from "data/measures.js";
import { labelNodes, nodeOf, nodes } from "data/tree.js";

/**
 * @typedef {{ from: number, to: number }} Span
 * @typedef {object} State
 * @property {import("data/measures.js").Measure} measure
 * @property {Frames} frames
 * @property {number} frame -1 for none
 * @property {import("data/tree.js").TreeNode | null} node
 * @property {number} call a row, or -1
 * @property {Span} view what the timeline shows
 * @property {Filter} filter
 * @property {string} layout "tree" or "flat"
 * @property {string} sort the column of the labels
 * @property {import("data/tree.js").TreeNode[]} folded
 * @property {string} hotScope whose samples are shown
 * @property {string} hotFunction whose lines are shown; "" for the hottest
 * @property {string} flameRoot the functions down to the one that fills the flame graph
 */

const NARROWEST_VIEW_NS = 20;

/** @type {State} */
const current = {
  measure: wall,
  frames: new Frames(sources[0]),
  frame: -1,
  node: null,
  call: -1,
  view: extent,
  filter: new Filter(NOTHING_TYPED, null),
  layout: "tree",
  sort: "total",
  folded: [],
  hotScope: "row",
  hotFunction: "",
  flameRoot: "",
};

/** @type {Readonly<State>} */
export const state = current;

/** @type {{ keys: (keyof State)[], react: () => void }[]} */
const watchers = [];

/** Calls react now, and whenever one of the keys has changed. @param {(keyof State)[]} keys @param {() => void} react */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

/** @param {Partial<State>} changes */
export function update(changes) {
  const before = { ...current };
  Object.assign(current, changes);
  for (const { react } of watchers.filter(({ keys }) => keys.some((key) => before[key] !== current[key]))) react();
}

/** The nearest view that keeps to the capture. @param {number} from @param {number} to @returns {Span} */
export function viewOf(from, to) {
  // Far from zero a double cannot tell nanoseconds apart.
  const length = Math.min(Math.max(to - from, NARROWEST_VIEW_NS, to * 1e-13), extent.to - extent.from);
  const first = Math.max(extent.from, Math.min((from + to - length) / 2, extent.to - length));
  return { from: first, to: first + length };
}

/** @param {number} from @param {number} to */
export const viewAround = (from, to) => viewOf(from - (to - from) / 8, to + (to - from) / 8);

/** @param {number} frame @param {Frames} frames */
export function selectFrame(frame, frames = state.frames) {
  update({ frames, frame, call: -1, view: frame < 0 ? extent : viewAround(frames.from[frame], frames.to[frame]) });
}

/** The row of the labels' panel that stands for a node of the tree. @param {import("data/tree.js").TreeNode} node */
export const asListed = (node) => (state.layout === "flat" && labelNodes[node.label]) || node;

/** Selects a call with its label and frame. @param {number} call @param {Span} view */
export function selectCall(call, view = viewAround(begin[call], end[call])) {
  const frame = state.frames.frameOfRow[call];
  const node = asListed(nodes[state.filter.tree.nodeOfRow[call]] ?? nodeOf(call));
  update({ call, view, node, frame: frame < 0 ? state.frame : frame });
}
