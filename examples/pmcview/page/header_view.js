// The top and foot of the page: what was captured, what is wrong with it, the measure and the search.

import { EXPIRED, about, activeThreads, count, extent, gaps, missed, notOk, status } from "capture.js";
import { byId, find, make, offer, show } from "dom.js";
import { duration, fileName, plural, visible, whole } from "format.js";
import { counters, measures } from "measures.js";
import { state, update, watch } from "state.js";

function notices() {
  const flawed = about.statuses
    .map((name, value) => ({
      name,
      calls: value === EXPIRED ? 0 : notOk.filter((row) => status[row] === value).length,
    }))
    .filter(({ calls }) => calls)
    .map(({ name, calls }) => `${whole(calls)} ${name}`);
  if (gaps.length) flawed.push(`${whole([...missed.values()].reduce((sum, more) => sum + more))} EXPIRED`);
  const frozen = counters.filter(({ values }) => values.includes(0) && !values.some((value) => value > 0));
  return [
    ...(flawed.length
      ? [make("li", "flawed", `Not OK, so marked in red and left out of every figure: ${flawed.join(", ")}.`)]
      : []),
    ...about.warnings.map((warning) => make("li", "", visible(warning))),
    ...(about.filter
      ? [make("li", "", `Made with ${visible(about.filter)}. Self includes children that this left out.`)]
      : []),
    ...frozen.map(({ name }) => make("li", "", `${name} was 0 in every result.`)),
    ...(count ? [] : [make("li", "", "There are no results to show.")]),
  ];
}

export function startHeader() {
  const title = about.files.map(({ path }) => fileName(path)).join(" + ");
  document.title = `${title} · pmcview`;
  byId("title").textContent = title;
  byId("facts").textContent = [
    plural(count - gaps.length, "result"),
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

  const search = find("search", HTMLInputElement);
  search.addEventListener("input", () => update({ search: search.value.trim().toLowerCase() }));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
  });
}
