// Cuts the capture into frames: by a bracket, by tag, or failing both into equal slices of time.

import { entry, firstWhere, groupRows, indices, knownSum, sortRows } from "arrays.js";
import {
  EXPIRED,
  about,
  begin,
  columns,
  count,
  end,
  extent,
  gaps,
  label,
  labels,
  notOk,
  status,
  thread,
} from "capture.js";
import { nodeOfRow, nodes, parent, parentsFirst, root, rowsOfNode, taggedRow } from "nesting.js";

const SLICES = 200;
const MAX_LABEL_SOURCES = 12;
const PIPELINE_DEPTH = 4; // how many frames a thread may run behind the one that its tag names

/**
 * @typedef {object} Cut
 * @property {string} noun
 * @property {Float64Array} from rising
 * @property {Float64Array} to
 * @property {Int32Array} frameOfRow -1 for none
 * @property {(frame: number) => string} number what the frame is called
 * @property {Uint32Array} [brackets] the row of each frame, where frames are brackets
 * @typedef {{ name: string, cut: () => Cut }} Source
 */

export class Frames {
  /** @param {Cut} cut */
  constructor({ noun, from, to, frameOfRow, number, brackets }) {
    this.noun = noun;
    this.length = from.length;
    this.from = from;
    this.to = to;
    this.number = number;
    this.brackets = brackets;
    this.frameOfRow = frameOfRow;
    for (const gap of gaps) frameOfRow[gap] = -1;
    this.rowsOf = groupRows(frameOfRow, this.length);

    /** 1 where results may be missing altogether. */
    this.hasGap = new Uint8Array(this.length);
    for (const gap of gaps) this.hasGap.fill(1, Math.max(0, this.at(begin[gap])), this.at(end[gap]) + 1);
    /** 1 where any is missing or not OK. */
    this.isFlawed = this.hasGap.slice();
    for (const row of notOk) if (frameOfRow[row] >= 0) this.isFlawed[frameOfRow[row]] = 1;
  }

  /** @param {number} time */
  at(time) {
    return lastBegun(this.from, time);
  }

  /** @param {number} frame */
  name(frame) {
    return `${this.noun} ${this.number(frame)}`;
  }

  /** Each frame's bracket, or else all that its brackets did. @param {import("measures.js").Measure} measure */
  series(measure) {
    const { brackets } = this;
    const values = new Float64Array(this.length);
    for (let frame = 0; frame < this.length; frame++) {
      if (brackets) values[frame] = measure.values[brackets[frame]];
      else values[frame] = knownSum(measure.self, this.rowsOf(frame));
    }
    return { values, isFlawed: this.isFlawed, isPartial: brackets ? new Uint8Array(this.length) : this.isFlawed };
  }

  /** The sum of some rows in each frame. @param {import("measures.js").Measure} measure @param {Uint32Array} rows */
  seriesOf({ values: all }, rows) {
    const values = new Float64Array(this.length).fill(NaN);
    const isFlawed = this.hasGap.slice();
    for (let i = 0; i < rows.length; i++) {
      const frame = this.frameOfRow[rows[i]];
      if (frame < 0) continue;
      if (Number.isNaN(all[rows[i]])) isFlawed[frame] = 1;
      else values[frame] = (values[frame] || 0) + all[rows[i]];
    }
    return { values, isFlawed, isPartial: isFlawed };
  }
}

/** -1 before the first. @param {Float64Array} from @param {number} time */
const lastBegun = (from, time) => firstWhere(from.length, (frame) => from[frame] > time) - 1;

/** @param {Float64Array} values @param {Uint32Array} order */
const picked = (values, order) => new Float64Array(order.length).map((_, i) => values[order[i]]);

/** Each call is a frame. It holds what is nested in it, and what other threads tagged like it or began during it.
 * @param {number} labelIndex @returns {Cut} */
