// The top and foot of the page: what was captured, what is wrong with it, and the measure.

import { about } from "data/about.js";
import {
  activeThreads,
  allCalls,
  extent,
  fileOf,
  parent,
  stillOpen,
  thread,
  threadNames,
  whenOpen,
} from "data/calls.js";
import { counters, measures } from "data/measures.js";
import { sampleTime } from "data/samples.js";
import { nodeOf, pathOf } from "data/tree.js";
import { button, byId, make, nameOf, offer, show } from "lib/dom.js";
import { focusRowIn } from "lib/focus.js";
import { duration, fileName, plural, visible } from "lib/format.js";
import { selectWorst } from "query/selection.js";
import { state, watch } from "query/state.js";
import { revealCall } from "views/timeline.js";

const OPEN_CALLS_SHOWN = 8;

/** Each takes one line until it is clicked. A message that several files share is given once. */
function startUpNotices() {
  const messages = new Set(
    about.files.map(({ message }) => message.split("\n").map(visible).join(" ")).filter(Boolean),
  );
  return [...messages].map((text) => make("li", "", make("details", "", make("summary", "", `At start-up: ${text}`))));
}

/** Where each thread was at the end, in the files that end in one way. @param {string} when */
function openCallsNotices(when) {
  const outer = new Set(Array.from(stillOpen, (row) => parent[row]));
  const innermost = [...stillOpen].filter((row) => !outer.has(row) && whenOpen(row) === when);
  if (!innermost.length) return [];
  const links = innermost.slice(0, OPEN_CALLS_SHOWN).map((row) => {
    const link = button(`${row}`, () => revealCall(row), nameOf(pathOf(nodeOf(row))));
    link.className = "link";
    return make("span", "open-call", link, ` on ${threadNames[thread[row]]}`);
  });
  const rest = innermost.length - links.length;
  return [
    make("li", "", `Still open ${when}: `, ...links, rest ? `and ${rest} more` : ""),
    ...(about.files[fileOf(innermost[0])].mayShowHang ? [make("li", "", about.crashAdvice)] : []),
  ];
}

function notices() {
  const frozen = about.filter
    ? []
    : counters.filter(({ values }) => values.includes(0) && !values.some((value) => value > 0));
  const texts = [
    ...[...about.warnings, ...about.recordingNotes].map(visible),
    ...(about.filter ? [`This page holds only the calls that pass ${visible(about.filter)}.`] : []),
    ...frozen.map(({ name }) => `${name} was 0 in every call.`),
    ...(allCalls.length ? [] : ["There are no calls to show."]),
  ];
  return [
    ...[...new Set(about.files.map((file) => file.whenOpen))].flatMap(openCallsNotices),
    ...about.gapNotes.map((note) => make("li", "fault", visible(note))),
    ...(about.gapNotes.length ? [make("li", "quiet", "In these messages, a “bracket” or a “result” is a call.")] : []),
    ...texts.map((text) => make("li", "", text)),
    ...startUpNotices(),
  ];
}

export function startHeader() {
  const title = about.files.map(({ path }) => fileName(path)).join(" + ");
  document.title = `${title} · pmcview`;
  byId("title").textContent = title;
  const { startUnixNs } = about.files[0];
  byId("facts").textContent = [
    plural(allCalls.length, "call"),
    plural(activeThreads.length, "thread"),
    ...(allCalls.length
      ? [duration(extent.to - extent.from) + (about.files.length > 1 ? ", files end to end" : "")]
      : []),
    ...(sampleTime.length ? [plural(sampleTime.length, "sample")] : []),
    ...(startUnixNs ? [`${new Date(startUnixNs / 1e6).toISOString().slice(0, 16).replace("T", " ")} UTC`] : []),
  ].join(" · ");
  show("notices", ...notices());
  show("machines", ...about.files.map(({ path, machine }) => make("p", "", visible(`${path}: ${machine}`))));
  byId("skip").addEventListener("click", () => focusRowIn(byId("tree-body")));

  const names = measures.map(({ name }) => name);
  const select = offer("measure", names, (index) => selectWorst({ measure: measures[index] }));
  watch(["measure"], () => (select.selectedIndex = measures.indexOf(state.measure)));
}
