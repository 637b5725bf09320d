// The change from the baseline. The figures and verdicts are pmcview's own, so they agree with its exit status.

import { entry } from "arrays.js";
import { about, shownLabel } from "capture.js";
import { button, byId, clipped, make, remark, show, table, withBar } from "dom.js";
import { UNKNOWN, fileName, percent, plural, signed, visible, whole } from "format.js";
import { measures } from "measures.js";
import { nodes } from "nesting.js";
import { matchesSearch, state, update, watch } from "state.js";

/** @typedef {import("capture.js").Change} Change */

const ROWS_SHOWN = 200;

/** By label. @type {Map<string, Change[]>} */
const changes = new Map();
for (const change of about.baseline?.changes ?? []) entry(changes, change.label, () => []).push(change);

/** @param {import("nesting.js").TreeNode} node @param {import("measures.js").Measure} measure */
export const changeOf = ({ label }, { key }) =>
  changes.get(about.labels[label])?.find(({ measure }) => measure === key);

/** Only a change beyond the noise is coloured. @param {Change | undefined} change */
export function changeCell(change) {
  if (!change) return UNKNOWN;
  const { before, after, callsBefore, callsAfter, direction, verdict } = change;
  const share = after === before ? 0 : (after - before) / before;
  const text = !callsBefore || !callsAfter ? verdict : Number.isFinite(share) ? signed(share, percent) : "from 0";
  const cell = direction ? make("b", direction > 0 ? "worse" : "better", text) : make("span", "quiet", text);
  cell.title = verdict;
  return cell;
}

/** How much more all of a label's calls cost now. @param {Change} change */
const weight = ({ before, after, callsAfter }) => (after - before) * callsAfter;

/** @param {Change} change @param {import("measures.js").Measure} measure */
function changeRow(change, measure) {
  const { label, before, after, noise, hasNoise, callsBefore, callsAfter, verdict, fails } = change;
  const act = () => update({ measure, node: nodes.find((node) => about.labels[node.label] === label) ?? state.node });
  /** @param {number} value @param {number} calls */
  const perCall = (value, calls) =>
    calls ? withBar(value / Math.max(before, after), "", measure.format(value)) : UNKNOWN;
  const cells = [
    button(`${label} ${measure.key}`, act, clipped(shownLabel(label))),
    clipped(measure.name),
    `${whole(callsBefore)} → ${whole(callsAfter)}`,
    perCall(before, callsBefore),
    perCall(after, callsAfter),
    hasNoise ? `±${measure.format(noise)}` : UNKNOWN,
    changeCell(change),
    fails ? make("b", "bad", `${verdict}, fails`) : verdict,
  ];
  return { cells, act };
}

/** Every label in the chosen measure, and what moved beyond the noise in the others. Failures come first. */
function changeRows() {
  const listed = [...changes].filter(([label]) => matchesSearch(shownLabel(label))).flatMap(([, ofLabel]) => ofLabel);
  return [state.measure, ...measures.filter((measure) => measure !== state.measure)]
    .flatMap((measure) => {
      const own = listed.filter((one) => one.measure === measure.key && (measure === state.measure || one.direction));
      own.sort((a, b) => Math.abs(b.direction) - Math.abs(a.direction) || weight(b) - weight(a));
      return own.map((change) => ({ change, measure }));
    })
    .sort((a, b) => Number(b.change.fails) - Number(a.change.fails));
}

export function startBaseline() {
  const { baseline } = about;
  if (!baseline) return;
  byId("baseline").hidden = false;
  /** @param {number} direction */
  const moved = (direction) => [...changes.values()].filter((all) => all.some((one) => one.direction === direction));
  const names = baseline.paths.map(fileName).join(" + ");
  const outcome = `${plural(moved(1).length, "label")} worse and ${moved(-1).length} better, beyond the noise`;
  byId("baseline-summary").textContent = `${names} · per call, by label, whatever the filters above · ${outcome}`;
  const link = make("a", "", `against ${names}: ${outcome}`);
  link.href = "#baseline";
  byId("facts").append(" · ", link);

  watch(["measure", "search"], () => {
    const rows = changeRows();
    const shown = rows.slice(0, ROWS_SHOWN).map(({ change, measure }) => changeRow(change, measure));
    const notes = [...baseline.notes, ...baseline.warnings].map(visible);
    if (rows.length > shown.length)
      notes.push(`${plural(rows.length - shown.length, "more row")}: search for a label.`);
    const headings = ["Label", "Measure", "Calls", "Baseline", "Now", "Noise", "Change", "Verdict"];
    show("baseline-body", ...notes.map(remark), table(headings, shown, [0, 1]));
  });
}