function cutByLabel(labelIndex) {
  const { tag } = columns;
  const calls = nodes.filter((node) => node.label === labelIndex).flatMap(({ index }) => [...rowsOfNode(index)]);
  const brackets = sortRows(Uint32Array.from(calls), begin);
  const [from, to] = [picked(begin, brackets), picked(end, brackets)];
  const isTagged = brackets.every((row, frame) => frame === 0 || tag.key(row) !== tag.key(brackets[frame - 1]));
  const frameOfRow = new Int32Array(count).fill(-1);
  brackets.forEach((row, frame) => (frameOfRow[row] = frame));
  const isNested = new Uint8Array(count);

  /** @param {number} row */
  function frameBeside(row) {
    const current = lastBegun(from, begin[row]);
    const wanted = tag.key(taggedRow[row]);
    if (isTagged && wanted !== 0)
      for (let frame = Math.min(current + 1, from.length - 1); frame >= Math.max(0, current - PIPELINE_DEPTH); frame--)
        if (tag.key(brackets[frame]) === wanted) return frame;
    return current >= 0 && begin[row] <= to[current] ? current : -1;
  }

  for (let i = 0; i < count; i++) {
    const row = parentsFirst[i];
    isNested[row] = label[row] === labelIndex ? 1 : (isNested[parent[row]] ?? 0);
    if (label[row] !== labelIndex) frameOfRow[row] = isNested[row] ? frameOfRow[parent[row]] : frameBeside(row);
  }
  // What encloses frames is part of none.
  for (const bracket of brackets)
    for (let row = parent[bracket]; row >= 0 && !isNested[row]; row = parent[row]) frameOfRow[row] = -1;

  /** @param {number} frame */
  const number = (frame) => String(isTagged ? tag.exact(brackets[frame]) : frame);
  return { noun: labels[labelIndex], from, to, frameOfRow, number, brackets };
}

/** Each tag of each file is a frame. Tag 0 also means none, so after the first frame it goes by time. @returns {Cut} */
function cutByTag() {
  const { tag } = columns;
  /** @type {Map<number | bigint, number>[]} */
  const groupsOfFile = about.files.map(() => new Map());
  const firstTagged = about.files.map(() => Infinity);
  for (let row = 0; row < count; row++) {
    const { file } = about.threads[thread[row]];
    if (tag.values[row] !== 0 && status[row] !== EXPIRED) firstTagged[file] = Math.min(firstTagged[file], begin[row]);
  }

  /** @type {{ example: number[], from: number[], to: number[] }} */
  const groups = { example: [], from: [], to: [] };
  const frameOfRow = new Int32Array(count).fill(-1);
  for (let row = 0; row < count; row++) {
    const { file } = about.threads[thread[row]];
    const key = tag.key(taggedRow[row]);
    if (status[row] === EXPIRED || (key === 0 && end[row] > firstTagged[file])) continue;
    const group = (frameOfRow[row] = entry(groupsOfFile[file], key, () => groups.example.push(taggedRow[row]) - 1));
    groups.from[group] = Math.min(groups.from[group] ?? Infinity, begin[row]);
    groups.to[group] = Math.max(groups.to[group] ?? 0, end[row]);
  }

  const unsortedFrom = Float64Array.from(groups.from);
  const order = sortRows(indices(unsortedFrom.length), unsortedFrom);
  const [from, to] = [picked(unsortedFrom, order), picked(Float64Array.from(groups.to), order)];
  const rank = new Int32Array(order.length);
  order.forEach((group, frame) => (rank[group] = frame));
  for (let row = 0; row < count; row++) {
    if (frameOfRow[row] >= 0) frameOfRow[row] = rank[frameOfRow[row]];
    else if (lastBegun(from, end[row]) - lastBegun(from, begin[row]) <= 1)
      frameOfRow[row] = lastBegun(from, begin[row]);
  }
  return { noun: "tag", from, to, frameOfRow, number: (frame) => String(tag.exact(groups.example[order[frame]])) };
}

/** A call counts whole in the slice where it began. @returns {Cut} */
function cutByTime() {
  const length = (extent.to - extent.from) / SLICES;
  const from = new Float64Array(SLICES).map((_, slice) => extent.from + slice * length);
  const frameOfRow = new Int32Array(count).map((_, row) => lastBegun(from, begin[row]));
  return { noun: "slice", from, to: from.map((time) => time + length), frameOfRow, number: String };
}

/** The ways in which this capture can be cut, likeliest first. @returns {Source[]} */
function findSources() {
  /** @param {import("nesting.js").TreeNode} node */
  const isCalledFrame = (node) => /^frame$/i.test(node.name);
  /** @param {import("nesting.js").TreeNode[]} candidates */
  const byLabels = (candidates) =>
    [...new Set(candidates.filter(({ index }) => rowsOfNode(index).length > 1).map((node) => node.label))]
      .slice(0, MAX_LABEL_SOURCES)
      .map((index) => ({ name: `Each “${labels[index]}”`, cut: () => cutByLabel(index) }));
  const someCall = nodeOfRow.findIndex((node) => node >= 0);
  const { tag } = columns;
  const tagsVary = nodeOfRow.some((node, row) => node >= 0 && tag.key(taggedRow[row]) !== tag.key(taggedRow[someCall]));
  return [
    ...byLabels(nodes.filter(isCalledFrame)),
    ...(tagsVary ? [{ name: "Each tag", cut: cutByTag }] : []),
    { name: `${SLICES} slices of time`, cut: cutByTime },
    ...byLabels([...root.children.values()].filter((node) => !isCalledFrame(node))),
  ];
}

export const sources = findSources();
