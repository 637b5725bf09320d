// Each frame's value in a measure, for the calls that pass a filter.

import { count, faults, isFault, parent } from "data/calls.js";
import { offCpu, wall } from "data/measures.js";
import { indices, keepRows } from "lib/arrays.js";

/**
 * @typedef {object} Series
 * @property {Float64Array} values NaN where there is none
 * @property {Uint8Array} hasFault 1 where a call is missing or not OK, or the value cannot be known
 * @property {Uint8Array} isPartial 1 where the value is only a lower bound
 * @typedef {import("data/frames.js").Frames} Frames
 * @typedef {import("data/measures.js").Measure} Measure
 * @typedef {import("query/filter.js").Filter} Filter
 */

/** The frames that pass the filters of time and tag. There are none if no call passes.
 * @param {Frames} frames @param {Filter} filter */
export const listedFrames = ({ length, file, from, to, isTagged, numbers }, filter) =>
  keepRows(
    indices(filter.calls.length ? length : 0),
    (i) => filter.isInTime(file[i], from[i], to[i]) && (!isTagged[i] || filter.hasTag(numbers.key(i))),
  );

/** Whether the chart shows how long each frame took, and not a sum over threads.
 * @param {Frames} frames @param {Measure} measure @param {Filter} filter */
export const showsLength = (frames, measure, filter) =>
  frames.areTimed && measure === wall && !filter.picksWork && !(filter.tags && frames.isTagged.includes(0));

/** @param {Frames} frames @param {Measure} measure @param {Filter} filter @returns {Series} */
export function frameSeries(frames, measure, filter) {
  if (!showsLength(frames, measure, filter)) return frameSums(frames, measure, filter, filter.calls);
  const values = new Float64Array(frames.length).fill(NaN);
  for (const frame of listedFrames(frames, filter)) values[frame] = frames.to[frame] - frames.from[frame];
  const hasFault = frames.hasLoss.slice();
  for (const row of faults) if (frames.frameOfRow[row] >= 0) hasFault[frames.frameOfRow[row]] = 1;
  return { values, hasFault, isPartial: frames.isUnfinished };
}

/**
 * Adds up the outermost of the calls in each frame, so that nothing counts twice.
 * @param {Frames} frames @param {Measure} measure @param {Filter} filter @param {Uint32Array} calls @returns {Series}
 */
export function frameSums(frames, measure, filter, calls) {
  const { frameOfRow } = frames;
  const values = new Float64Array(frames.length).fill(NaN);
  for (const frame of listedFrames(frames, filter)) values[frame] = 0;
  const isPartial = frames.isIncomplete.slice();
  const hasFault = frames.hasLoss.slice();
  const isCounted = new Uint8Array(count);
  const measureBit = measure === wall || measure === offCpu ? 1 : 2;
  for (let i = calls.length - 1; i >= 0; i--) {
    const [row, frame] = [calls[i], frameOfRow[calls[i]]];
    let outer = parent[row];
    while (outer >= 0 && !isCounted[outer]) outer = parent[outer];
    if (frame < 0 && outer < 0) continue;
    if (isFault(row)) hasFault[frame] = 1;
    // A call that a mark splits keeps only what is not in the calls inside it, even if those are in no frame.
    if (outer >= 0 && !frames.isSplit[outer]) isCounted[row] = 1;
    else if (Number.isNaN(measure.values[row])) isPartial[frame] = 1;
    else if (frames.countedTwice[row] & measureBit) {
      isCounted[row] = hasFault[frame] = 1;
      values[frame] = NaN;
    } else {
      isCounted[row] = 1;
      if (frame >= 0) values[frame] += measure.values[row];
      if (outer >= 0) values[frameOfRow[outer]] = Math.max(0, values[frameOfRow[outer]] - measure.values[row]);
    }
  }
  return { values, hasFault, isPartial };
}
