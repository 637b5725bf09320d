// The top and foot of the page: what was captured, what is wrong with it, and the measure.

import { about, activeThreads, count, extent, isGap, isLeftOut } from "data/capture.js";
import { byId, make, offer, show } from "lib/dom.js";
import { duration, fileName, plural, visible } from "lib/format.js";
import { counters, measures } from "data/measures.js";
import { state, update, watch } from "query/state.js";

/** Once where the files agree. */
function startMessages() {
  const messages = new Set(about.files.map(({ message }) => message));
  const files = about.files.slice(0, messages.size > 1 ? undefined : 1).filter(({ message }) => message);
  return files.map(
    ({ path, message }) =>
      `At start-up${messages.size > 1 ? ` of ${fileName(path)}` : ""}: ${message.split("\n").map(visible).join(" ")}`,
  );
}

function notices() {
  const frozen = counters.filter(({ values }) => values.includes(0) && !values.some((value) => value > 0));
  return [
    ...about.gapNotes.map((note) => make("li", "flawed", visible(note))),
    ...about.warnings.map((warning) => make("li", "", visible(warning))),
    ...startMessages().map((message) => make("li", "", message)),
    ...(about.filter ? [make("li", "", `Made with ${visible(about.filter)}.`)] : []),
    ...frozen.map(({ name }) => make("li", "", `${name} was 0 in every result.`)),
    ...(count ? [] : [make("li", "", "There are no results to show.")]),
  ];
}

export function startHeader() {
  const title = about.files.map(({ path }) => fileName(path)).join(" + ");
  document.title = `${title} · pmcview`;
  byId("title").textContent = title;
  byId("facts").textContent = [
    plural(
      isLeftOut.reduce((sum, bits, row) => sum + (bits || isGap(row) ? 0 : 1), 0),
      "result",
    ),
    plural(activeThreads.length, "thread"),
    ...(count ? [duration(extent.to - extent.from) + (about.files.length > 1 ? ", files end to end" : "")] : []),
    ...(about.samples ? [plural(about.samples, "sample")] : []),
  ].join(" · ");
  show("notices", ...notices());
  show("machines", ...about.files.map(({ path, machine }) => make("p", "", visible(`${path}: ${machine}`))));

  const select = offer(
    "measure",
    measures.map(({ name }) => name),
    (index) => update({ measure: measures[index] }),
  );
  watch(["measure"], () => (select.selectedIndex = measures.indexOf(state.measure)));
}
