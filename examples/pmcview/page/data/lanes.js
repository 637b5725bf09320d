// Lays calls and waits out in lanes. What is in one lane does not overlap, so a binary search finds it.
// A thread's waits have a lane of their own, above its calls.

import { about } from "data/about.js";
import { SUSPENDED, begin, count, end, faults, fileOf, flags, isGap, parent, thread, threadNames } from "data/calls.js";
import { messageTime, messagesOfThread } from "data/marks.js";
import { label } from "data/tree.js";
import { lostWaitsOfThread, waits, waitsOfThread } from "data/waits.js";
import { firstWhere, groupRows, sortRows } from "lib/arrays.js";
import { fileName } from "lib/format.js";

export const HEADING_HEIGHT = 19;
export const LANE_HEIGHT = 19;
const MAX_LANES = 4096 + 64; // as many calls as can be open on fibers

/**
 * @typedef {{ begin: Float64Array, end: Float64Array }} Times those of all calls, or of all waits
 * @typedef {{ call: number, wait: number }} Item a call or a wait, with -1 for the other
 */
const CALLS = { begin, end };
const NOTHING = { call: -1, wait: -1 };

/** -1 until it is placed. */
const laneOfRow = new Int16Array(count).fill(-1);

/** Going backwards meets a parent before its children, which go below it. @param {Uint32Array} rows in end order */
function lanesOf(rows) {
  /** @type {number[][]} */
  const lanes = [];
  /** @type {number[]} */
  const busyFrom = [];
  for (let i = rows.length - 1; i >= 0; i--) {
    const row = rows[i];
    const above = parent[row];
    const isBelow = above >= 0 && (flags[above] & SUSPENDED) === (flags[row] & SUSPENDED);
    let lane = isBelow ? Math.min(laneOfRow[above] + 1, lanes.length, MAX_LANES - 1) : 0;
    while (lane < lanes.length && lane < MAX_LANES - 1 && end[row] > busyFrom[lane]) lane++;
    (lanes[lane] ??= []).push(row);
    busyFrom[lane] = begin[row];
    laneOfRow[row] = lane;
  }
  return lanes.map((lane) => Uint32Array.from(lane.reverse()));
}

/** @param {string} name @param {number} file @param {number} id @param {Uint32Array} rows */
const makeTrack = (name, file, id, rows) => ({
  name,
  file,
  id,
  lanes: lanesOf(rows),
  faults: /** @type {number[]} */ ([]),
  waits: /** @type {Uint32Array} */ (new Uint32Array()),
  lostWaits: /** @type {Uint32Array} */ (new Uint32Array()),
  messages: /** @type {Uint32Array} */ (new Uint32Array()),
  top: 0,
  callsTop: 0,
  bottom: 0,
});

const rowsOfThread = groupRows(
  thread.map((index, row) => (isGap(row) || flags[row] & SUSPENDED ? -1 : index)),
  about.threads.length,
);
const byThread = about.threads.map(({ file, id }, index) => ({
  ...makeTrack(threadNames[index], file, id, sortRows(rowsOfThread(index), end)),
  waits: waitsOfThread[index],
  lostWaits: lostWaitsOfThread[index],
  messages: messagesOfThread[index],
}));
for (const row of faults) byThread[thread[row]].faults.push(row);

// A call names only the thread that ended it, and that thread may have run little of a fiber's call.
const suspendedIn = groupRows(
  flags.map((bits, row) => (bits & SUSPENDED ? fileOf(row) : -1)),
  about.files.length,
);
const fibersByFile = about.files.map(({ path }, file) => {
  const name = `Fibers${about.files.length > 1 ? ` in ${fileName(path)}` : ""}: suspended for part of each bar, on any thread`;
  return makeTrack(name, file, Infinity, sortRows(suspendedIn(file), end));
});

/** From the top down. A program's first thread usually has its lowest id. Threads with no calls come last. */
export const tracks = [...byThread, ...fibersByFile]
  .filter((track) =>
    [track.lanes, track.faults, track.waits, track.lostWaits, track.messages].some(({ length }) => length),
  )
  .sort(
    (a, b) =>
      a.file - b.file || Number(!a.lanes.length && a.id > 0) - Number(!b.lanes.length && b.id > 0) || a.id - b.id,
  );
tracks.forEach((track, index) => {
  track.top = tracks[index - 1]?.bottom ?? 0;
  track.callsTop = track.top + HEADING_HEIGHT + (track.waits.length || track.lostWaits.length ? LANE_HEIGHT : 0);
  track.bottom = track.callsTop + track.lanes.length * LANE_HEIGHT + 3;
});

/** Every lane, from the top down. */
const allLanes = tracks.flatMap((track) => [
  ...(track.waits.length ? [{ rows: track.waits, times: waits, top: track.top + HEADING_HEIGHT }] : []),
  ...track.lanes.map((rows, index) => ({ rows, times: CALLS, top: track.callsTop + index * LANE_HEIGHT })),
]);

