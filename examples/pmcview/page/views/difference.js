// The panel that says what made the selected frame differ from a typical one.

import { wall } from "data/measures.js";
import { nodeOf, pathOf, placeOf } from "data/tree.js";
import { answerFor, explainedCount } from "data/why.js";
import { keepRows, largest } from "lib/arrays.js";
import { button, byId, make, nameOf, remark, show, table, withBar } from "lib/dom.js";
import { plural, signed, whole } from "lib/format.js";
import { Typical, includesHidden } from "query/difference.js";
import { asListed, selectCall } from "query/selection.js";
import { state, update, watch } from "query/state.js";
import { answerBody } from "views/why.js";

const ROWS_SHOWN = 12;

/** pmcview explained the wall time of its own frames, and knew nothing of the page's filters. */
const isAsExplained = () => state.frames.source === 0 && state.measure === wall && !state.filter.isActive;
const currentAnswer = () => (isAsExplained() ? answerFor(state.frame) : null);

/** @type {Typical | null} */
let latest = null;

function currentTypical() {
  const { frames, filter, measure } = state;
  if (latest?.frames !== frames || latest.filter !== filter || latest.measure !== measure)
    latest = new Typical(frames, filter, measure);
  return latest;
}

/** Selects the node's costliest call in the frame. @param {import("data/tree.js").TreeNode} node */
function inspect(node) {
  const calls = keepRows(state.filter.keep(state.frames.rowsOf(state.frame)), (row) => nodeOf(row) === node);
  if (calls.length) selectCall(largest(state.measure.self, calls, 1)[0] ?? calls[0]);
  else update({ node: asListed(node) });
}

/** @param {ReturnType<Typical["against"]>} comparison */
function differenceTable({ changed, unknown }) {
  const { format } = state.measure;
  const greatest = Math.abs(changed[0]?.change ?? 0);

  const rows = [...changed.slice(0, ROWS_SHOWN), ...unknown.slice(0, ROWS_SHOWN)].map((one) => {
    const { node, here, typical, change } = one;
    const name = button(`${node.index}`, () => inspect(node), nameOf(node.name));
    name.title = pathOf(node);
    const whyUnknown = one.ranInto
      ? make("div", "clues quiet", "ran during this frame, but counts in another")
      : make("div", "clues bad", "not known: calls overlap, or one is not OK");
    const named = make("div", "named", name, make("span", "quiet", nameOf(placeOf(node))));
    return {
      cells: [
        make("div", "", named, ...(Number.isNaN(change) ? [whyUnknown] : [])),
        format(typical),
        format(here),
        withBar(Math.abs(change) / greatest, change > 0 ? "more" : "less", signed(change, format)),
      ],
      act: () => inspect(node),
      isSelected: asListed(node) === state.node,
    };
  });
  if (!rows.length) return remark(`No label's ${state.measure.name} differs from its median.`);
  return table(["Label", "Typical", "This one", "Change"], rows);
}

/** @param {Typical} typical */
function summaryOf({ frameCount, listed }) {
  if (!frameCount) return "";
  const inner = includesHidden(state.filter) ? "the calls shown inside it" : "the calls inside it";
  const frames =
    frameCount < listed.length
      ? `a sample of ${whole(frameCount)} of the ${plural(listed.length, "frame")}`
      : `all ${plural(frameCount, "frame")}`;
  return `Each label's ${state.measure.name} on all threads, without ${inner}. Typical is the median over ${frames}.`;
}

/** How to get the causes in words. */
function wayToCauses() {
  if (!explainedCount) return [];
  const { frames, frame } = state;
  return [
    remark(
      isAsExplained()
        ? `The page holds the causes of the ${whole(explainedCount)} longest frames. For this one's, run pmcview with --frame ${frames.number(frame)}.`
        : `For the causes in words, choose wall time and ${frames.source ? "the first kind of bar, with " : ""}no filter.`,
    ),
  ];
}

/** @param {Typical} typical */
function tableBody(typical) {
  const { frames, frame } = state;
  if (!typical.listed.length) return [remark("No frame passes the filters.")];
  if (frame < 0) return [remark("Click a frame to compare it with a typical one.")];
  if (!typical.listed.includes(frame)) return [remark("The filters leave this frame out. Click another.")];
  if (frames.isIncomplete[frame]) return [remark("Calls may be missing from this frame, so it cannot be compared.")];
  return [differenceTable(typical.against(frame)), ...wayToCauses()];
}

function likeliestCause() {
  if (state.frame < 0) return null;
  const call = currentAnswer()?.findings[0]?.call ?? -1;
  return call < 0 ? (currentTypical().against(state.frame).changed[0]?.node ?? null) : nodeOf(call);
}

export function startDifference() {
  update({ node: likeliestCause() });
  watch(["frames", "frame", "filter"], () => (byId("difference-body").scrollTop = 0));
  watch(["frames", "frame", "filter", "measure", "node", "wait"], () => {
    const { frames, frame } = state;
    const answer = currentAnswer();
    byId("difference-title").textContent = frame < 0 ? "What differs" : `What differs in ${frames.name(frame)}`;
    byId("difference-summary").textContent = answer?.headline ?? summaryOf(currentTypical());
    show("difference-body", ...(answer ? answerBody(answer) : tableBody(currentTypical())));
  });
}
