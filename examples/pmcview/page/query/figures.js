// The figures of one row of the labels' panel, as the summary defines them.

import { keepRows, knownSum, knownValues, ratioOfSums, summarize } from "lib/arrays.js";
import {
  MISUSE,
  OK,
  OVERLAPS,
  SUSPENDED,
  about,
  begin,
  end,
  flags,
  hasTimes,
  isFault,
  isGap,
  label,
  notOk,
  status,
  thread,
} from "data/capture.js";
import { items, wall } from "data/measures.js";
import { MAX_DEPTH, parent } from "data/tree.js";

/** The summary keeps 16 steps to each power of two, and gives the middle of one. @param {number} value */
function middleOfStep(value) {
  let step = 1;
  while (value >= 32 * step) step *= 2;
  return step === 1 ? value : (Math.floor(value / step) + 0.5) * step;
}

/** With the median and p99 rounded as the summary has them, so that the two agree.
 * @param {Float64Array} values @param {Uint32Array} rows */
export function callStatistics(values, rows) {
  const known = knownValues(values, rows);
  const exact = summarize(known);
  /** @param {number} value @param {number} percent */
  const rounded = (value, percent) =>
    Math.ceil((known.length * percent) / 100) === known.length
      ? exact.max
      : Math.min(Math.max(middleOfStep(value), exact.min), exact.max);
  return { ...exact, count: known.length, median: rounded(exact.median, 50), p99: rounded(exact.p99, 99) };
}

/** @param {Uint32Array} rows */
export const okAmong = (rows) => (notOk.length ? keepRows(rows, (row) => status[row] === OK) : rows);

/** Whether the total of a call around it holds it already. @param {number} row @param {import("query/filter.js").Filter} filter */
function isInOwnLabel(row, { refusedBy }) {
  for (let outer = parent[row], depth = 0; outer >= 0 && depth < MAX_DEPTH; outer = parent[outer], depth++)
    if (label[outer] === label[row] && status[outer] === OK && !refusedBy[outer]) return true;
  return false;
}

const anyNeverEnded = notOk.some((row) => status[row] === MISUSE && !isGap(row));

/** Whether one call holds another by their times, while their chain of parents may be cut. @param {Uint32Array} rows */
function mayCountTwice(rows) {
  /** @type {Map<number, number>} */
  const latestBegins = new Map();
  return rows.some((row) => {
    const latest = latestBegins.get(thread[row]) ?? 0;
    latestBegins.set(thread[row], begin[row]);
    const holdsLatest = latest > begin[row] && latest < end[row] && !(flags[row] & SUSPENDED);
    return holdsLatest && (anyNeverEnded || flags[row] & OVERLAPS);
  });
}

/** NaN if any call's is not known. @param {import("data/measures.js").Measure} measure @param {Uint32Array} calls
 * @param {import("data/tree.js").Tree} tree */
function selfOf({ values, self }, calls, { lacksChild }) {
  let sum = 0;
  for (let i = 0; i < calls.length; i++)
    if (!Number.isNaN(values[calls[i]])) sum += lacksChild[calls[i]] ? NaN : self[calls[i]];
  return sum;
}

/**
 * @param {import("data/tree.js").TreeNode} node
 * @param {import("data/measures.js").Measure} measure
 * @param {import("query/filter.js").Filter} filter
 */
export function figuresOf(node, measure, filter) {
  const { values } = measure;
  const { tree } = filter;
  const rows = node.isFlat ? keepRows(filter.callsOf(node), hasTimes) : filter.callsOf(node);
  const calls = okAmong(rows);
  const stats = callStatistics(values, calls);
  const flatTotal = () =>
    mayCountTwice(rows)
      ? NaN
      : knownSum(
          values,
          keepRows(calls, (row) => !isInOwnLabel(row, filter)),
        );
  const medianNs = measure === wall || !about.emptyNs ? stats.median : callStatistics(wall.values, calls).median;
  return {
    ...stats,
    rows,
    calls: calls.length,
    flawed: calls.length < rows.length ? keepRows(rows, isFault).length : 0,
    total: node.isFlat && stats.count ? flatTotal() : stats.total,
    mean: stats.total / stats.count,
    self: stats.count ? selfOf(measure, calls, tree) : NaN,
    perItem: ratioOfSums(values, items.values, calls),
    isNearEmpty: about.emptyNs > 0 && medianNs <= about.emptyNs * about.nearEmptyFactor,
  };
}

/** @typedef {ReturnType<typeof figuresOf>} Figures */
