// The labels, as a tree or flat, with each one's statistics in the chosen measure.

import { about } from "data/about.js";
import { baseline } from "data/baseline.js";
import { OFF, faults, isGap, status, stillOpen } from "data/calls.js";
import { anyItems, wall } from "data/measures.js";
import { labelNodes, nodes, root } from "data/tree.js";
import { labelHue } from "lib/canvas.js";
import { button, byId, make, nameOf, remark, show, table, toggle, withBar } from "lib/dom.js";
import { hasModifier, focusRowIn } from "lib/focus.js";
import { UNKNOWN, changeBetween, duration, percent, plural, whole } from "lib/format.js";
import { canCompare, changeOf } from "query/changes.js";
import { figuresOf, okAmong } from "query/figures.js";
import { asListed } from "query/selection.js";
import { sharesOf, verdictOf } from "query/shares.js";
import { state, update, watch } from "query/state.js";
import { changeCell } from "views/baseline.js";

/** @typedef {import("data/tree.js").TreeNode} TreeNode @typedef {import("query/figures.js").Figures} Figures */
/** @typedef {"calls" | "faults" | "total" | "self" | "median" | "p99" | "max" | "perItem"} Column */

const ROWS_SHOWN = 300;
const DEEPEST_INDENT = 8; // deeper rows show their depth as a number
const NOT_KNOWN = "?";

/** @type {[Column, string][]} */
const COLUMNS = [
  ["calls", "Calls"],
  ["faults", "Not OK"],
  ["total", "Total"],
  ["self", "Self"],
  ["median", "Median"],
  ["p99", "p99"],
  ["max", "Max"],
  ["perItem", "Per item"],
];
const columns = COLUMNS.filter(
  ([key]) => (key !== "faults" || faults.some((row) => !isGap(row))) && (key !== "perItem" || anyItems),
);

/** The figures of the nodes in the chosen layout, by their index. @type {Figures[]} */
let figures = [];

const isFlat = () => state.layout === "flat";

/** The nodes that have calls, and the nodes above them, in order. */
function listedNodes() {
  const [sortKey] = columns.find(([key]) => key === state.sort) ?? ["total"];
  /** @param {TreeNode} a @param {TreeNode} b */
  const inOrder = (a, b) =>
    (figures[b.index][sortKey] || 0) - (figures[a.index][sortKey] || 0) ||
    (figures[b.index].total || 0) - (figures[a.index].total || 0) ||
    a.label - b.label;
  const isListed = figures.map(({ rows }) => rows.length > 0);
  if (isFlat()) return labelNodes.filter(({ index }) => isListed[index]).sort(inOrder);
  for (let index = figures.length - 1; index > 0; index--)
    isListed[nodes[index].parent?.index ?? 0] ||= isListed[index];
  /** @param {TreeNode} node @returns {TreeNode[]} */
  const below = (node) =>
    node.children
      .filter(({ index }) => isListed[index])
      .sort(inOrder)
      .flatMap((child) => (isFolded(child) ? [child] : [child, ...below(child)]));
  return below(root);
}

/** A fold would hide the labels that are looked for. @param {TreeNode} node */
const isFolded = (node) => state.folded.includes(node) && !state.filter.labels;

/** @param {TreeNode} node */
function foldButton(node) {
  const others = state.folded.filter((other) => other !== node);
  const fold = button(`fold ${node.index}`, () => update({ folded: isFolded(node) ? others : [...others, node] }));
  fold.className = "fold";
  fold.disabled = !node.children.length || Boolean(state.filter.labels);
  fold.ariaExpanded = String(!isFolded(node));
  fold.ariaLabel = `Labels inside ${node.name}`;
  return fold;
}

/** @param {TreeNode} node */
const overheadOf = ({ overhead }) => (state.measure !== wall && overhead.cpu) || overhead.wall;

