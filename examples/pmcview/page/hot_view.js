// The panel of hot spots: functions on one side, and the chosen one's lines and instructions on the other.

import { about } from "capture.js";
import { button, byId, clipped, find, make, remark, show, table, withBar } from "dom.js";
import { callsOf } from "filters.js";
import { fileName, percent, plural, visible, whole } from "format.js";
import { hotFunctions, hotLines } from "samples.js";
import { state, watch } from "state.js";

/** @typedef {import("samples.js").Group} Group */

const ROWS_SHOWN = 100;

/** @param {string} scope @returns {{ name: string, calls: Iterable<number> }} */
function subject(scope) {
  const { node, frames, frame, call } = state;
  if (scope === "label" && node) return { name: node.name, calls: callsOf(node) };
  if (scope === "frame" && frame >= 0) return { name: frames.name(frame), calls: frames.rowsOf(frame) };
  if (scope === "call" && call >= 0) return { name: "the selected call", calls: [call] };
  return { name: "", calls: [] };
}

/** @param {number} samples @param {number} total */
const shareCells = (samples, total) => [whole(samples), withBar(samples / total, "more", percent(samples / total))];

/** @param {string[]} headings @param {import("dom.js").TableRow[]} rows */
const shortened = (headings, rows) => [
  table([...headings, "Samples", "Share"], rows.slice(0, ROWS_SHOWN), [0, 1]),
  ...(rows.length > ROWS_SHOWN ? [remark(`${plural(rows.length - ROWS_SHOWN, "cooler row")} left out.`)] : []),
];

/** @param {import("capture.js").Site} site */
const instructionCell = ({ instruction, previous }) =>
  make("code", "", make("span", "quiet", clipped(visible(previous))), clipped(visible(instruction)));

/** @param {Group} hotFunction @param {number} total */
function lineRows(hotFunction, total) {
  return hotLines(hotFunction).flatMap(({ samples, spots }) => {
    const { source, line, inlined } = spots[0].site;
    const place = clipped(source ? `${fileName(source)}:${line}` : "(no source line)");
    place.title = visible(source);
    const addresses = spots.map(({ site, samples: own }) => ({
      cells: [make("code", "", site.offset), instructionCell(site), ...shareCells(own, total)],
      className: "address",
    }));
    return [
      { cells: [make("b", "", place), clipped(inlined && `in ${visible(inlined)}`), ...shareCells(samples, total)] },
      ...addresses,
    ];
  });
}

/** @param {Group[]} functions @param {number} total @param {Group} chosen */
function showFunctions(functions, total, chosen) {
  const rows = functions.map((group) => {
    const { site } = group.spots[0];
    const act = () => showFunctions(functions, total, group);
    const name = button(group.key, act, clipped(visible(site.function) || "(no name)"));
    const module = clipped(fileName(site.module));
    return { cells: [name, module, ...shareCells(group.samples, total)], act, isSelected: group === chosen };
  });
  show("hot-functions", ...shortened(["Function", "Module"], rows));
  show("hot-lines", ...shortened(["Line and address", "Instruction"], lineRows(chosen, total)));
}

export function startHot() {
  if (!about.samples) return;
  byId("hot").hidden = false;
  show("hot-notes", ...about.siteNotes.map((note) => remark(visible(note))));
  const scope = find("hot-scope", HTMLSelectElement);

  function render() {
    const { name, calls } = subject(scope.value);
    const functions = hotFunctions(calls);
    const total = functions.reduce((sum, { samples }) => sum + samples, 0);
    byId("hot-summary").textContent = name && `${plural(total, "sample")} in ${name}`;
    if (total) return showFunctions(functions, total, functions[0]);
    show("hot-functions", remark(name ? "No sample fell in it." : `Select a ${scope.value} first.`));
    show("hot-lines");
  }
  scope.addEventListener("change", render);
  watch(["node", "filter", "frames", "frame", "call"], render);
}
