// Frames, and each one's total over all threads, as pmcview --frames has them.

import { firstWhere, groupRows, indices, keepRows } from "lib/arrays.js";
import {
  OFF,
  OVERLAPS,
  SUSPENDED,
  begin,
  columns,
  count,
  end,
  faults,
  fileOf,
  flags,
  hasTimes,
  notOk,
  status,
} from "data/capture.js";
import { offCpu, wall } from "data/measures.js";
import { NOT_SEEN, parent, parentsFirst } from "data/tree.js";

const PIPELINE_DEPTH = 4; // how many frames a thread may run behind the one that its tag names

/**
 * @typedef {object} Frame
 * @property {number} from
 * @property {number} to
 * @property {number} file
 * @property {number} bracket its row, or -1
 * @property {number | bigint | null} tag null unless tags tell the frames apart
 * @property {number | bigint} number
 * @typedef {object} Source one way to cut the capture into frames
 * @property {string} name
 * @property {string} noun
 * @property {boolean} [areBrackets]
 * @property {string} [note] how they were chosen
 * @property {() => Frame[]} cut gives them in order of their start
 * @typedef {object} Series
 * @property {Float64Array} values NaN where there is none
 * @property {Uint8Array} isFlawed 1 where a result is missing or not OK, or the value cannot be known
 * @property {Uint8Array} isPartial 1 where the value is only a lower bound
 * @typedef {import("query/filter.js").Filter} Filter
 * @typedef {import("data/measures.js").Measure} Measure
 */

export class Frames {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.list = source.cut();
    this.length = this.list.length;
    this.from = Float64Array.from(this.list, ({ from }) => from);
    this.to = Float64Array.from(this.list, ({ to }) => to);
    /** -1 for none. */
    this.frameOfRow = this.#placeAlone();
    /** Brackets in which the recording ended, with the frames that lack them. Older ones are taken for loops. */
    this.unfinished = [...keepRows(notOk, (row) => status[row] === OFF)]
      .map((row) => ({ row, frame: this.frameOfRow[row] }))
      .filter(({ frame }) => frame >= 0 && this.list[frame + PIPELINE_DEPTH + 1]?.file !== this.list[frame].file);
    for (const row of notOk) if (status[row] === OFF) this.frameOfRow[row] = -1;
    this.#leaveOutLongCalls();
    this.#placeNested();
    this.rowsOf = groupRows(this.frameOfRow, this.length);

