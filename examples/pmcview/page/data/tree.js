// The tree of labels. Calls that have the same chain of labels above them share a node, whatever their thread.

import { about } from "data/about.js";
import { nodeIndex } from "data/calls.js";
import { groupRows } from "lib/arrays.js";
import { readValues } from "lib/columns.js";
import { visible } from "lib/format.js";

/**
 * @typedef {object} TreeNode
 * @property {number} index
 * @property {number} label -1 for the root, and for the node that stands in for missing parents
 * @property {string} name
 * @property {number} depth 0 at the top
 * @property {TreeNode | null} parent
 * @property {TreeNode[]} children
 * @property {{ wall: number, cpu: number }} overhead the estimated percentage that is pmctrace's own, or 0 if small
 * @property {boolean} [isFlat] it stands for its label under any parent, and is in no tree
 * @property {boolean} [hasNoTotal] it is flat, and it is not known which of its calls are inside others
 */

/** @param {string} text */
export const shownLabel = (text) => (text === "" ? "(no label)" : visible(text));
export const labels = about.labels.map(shownLabel);

/** @type {TreeNode} */
export const root = {
  index: 0,
  label: -1,
  name: "",
  depth: -1,
  parent: null,
  children: [],
  overhead: { wall: 0, cpu: 0 },
};

/** Each comes after its parent. */
export const nodes = [root];
const [wallShares, cpuShares, parents, labelNumbers] = readValues("nodes");
parents.forEach((above, i) => {
  const [parent, label] = [nodes[above], labelNumbers[i] - 1];
  const name = labels[label] ?? "(parent not seen)";
  const overhead = { wall: wallShares[i], cpu: cpuShares[i] };
  nodes.push({ index: nodes.length, label, name, depth: parent.depth + 1, parent, children: [], overhead });
  parent.children.push(nodes[nodes.length - 1]);
});

const [flatWallShares, flatCpuShares, hasNoTotal] = readValues("labels");

/** The rows of the flat view, by label. @type {TreeNode[]} */
export const labelNodes = labels.map((name, index) => ({
  ...root,
  index,
  label: index,
  name,
  depth: 0,
  children: [],
  overhead: { wall: flatWallShares[index], cpu: flatCpuShares[index] },
  isFlat: true,
  hasNoTotal: Boolean(hasNoTotal[index]),
}));

/** Each call's label, or -1 for a gap. */
export const label = nodeIndex.map((index) => nodes[index].label);
const rowsOfNode = groupRows(
  nodeIndex.map((index) => index || -1),
  nodes.length,
);
const rowsOfLabel = groupRows(label, labels.length);

/** @param {TreeNode} node */
export const callsOf = ({ index, isFlat }) => (isFlat ? rowsOfLabel(index) : rowsOfNode(index));

/** @param {number} row */
export const nodeOf = (row) => nodes[nodeIndex[row]];

/** @param {TreeNode} node @returns {string[]} */
export const namesDownTo = (node) => [...(node.parent?.parent ? namesDownTo(node.parent) : []), node.name];

/** @param {TreeNode} node */
export const pathOf = (node) => namesDownTo(node).join(" › ");

/** "in physics", or "under cloth" if only a label further up tells it from other nodes with its label.
 * @param {TreeNode} node */
export function placeOf(node) {
  let others = nodes.filter((other) => other.label === node.label && other !== node && callsOf(other).length);
  for (let above = node.parent; above?.parent; above = above.parent) {
    others = others.flatMap(({ parent: other }) => (other?.label === above.label ? [other] : []));
    if (!others.length) return `${above === node.parent ? "in" : "under"} ${above.name}`;
  }
  return node.parent?.parent ? `in ${pathOf(node.parent)}` : "";
}