/** A second line under a label: its verdict, and what a change per call does not show. @param {TreeNode} node */
function clues(node) {
  const verdict = verdictOf(about.shares.length ? sharesOf(okAmong(figures[node.index].rows)) : []);
  const change = canCompare(state.filter) ? changeOf(node, state.measure) : null;
  const lines = [];
  if (verdict) {
    const { name, isUseful } = verdict.share;
    const text = `${percent(verdict.value)} ${isUseful ? `useful work (${name})` : name}`;
    lines.push(Object.assign(make("span", isUseful ? "quiet" : "worse", text), { title: verdict.share.verdict }));
  }
  if (change?.per === "call" && change.callsBefore && change.callsAfter && change.callsBefore !== change.callsAfter) {
    const total = changeBetween(change.totalBefore, change.totalAfter);
    lines.push(
      make("span", "quiet", `calls ${whole(change.callsBefore)} → ${whole(change.callsAfter)}, total ${total}`),
    );
  }
  return lines.length ? [make("div", "clues verdict", ...lines)] : [];
}

/** @param {TreeNode} node */
function nameCell(node) {
  const swatch = make("i", "key swatch");
  swatch.hidden = node.label < 0;
  swatch.style.setProperty("--hue", `${labelHue(node.label)}`);
  const name = button(`${node.index}`, () => update({ node }), nameOf(node.name));
  const cell = make("div", "branch", ...(node.isFlat ? [] : [foldButton(node)]), swatch, name);
  if (node.depth > DEEPEST_INDENT) cell.prepend(make("span", "quiet", `${node.depth}`));
  if (overheadOf(node)) cell.append(make("small", "worse", `~${overheadOf(node)}%`));
  if (stillOpen.length && figures[node.index].rows.some((row) => status[row] === OFF))
    cell.append(make("span", "quiet", "still open"));
  const lines = make("div", "indented", cell, ...clues(node));
  lines.style.setProperty("--depth", `${Math.min(node.depth, DEEPEST_INDENT)}`);
  return lines;
}

/** @param {Figures} own @param {Column} key @param {number} greatest */
function figureCell(own, key, greatest) {
  if (key === "calls") return own.calls ? whole(own.calls) : UNKNOWN;
  if (key === "faults") return own.faults ? make("b", "bad", whole(own.faults)) : "";
  const text = state.measure.format(own[key]);
  if (key !== "total" && key !== "self") return text;
  if (Number.isNaN(own[key])) return withBar(0, "", own.count ? NOT_KNOWN : UNKNOWN);
  return withBar(own[key] / greatest, "", own.count < own.calls ? `≥ ${text}` : text);
}

/** @param {TreeNode} node */
function baselineCell(node) {
  const change = figures[node.index].calls ? changeOf(node, state.measure) : null;
  if (!change) return UNKNOWN;
  return make("span", "", changeCell(change), change.callsBefore ? make("small", "quiet", `/${change.per}`) : "");
}

/** What the columns and marks mean. @param {TreeNode[]} listed */
function notes(listed) {
  const shown = listed.map(({ index }) => figures[index]);
  return [
    "Self is the total without the calls inside. 99% of calls are at or below p99.",
    listed.some(overheadOf) &&
      `~ The estimated share of a row's time that is pmctrace's own, at ${duration(about.emptyNs)} a call. It is not subtracted.`,
    shown.some(({ count, self, total }) => count && Number.isNaN(self + total)) &&
      `${NOT_KNOWN} Not known: calls overlapped, or a call inside is missing, not OK or never ended.`,
    shown.some(({ count, calls }) => count && count < calls) && "≥ Some calls lack this measure.",
    shown.some((own) => own.faults) && "Calls that are not OK are in no figure. The top of the page gives the cause.",
    stillOpen.length &&
      "A call that was still open is in no figure, but the calls inside it are, so a row may exceed its parent.",
    isFlat() && "A recursive call counts once in its label's total.",
    canCompare(state.filter) &&
      "Change is from the baseline, and is grey unless the comparison found it beyond the noise.",
    baseline && !canCompare(state.filter) && "To compare with the baseline under these filters, give them to pmcview.",
  ].flatMap((note) => (note ? [make("span", "", note)] : []));
}

