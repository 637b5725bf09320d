// The panel that says what made the selected frame differ from a typical one.

import { cpu, measures, offCpu, ratios, switches, wall } from "data/measures.js";
import { nodeOf, pathOf, placeOf } from "data/tree.js";
import { keepRows, largest } from "lib/arrays.js";
import { button, byId, make, nameOf, remark, show, table, withBar } from "lib/dom.js";
import { plural, quantity, signed, whole } from "lib/format.js";
import { CALLS, ITEMS, Typical, includesHidden } from "query/difference.js";
import { asListed, selectCall } from "query/selection.js";
import { state, update, watch } from "query/state.js";

/** @typedef {ReturnType<Typical["against"]>[number]} Comparison */

const ROWS_SHOWN = 12;
const CLUES_SHOWN = 3;
const NOTABLE_RATIO = 1.25;

/** Lists what changed along with the measure, as hints of the cause. @param {Comparison} comparison */
function clues({ here, typical }) {
  const shown = measures.indexOf(state.measure);
  const change = here[shown] - typical[shown];

  /** @param {string} name @param {number} before @param {number} after @param {(value: number) => string} format */
  const moved = (name, before, after, format) =>
    Math.max(before, after) > Math.min(before, after) * NOTABLE_RATIO
      ? [`${name} ${format(before)} → ${format(after)}`]
      : [];
  /** @param {Float64Array} sums @param {(typeof ratios)[number]} ratio */
  const ratioIn = (sums, { above, below }) => sums[measures.indexOf(above)] / sums[measures.indexOf(below)];
  /** @param {import("data/measures.js").Measure} measure */
  const changeIn = (measure) => here[measures.indexOf(measure)] - typical[measures.indexOf(measure)];

  const isWaiting = state.measure === wall && changeIn(offCpu) / change > 0.25;
  const others = measures.filter((measure) => measure !== state.measure && !measure.isTime && measure !== switches);
  return [
    ...(typical[CALLS] ? [] : [`${plural(here[CALLS], "call")}, typically none`]),
    ...(isWaiting ? [`${signed(changeIn(offCpu), offCpu.format)} off the CPU`] : []),
    ...(typical[CALLS] ? moved("calls", typical[CALLS], here[CALLS], quantity) : []),
    ...(typical[CALLS] ? moved("items", typical[ITEMS], here[ITEMS], quantity) : []),
    ...ratios.flatMap((ratio) => moved(ratio.name, ratioIn(typical, ratio), ratioIn(here, ratio), ratio.format)),
    ...others.flatMap((other) =>
      moved(other.name, typical[measures.indexOf(other)], here[measures.indexOf(other)], other.format),
    ),
    ...(state.measure === wall && changeIn(cpu) / change > 0.75
      ? [`${signed(changeIn(cpu), cpu.format)} on the CPU`]
      : []),
  ].slice(0, CLUES_SHOWN);
}

/** Selects the node's costliest call in the frame. @param {import("data/tree.js").TreeNode} node */
function inspect(node) {
  const calls = keepRows(state.filter.keep(state.frames.rowsOf(state.frame)), (row) => nodeOf(row) === node);
  if (calls.length) selectCall(largest(state.measure.self, calls, 1)[0] ?? calls[0]);
  else update({ node: asListed(node) });
}

/** Sorts the changes, largest first, and sets apart the ones that are not known. @param {Comparison[]} comparisons */
function ranked(comparisons) {
  const field = measures.indexOf(state.measure);
  const all = comparisons.map((one) => ({ ...one, change: one.here[field] - one.typical[field] }));
  return {
    changed: all.filter(({ change }) => change).sort((a, b) => Math.abs(b.change) - Math.abs(a.change)),
    unknown: all.filter(({ change }) => Number.isNaN(change)),
  };
}

/** @param {Comparison[]} comparisons */
function differenceTable(comparisons) {
  const { format } = state.measure;
  const field = measures.indexOf(state.measure);
  const { changed, unknown } = ranked(comparisons);
  const greatest = Math.abs(changed[0]?.change ?? 0);

  const rows = [...changed.slice(0, ROWS_SHOWN), ...unknown.slice(0, ROWS_SHOWN)].map((one) => {
    const { node, here, typical, change } = one;
    const name = button(`${node.index}`, () => inspect(node), nameOf(node.name));
    name.title = pathOf(node);
    const isUnknown = Number.isNaN(change);
    const hints = isUnknown
      ? ["not known: calls overlap, or one is not OK"]
      : Math.abs(change) * 10 >= greatest
        ? clues(one)
        : [];
    return {
      cells: [
        make(
          "div",
          "",
          make("div", "named", name, make("span", "quiet", nameOf(placeOf(node)))),
          make("div", isUnknown ? "clues bad" : "clues quiet", ...hints.map((hint) => make("span", "", hint))),
        ),
        format(typical[field]),
        format(here[field]),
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

export function startDifference() {
  let typical = new Typical(state.frames, state.filter);
  let comparisons = /** @type {Comparison[]} */ ([]);
  watch(["frames", "frame", "filter"], () => {
    const { frames, filter } = state;
    if (typical.frames !== frames || typical.filter !== filter) typical = new Typical(frames, filter);
    comparisons = state.frame < 0 ? [] : typical.against(state.frame);
    byId("difference-body").scrollTop = 0;
  });
  update({ node: ranked(comparisons).changed[0]?.node ?? null });
  watch(["frames", "frame", "filter", "measure", "node"], () => {
    const { frames, frame } = state;
    byId("difference-title").textContent = frame < 0 ? "What differs" : `What differs in ${frames.name(frame)}`;
    byId("difference-summary").textContent = summaryOf(typical);
    if (!typical.listed.length) show("difference-body", remark("No frame passes the filters."));
    else if (frame < 0) show("difference-body", remark("Click a frame to compare it with a typical one."));
    else if (!typical.listed.includes(frame))
      show("difference-body", remark("The filters leave this frame out. Click another."));
    else if (frames.isIncomplete[frame])
      show("difference-body", remark("Calls may be missing from this frame, so it cannot be compared."));
    else show("difference-body", differenceTable(comparisons));
  });
}
