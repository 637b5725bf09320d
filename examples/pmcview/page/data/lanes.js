// Lays calls out in lanes. Calls in one lane do not overlap, so a binary search finds them.

import { about } from "data/about.js";
import { SUSPENDED, begin, count, end, faults, fileOf, flags, isGap, parent, thread, threadNames } from "data/calls.js";
import { firstWhere, groupRows, sortRows } from "lib/arrays.js";
import { fileName } from "lib/format.js";

export const HEADING_HEIGHT = 19;
export const LANE_HEIGHT = 19;
const MAX_LANES = 4096 + 64; // as many calls as can be open on fibers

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
  top: 0,
  bottom: 0,
});

const rowsOfThread = groupRows(
  thread.map((index, row) => (isGap(row) || flags[row] & SUSPENDED ? -1 : index)),
  about.threads.length,
);
const byThread = about.threads.map(({ file, id }, index) =>
  makeTrack(threadNames[index], file, id, sortRows(rowsOfThread(index), end)),
);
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

/** From the top down. A program's first thread usually has its lowest id. */
export const tracks = [...byThread, ...fibersByFile]
  .filter((track) => track.lanes.length || track.faults.length)
  .sort((a, b) => a.file - b.file || a.id - b.id);
tracks.forEach((track, index) => {
  track.top = tracks[index - 1]?.bottom ?? 0;
  track.bottom = track.top + HEADING_HEIGHT + track.lanes.length * LANE_HEIGHT + 3;
});

/** The place in a lane of the first call that ends after a time. @param {Uint32Array} lane @param {number} time */
export const firstEndingAfter = (lane, time) => firstWhere(lane.length, (i) => end[lane[i]] > time);

/** Negative inside the call. @param {number} row @param {number} time */
const distance = (row, time) => Math.max(begin[row] - time, time - end[row]);

/** @param {Uint32Array} lane @param {number} time */
function nearestIn(lane, time) {
  const next = firstEndingAfter(lane, time);
  return [...lane.subarray(Math.max(0, next - 1), next + 1)].sort((a, b) => distance(a, time) - distance(b, time))[0];
}

/** The call at a point, or -1. @param {number} time @param {number} slack in ns @param {number} y */
export function rowAt(time, slack, y) {
  const track = tracks[firstWhere(tracks.length, (i) => tracks[i].bottom > y)];
  if (!track) return -1;
  if (y < track.top + HEADING_HEIGHT) return track.faults.find((row) => distance(row, time) <= slack) ?? -1;
  const lane = track.lanes[Math.floor((y - track.top - HEADING_HEIGHT) / LANE_HEIGHT)];
  if (!lane) return -1;
  const near = nearestIn(lane, time);
  return distance(near, time) <= slack ? near : -1;
}

/** Every lane, from the top down. */
const allLanes = tracks.flatMap(({ top, lanes }) =>
  lanes.map((rows, index) => ({ rows, top: top + HEADING_HEIGHT + index * LANE_HEIGHT })),
);

/** How far down a call is drawn. @param {number} row */
export function topOf(row) {
  const track = flags[row] & SUSPENDED ? fibersByFile[fileOf(row)] : byThread[thread[row]];
  return track.top + HEADING_HEIGHT + laneOfRow[row] * LANE_HEIGHT;
}

/** The call nearest to a time in the topmost lane, or -1. @param {number} time */
export const firstRowNear = (time) => (allLanes.length ? nearestIn(allLanes[0].rows, time) : -1);

/** The call some places to the right or lanes down, or the same one at an edge.
 * @param {number} row @param {number} right @param {number} down */
export function neighbour(row, right, down) {
  const rows = allLanes[firstWhere(allLanes.length, (i) => allLanes[i].top >= topOf(row)) + down]?.rows;
  if (!rows) return row;
  return down ? nearestIn(rows, (begin[row] + end[row]) / 2) : (rows[rows.indexOf(row) + right] ?? row);
}
