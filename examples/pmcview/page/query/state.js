// What the user has chosen. Views change it through update, and learn of changes through watch.

import { extent } from "data/calls.js";
import { framesOf } from "data/frames.js";
import { wall } from "data/measures.js";
import { Filter, NOTHING_TYPED } from "query/filter.js";

/**
 * @typedef {{ from: number, to: number }} Span
 * @typedef {object} State
 * @property {import("data/measures.js").Measure} measure
 * @property {import("data/frames.js").Frames} frames
 * @property {number} frame -1 for none
 * @property {import("data/tree.js").TreeNode | null} node
 * @property {number} call a row, or -1
 * @property {number} wait or -1. While one is selected, the selected call is the one that woke it, if any.
 * @property {number} message or -1
 * @property {Span} view the times that the timeline shows
 * @property {number} scroll how many pixels the timeline is scrolled down
 * @property {{ top: number }} revealed the timeline scrolls to the lane this far down, if not -1, whenever the object is replaced
 * @property {Filter} filter
 * @property {string} layout "tree" or "flat"
 * @property {string} sort the column by which the labels are sorted
 * @property {import("data/tree.js").TreeNode[]} folded
 * @property {string} hotScope whose samples are shown
 * @property {string} hotFunction whose lines are shown; "" for the hottest
 * @property {string} flameRoot the functions down to the one that fills the flame graph
 */

/** @type {State} */
const current = {
  measure: wall,
  frames: framesOf(0),
  frame: -1,
  node: null,
  call: -1,
  wait: -1,
  message: -1,
  view: extent,
  scroll: 0,
  revealed: { top: -1 },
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

/** The parts of the state that decide whose samples the hot spots show. @param {Readonly<State>} of */
export const hotSubject = ({ hotScope, filter, node, frames, frame, call, wait }) => [
  hotScope,
  filter,
  ...({ frame: [frames, frame], call: [call], wait: [wait], all: [] }[hotScope] ?? [node]),
];

/** @param {Partial<State>} changes */
export function update(changes) {
  const before = { ...current };
  const isNewSubject = hotSubject({ ...before, ...changes }).some((part, i) => part !== hotSubject(before)[i]);
  Object.assign(
    current,
    isNewSubject ? { hotFunction: "", flameRoot: "" } : {},
    "call" in changes ? { wait: -1, message: -1 } : {},
    changes,
  );
  for (const { react } of watchers.filter(({ keys }) => keys.some((key) => before[key] !== current[key]))) react();
}