    /** 1 where results may be missing altogether. */
    this.hasGap = new Uint8Array(this.length);
    const reach = this.to.slice();
    for (let frame = 1; frame < this.length; frame++) reach[frame] = Math.max(reach[frame], reach[frame - 1]);
    for (const gap of keepRows(faults, (row) => !hasTimes(row)))
      for (let frame = this.at(end[gap]); frame >= 0 && reach[frame] >= begin[gap]; frame--)
        if (this.to[frame] >= begin[gap]) this.hasGap[frame] = 1;
  }

  /** The last frame begun by then, or -1. @param {number} time */
  at(time) {
    return firstWhere(this.length, (frame) => this.from[frame] > time) - 1;
  }

  /** @param {number} frame */
  number(frame) {
    return String(this.list[frame]?.number ?? "");
  }

  /** @param {number} frame */
  name(frame) {
    return `${this.source.noun} ${this.number(frame)}`;
  }

  /** The frame of each result taken alone: by its tag, or else by its start. */
  #placeAlone() {
    const { list } = this;
    const areTags = !this.source.areBrackets && list[0]?.tag !== null;
    const frameOfTag = new Map(areTags ? list.map(({ file, tag }, frame) => [`${file} ${tag}`, frame]) : []);
    return new Int32Array(count).map((_, row) => {
      if (!hasTimes(row) && status[row] !== OFF) return -1;
      const current = this.at(begin[row]);
      const tag = columns.tag.key(row);
      if (tag !== 0 && areTags) return frameOfTag.get(`${fileOf(row)} ${tag}`) ?? -1;
      for (let frame = current + 1; tag !== 0 && frame >= Math.max(0, current - PIPELINE_DEPTH); frame--)
        if (list[frame]?.tag === tag && list[frame].file === fileOf(row)) return frame;
      return current >= 0 && begin[row] < this.to[current] ? current : -1;
    });
  }

  /** One that lasts through many frames is in none, unless its own tag makes it a frame. A slice of time keeps it. */
  #leaveOutLongCalls() {
    const { areBrackets } = this.source;
    if (!areBrackets && this.list[0]?.tag === null) return;
    for (let row = 0; row < count; row++) {
      if (this.frameOfRow[row] < 0 || (!areBrackets && columns.tag.key(row) !== 0)) continue;
      if (end[row] > this.from[this.at(begin[row]) + PIPELINE_DEPTH + 1]) this.frameOfRow[row] = -1;
    }
  }

  /** What holds frames is in none, nor is a worker's main loop. All else takes what is nested in it to its own frame. */
  #placeNested() {
    const [IN_FRAME, A_FRAME] = [1, 2];
    const { frameOfRow } = this;
    const holds = new Uint8Array(count);
    this.list.forEach(({ bracket }, frame) => {
      if (bracket < 0) return;
      frameOfRow[bracket] = frame;
      if (parent[bracket] >= 0) holds[parent[bracket]] = A_FRAME;
    });
    for (let i = count - 1; i >= 0; i--) {
      const row = parentsFirst[i];
      const isLoop = holds[row] && end[row] > this.from[frameOfRow[row] + PIPELINE_DEPTH + 1];
      if (holds[row] & A_FRAME || (isLoop && this.list[frameOfRow[row]]?.bracket !== row)) frameOfRow[row] = -1;
      if (parent[row] >= 0) holds[parent[row]] |= holds[row] | (frameOfRow[row] < 0 ? 0 : IN_FRAME);
    }
    for (let i = 0; i < count; i++) {
      const row = parentsFirst[i];
      if (parent[row] >= 0 && frameOfRow[parent[row]] >= 0) frameOfRow[row] = frameOfRow[parent[row]];
    }
  }

  /** Those that pass the filters of time and tag. @param {Filter} filter */
  listed(filter) {
    return keepRows(indices(this.length), (frame) => {
      const { file, from, to, tag } = this.list[frame];
      return filter.isInTime(file, from, to) && (tag === null || filter.hasTag(tag));
    });
  }

  /** Whether the chart shows how long each frame took, and not a sum. @param {Measure} measure @param {Filter} filter */
  showsLength(measure, filter) {
    return Boolean(this.source.areBrackets) && measure === wall && !filter.picksWork;
  }

  /** @param {Measure} measure @param {Filter} filter @returns {Series} */
  series(measure, filter) {
    if (!this.showsLength(measure, filter)) return this.sums(measure, filter, filter.refusedBy);
    const values = new Float64Array(this.length).fill(NaN);
    for (const frame of this.listed(filter)) values[frame] = this.to[frame] - this.from[frame];
    const isFlawed = this.hasGap.slice();
    for (const row of faults) if (this.frameOfRow[row] >= 0) isFlawed[this.frameOfRow[row]] = 1;
    return { values, isFlawed, isPartial: new Uint8Array(this.length) };
  }

  /**
   * Adds up the outermost results of each frame, so that nothing counts twice and no self is needed.
   * @param {Measure} measure @param {Filter} filter @param {Uint8Array} isPassedOver by row @returns {Series}
   */
  sums(measure, filter, isPassedOver) {
    const values = new Float64Array(this.length).fill(NaN);
    for (const frame of this.listed(filter)) values[frame] = 0;
    const isPartial = this.hasGap.slice();
    const isFlawed = this.hasGap.slice();
    const isCounted = new Uint8Array(count);
    const spoiling = OVERLAPS | (measure === wall || measure === offCpu ? SUSPENDED : 0);
    for (let i = 0; i < count; i++) {
      const row = parentsFirst[i];
      const frame = this.frameOfRow[row];
      if (parent[row] >= 0) isCounted[row] = isCounted[parent[row]];
      if (frame < 0 || isPassedOver[row] || isCounted[row]) continue;
      // A parent that was lost may be inside another that has counted it.
      if (parent[row] === NOT_SEEN && this.hasGap[frame]) values[frame] = NaN;
      if (Number.isNaN(measure.values[row])) isPartial[frame] = isFlawed[frame] = 1;
      else {
        isCounted[row] = 1;
        values[frame] += flags[row] & spoiling ? NaN : measure.values[row];
        if (flags[row] & spoiling) isFlawed[frame] = 1;
      }
    }
    for (const row of faults) if (this.frameOfRow[row] >= 0 && !isPassedOver[row]) isFlawed[this.frameOfRow[row]] = 1;
    for (const { row, frame } of this.unfinished) if (!isPassedOver[row]) isPartial[frame] = 1;
    return { values, isFlawed, isPartial };
  }
}
