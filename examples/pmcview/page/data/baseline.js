// The comparison with a baseline, as export/page_baseline.c writes it.

import { about } from "data/about.js";
import { counters, cpu, wall } from "data/measures.js";
import { namesDownTo, shownLabel } from "data/tree.js";
import { entry } from "lib/arrays.js";

/**
 * @typedef {object} Change of one label in one measure
 * @property {string} label
 * @property {string} measure
 * @property {string} per what before and after are means of: "frame", "call" or "run"
 * @property {boolean} isWhole it is about all labels together
 * @property {number} before
 * @property {number} after
 * @property {number | null} noise
 * @property {number} callsBefore
 * @property {number} callsAfter
 * @property {number} totalBefore
 * @property {number} totalAfter
 * @property {string} verdict
 * @property {string} excuse why it does not fail although it grew
 * @property {number} direction 1 if worse beyond the noise, -1 if better, else 0
 * @property {boolean} isSame within the noise
 * @property {boolean} fails
 * @property {boolean} isUnsettled
 * @typedef {object} BaselineRow of the baseline's tree; its parent is the latest row with one less depth
 * @property {string} label
 * @property {number} depth
 * @property {number} calls
 * @property {(number | null)[]} totals wall time, CPU time, then this capture's counters; null unless every call had it
 * @typedef {object} Baseline
 * @property {string[]} paths
 * @property {BaselineRow[]} rows
 * @property {Change[]} changes those that matter most come first
 * @property {string} outcome of the gate, or ""
 * @property {string[]} verdict the outcome in a sentence, then its findings and remedy
 * @property {string[]} notes
 * @property {string[]} gapNotes
 * @property {string[]} warnings
 */

export const baseline = /** @type {Baseline | undefined} */ (about.baseline);

/** By label. @type {Map<string, Change[]>} */
export const changesOf = new Map();
for (const change of baseline?.changes ?? []) entry(changesOf, shownLabel(change.label), () => []).push(change);

/** By path for a node of the tree, and by label for a flat one. @type {Map<string, BaselineRow[]>} */
const rowsByKey = new Map();
/** @type {string[]} */
const names = [];
for (const row of baseline?.rows ?? []) {
  names.length = row.depth;
  names.push(shownLabel(row.label));
  for (const key of [names, shownLabel(row.label)]) entry(rowsByKey, JSON.stringify(key), () => []).push(row);
}

/** The baseline's OK calls at the same place in the tree, and their total in a measure or NaN.
 * @param {import("data/tree.js").TreeNode} node */
export function baselineOf(node) {
  const rows =
    rowsByKey.get(JSON.stringify(node.isFlat ? node.name : namesDownTo(node)))?.filter(({ calls }) => calls) ?? [];
  /** @param {import("data/measures.js").Measure} measure */
  function total(measure) {
    const place = [wall, cpu, ...counters].indexOf(measure);
    return rows.reduce((sum, { totals }) => sum + (totals[place] ?? NaN), 0);
  }
  return { calls: rows.reduce((sum, { calls }) => sum + calls, 0), total };
}
