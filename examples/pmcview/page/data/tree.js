// The tree: results that have the same chain of labels above them share a node, whatever their thread.

import { groupRows } from "lib/arrays.js";
import { MISUSE, count, isGap, label, labels, status } from "data/capture.js";
import { readTable } from "lib/columns.js";

/**
 * @typedef {object} TreeNode
 * @property {number} index
 * @property {number} label -1 for the root, and for the node that stands in for missing parents
 * @property {string} name
 * @property {number} depth 0 at the top
 * @property {TreeNode | null} parent
 * @property {Map<number, TreeNode>} children by label
 * @property {boolean} [isFlat] it stands for its label wherever that was called, and is in no tree
 */

export const MAX_DEPTH = 64;
const TOP = -1;
export const NOT_SEEN = -2;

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

/** Each after its parent. A filter that leaves calls without their parents adds more. */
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

/** Which node each call is in, once some are dropped. */
export class Tree {
  /** @param {(row: number) => boolean} isDropped */
  constructor(isDropped) {
    /** -1 for a gap, and for what was dropped. */
    this.nodeOfRow = new Int32Array(count).fill(-1);
    /** 1 where a child was dropped. */
    this.lacksChild = new Uint8Array(count);
    const { nodeOfRow, lacksChild } = this;
    for (let i = 0; i < count; i++) {
      const row = parentsFirst[i];
      if (isGap(row)) continue;
      if (isDropped(row)) {
        if (parent[row] >= 0) lacksChild[parent[row]] = 1;
        continue;
      }
      const outer = parent[row] === TOP ? root : parent[row] >= 0 ? nodes[nodeOfRow[parent[row]]] : undefined;
      // A bracket that was never ended encloses nothing, so its children go beside it.
      const above = parent[row] >= 0 && status[parent[row]] === MISUSE ? outer?.parent : outer;
      nodeOfRow[row] = childOf(above && above.depth + 1 < MAX_DEPTH ? above : childOf(root, -1), label[row]).index;
    }
    this.byNode = groupRows(nodeOfRow, nodes.length);
  }

  /** With those of a flat node that were dropped. @param {TreeNode} node */
  rowsOf({ index, isFlat }) {
    return isFlat ? rowsOfLabel(index) : this.byNode(index);
  }
}

export const wholeTree = new Tree(() => false);

/** Where a call is, whatever the filters. @param {number} row */
export const nodeOf = (row) => nodes[wholeTree.nodeOfRow[row]];

/** By label. @type {TreeNode[]} */
export const labelNodes = labels.map((name, index) => ({ ...root, index, label: index, name, depth: 0, isFlat: true }));

const rowsOfLabel = groupRows(
  label.map((index, row) => (isGap(row) ? -1 : index)),
  labels.length,
);

/** @param {TreeNode} node @returns {string[]} */
export const namesDownTo = (node) => [...(node.parent?.parent ? namesDownTo(node.parent) : []), node.name];

/** @param {TreeNode} node */
export const pathOf = (node) => namesDownTo(node).join(" › ");

/** "in physics", or "under cloth" if it takes a label further up to tell it from its namesakes. @param {TreeNode} node */
export function placeOf(node) {
  let others = nodes.filter((other) => other.label === node.label && other !== node && wholeTree.rowsOf(other).length);
  for (let above = node.parent; above?.parent; above = above.parent) {
    others = others.flatMap(({ parent: other }) => (other?.label === above.label ? [other] : []));
    if (!others.length) return `${above === node.parent ? "in" : "under"} ${above.name}`;
  }
  return node.parent?.parent ? `in ${pathOf(node.parent)}` : "";
}
