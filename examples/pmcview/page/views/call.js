// The selected call, with every digit.

import {
  OFF,
  OK,
  OVERLAPS,
  SUSPENDED,
  begin,
  columns,
  end,
  flags,
  reasonOf,
  status,
  statusText,
  thread,
  threadNames,
} from "data/calls.js";
import { items, measures } from "data/measures.js";
import { nodeOf, pathOf } from "data/tree.js";
import { make, nameOf, pairList, show } from "lib/dom.js";
import { duration, whole } from "lib/format.js";
import { state, watch } from "query/state.js";

/** A call's figures, or why it has none, as pairs of name and value. @param {number} row @param {boolean} isExact */
export function figuresOfCall(row, isExact) {
  if (status[row] === OFF)
    return [
      [
        statusText(row),
        `It had run for at least ${duration(end[row] - begin[row])} when the recording ended. It has no counts.`,
      ],
    ];
  if (status[row] !== OK) return [[statusText(row), reasonOf(row)]];
  return [...measures, ...(items.values[row] ? [items] : [])]
    .filter(({ values }) => !Number.isNaN(values[row]))
    .map((measure) => [measure.name, isExact ? measure.spell(row) : measure.format(measure.values[row])]);
}

/** @param {number} row */
function facts(row) {
  return [
    ...figuresOfCall(row, true),
    ...(columns.tag.values[row] ? [["tag", String(columns.tag.exact(row))]] : []),
    ["start", `${whole(columns.start.exact(row))} ns`],
    [flags[row] & SUSPENDED ? "suspended on the way, and ended on" : "thread", threadNames[thread[row]]],
    ...(flags[row] & OVERLAPS ? [["overlaps", "another call, so its self is not known"]] : []),
  ];
}

export function startCall() {
  watch(["call"], () => {
    const { call } = state;
    if (call < 0) return show("call", make("span", "quiet", "Click a call, or pick one with the arrow keys."));
    const { name, parent } = nodeOf(call);
    const place = parent?.parent ? [" ", make("span", "quiet", nameOf(`in ${pathOf(parent)}`))] : [];
    show("call", make("p", "", make("b", "", nameOf(name)), ...place), pairList(facts(call)));
  });
}