/** A name that would wrap gets a line of its own, above its figures. */
function widenLongNames() {
  const ONE_LINE = 25; // pixels
  const names = [...byId("tree-body").querySelectorAll("tbody button")];
  for (const name of names.filter(({ clientHeight }) => clientHeight > ONE_LINE))
    name.closest("tr")?.classList.add("long");
}

function render() {
  const listed = listedNodes();
  const shown = listed.slice(0, ROWS_SHOWN);
  const greatest = figures.reduce((most, { total }) => Math.max(most, total || 0), 0);
  const hasBaseline = canCompare(state.filter);
  const rows = shown.map((node) => ({
    cells: [
      nameCell(node),
      ...columns.map(([key]) => figureCell(figures[node.index], key, greatest)),
      ...(hasBaseline ? [baselineCell(node)] : []),
    ],
    act: () => update({ node }),
    isSelected: node === state.node,
    className: figures[node.index].rows.length ? "" : "quiet",
  }));
  const sorters = columns.map(([sort, title]) => toggle(sort, sort === state.sort, () => update({ sort }), title));
  const rest = listed.length - rows.length;
  const note = rest
    ? `${plural(rest, "more row")}: filter by label.`
    : rows.length
      ? ""
      : "No call passes the filters.";
  const headings = ["Label", ...sorters, ...(hasBaseline ? ["Change"] : [])];
  show("tree-body", table(headings, rows), ...(note ? [remark(note)] : []));
  widenLongNames();
  show("tree-notes", ...notes(shown));
  show("tree-layout", ...["Tree", "Flat"].map(layoutButton));
}

/** @param {string} title */
function layoutButton(title) {
  const layout = title.toLowerCase();
  return toggle(layout, layout === state.layout, () => update({ layout }), title);
}

/** If the selected row is no longer listed, selects one with the same label, or else the costliest. */
function reselect() {
  const listed = (isFlat() ? labelNodes : nodes).filter(({ index }) => figures[index].rows.length);
  if (!listed.length || (state.node && listed.includes(state.node))) return;
  const sameLabel = listed.filter(({ label }) => label === state.node?.label);
  /** @param {TreeNode} node */
  const cost = ({ index }) => figures[index].self || 0;
  const node = (sameLabel.length ? sameLabel : listed).reduce((best, one) => (cost(one) > cost(best) ? one : best));
  update({ node: asListed(node) });
}

/** Scrolls only the panel, so that the page stays where the user clicked. */
function scrollToSelected() {
  const panel = byId("tree-body");
  const row = panel.querySelector(".selected")?.getBoundingClientRect();
  const { top, bottom } = panel.getBoundingClientRect();
  if (row && (row.top < top || row.bottom > bottom + row.height / 2)) panel.scrollTop += row.top - (top + bottom) / 2;
}

/** Left folds the selected row or goes to its parent, and Right unfolds it. @param {KeyboardEvent} event */
function foldWithArrows(event) {
  const { node, folded } = state;
  const isInRow = event.target instanceof Element && event.target.closest("tbody");
  if (!node || !isInRow || hasModifier(event) || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "ArrowRight") update({ folded: folded.filter((other) => other !== node) });
  else if (node.children.length && !folded.includes(node)) update({ folded: [...folded, node] });
  else if (node.parent?.parent) update({ node: node.parent });
  focusRowIn(byId("tree-body"));
}

export function startTree() {
  byId("tree-body").addEventListener("keydown", foldWithArrows);
  watch(["measure", "filter", "layout"], () => {
    const { measure, filter } = state;
    figures = (isFlat() ? labelNodes : nodes).map((node) => figuresOf(node, measure, filter));
    byId("tree-summary").textContent = measure.name + (filter.isActive ? " of the calls shown" : "");
    reselect();
  });
  watch(["measure", "filter", "layout", "sort", "folded", "node"], render);
  watch(["node", "layout"], () => requestAnimationFrame(scrollToSelected));
}
