// The tree: results that have the same chain of labels above them share a node, whatever their thread.

import { firstWhere, groupRows } from "arrays.js";
import {
  EXPIRED,
  OK,
  begin,
  columns,
  count,
  end,
  gaps,
  label,
  labels,
  notOk,
  rowsOfThread,
  status,
  thread,
} from "capture.js";
import { readTable } from "columns.js";

/**
 * @typedef {object} TreeNode
 * @property {number} index
 * @property {number} label -1 for the root, and for the node that stands in for missing parents
 * @property {string} name
 * @property {number} depth 0 at the top
 * @property {TreeNode | null} parent
 * @property {Map<number, TreeNode>} children by label
 */

const MAX_DEPTH = 64;
const TOP = -1;
const NOT_SEEN = -2;

/** The row of each result's parent, or a negative number. */
export const parent = new Int32Array(readTable("parents", count, 1)[0].values).map((stored) => stored - 2);

/** All rows, each after its parent. A damaged capture's loop of parents is cut. */
export const parentsFirst = new Uint32Array(count);
{
  const [NEW, CLIMBING, PLACED] = [0, 1, 2];
  const progress = new Uint8Array(count);
  /** @type {number[]} */
  const chain = [];
  let placed = 0;
  for (let first = 0; first < count; first++) {
    for (let row = first; row >= 0 && progress[row] === NEW; row = parent[row]) {
      progress[row] = CLIMBING;
      chain.push(row);
      if (parent[row] >= 0 && progress[parent[row]] === CLIMBING) parent[row] = NOT_SEEN;
    }
    for (let row = chain.pop(); row !== undefined; row = chain.pop()) {
      progress[row] = PLACED;
      parentsFirst[placed++] = row;
    }
  }
}

/** @type {TreeNode} */
export const root = { index: 0, label: -1, name: "", depth: -1, parent: null, children: new Map() };

/** Each after its parent. */
export const nodes = [root];

/** @param {TreeNode} above @param {number} labelIndex */
function childOf(above, labelIndex) {
  let node = above.children.get(labelIndex);
  if (node) return node;
  const name = labelIndex < 0 ? "(parent not seen)" : labels[labelIndex];
  node = { index: nodes.length, label: labelIndex, name, depth: above.depth + 1, parent: above, children: new Map() };
  above.children.set(labelIndex, node);
  nodes.push(node);
  return node;
}

/** -1 for an EXPIRED record, which is no call of any label. */
export const nodeOfRow = new Int32Array(count).fill(-1);
for (let i = 0; i < count; i++) {
  const row = parentsFirst[i];
  if (status[row] === EXPIRED) continue;
  const above = parent[row] === TOP ? root : parent[row] >= 0 ? nodes[nodeOfRow[parent[row]]] : undefined;
  nodeOfRow[row] = childOf(above && above.depth + 1 < MAX_DEPTH ? above : childOf(root, -1), label[row]).index;
}

export const rowsOfNode = groupRows(nodeOfRow, nodes.length);

/** The row whose tag applies to each: its own or, where that is 0, that of the nearest tagged bracket around it. */
export const taggedRow = new Uint32Array(count);
for (let i = 0; i < count; i++) {
  const row = parentsFirst[i];
  taggedRow[row] = columns.tag.values[row] === 0 && parent[row] >= 0 ? taggedRow[parent[row]] : row;
}

/** 1 where a child was not OK or may have been overwritten, so that its cost would pass for the parent's own. */
export const hasUnknownChild = new Uint8Array(count);
for (const row of notOk) if (parent[row] >= 0) hasUnknownChild[parent[row]] = 1;
for (const gap of gaps) {
  // Whatever was open during the gap is the next result to end, or encloses it.
  const rows = rowsOfThread(thread[gap]);
  let next = firstWhere(rows.length, (i) => end[rows[i]] >= end[gap]);
  while (next < rows.length && status[rows[next]] === EXPIRED) next++;
  for (let row = rows[next] ?? TOP; row >= 0; row = parent[row]) if (begin[row] <= end[gap]) hasUnknownChild[row] = 1;
}

/** Takes from each value those of its OK children that ended inside it. @param {Float64Array} values */
export function withoutChildren(values) {
  const self = values.slice();
  for (let row = 0; row < count; row++) {
    const above = parent[row];
    if (above >= 0 && status[row] === OK && end[row] <= end[above])
      self[above] = Math.max(0, self[above] - (values[row] || 0));
  }
  return self;
}

/** The names from the top down. @param {TreeNode} node @returns {string} */
export const pathOf = (node) => (node.parent?.parent ? `${pathOf(node.parent)} › ${node.name}` : node.name);
