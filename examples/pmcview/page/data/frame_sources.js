// The ways to cut a capture into frames: by a bracket, by tag, or failing both into equal slices of time.

import { entry, keepRows } from "lib/arrays.js";
import {
  about,
  begin,
  columns,
  count,
  end,
  extent,
  fileOf,
  fileShifts,
  foundFrames,
  hasTimes,
  isLeftOut,
  thread,
} from "data/capture.js";
import { visible } from "lib/format.js";
import { labelNodes, root, wholeTree } from "data/tree.js";

/** @typedef {import("query/frames.js").Frame} Frame @typedef {import("query/frames.js").Source} Source */

const SLICES = 200;
const MAX_LABEL_SOURCES = 12;

/** Those of one thread, if several mark frames at once, as in frames_choice.c. @param {number[]} rows by start */
function ofOneThread(rows) {
  const [RARE, FAR_FEWER] = [20, 10];
  /** @type {Map<number, number[]>} */
  const byThread = new Map();
  let [latest, overlaps] = [rows[0], 0];
  for (const row of rows) {
    entry(byThread, thread[row], () => []).push(row);
    if (begin[row] < end[latest] && thread[row] !== thread[latest]) overlaps++;
    if (end[row] > end[latest]) latest = row;
  }
  if (RARE * overlaps <= rows.length || new Set(rows.map((row) => columns.tag.key(row))).size === rows.length)
    return rows;
  const groups = [...byThread.values()];
  const most = Math.max(...groups.map(({ length }) => length));
  /** @param {number[]} group */
  const nameOf = ([row]) => about.threads[thread[row]].name;
  return groups.filter(({ length }) => FAR_FEWER * length > most).reduce((a, b) => (nameOf(b) < nameOf(a) ? b : a));
}

/** Each call is a frame, unless it lies in the one before. @param {number} chosen a label @returns {Frame[]} */
function cutByLabel(chosen) {
  const calls = keepRows(wholeTree.rowsOf(labelNodes[chosen]), hasTimes);
  const byFile = about.files.map(() => /** @type {number[]} */ ([]));
  for (const row of calls.sort((a, b) => begin[a] - begin[b] || end[b] - end[a] || b - a))
    byFile[fileOf(row)].push(row);
  return byFile.flatMap((all, file) => {
    /** @type {number[]} */
    const rows = [];
    for (const row of ofOneThread(all)) if (!rows.length || end[row] > end[rows[rows.length - 1]]) rows.push(row);
    const tags = rows.map((row) => columns.tag.key(row));
    const areTagged = rows.length > 1 && tags.every((tag, i) => tag !== tags[i - 1]);
    return rows.map((bracket, i) => {
      const tag = areTagged ? tags[i] : null;
      return { from: begin[bracket], to: end[bracket], file, bracket, tag, number: tag ?? i };
    });
  });
}

/** Each tag of each file is a frame, but for 0, which means none. @returns {Frame[]} */
function cutByTag() {
  const byFile = about.files.map(() => /** @type {Map<number | bigint, Frame>} */ (new Map()));
  for (let row = 0; row < count; row++) {
    const tag = columns.tag.key(row);
    if (tag === 0 || !hasTimes(row) || isLeftOut[row]) continue;
    const file = fileOf(row);
    const frame = entry(byFile[file], tag, () => ({ from: Infinity, to: 0, file, bracket: -1, tag, number: tag }));
    frame.from = Math.min(frame.from, begin[row]);
    frame.to = Math.max(frame.to, end[row]);
  }
  return byFile.flatMap((frames) => [...frames.values()].sort((a, b) => a.from - b.from));
}

/** A call counts whole in the slice where it began. @returns {Frame[]} */
function cutByTime() {
  /** @param {number} slice */
  const edge = (slice) => extent.from + (slice * (extent.to - extent.from)) / SLICES;
  return Array.from({ length: SLICES }, (_, number) => {
    const file = fileShifts.filter((shift) => shift <= edge(number)).length - 1;
    return { from: edge(number), to: edge(number + 1), file, bracket: -1, tag: null, number };
  });
}

const found = foundFrames.map((frame) => {
  const shift = fileShifts[frame.file];
  return { ...frame, from: frame.from + shift, to: frame.to + shift };
});
const hasTags = columns.tag.values.some((tag, row) => tag !== 0 && hasTimes(row));
const framed = new Set(found.map(({ bracket }) => bracket));

/** @param {string} name @param {() => Frame[]} cut @returns {Source} */
const ofBrackets = (name, cut) => ({ name: `Each “${name}”`, noun: name, areBrackets: true, cut });

const ofTopLabels = [...root.children.values()]
  .map((node) => ({ node, calls: keepRows(wholeTree.rowsOf(node), (row) => hasTimes(row) && !isLeftOut[row]) }))
  .filter(({ calls }) => calls.length > 1 && !framed.has(calls[0]))
  .map(({ node, calls }) => ({
    ...ofBrackets(node.name, () => cutByLabel(node.label)),
    // Among slices, the start of each such call would pass for a spike.
    outlastsSlices:
      calls.length < SLICES && 2 * calls.reduce((sum, row) => sum + end[row] - begin[row], 0) > extent.to - extent.from,
  }))
  .sort((a, b) => Number(b.outlastsSlices) - Number(a.outlastsSlices))
  .slice(0, MAX_LABEL_SOURCES);

/** Likeliest first. @type {Source[]} */
export const sources = [
  ...(found.length && !about.areFramesTags
    ? [{ ...ofBrackets(visible(about.frameLabel), () => found), note: visible(about.frameNote) }]
    : []),
  ...(hasTags
    ? [{ name: "Each tag", noun: "tag", cut: found.length && about.areFramesTags ? () => found : cutByTag }]
    : []),
  ...ofTopLabels.filter(({ outlastsSlices }) => outlastsSlices),
  { name: `${SLICES} slices of time`, noun: "slice", cut: cutByTime },
  ...ofTopLabels.filter(({ outlastsSlices }) => !outlastsSlices),
];
