// The tree of labels, with each node's statistics in the chosen measure.

import { keepRows, knownSum, knownValues, ratioOfSums, summarize } from "arrays.js";
import { changeCell, changeOf } from "baseline_view.js";
import { labelHue } from "canvas.js";
import { OK, about, notOk, status } from "capture.js";
import { button, byId, clipped, make, remark, show, table, withBar } from "dom.js";
import { callsOf } from "filters.js";
import { UNKNOWN, plural, whole } from "format.js";
import { items } from "measures.js";
import { nodes, root } from "nesting.js";
import { matchesSearch, state, update, watch } from "state.js";

/** @typedef {import("nesting.js").TreeNode} TreeNode */

const ROWS_SHOWN = 300;

/** @param {TreeNode} node */
function figuresOf(node) {
  const { values, self } = state.measure;
  const calls = callsOf(node);
  const flawed = notOk.length ? keepRows(calls, (row) => status[row] !== OK).length : 0;
  return {
    ...summarize(knownValues(values, calls)),
    calls: calls.length - flawed,
    flawed,
    self: knownSum(self, calls),
    perItem: ratioOfSums(values, items.values, calls),
  };
}

/** @typedef {ReturnType<typeof figuresOf>} Figures */

/** @type {[keyof Figures, string][]} */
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
  ([key]) => (key !== "flawed" || notOk.length) && (key !== "perItem" || items.values.some((value) => value > 0)),
);

/** @type {Figures[]} */
let figures = [];
/** @type {keyof Figures} */
let sortKey = "total";
/** @type {Set<TreeNode>} */
const folded = new Set();

/** In order: the nodes that have calls and match the search, and those above them. */
function listedNodes() {
  const isListed = new Uint8Array(nodes.length);
  for (let index = nodes.length - 1; index > 0; index--) {
    const { name, parent } = nodes[index];
    if (figures[index].calls + figures[index].flawed > 0 && matchesSearch(name)) isListed[index] = 1;
    if (isListed[index] && parent) isListed[parent.index] = 1;
  }
  /** @param {TreeNode} node */
  const rank = ({ index }) => figures[index][sortKey] || 0;
  /** @param {TreeNode} node @returns {TreeNode[]} */
  const below = (node) =>
    [...node.children.values()]
      .filter(({ index }) => isListed[index])
      .sort((a, b) => rank(b) - rank(a))
      .flatMap((child) => (folded.has(child) && !state.search ? [child] : [child, ...below(child)]));
  return below(root);
}

/** @param {TreeNode} node */
function nameCell(node) {
  const fold = button(`fold ${node.index}`, () => {
    if (!folded.delete(node)) folded.add(node);
    render();
  });
  fold.className = "fold";
  fold.disabled = !node.children.size;
  fold.ariaExpanded = String(!folded.has(node) || Boolean(state.search));
  fold.ariaLabel = `Labels inside ${node.name}`;
  const swatch = make("i", "key swatch");
  swatch.hidden = node.label < 0;
  swatch.style.setProperty("--hue", `${labelHue(node.label)}`);
  const cell = make(
    "div",
    "branch",
    fold,
    swatch,
    button(`${node.index}`, () => update({ node }), clipped(node.name)),
  );
  cell.style.setProperty("--depth", `${node.depth}`);
  return cell;
}

/** @param {Figures} own @param {keyof Figures} key @param {number} greatest */
function figureCell(own, key, greatest) {
  if (key === "calls") return own.calls ? whole(own.calls) : UNKNOWN;
  if (key === "flawed") return own.flawed ? make("b", "bad", whole(own.flawed)) : "";
  const text = state.measure.format(own[key]);
  return key === "total" || key === "self" ? withBar(own[key] / greatest, "", text) : text;
}

/** @param {[keyof Figures, string]} column */
function heading([key, title]) {
  const element = button(
    key,
    () => {
      sortKey = key;
      render();
    },
    title,
  );
  element.ariaPressed = String(key === sortKey);
  return element;
}

function render() {
  const listed = listedNodes();
  const greatest = figures.reduce((most, { total }) => Math.max(most, total || 0), 0);
  const rows = listed.slice(0, ROWS_SHOWN).map((node) => ({
    cells: [
      nameCell(node),
      ...columns.map(([key]) => figureCell(figures[node.index], key, greatest)),
      ...(about.baseline ? [changeCell(changeOf(node, state.measure))] : []),
    ],
    act: () => update({ node }),
    isSelected: node === state.node,
    className: matchesSearch(node.name) ? "" : "quiet",
  }));
  const headings = ["Label", ...columns.map(heading), ...(about.baseline ? ["Baseline"] : [])];
  const rest = listed.length - rows.length;
  const note = rest ? `${plural(rest, "more row")}: search, or fold a branch.` : rows.length ? "" : "No results match.";
  show("tree-body", table(headings, rows), ...(note ? [remark(note)] : []));
}

export function startTree() {
  watch(["measure", "filter"], () => {
    figures = nodes.map(figuresOf);
    byId("tree-summary").textContent = state.measure.name + (state.filter ? ", filtered" : "");
  });
  const costliest = figures.reduce((best, { self }, index) => (self > (figures[best].self || -1) ? index : best), 0);
  update({ node: state.node ?? (costliest ? nodes[costliest] : null) });
  watch(["measure", "filter", "search", "node"], render);
}
