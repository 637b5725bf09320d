// The bar of filters, which every panel follows.

import { count, isGap } from "data/capture.js";
import { byId, find, make, show } from "lib/dom.js";
import { Filter, NOTHING_TYPED, threadChoices } from "query/filter.js";
import { plural, whole } from "lib/format.js";
import { state, update, watch } from "query/state.js";

const SETTLE_MS = 120; // the panels wait for the timeline to come to rest

/** What passes, and how the tags were read. @param {Filter} filter */
function outcome({ refusedBy, labels, tags }) {
  let passed = 0;
  for (let row = 0; row < count; row++) if (!refusedBy[row] && !isGap(row)) passed++;
  const ranges = tags?.map(({ first, last }) =>
    first === last ? first : last > 2 ** 63 ? `${first} up` : `${first} to ${last}`,
  );
  return [
    `${whole(passed)} pass`,
    ...(labels ? [plural(labels.filter(Boolean).length, "label")] : []),
    ...(ranges ? [`own tag ${ranges.join(" or ")}`] : []),
  ].join(" · ");
}

export function startFilters() {
  const threads = find("filter-thread", HTMLSelectElement);
  for (const { name } of threadChoices) threads.add(new Option(name, name));
  const inView = find("filter-time", HTMLInputElement);
  const names = /** @type {(keyof import("query/filter.js").Typed)[]} */ (Object.keys(NOTHING_TYPED));
  const fields = names.map((name) => ({
    name,
    input: name === "thread" ? threads : find(name === "label" ? "search" : `filter-${name}`, HTMLInputElement),
  }));

  function apply() {
    const typed = { ...NOTHING_TYPED };
    for (const { name, input } of fields) typed[name] = input.value;
    update({ filter: new Filter(typed, inView.checked ? state.view : null) });
  }
  for (const input of [inView, ...fields.map((field) => field.input)]) input.addEventListener("input", apply);
  byId("filter-clear").addEventListener("click", () => update({ filter: new Filter(NOTHING_TYPED, null) }));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("search").focus();
  });

  watch(["filter"], () => {
    const { filter } = state;
    inView.checked = Boolean(filter.view);
    for (const { name, input } of fields) {
      if (input.value !== filter.typed[name]) input.value = filter.typed[name];
      input.setCustomValidity(filter.mistakes.get(name) ?? "");
    }
    const mistakes = [...filter.mistakes.values()].map((text) => make("b", "bad", `${text} `));
    show("filter-outcome", ...mistakes, filter.isActive ? outcome(filter) : "");
    byId("filter-clear").hidden = !filter.isActive && !mistakes.length;
  });
  let timer = 0;
  watch(["view"], () => {
    clearTimeout(timer);
    if (state.filter.view && state.filter.view !== state.view) timer = setTimeout(apply, SETTLE_MS);
  });
}