/** @param {Times} times @param {number} row */
const itemOf = (times, row) => (times === CALLS ? { call: row, wait: -1 } : { call: -1, wait: row });

/** The place in a lane of the first row that ends after a time.
 * @param {Uint32Array} lane @param {number} time @param {Times} times */
export const firstEndingAfter = (lane, time, times = CALLS) =>
  firstWhere(lane.length, (i) => times.end[lane[i]] > time);

/** Negative inside it. @param {Times} times @param {number} row @param {number} time */
const distance = (times, row, time) => Math.max(times.begin[row] - time, time - times.end[row]);

/** @param {{ rows: Uint32Array, times: Times }} lane @param {number} time */
function nearestIn({ rows, times }, time) {
  const next = firstEndingAfter(rows, time, times);
  const around = [...rows.subarray(Math.max(0, next - 1), next + 1)];
  return around.sort((a, b) => distance(times, a, time) - distance(times, b, time))[0];
}

/** What is at a point. @param {number} time @param {number} slack in ns @param {number} y @returns {Item} */
export function itemAt(time, slack, y) {
  const track = tracks[firstWhere(tracks.length, (i) => tracks[i].bottom > y)];
  if (!track) return NOTHING;
  if (y < track.top + HEADING_HEIGHT)
    return itemOf(CALLS, track.faults.find((row) => distance(CALLS, row, time) <= slack) ?? -1);
  const lane = allLanes[firstWhere(allLanes.length, (i) => allLanes[i].top + LANE_HEIGHT > y)];
  const near = lane?.top <= y ? nearestIn(lane, time) : -1;
  if (near >= 0 && distance(lane.times, near, time) <= slack) return itemOf(lane.times, near);
  if (y >= track.callsTop) return NOTHING;
  return itemOf(waits, track.lostWaits.find((wait) => distance(waits, wait, time) <= slack) ?? -1);
}

/** The message at a point, or -1. They are drawn in their thread's heading.
 * @param {number} time @param {number} slack in ns @param {number} y */
export function messageAt(time, slack, y) {
  const track = tracks[firstWhere(tracks.length, (i) => tracks[i].bottom > y)];
  if (!track?.messages.length || y >= track.top + HEADING_HEIGHT) return -1;
  const near = nearestIn({ rows: track.messages, times: { begin: messageTime, end: messageTime } }, time);
  return Math.abs(messageTime[near] - time) <= slack ? near : -1;
}

/** @param {number} index */
export const topOfThread = (index) => byThread[index].top;

/** How far down a call is drawn. @param {number} row */
export function topOf(row) {
  const track = flags[row] & SUSPENDED ? fibersByFile[fileOf(row)] : byThread[thread[row]];
  return track.callsTop + laneOfRow[row] * LANE_HEIGHT;
}

/** How far down a thread's waits are drawn, or -1 if the thread is not shown. @param {number} index */
export const topOfWaits = (index) => (byThread[index].bottom ? byThread[index].top + HEADING_HEIGHT : -1);

/** The call that a wait's waker was in, or -1 if the page does not hold it. @param {number} wait */
export function callOfWaker(wait) {
  const time = waits.ready[wait];
  const lanes = waits.otherLabel[wait] < 0 ? [] : byThread[waits.otherThread[wait]].lanes;
  const nearest = lanes.map((rows) => nearestIn({ rows, times: CALLS }, time));
  return nearest.findLast((row) => label[row] === waits.otherLabel[wait] && distance(CALLS, row, time) <= 0) ?? -1;
}

/** Where a wait's waker is drawn: its call, or else its thread; or -1. @param {number} wait */
export function topOfWaker(wait) {
  if (callOfWaker(wait) >= 0) return topOf(callOfWaker(wait));
  return waits.otherThread[wait] < 0 ? -1 : topOfWaits(waits.otherThread[wait]);
}

/** Where a item is drawn. @param {Item} item */
export const placeOfItem = ({ call, wait }) =>
  wait < 0
    ? { from: begin[call], to: end[call], top: topOf(call) }
    : { from: waits.begin[wait], to: waits.end[wait], top: topOfWaits(waits.thread[wait]) };

/** The call nearest to a time in the topmost lane of calls. @param {number} time @returns {Item} */
export function firstItemNear(time) {
  const lane = allLanes.find(({ times }) => times === CALLS);
  return lane ? itemOf(CALLS, nearestIn(lane, time)) : NOTHING;
}

/** What is some places to the right or lanes down, or the same item at an edge.
 * @param {Item} item @param {number} right @param {number} down @returns {Item} */
export function neighbour(item, right, down) {
  const { from, to, top } = placeOfItem(item);
  const lane = allLanes[firstWhere(allLanes.length, (i) => allLanes[i].top >= top) + down];
  if (!lane) return item;
  if (down) return itemOf(lane.times, nearestIn(lane, (from + to) / 2));
  const place = lane.rows.indexOf(item.wait < 0 ? item.call : item.wait);
  return place >= 0 && place + right in lane.rows ? itemOf(lane.times, lane.rows[place + right]) : item;
}
