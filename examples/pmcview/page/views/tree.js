// The labels, as a tree or flat, with each one's statistics in the chosen measure.

import { baselineOf, canCompare } from "data/baseline.js";
import { labelHue } from "lib/canvas.js";
import { about, faults, isFault, isGap, notOk } from "data/capture.js";
import { button, byId, clippedName, make, remark, show, table, toggle, withBar } from "lib/dom.js";
import { figuresOf, okAmong } from "query/figures.js";
import { UNKNOWN, changeBetween, duration, percent, plural, whole } from "lib/format.js";
import { anyItems } from "data/measures.js";
import { labelNodes, nodes, root } from "data/tree.js";
import { sharesOf, verdictOf } from "query/shares.js";
import { asListed, state, update, watch } from "query/state.js";

/** @typedef {import("data/tree.js").TreeNode} TreeNode @typedef {import("query/figures.js").Figures} Figures */
/** @typedef {"calls" | "flawed" | "total" | "self" | "median" | "p99" | "max" | "perItem"} Column */

const ROWS_SHOWN = 300;
const DEEPEST_INDENT = 8; // deeper rows show their depth as a number
const NEAR_EMPTY = "~";
const NOT_KNOWN = "?";

/** @type {[Column, string][]} */
const COLUMNS = [
  ["calls", "Calls"],
  ["flawed", "Not OK"],
  ["total", "Total"],
  ["self", "Self"],
  ["median", "Median"],
  ["p99", "p99"],
  ["max", "Max"],
  ["perItem", "Per item"],
];
const columns = COLUMNS.filter(
  ([key]) => (key !== "flawed" || faults.some((row) => !isGap(row))) && (key !== "perItem" || anyItems),
);

/** Of the nodes in the chosen layout, by their index. @type {Figures[]} */
let figures = [];

const isFlat = () => state.layout === "flat";

/** In order: the nodes that have calls, and those above them. */
function listedNodes() {
  const [sortKey] = columns.find(([key]) => key === state.sort) ?? ["total"];
  /** @param {TreeNode} a @param {TreeNode} b */
  const inOrder = (a, b) => (figures[b.index][sortKey] || 0) - (figures[a.index][sortKey] || 0);
  const isListed = figures.map(({ rows }) => rows.length > 0);
  if (isFlat()) return labelNodes.filter(({ index }) => isListed[index]).sort(inOrder);
  for (let index = figures.length - 1; index > 0; index--)
    isListed[nodes[index].parent?.index ?? 0] ||= isListed[index];
  /** @param {TreeNode} node @returns {TreeNode[]} */
  const below = (node) =>
    [...node.children.values()]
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
  fold.disabled = !node.children.size || Boolean(state.filter.labels);
  fold.ariaExpanded = String(!isFolded(node));
  fold.ariaLabel = `Labels inside ${node.name}`;
  return fold;
}

/** @param {TreeNode} node */
function nameCell(node) {
  const { rows, calls, isNearEmpty } = figures[node.index];
  const swatch = make("i", "key swatch");
  swatch.hidden = node.label < 0;
  swatch.style.setProperty("--hue", `${labelHue(node.label)}`);
  const name = button(`${node.index}`, () => update({ node }), clippedName(node.name));
  const cell = make("div", "branch", ...(node.isFlat ? [] : [foldButton(node)]), swatch, name);
  if (node.depth > DEEPEST_INDENT) cell.prepend(make("span", "quiet", `${node.depth}`));
  if (isNearEmpty) cell.append(make("b", "worse", NEAR_EMPTY));
  if (rows.length && !calls && !rows.some(isFault)) cell.append(make("span", "quiet", "still open"));
  const verdict = verdictOf(about.shares.length ? sharesOf(okAmong(rows)) : []);
  const clues = verdict ? [make("div", "clues verdict worse", `${verdict.share.name} ${percent(verdict.value)}`)] : [];
  const lines = make("div", "indented", cell, ...clues);
  lines.style.setProperty("--depth", `${Math.min(node.depth, DEEPEST_INDENT)}`);
  return lines;
}

/** @param {Figures} own @param {Column} key @param {number} greatest */
function figureCell(own, key, greatest) {
  if (key === "calls") return own.calls ? whole(own.calls) : UNKNOWN;
  if (key === "flawed") return own.flawed ? make("b", "bad", whole(own.flawed)) : "";
  const text = state.measure.format(own[key]);
  if (key !== "total" && key !== "self") return text;
  if (Number.isNaN(own[key])) return withBar(0, "", own.count ? NOT_KNOWN : UNKNOWN);
  return withBar(own[key] / greatest, "", own.count < own.calls ? `≥ ${text}` : text);
}

