// The change from the baseline. The figures, verdicts and order are pmcview's own, so they agree with its exit status.

import { about } from "data/about.js";
import { baseline, changesOf } from "data/baseline.js";
import { measures } from "data/measures.js";
import { labelNodes, nodes, shownLabel } from "data/tree.js";
import { button, byId, make, nameOf, remark, show, table, withBar } from "lib/dom.js";
import { focusRowIn } from "lib/focus.js";
import { UNKNOWN, changeBetween, fileName, plural, visible, whole } from "lib/format.js";
import { chosenNames } from "query/filter_text.js";
import { asListed, selectWorst } from "query/selection.js";
import { state, watch } from "query/state.js";

/** @typedef {import("data/baseline.js").Change} Change */

const ROWS_SHOWN = 200;
/** A mean per call says nothing of the number of calls, so such rows also give the change in their total. */
const hasTotals = baseline?.changes.some(({ per }) => per === "call");
const HEADINGS = [
  "Label",
  "Measure",
  "Change",
  "Mean per",
  "Baseline",
  "Now",
  "Noise",
  "Calls",
  hasTotals ? "Total" : "",
  "Verdict",
];

/** Only a change beyond the noise is coloured. @param {Change} change */
export function changeCell({ before, after, callsBefore, callsAfter, direction }) {
  const text = !callsAfter ? "gone" : !callsBefore ? "new" : changeBetween(before, after);
  return direction ? make("b", direction > 0 ? "worse" : "better", text) : make("span", "quiet", text);
}

/** Selects the label's row, in the flat view if the tree has several. @param {Change} change @param {import("data/measures.js").Measure} measure */
function inspect({ label }, measure) {
  const [node, another] = nodes.filter((one) => about.labels[one.label] === label);
  selectWorst({
    measure,
    ...(another ? { layout: "flat", node: labelNodes[node.label] } : node && { node: asListed(node) }),
  });
  if (node) focusRowIn(byId("tree-body"));
}

/** @param {Change} change */
function changeRow(change) {
  const { label, per, before, after, noise, callsBefore, callsAfter, verdict, excuse, fails } = change;
  const measure = measures.find(({ key }) => key === change.measure) ?? state.measure;
  const act = () => inspect(change, measure);
  /** @param {number} value @param {number} calls */
  const mean = (value, calls) =>
    calls ? withBar(value / Math.max(before, after), "", measure.format(value)) : UNKNOWN;
  const cells = [
    button(`${label} ${measure.key} ${per}`, act, nameOf(shownLabel(label))),
    measure.name,
    changeCell(change),
    per,
    mean(before, callsBefore),
    mean(after, callsAfter),
    noise === null ? UNKNOWN : `±${measure.format(noise)}`,
    `${whole(callsBefore)} → ${whole(callsAfter)}`,
    per === "call" && callsBefore && callsAfter ? changeBetween(change.totalBefore, change.totalAfter) : "",
    fails ? make("b", "bad", `${verdict}, fails`) : excuse ? `${verdict}, ${excuse}` : verdict,
  ];
  return { cells, act };
}

/** Every label in the chosen measure, and the findings in the other measures. @param {Change[]} changes */
function listedChanges(changes) {
  const names = [...changesOf.keys()];
  const isChosen = chosenNames(state.filter.typed.label.trim() ? state.filter.typed.label : "*", names);
  const chosen = new Set(names.filter((_, index) => isChosen[index]));
  return changes.filter(
    ({ label, measure, direction, fails, isUnsettled }) =>
      chosen.has(shownLabel(label)) &&
      measures.some(({ key }) => key === measure) &&
      (measure === state.measure.key || direction || fails || isUnsettled),
  );
}

/** @param {Change[]} changes */
function tally(changes) {
  /** @type {[string, (change: Change) => boolean][]} */
  const kinds = [
    ["got worse", ({ direction }) => direction > 0],
    ["got better", ({ direction }) => direction < 0],
    ["may have got worse", ({ direction, isSame, noise }) => !direction && !isSame && noise !== null],
    ["had too few calls to judge", (one) => one.noise === null && one.callsBefore > 0 && one.callsAfter > 0],
    ["appeared", ({ callsBefore }) => !callsBefore],
    ["disappeared", ({ callsAfter }) => !callsAfter],
  ];
  const parts = kinds.flatMap(([words, isKind]) => {
    const { size } = new Set(changes.filter((one) => !one.isWhole && isKind(one)).map(({ label }) => label));
    return size ? [`${plural(size, "label")} ${words}`] : [];
  });
  return parts.join(" · ") || "No label changed by more than the noise";
}

export function startBaseline() {
  if (!baseline) return;
  const { paths, changes, outcome, verdict, notes, gapNotes, warnings } = baseline;
  byId("baseline").hidden = false;
  byId("baseline-title").textContent = `Compared with ${paths.map(fileName).join(" + ")}`;
  byId("baseline-summary").textContent = tally(changes);
  const [sentence, ...findings] = verdict.map(visible);
  if (outcome) show("baseline-verdict", make("b", { PASS: "better", FAIL: "bad" }[outcome] ?? "worse", sentence));
  show("baseline-findings", ...[...findings, ...[...gapNotes, ...warnings].map(visible)].map(remark));
  show("baseline-notes", ...notes.map(visible).map(remark));

  watch(["measure", "filter"], () => {
    const listed = listedChanges(changes);
    const rest =
      listed.length > ROWS_SHOWN ? [remark(`${plural(listed.length - ROWS_SHOWN, "more row")}: filter by label.`)] : [];
    byId("baseline-unfiltered").hidden = !state.filter.splitsLabels;
    show("baseline-body", table(HEADINGS, listed.slice(0, ROWS_SHOWN).map(changeRow), [0, 1, 9]), ...rest);
  });
}
