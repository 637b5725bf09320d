// Selects a frame, a call, a wait or a message, and moves the timeline to it.

import { begin, end, extent } from "data/calls.js";
import { callOfWaker, topOf, topOfThread, topOfWaits, topOfWaker } from "data/lanes.js";
import { messageThread, messageTime } from "data/marks.js";
import { labelNodes, nodeOf } from "data/tree.js";
import { waits } from "data/waits.js";
import { indices, largest } from "lib/arrays.js";
import { frameSeries } from "query/series.js";
import { state, update } from "query/state.js";

/** @typedef {import("query/state.js").State} State */

const NARROWEST_VIEW_NS = 20;
const MOMENT_NS = 20e6; // shown on each side of a message that is in no frame

/** The nearest view that stays within the capture. @param {number} from @param {number} to */
export function viewOf(from, to) {
  // Far from zero a double cannot tell nanoseconds apart.
  const length = Math.min(Math.max(to - from, NARROWEST_VIEW_NS, to * 1e-13), extent.to - extent.from);
  const first = Math.max(extent.from, Math.min((from + to - length) / 2, extent.to - length));
  return { from: first, to: first + length };
}

/** @param {number} from @param {number} to */
export const viewAround = (from, to) => viewOf(from - (to - from) / 8, to + (to - from) / 8);

/** Shows a frame with the calls in it that pass the filter, or all that pass if the frame is -1.
 * @param {number} frame @param {Partial<State>} changes to apply at the same time @param {boolean} scrolls */
function showFrame(frame, changes, scrolls) {
  const { frames, filter, measure } = { ...state, ...changes };
  const calls = frame < 0 ? filter.calls : filter.keep(frames.rowsOf(frame));
  let [from, to] = frame < 0 ? [Infinity, -Infinity] : [frames.from[frame], frames.to[frame]];
  for (let i = 0; filter.isActive && i < calls.length; i++) {
    from = Math.min(from, begin[calls[i]]);
    to = Math.max(to, end[calls[i]]);
  }
  const view = from <= to ? viewAround(from, to) : extent;
  const revealed =
    scrolls && calls.length ? { top: topOf(largest(measure.values, calls, 1)[0] ?? calls[0]) } : state.revealed;
  update({ ...changes, frame, call: -1, revealed, view: changes.filter?.view ?? view });
}

/** @param {number} frame */
export const selectFrame = (frame) => showFrame(frame, {}, state.filter.isActive);

/** The frames with the largest values, of those above 0. @param {import("query/series.js").Series} series @param {number} limit */
export const worstFrames = ({ values }, limit) =>
  largest(values, indices(values.length), limit).filter((frame) => values[frame] > 0);

/** Changes the measure, the filter or the kind of frame, and goes to the frame that is then the worst.
 * @param {Partial<State>} changes */
export function selectWorst(changes) {
  const { frames, measure, filter } = { ...state, ...changes };
  showFrame(worstFrames(frameSeries(frames, measure, filter), 1)[0] ?? -1, { ...changes, filter }, true);
}

/** The row of the table of labels that stands for a node of the tree. @param {import("data/tree.js").TreeNode} node */
export const asListed = (node) => (state.layout === "flat" && labelNodes[node.label]) || node;

/** Selects a call with its label and frame, and zooms to it. @param {number} call @param {Partial<State>} instead */
export function selectCall(call, instead = {}) {
  const frame = state.frames.frameOfRow[call] < 0 ? state.frame : state.frames.frameOfRow[call];
  const view = viewAround(begin[call], end[call]);
  update({ call, frame, view, node: asListed(nodeOf(call)), revealed: { top: topOf(call) }, ...instead });
}

/** Selects a wait together with the call that woke it, and scrolls to the waker.
 * @param {number} wait @param {Partial<State>} instead */
export function selectWait(wait, instead = {}) {
  const call = callOfWaker(wait);
  const top = topOfWaker(wait) < 0 ? topOfWaits(waits.thread[wait]) : topOfWaker(wait);
  update({ wait, call, node: call < 0 ? state.node : asListed(nodeOf(call)), revealed: { top }, ...instead });
}

/** Goes from a wait to the call that woke it. If there is none, zooms to the wait. @param {number} wait */
export function followWait(wait) {
  if (callOfWaker(wait) >= 0) selectCall(callOfWaker(wait));
  else selectWait(wait, { view: viewAround(waits.begin[wait], waits.end[wait]) });
}

/** Selects a message with the frame around it, and shows that moment. @param {number} message @param {Partial<State>} instead */
export function selectMessage(message, instead = {}) {
  const { frames } = state;
  const time = messageTime[message];
  const latest = frames.at(time);
  const frame = latest >= 0 && time <= frames.to[latest] ? latest : -1;
  const view =
    frame < 0 ? viewOf(time - MOMENT_NS, time + MOMENT_NS) : viewAround(frames.from[frame], frames.to[frame]);
  update({ message, call: -1, frame, view, revealed: { top: topOfThread(messageThread[message]) }, ...instead });
}
