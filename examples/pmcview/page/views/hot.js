// The panel of hot spots: functions on one side, and the chosen one's lines and instructions on the other.

import { indices, keepRows } from "lib/arrays.js";
import { about, count, isGap } from "data/capture.js";
import { button, byId, clipped, clippedName, find, make, remark, show, table, withBar } from "lib/dom.js";
import { showFlame } from "views/flame.js";
import { fileName, percent, plural, visible, whole, withoutParameters } from "lib/format.js";
import { labelNodes, placeOf } from "data/tree.js";
import { countStacks, cutAmong, flameOf, hotFunctions, hotLines, samplesIn } from "query/samples.js";
import { state, update, watch } from "query/state.js";

/** @typedef {import("query/samples.js").HotFunction} HotFunction */

const ROWS_SHOWN = 100;

/** @returns {{ name: string, calls: Iterable<number> }} */
function subject() {
  const { hotScope, node, frames, frame, call, filter } = state;
  if (hotScope === "all")
    return { name: "all labels", calls: filter.keep(keepRows(indices(count), (row) => !isGap(row))) };
  if (hotScope === "frame" && frame >= 0) return { name: frames.name(frame), calls: filter.keep(frames.rowsOf(frame)) };
  if (hotScope === "call" && call >= 0) return { name: "the selected call", calls: [call] };
  if (hotScope === "frame" || hotScope === "call" || !node || node.label < 0) return { name: "", calls: [] };
  const everywhere = filter.callsOf(labelNodes[node.label]);
  const calls = hotScope === "label" ? everywhere : filter.callsOf(node);
  const place = placeOf(node) || "at the top";
  return { name: calls.length < everywhere.length ? `${node.name}, only ${place}` : node.name, calls };
}

/** @param {number} samples @param {number} total */
const shareCells = (samples, total) => [whole(samples), withBar(samples / total, "more", percent(samples / total))];

/** @param {string[]} headings @param {import("lib/dom.js").TableRow[]} rows */
const shortened = (headings, rows) => [
  table(headings, rows.slice(0, ROWS_SHOWN), [0, 1]),
  ...(rows.length > ROWS_SHOWN ? [remark(`${plural(rows.length - ROWS_SHOWN, "cooler row")} left out.`)] : []),
];

/** @param {import("data/capture.js").Site} site */
const instructionCell = ({ instruction, previous }) =>
  make("code", "", make("span", "quiet", clipped(visible(previous))), clipped(visible(instruction)));

/** @param {HotFunction} hotFunction @param {number} total */
function lineRows(hotFunction, total) {
  return hotLines(hotFunction).flatMap(({ samples, spots }) => {
    const { source, line, inlined, callSource, callLine } = spots[0].site;
    // The file's name gives way before the line's number does.
    const place = make("b", "place", ...(source ? [clipped(fileName(source)), `:${line}`] : [clipped("(no line)")]));
    place.title = visible(source);
    const addresses = spots.map(({ site, samples: own }) => ({
      cells: [make("code", "", site.offset), instructionCell(site), ...shareCells(own, total)],
      className: "address",
    }));
    return [
      {
        cells: [
          place,
          clipped(
            inlined && `in ${visible(inlined)}${callLine ? `, called at ${fileName(callSource)}:${callLine}` : ""}`,
          ),
          ...shareCells(samples, total),
        ],
      },
      ...addresses,
    ];
  });
}

/** @param {import("query/samples.js").Stacks} stacks */
function showFunctions(stacks) {
  const [total, cut] = [samplesIn(stacks), samplesIn(cutAmong(stacks))];
  const functions = hotFunctions(stacks);
  const chosen = functions.find(({ key }) => key === state.hotFunction) ?? functions[0];
  const shortNames = functions.map(({ site }) => withoutParameters(site.function));
  const rows = functions.map((one, i) => {
    const isOverloaded = i < ROWS_SHOWN && shortNames.some((name, other) => name === shortNames[i] && other !== i);
    const name = clippedName(visible(isOverloaded ? one.site.function : shortNames[i]));
    name.title = visible(one.site.function);
    const act = () => update({ hotFunction: one.key });
    const cells = [button(one.key, act, name), clipped(fileName(one.site.module)), ...shareCells(one.samples, total)];
    // It may also be in the part of a stack that was cut off.
    const bound = one.inCutStacks < cut ? "≥ " : "";
    if (about.hasCallers) cells.push(withBar(one.total / total, "", bound + percent(one.total / total)));
    return { cells, act, isSelected: one === chosen };
  });
  const shares = about.hasCallers ? ["Self", "Total"] : ["Share"];
  show("hot-functions", ...shortened(["Function", "Module", "Samples", ...shares], rows));
  if (!chosen.samples) show("hot-lines", remark("All its samples are in what it called."));
  else
    show("hot-lines", ...shortened(["Line and address", "Instruction", "Samples", "Share"], lineRows(chosen, total)));
}

export function startHot() {
  if (!about.samples) return;
  byId("hot").hidden = false;
  show("hot-notes", ...about.siteNotes.map((note) => remark(visible(note))));
  const scope = find("hot-scope", HTMLSelectElement);
  scope.addEventListener("change", () => update({ hotScope: scope.value }));

  watch(["node", "filter", "frames", "frame", "call", "hotScope", "hotFunction", "flameRoot"], () => {
    scope.value = state.hotScope;
    const { name, calls } = subject();
    const { stacks, suspended } = countStacks(calls, state.filter);
    const leftOut = suspended
      ? `, leaving out ${plural(suspended, "suspended call")}, whose samples cannot be told from other fibers'`
      : "";
    byId("hot-summary").textContent = name && `${plural(samplesIn(stacks), "sample")} in ${name}${leftOut}`;
    byId("flame").hidden = byId("flame-key").hidden = !about.hasCallers || !stacks.length;
    if (!byId("flame").hidden) showFlame(flameOf(stacks));
    if (stacks.length) return showFunctions(stacks);
    show("hot-functions", remark(name ? "No sample fell in it." : `Select a ${state.hotScope} first.`));
    show("hot-lines");
  });
}
