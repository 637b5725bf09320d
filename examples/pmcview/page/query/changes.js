// The change from the baseline for one row of the table of labels.

import { baseline, baselineOf, changesOf } from "data/baseline.js";
import { callsOf, labelNodes } from "data/tree.js";
import { knownSum } from "lib/arrays.js";
import { okAmong } from "query/figures.js";

/** The page holds the baseline's totals but not its calls, so it cannot filter them.
 * @param {import("query/filter.js").Filter} filter */
export const canCompare = (filter) => Boolean(baseline) && !filter.splitsLabels;

/**
 * The comparison goes by label. Where a label has several rows in the tree, each gets its own figures in the same unit.
 * @param {import("data/tree.js").TreeNode} node @param {import("data/measures.js").Measure} measure
 */
export function changeOf(node, measure) {
  const change = changesOf.get(node.name)?.find((one) => one.measure === measure.key && !one.isWhole);
  if (!change || node.label < 0) return null;
  const [now, labelNow] = [node, labelNodes[node.label]].map((one) => okAmong(callsOf(one)));
  const [then, labelThen] = [node, labelNodes[node.label]].map(baselineOf);
  if (now.length === labelNow.length && then.calls === labelThen.calls) return change;

  const [totalBefore, totalAfter] = [then.total(measure), knownSum(measure.values, now)];
  const [before, after] =
    change.per === "call"
      ? [totalBefore / then.calls, totalAfter / now.length]
      : [
          change.before * (totalBefore && totalBefore / labelThen.total(measure)),
          change.after * (totalAfter && totalAfter / knownSum(measure.values, labelNow)),
        ];
  const calls = { callsBefore: then.calls, callsAfter: now.length };
  return { ...change, ...calls, before, after, totalBefore, totalAfter, direction: 0 };
}
