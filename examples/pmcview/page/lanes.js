// Lays each thread's results out in lanes, in which they do not overlap and so can be found by binary search.

import { firstWhere } from "arrays.js";
import { EXPIRED, about, begin, end, notOk, rowsOfThread, status, thread, threadNames } from "capture.js";

export const HEADING_HEIGHT = 19;
export const LANE_HEIGHT = 19;
const MAX_LANES = 64; // as many brackets as a thread can have open

/** Going backwards meets a parent before its children, so the first free lane is the depth. @param {Uint32Array} rows */
function lanesOf(rows) {
  /** @type {number[][]} */
  const lanes = [];
  const busyFrom = new Float64Array(MAX_LANES);
  for (let i = rows.length - 1; i >= 0; i--) {
    const row = rows[i];
    if (status[row] === EXPIRED) continue;
    let lane = 0;
    while (lane < lanes.length && lane < MAX_LANES - 1 && end[row] > busyFrom[lane]) lane++;
    (lanes[lane] ??= []).push(row);
    busyFrom[lane] = begin[row];
  }
  return lanes.map((lane) => Uint32Array.from(lane.reverse()));
}

const byThread = about.threads.map(({ file, id }, index) => ({
  file,
  id,
  name: threadNames[index],
  lanes: lanesOf(rowsOfThread(index)),
  notOk: /** @type {number[]} */ ([]),
  top: 0,
  bottom: 0,
}));
for (const row of notOk) byThread[thread[row]].notOk.push(row);

/** From the top down. A program's first thread usually has its lowest id. */
export const tracks = byThread
  .filter((track) => track.lanes.length || track.notOk.length)
  .sort((a, b) => a.file - b.file || a.id - b.id);
tracks.forEach((track, index) => {
  track.top = tracks[index - 1]?.bottom ?? 0;
  track.bottom = track.top + HEADING_HEIGHT + track.lanes.length * LANE_HEIGHT + 3;
});

/** The place in a lane of the first result that ends after a time. @param {Uint32Array} lane @param {number} time */
export const firstEndingAfter = (lane, time) => firstWhere(lane.length, (i) => end[lane[i]] > time);

/** The result at a point, or -1. @param {number} time @param {number} slack in ns @param {number} y */
export function rowAt(time, slack, y) {
  const track = tracks[firstWhere(tracks.length, (i) => tracks[i].bottom > y)];
  if (!track) return -1;
  /** @param {number} row */
  const distance = (row) => Math.max(begin[row] - time, time - end[row]);
  if (y < track.top + HEADING_HEIGHT) return track.notOk.find((row) => distance(row) <= slack) ?? -1;
  const lane = track.lanes[Math.floor((y - track.top - HEADING_HEIGHT) / LANE_HEIGHT)];
  if (!lane) return -1;
  const next = firstEndingAfter(lane, time);
  const near = [...lane.subarray(Math.max(0, next - 1), next + 1)].sort((a, b) => distance(a) - distance(b));
  return distance(near[0]) <= slack ? near[0] : -1;
}

/** How far down a result is drawn. @param {number} row */
export function topOf(row) {
  const { top, lanes } = byThread[thread[row]];
  const index = lanes.findIndex((lane) => {
    let i = firstWhere(lane.length, (at) => end[lane[at]] >= end[row]);
    while (lane[i] !== row && end[lane[i]] === end[row]) i++;
    return lane[i] === row;
  });
  return top + HEADING_HEIGHT + index * LANE_HEIGHT;
}
