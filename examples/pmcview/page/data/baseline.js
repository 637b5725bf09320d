// The baseline's figures for each row of the labels' panel.

import { entry } from "lib/arrays.js";
import { about, shownLabel } from "data/capture.js";
import { counters, cpu, wall } from "data/measures.js";
import { namesDownTo } from "data/tree.js";

/** @typedef {import("data/capture.js").BaselineRow} BaselineRow */

/** @type {Map<string, BaselineRow[]>} */
const byPath = new Map();
/** @type {Map<string, BaselineRow[]>} */
const byLabel = new Map();
/** @type {string[]} */
const names = [];
for (const row of about.baseline?.rows ?? []) {
  names.length = row.depth;
  names.push(shownLabel(row.label));
  entry(byPath, JSON.stringify(names), () => []).push(row);
  entry(byLabel, shownLabel(row.label), () => []).push(row);
}

/** Whether rows can be set against it. The page holds its totals but not its results, so cannot filter those.
 * @param {import("query/filter.js").Filter} filter */
export const canCompare = (filter) => Boolean(about.baseline) && !filter.dropsResults;

/** Its OK calls at the same place in the tree, and their total in a measure or NaN. @param {import("data/tree.js").TreeNode} node */
export function baselineOf(node) {
  const found = node.isFlat ? byLabel.get(node.name) : byPath.get(JSON.stringify(namesDownTo(node)));
  const rows = found?.filter(({ calls }) => calls) ?? [];
  /** @param {import("data/measures.js").Measure} measure */
  function total(measure) {
    const place = [wall, cpu, ...counters].indexOf(measure);
    return rows.reduce((sum, { totals }) => sum + (totals[place] ?? NaN), 0);
  }
  return { calls: rows.reduce((sum, { calls }) => sum + calls, 0), total };
}
