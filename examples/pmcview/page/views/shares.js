// The selected label's shares, beside the baseline's, with the verdict and what to try.

import { about } from "data/about.js";
import { baselineOf } from "data/baseline.js";
import { callsOf } from "data/tree.js";
import { canCompare } from "query/changes.js";
import { make, remark, show, table, withBar } from "lib/dom.js";
import { okAmong } from "query/figures.js";
import { percent, signed } from "lib/format.js";
import { readShares, sharesOf, verdictOf } from "query/shares.js";
import { state, watch } from "query/state.js";

/** @param {import("query/shares.js").Reading[]} readings */
const hasAny = (readings) => readings.some(({ value }) => value >= 0);

/** @param {import("data/tree.js").TreeNode} node @param {Uint32Array} calls */
function content(node, calls) {
  const now = sharesOf(calls);
  if (!hasAny(now))
    return [remark("These calls are too short to show where their time goes: put more work in each call.")];
  const before = canCompare(state.filter) ? readShares(baselineOf(node)) : [];
  const verdict = verdictOf(now);
  const rows = now.map((reading, i) => {
    const { share, value } = reading;
    const change = signed(Math.round((value - before[i]?.value) * 1000) / 1000, percent).replace("%", " points");
    const against = hasAny(before) ? [percent(before[i].value), change] : [];
    return {
      cells: [
        share.name,
        withBar(value, reading === verdict && !share.isUseful ? "more" : "", percent(value)),
        ...against,
      ],
    };
  });
  const earlier = hasAny(before) && verdictOf(before)?.share !== verdict?.share;
  return [
    table(["Share, with the calls inside", "Now", ...(hasAny(before) ? ["Baseline", "Change"] : [])], rows),
    verdict
      ? make(
          "p",
          "remark",
          make("b", "sentence", verdict.share.verdict),
          " ",
          make("span", "sentence", verdict.share.advice),
        )
      : remark("No share stands out."),
    ...(earlier ? [remark(`In the baseline: ${verdictOf(before)?.share.name ?? "no share stood out"}.`)] : []),
  ];
}

export function startShares() {
  if (!about.shares.length) return;
  watch(["node", "filter"], () => {
    const { node, filter } = state;
    const calls = node && okAmong(filter.keep(callsOf(node)));
    show("detail-shares", ...(node && calls?.length ? content(node, calls) : []));
  });
}
