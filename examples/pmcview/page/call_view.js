// The selected call, with every digit.

import { OK, about, columns, status, thread, threadNames } from "capture.js";
import { make, pairList, show } from "dom.js";
import { whole } from "format.js";
import { items, measures } from "measures.js";
import { nodeOfRow, nodes, pathOf } from "nesting.js";
import { state, watch } from "state.js";

/** @param {number} row */
function facts(row) {
  const known = [...measures, items].filter(({ values }) => !Number.isNaN(values[row]));
  return [
    ...(status[row] === OK ? [] : [["status", `${about.statuses[status[row]]}, so it has no figures`]]),
    ...known.map((measure) => [measure.name, measure.spell(row)]),
    ["tag", String(columns.tag.exact(row))],
    ["start", `${whole(columns.start.exact(row))} ns`],
    ["thread", threadNames[thread[row]]],
  ];
}

export function startCall() {
  watch(["call"], () => {
    const { call } = state;
    if (call < 0) show("call");
    else show("call", make("b", "clipped", pathOf(nodes[nodeOfRow[call]])), pairList(facts(call)));
  });
}
