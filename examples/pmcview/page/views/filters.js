// The bar of filters, which every panel follows.

import { allCalls } from "data/calls.js";
import { byId, find, make, show } from "lib/dom.js";
import { hasModifier } from "lib/focus.js";
import { plural, whole } from "lib/format.js";
import { Filter, NOTHING_TYPED, threadChoices } from "query/filter.js";
import { selectWorst } from "query/selection.js";
import { state, update, watch } from "query/state.js";

const SETTLE_MS = 120; // the panels wait for the timeline to come to rest

/** @param {Filter} filter */
function whyNothingPasses({ tags, limitsTime, periods }) {
  return [
    "No call passes these filters: widen them.",
    ...(tags ? ["Tags go by a call's own tag, not by its frame's number: to skip a warm-up, use From."] : []),
    ...(limitsTime || periods ? ["A call must lie wholly within the times."] : []),
  ].join(" ");
}

/** Says what passes, and how the tags were read. @param {Filter} filter */
function outcome({ calls, tags }) {
  const ranges = tags?.map(({ first, last }) =>
    first === last ? first : last > 2 ** 63 ? `${first} or higher` : `${first} to ${last}`,
  );
  return `Showing ${whole(calls.length)} of ${plural(allCalls.length, "call")}${ranges ? `, tagged ${ranges.join(" or ")}` : ""}`;
}

export function startFilters() {
  const threads = find("filter-thread", HTMLSelectElement);
  for (const { name, key } of threadChoices) threads.add(new Option(name, key));
  const inView = find("filter-time", HTMLInputElement);
  const names = /** @type {(keyof import("query/filter.js").Typed)[]} */ (Object.keys(NOTHING_TYPED));
  const fields = names.map((name) => ({
    name,
    input: name === "thread" ? threads : find(`filter-${name}`, HTMLInputElement),
  }));

  function typedFilter() {
    const typed = { ...NOTHING_TYPED };
    for (const { name, input } of fields) typed[name] = input.value;
    return new Filter(typed, inView.checked ? state.view : null);
  }
  for (const input of [inView, ...fields.map((field) => field.input)])
    input.addEventListener("input", () => selectWorst({ filter: typedFilter() }));
  byId("filter-clear").addEventListener("click", () => {
    selectWorst({ filter: new Filter(NOTHING_TYPED, null) });
    byId("filter-label").focus({ preventScroll: true });
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || hasModifier(event) || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("filter-label").focus();
  });

  watch(["filter"], () => {
    const { filter } = state;
    inView.checked = Boolean(filter.view);
    for (const { name, input } of fields) {
      if (input.value !== filter.typed[name]) input.value = filter.typed[name];
      input.setCustomValidity(filter.mistakes.get(name) ?? "");
    }
    const problems = [...filter.mistakes.values()];
    if (filter.isActive && !filter.calls.length && !problems.length) problems.push(whyNothingPasses(filter));
    const isShowing = filter.isActive && filter.calls.length;
    show("filter-outcome", ...problems.map((text) => make("b", "bad", `${text} `)), isShowing ? outcome(filter) : "");
    byId("filter-clear").hidden = !filter.isActive && !problems.length;
  });
  let timer = 0;
  watch(["view"], () => {
    clearTimeout(timer);
    if (state.filter.view && state.filter.view !== state.view)
      timer = setTimeout(() => update({ filter: typedFilter() }), SETTLE_MS);
  });
}
