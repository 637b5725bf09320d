// The panel of hot spots: functions on one side, and the chosen one's lines and instructions on the other.

import { about } from "data/about.js";
import { threadNames } from "data/calls.js";
import { cpu, wall } from "data/measures.js";
import { sampleTime } from "data/samples.js";
import { callsOf, labelNodes, placeOf } from "data/tree.js";
import { BLOCKED, waits } from "data/waits.js";
import { ratioOfSums } from "lib/arrays.js";
import { button, byId, clipped, find, make, nameOf, remark, show, table, withBar } from "lib/dom.js";
import { fileName, percent, plural, visible, whole, withoutParameters } from "lib/format.js";
import {
  callersOf,
  countStacks,
  countStacksOfThread,
  cutAmong,
  flameOf,
  hotFunctions,
  hotLines,
  remarksAmong,
  samplesIn,
} from "query/hot_spots.js";
import { hotSubject, state, update, watch } from "query/state.js";
import { showFlame } from "views/flame.js";

/** @typedef {import("query/hot_spots.js").HotFunction} HotFunction @typedef {import("query/hot_spots.js").Stacks} Stacks */

const ROWS_SHOWN = 100;

/** Whose samples to show. */
function subject() {
  const { hotScope, node, frames, frame, call, filter } = state;
  if (hotScope === "all") return { name: "all labels", calls: filter.calls };
  if (hotScope === "frame" && frame >= 0) return { name: frames.name(frame), calls: filter.keep(frames.rowsOf(frame)) };
  if (hotScope === "call" && call >= 0) return { name: "the selected call", calls: Uint32Array.of(call) };
  if (["frame", "call", "wait"].includes(hotScope) || !node || node.label < 0)
    return { name: "", calls: Uint32Array.of() };
  const everywhere = filter.keep(callsOf(labelNodes[node.label]));
  const calls = hotScope === "label" ? everywhere : filter.keep(callsOf(node));
  const place = placeOf(node) || "at the top";
  return { name: calls.length < everywhere.length ? `${node.name}, only ${place}` : node.name, calls };
}

/** What ran on the thread that ended the selected wait, or that had its CPU. */
function samplesDuringWait() {
  const { wait, hotScope } = state;
  const other = hotScope === "wait" && wait >= 0 ? waits.otherThread[wait] : -1;
  if (other < 0) return null;
  const until = waits.kind[wait] === BLOCKED ? waits.ready[wait] : waits.end[wait];
  return { name: `${threadNames[other]} during the wait`, ...countStacksOfThread(other, waits.begin[wait], until) };
}

/** @param {number} samples @param {number} total */
const shareCells = (samples, total) => [whole(samples), withBar(samples / total, "more", percent(samples / total))];

/** @param {string[]} headings @param {import("lib/dom.js").TableRow[]} rows */
const shortened = (headings, rows) => [
  table(headings, rows.slice(0, ROWS_SHOWN), [0, 1]),
  ...(rows.length > ROWS_SHOWN ? [remark(`${plural(rows.length - ROWS_SHOWN, "more row")} with fewer samples.`)] : []),
];

/** @param {import("data/about.js").Site} site */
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
      cells: [
        make("code", "", site.functionOffset ? `${site.offset} (${site.functionOffset})` : site.offset),
        instructionCell(site),
        ...shareCells(own, total),
      ],
      className: "address",
    }));
    return [
      {
        cells: [
          place,
          nameOf(
            inlined && `in ${visible(inlined)}${callLine ? `, called at ${fileName(callSource)}:${callLine}` : ""}`,
          ),
          ...shareCells(samples, total),
        ],
      },
      ...addresses,
    ];
  });
}

