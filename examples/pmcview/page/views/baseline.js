// The change from the baseline. The figures and verdicts are pmcview's own, so they agree with its exit status.

import { entry } from "lib/arrays.js";
import { about, shownLabel } from "data/capture.js";
import { button, byId, clipped, clippedName, make, remark, show, table, withBar } from "lib/dom.js";
import { chosenNames } from "query/filter_text.js";
import { UNKNOWN, changeBetween, fileName, plural, visible, whole } from "lib/format.js";
import { measures } from "data/measures.js";
import { labelNodes, nodes } from "data/tree.js";
import { asListed, state, update, watch } from "query/state.js";

/** @typedef {import("data/capture.js").Change} Change */

const ROWS_SHOWN = 200;

/** By label. @type {Map<string, Change[]>} */
const changes = new Map();
for (const change of about.baseline?.changes ?? []) entry(changes, change.label, () => []).push(change);

/** Only a change beyond the noise is coloured. @param {Change} change */
function changeCell({ before, after, callsBefore, callsAfter, direction, verdict }) {
  const text = !callsBefore || !callsAfter ? verdict : changeBetween(before, after);
  return direction ? make("b", direction > 0 ? "worse" : "better", text) : make("span", "quiet", text);
}

/** The row of a label, which is flat if the tree has several. @param {string} label */
function selection(label) {
  const [node, another] = nodes.filter((one) => about.labels[one.label] === label);
  return another ? { layout: "flat", node: labelNodes[node.label] } : node ? { node: asListed(node) } : {};
}

/** How much more a label costs now. @param {Change} change */
const weight = ({ before, after, callsAfter, per }) => (after - before) * (per === "call" ? callsAfter : 1);

/** @param {Change} change @param {import("data/measures.js").Measure} measure */
function changeRow(change, measure) {
  const { label, per, isWhole, before, after, noise, hasNoise, callsBefore, callsAfter, verdict, excuse, fails } =
    change;
  const act = () => update({ measure, ...(isWhole ? {} : selection(label)) });
  /** @param {number} value @param {number} calls */
  const mean = (value, calls) =>
    calls ? withBar(value / Math.max(before, after), "", measure.format(value)) : UNKNOWN;
  const cells = [
    button(`${label} ${measure.key} ${per}`, act, clippedName(shownLabel(label))),
    clipped(measure.name),
    per,
    `${whole(callsBefore)} → ${whole(callsAfter)}`,
    mean(before, callsBefore),
    mean(after, callsAfter),
    hasNoise ? `±${measure.format(noise)}` : UNKNOWN,
    changeCell(change),
    fails ? make("b", "bad", `${verdict}, fails`) : clipped(excuse ? `${verdict}, ${excuse}` : verdict),
  ];
  return { cells, act };
}

/** Every label in the chosen measure, and what moved beyond the noise in the others. Failures come first. */
function changeRows() {
  const isChosen = chosenNames(
    state.filter.typed.label.trim() ? state.filter.typed.label : "*",
    [...changes.keys()].map(shownLabel),
  );
  const listed = [...changes.values()].filter((_, index) => isChosen[index]).flat();
  return [state.measure, ...measures.filter((measure) => measure !== state.measure)]
    .flatMap((measure) => {
      const own = listed.filter((one) => one.measure === measure.key && (measure === state.measure || one.direction));
      own.sort(
        (a, b) =>
          Number(b.isWhole) - Number(a.isWhole) ||
          Math.abs(b.direction) - Math.abs(a.direction) ||
          weight(b) - weight(a),
      );
      return own.map((change) => ({ change, measure }));
    })
    .sort((a, b) => Number(b.change.fails) - Number(a.change.fails));
}

/** In a line, with the gate's verdict if there is one. @param {import("data/capture.js").Baseline} baseline */
function outcomeOf({ changes: all, notes }) {
  /** @param {(change: Change) => boolean} test */
  const labelsThat = (test) => new Set(all.filter((one) => !one.isWhole && test(one)).map(({ label }) => label)).size;
  const [worse, better] = [1, -1].map((direction) => labelsThat((one) => one.direction === direction));
  const others = [
    ...new Set(all.filter(({ direction, isSame }) => !direction && !isSame).map(({ verdict }) => verdict)),
  ]
    .map((verdict) => ({ verdict, labels: labelsThat((one) => one.verdict === verdict) }))
    .filter(({ labels }) => labels);
  return [
    ...notes.flatMap((note) => /^(?:PASS|FAIL|INCONCLUSIVE)(?=:)/.exec(note) ?? []).slice(0, 1),
    ...(all.some(({ isWhole, direction }) => isWhole && direction > 0) ? ["the whole frame is worse"] : []),
    `${plural(worse, "label")} worse and ${better} better beyond the noise`,
    ...others.map(({ verdict, labels }) => `${labels} ${verdict}`),
  ].join(", ");
}

export function startBaseline() {
  const { baseline } = about;
  if (!baseline) return;
  byId("baseline").hidden = false;
  const names = baseline.paths.map(fileName).join(" + ");
  const outcome = outcomeOf(baseline);
  byId("baseline-summary").textContent = `${names} · by label, over all threads, tags and times · ${outcome}`;
  const link = button("baseline", () => byId("baseline").scrollIntoView(), `against ${names}: ${outcome}`);
  link.className = "link";
  byId("facts").append(" · ", link);

  watch(["measure", "filter"], () => {
    const rows = changeRows();
    const shown = rows.slice(0, ROWS_SHOWN).map(({ change, measure }) => changeRow(change, measure));
    const notes = [...baseline.notes, ...baseline.gapNotes, ...baseline.warnings].map(visible);
    if (rows.length > shown.length) notes.push(`${plural(rows.length - shown.length, "more row")}: filter by label.`);
    const headings = ["Label", "Measure", "Mean per", "Calls", "Baseline", "Now", "Noise", "Change", "Verdict"];
    show("baseline-body", ...notes.map(remark), table(headings, shown, [0, 1, 8]));
  });
}
