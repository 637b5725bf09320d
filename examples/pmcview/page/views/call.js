// The selected call, with every digit, or the selected wait or message.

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
  whenOpen,
} from "data/calls.js";
import { callOfWaker } from "data/lanes.js";
import { textOfMessage } from "data/marks.js";
import { items, measures } from "data/measures.js";
import { nodeOf, pathOf } from "data/tree.js";
import { button, byId, make, nameOf, pairList, show } from "lib/dom.js";
import { duration, whole } from "lib/format.js";
import { followWait } from "query/selection.js";
import { state, watch } from "query/state.js";
import { factsOfMessage } from "views/messages.js";
import { factsOfWait, titleOfWait } from "views/wait.js";

/** A call's figures, or why it has none, as pairs of name and value. @param {number} row @param {boolean} isExact */
export function figuresOfCall(row, isExact) {
  if (status[row] === OFF)
    return [
      [
        statusText(row),
        `It had run for at least ${duration(end[row] - begin[row])} ${whenOpen(row)}. It has no counts.`,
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

/** @param {number} wait */
function showWait(wait) {
  function follow() {
    followWait(wait);
    byId("timeline-chart").focus({ preventScroll: true });
  }
  const link = button("waker", follow, "Go to the other thread's call");
  link.className = "link";
  const title = make("p", "", make("b", "", titleOfWait(wait)), ...(callOfWaker(wait) < 0 ? [] : [" ", link]));
  show("call", title, pairList(factsOfWait(wait)));
}

export function startCall() {
  watch(["call", "wait", "message"], () => {
    const { call, wait, message } = state;
    if (message >= 0)
      return show(
        "call",
        make("p", "", make("b", "", "Message: "), textOfMessage(message)),
        pairList(factsOfMessage(message)),
      );
    if (wait >= 0) return showWait(wait);
    if (call < 0) return show("call", make("span", "quiet", "Click a call, or pick one with the arrow keys."));
    const { name, parent } = nodeOf(call);
    const place = parent?.parent ? [" ", make("span", "quiet", nameOf(`in ${pathOf(parent)}`))] : [];
    show("call", make("p", "", make("b", "", nameOf(name)), ...place), pairList(facts(call)));
  });
}