/** @param {Stacks} stacks */
function showFunctions(stacks) {
  const [total, cut] = [samplesIn(stacks), samplesIn(cutAmong(stacks))];
  const functions = hotFunctions(stacks);
  const chosen = functions.find(({ key }) => key === state.hotFunction) ?? functions[0];
  const shortNames = functions.map(({ site }) => withoutParameters(site.function));
  const rows = functions.map((one, i) => {
    const isOverloaded = i < ROWS_SHOWN && shortNames.some((name, other) => name === shortNames[i] && other !== i);
    const name = nameOf(visible(isOverloaded ? one.site.function : shortNames[i]));
    name.title = visible(one.site.function);
    const act = () => update({ hotFunction: one.key });
    const cells = [button(one.key, act, name), clipped(fileName(one.site.module)), ...shareCells(one.samples, total)];
    // The function may also be in the part of a stack that was cut off.
    const bound = one.inCutStacks < cut ? "≥ " : "";
    if (about.hasCallers) cells.push(withBar(one.total / total, "", bound + percent(one.total / total)));
    return { cells, act, isSelected: one === chosen };
  });
  const shares = about.hasCallers ? ["Self", "Total"] : ["Share"];
  show("hot-functions", ...shortened(["Function", "Module", "Samples", ...shares], rows));
  const lines = shortened(["Line and address", "Instruction", "Samples", "Share"], lineRows(chosen, total));
  show("hot-lines", ...(chosen.samples ? lines : [remark("All its samples are in the functions that it called.")]));
  show("hot-callers", ...callerTable(chosen, stacks));
}

/** @param {HotFunction} hotFunction @param {Stacks} stacks */
function callerTable(hotFunction, stacks) {
  const callers = callersOf(hotFunction, stacks);
  const rows = callers.slice(0, ROWS_SHOWN).map(({ site, samples }) => {
    const names = site ? [site.inlined, site.function].filter(Boolean) : [`not known ${about.cutName}`];
    const name = nameOf(visible(names.map(withoutParameters).join(", inlined in ")));
    return { cells: [name, ...shareCells(samples, hotFunction.total)] };
  });
  return callers.some(({ site }) => site) ? [table(["Called from", "Samples", "Share"], rows)] : [];
}

/** What limits these samples, and no others. @param {Uint32Array} calls @param {Stacks} stacks */
function notesOn(calls, stacks) {
  const areOneLabel = state.hotScope !== "all" && state.hotScope !== "frame";
  const offCpu = areOneLabel ? 1 - ratioOfSums(cpu.values, wall.values, calls) : 0;
  const total = plural(samplesIn(stacks), "sample");
  return [
    ...(offCpu > 0.5
      ? [`These calls were off the CPU for ${percent(offCpu)} of their time. Samples show only the rest.`]
      : []),
    ...remarksAmong(stacks).map(({ text, samples }) => `In ${whole(samples)} of ${total}: ${visible(text)}`),
  ];
}

export function startHot() {
  if (!sampleTime.length) return;
  byId("hot").hidden = false;
  const scope = find("hot-scope", HTMLSelectElement);
  byId("hot-scope-wait").hidden = !waits.otherThread.some((other) => other >= 0);
  scope.addEventListener("change", () => update({ hotScope: scope.value }));

  watch(["node", "filter", "frames", "frame", "call", "wait", "hotScope", "hotFunction", "flameRoot"], () => {
    scope.value = state.hotScope;
    const { calls, name: ofCalls } = subject();
    const { name, stacks, suspended } = samplesDuringWait() ?? { name: ofCalls, ...countStacks(calls, state.filter) };
    const leftOut = suspended
      ? `, leaving out ${plural(suspended, "suspended call")}, whose samples cannot be told from other fibers'`
      : "";
    byId("hot-summary").textContent = name && `${plural(samplesIn(stacks), "sample")} in ${name}${leftOut}`;
    show("hot-notes", ...notesOn(calls, stacks).map(remark));
    byId("flame").hidden = byId("flame-key").hidden = !about.hasCallers || !stacks.length;
    if (!byId("flame").hidden) showFlame(flameOf(stacks));
    if (stacks.length) return showFunctions(stacks);
    const wanted = state.hotScope === "wait" ? "wait that names another thread" : state.hotScope;
    show("hot-functions", remark(name ? "No sample fell in it." : `Select a ${wanted} first.`));
    show("hot-lines");
    show("hot-callers");
  });

  let shown = hotSubject(state);
  watch(["node", "filter", "frames", "frame", "call", "wait", "hotScope"], () => {
    if (hotSubject(state).every((part, i) => part === shown[i])) return;
    shown = hotSubject(state);
    for (const id of ["flame", "hot-functions", "hot-function"]) byId(id).scrollTop = 0;
  });
  watch(["hotFunction"], () => (byId("hot-function").scrollTop = 0));
}
