// The selected label: its distribution, its course over the frames, its worst calls and all its measures.

import { keepRows, largest, ratioOfSums } from "lib/arrays.js";
import { count, isFault, statusText, thread, threadNames } from "data/capture.js";
import { button, byId, clipped, find, make, pairList, show, table } from "lib/dom.js";
import { callStatistics, okAmong } from "query/figures.js";
import { UNKNOWN, plural, whole } from "lib/format.js";
import { frameChart } from "views/frame_chart.js";
import { histogram } from "views/histogram.js";
import { anyCpuTime, anyItems, items, measures, offCpu, ratios, wall } from "data/measures.js";
import { pathOf } from "data/tree.js";
import { selectCall, state, update, watch } from "query/state.js";

const CALLS_SHOWN = 5;

/** @param {number} row */
function reveal(row) {
  selectCall(row);
  byId("timeline").scrollIntoView({ block: "nearest" });
}

/** @param {number} row @param {import("lib/dom.js").Content[]} figures */
function callRow(row, figures) {
  const { frames } = state;
  const frame = frames.frameOfRow[row];
  const where = `${frame < 0 ? "" : `${frames.name(frame)} · `}${threadNames[thread[row]]}`;
  return { cells: [button(`${row}`, () => reveal(row), clipped(where)), ...figures], act: () => reveal(row) };
}

/** @param {Uint32Array} calls */
function worstTable(calls) {
  const { measure } = state;
  const shown = [measure, ...(anyCpuTime && measure === wall ? [offCpu] : []), ...(anyItems ? [items] : [])];
  const rows = largest(measure.values, calls, CALLS_SHOWN).map((row) =>
    callRow(
      row,
      shown.map(({ format, values }) => format(values[row])),
    ),
  );
  return table(["Worst calls", ...shown.map((one) => (one === offCpu ? "off the CPU" : one.name))], rows);
}

/** @param {Uint32Array} flawed */
function flawedTable(flawed) {
  const rows = [...flawed.subarray(0, CALLS_SHOWN)].map((row) => callRow(row, [make("b", "bad", statusText(row))]));
  return table([flawed.length > rows.length ? "First calls that are not OK" : "Calls that are not OK", "Status"], rows);
}

/** @param {Uint32Array} calls */
function measureTable(calls) {
  const rows = measures.map((measure) => {
    const { name, format, values } = measure;
    const { min, median, p99, max } = callStatistics(values, calls);
    const act = () => update({ measure });
    return {
      cells: [button(name, act, clipped(name)), ...[min, median, p99, max].map(format)],
      act,
      isSelected: measure === state.measure,
    };
  });
  return table(["Per call", "Min", "Median", "p99", "Max"], rows);
}

/** @param {Uint32Array} calls */
const ratioList = (calls) =>
  pairList(
    ratios.map(({ name, above, below, format }) => [name, format(ratioOfSums(above.values, below.values, calls))]),
  );

export function startDetail() {
  const showDistribution = histogram(find("detail-histogram", HTMLCanvasElement), reveal);
  const showFrames = frameChart(find("detail-frames", HTMLCanvasElement));

  watch(["node", "measure", "filter", "frames"], () => {
    const { node, measure, frames, filter } = state;
    const calls = node ? filter.callsOf(node) : new Uint32Array(0);
    const flawed = keepRows(calls, isFault);
    byId("detail-title").textContent = node?.name ?? UNKNOWN;
    byId("detail-title").title = node ? pathOf(node) : "";
    byId("detail-summary").textContent =
      `${measure.name} of ${plural(okAmong(calls).length, "call")}` +
      (node?.isFlat ? ", under any parent" : "") +
      (flawed.length ? `, leaving out ${whole(flawed.length)} not OK` : "");
    byId("detail-body").hidden = !calls.length;
    showDistribution(calls);
    const isOther = new Uint8Array(count).fill(1);
    for (let i = 0; i < calls.length; i++) isOther[calls[i]] = 0;
    showFrames(frames.sums(measure, filter, isOther));
    show("detail-calls", worstTable(calls), ...(flawed.length ? [flawedTable(flawed)] : []));
    show("detail-measures", measureTable(calls));
    if (ratios.length) show("detail-ratios", ratioList(calls));
  });
}
