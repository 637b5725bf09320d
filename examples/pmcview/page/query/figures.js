// The figures of one row of the table of labels.

import { OK, isFault, notOk, parent, status } from "data/calls.js";
import { items } from "data/measures.js";
import { callsOf, label } from "data/tree.js";
import { keepRows, knownSum, knownValues, ratioOfSums, summarize } from "lib/arrays.js";

/** @param {Uint32Array} rows */
export const okAmong = (rows) => (notOk.length ? keepRows(rows, (row) => status[row] === OK) : rows);

/** Whether a call around it has the same label, and so counts it already.
 * @param {number} row @param {import("query/filter.js").Filter} filter */
function isRecursive(row, { isHidden }) {
  for (let outer = parent[row]; outer >= 0; outer = parent[outer])
    if (label[outer] === label[row] && status[outer] === OK && !isHidden[outer]) return true;
  return false;
}

/** NaN if any call's self is not known. @param {import("data/measures.js").Measure} measure @param {Uint32Array} calls */
const selfOf = ({ values, self }, calls) => calls.reduce((sum, row) => sum + (values[row] >= 0 ? self[row] : 0), 0);

/**
 * @param {import("data/tree.js").TreeNode} node
 * @param {import("data/measures.js").Measure} measure
 * @param {import("query/filter.js").Filter} filter
 */
export function figuresOf(node, measure, filter) {
  const rows = filter.keep(callsOf(node));
  const calls = okAmong(rows);
  const stats = summarize(knownValues(measure.values, calls));
  const outermost = node.isFlat ? keepRows(calls, (row) => !isRecursive(row, filter)) : calls;
  return {
    ...stats,
    rows,
    calls: calls.length,
    faults: calls.length < rows.length ? keepRows(rows, isFault).length : 0,
    total: node.hasNoTotal ? NaN : knownSum(measure.values, outermost),
    self: stats.count ? selfOf(measure, calls) : NaN,
    perItem: ratioOfSums(measure.values, items.values, calls),
  };
}

/** @typedef {ReturnType<typeof figuresOf>} Figures */
