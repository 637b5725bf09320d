// The selected call, with every digit.

import { OK, OVERLAPS, SUSPENDED, columns, flags, reasonOf, status, statusText, thread, threadNames } from "data/capture.js";
import { make, pairList, show } from "lib/dom.js";
import { whole } from "lib/format.js";
import { items, measures } from "data/measures.js";
import { nodeOf, pathOf } from "data/tree.js";
import { state, watch } from "query/state.js";

/** @param {number} row */
function facts(row) {
  const known = [...measures, items].filter(({ values }) => !Number.isNaN(values[row]));
  return [
    ...(status[row] === OK ? [] : [["status", `${statusText(row)}, so it has no figures. ${reasonOf(row)}`]]),
    ...known.map((measure) => [measure.name, measure.spell(row)]),
    ["tag", String(columns.tag.exact(row))],
    ["start", `${whole(columns.start.exact(row))} ns`],
    [flags[row] & SUSPENDED ? "suspended on the way, and ended on" : "thread", threadNames[thread[row]]],
    ...(flags[row] & OVERLAPS ? [["overlaps", "another bracket, so its self is not known"]] : []),
  ];
}

export function startCall() {
  watch(["call"], () => {
    const { call } = state;
    if (call < 0) show("call", make("span", "quiet", "Click a call, or pick one with the arrow keys."));
    else show("call", make("b", "clipped", pathOf(nodeOf(call))), pairList(facts(call)));
  });
}