/** @param {TreeNode} node */
function changeCell(node) {
  const { calls, count, mean } = figures[node.index];
  const before = baselineOf(node);
  if (!calls || count < calls) return UNKNOWN;
  return before.calls ? changeBetween(before.total(state.measure) / before.calls, mean) : "new";
}

/** What the marks in the table mean. @param {Figures[]} shown */
const notes = (shown) =>
  [
    shown.some(({ isNearEmpty }) => isNearEmpty) &&
      `${NEAR_EMPTY} Near the ${duration(about.emptyNs)} that an empty bracket shows, which is not subtracted.`,
    shown.some(({ count, self, total }) => count && Number.isNaN(self + total)) &&
      `${NOT_KNOWN} Not known: brackets overlapped, or one inside is missing, not OK, never ended or filtered out.`,
    shown.some(({ count, calls }) => count && count < calls) && "≥ Some calls lack this measure.",
    faults.length < notOk.length &&
      "Calls that were still open at the end are in no figure, but those inside are: a row may hold more than its parent.",
    "Median and p99 are within 1/32, as in the terminal.",
    isFlat() && "A total counts a call inside another of its label once.",
    canCompare(state.filter) && "Baseline: the change in this row's mean per call, which may be noise.",
    about.baseline &&
      !canCompare(state.filter) &&
      "To compare with the baseline under these filters, give them to pmcview.",
  ].flatMap((note) => (note ? [make("span", "", note)] : []));

function render() {
  const listed = listedNodes();
  const shown = listed.slice(0, ROWS_SHOWN);
  const greatest = figures.reduce((most, { total }) => Math.max(most, total || 0), 0);
  const hasBaseline = canCompare(state.filter);
  const rows = shown.map((node) => ({
    cells: [
      nameCell(node),
      ...columns.map(([key]) => figureCell(figures[node.index], key, greatest)),
      ...(hasBaseline ? [changeCell(node)] : []),
    ],
    act: () => update({ node }),
    isSelected: node === state.node,
    className: figures[node.index].rows.length ? "" : "quiet",
  }));
  const sorters = columns.map(([sort, title]) => toggle(sort, sort === state.sort, () => update({ sort }), title));
  const rest = listed.length - rows.length;
  const note = rest ? `${plural(rest, "more row")}: filter by label.` : rows.length ? "" : "No results match.";
  const headings = ["Label", ...sorters, ...(hasBaseline ? ["Baseline"] : [])];
  show("tree-body", table(headings, rows), ...(note ? [remark(note)] : []));
  show("tree-notes", ...notes(shown.map(({ index }) => figures[index])));
  show("tree-layout", ...["Tree", "Flat"].map(layoutButton));
}

/** @param {string} title */
function layoutButton(title) {
  const layout = title.toLowerCase();
  return toggle(layout, layout === state.layout, () => update({ layout }), title);
}

/** Keeps a row selected that is listed: the same label's if there is one, and else the costliest. */
function reselect() {
  const listed = (isFlat() ? labelNodes : nodes).filter(({ index }) => figures[index].rows.length);
  if (!listed.length || (state.node && listed.includes(state.node))) return;
  const sameLabel = listed.filter(({ label }) => label === state.node?.label);
  /** @param {TreeNode} node */
  const cost = ({ index }) => figures[index].self || 0;
  const node = (sameLabel.length ? sameLabel : listed).reduce((best, one) => (cost(one) > cost(best) ? one : best));
  update({ node: asListed(node) });
}

/** Within the panel alone: the page stays where the user clicked. */
function scrollToSelected() {
  const panel = byId("tree-body");
  const row = panel.querySelector(".selected")?.getBoundingClientRect();
  const { top, bottom } = panel.getBoundingClientRect();
  if (row && (row.top < top || row.bottom > bottom + row.height / 2)) panel.scrollTop += row.top - (top + bottom) / 2;
}

export function startTree() {
  watch(["measure", "filter", "layout"], () => {
    const { measure, filter } = state;
    figures = (isFlat() ? labelNodes : nodes).map((node) => figuresOf(node, measure, filter));
    byId("tree-summary").textContent = measure.name + (filter.isActive ? ", filtered" : "");
    reselect();
  });
  watch(["measure", "filter", "layout", "sort", "folded", "node"], render);
  watch(["node", "layout"], () => requestAnimationFrame(scrollToSelected));
}
