// The selected label: its distribution, its course over the frames, its worst calls and all its measures.

import { isFault, statusText, thread, threadNames } from "data/calls.js";
import { anyCpuTime, anyItems, items, measures, offCpu, ratios, wall } from "data/measures.js";
import { callsOf, pathOf } from "data/tree.js";
import { keepRows, knownValues, largest, ratioOfSums, summarize } from "lib/arrays.js";
import { button, byId, find, make, nameOf, pairList, show, table } from "lib/dom.js";
import { UNKNOWN, plural, whole } from "lib/format.js";
import { okAmong } from "query/figures.js";
import { selectWorst } from "query/selection.js";
import { frameSums } from "query/series.js";
import { state, watch } from "query/state.js";
import { frameChart } from "views/frame_chart.js";
import { histogram } from "views/histogram.js";
import { revealCall } from "views/timeline.js";

const CALLS_SHOWN = 5;

/** @param {number} row @param {import("lib/dom.js").Content[]} figures */
function callRow(row, figures) {
  const { frames } = state;
  const frame = frames.frameOfRow[row];
  const where = `${frame < 0 ? "" : `${frames.name(frame)} · `}${threadNames[thread[row]]}`;
  return { cells: [button(`${row}`, () => revealCall(row), where), ...figures], act: () => revealCall(row) };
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
  return table(["Worst calls", ...shown.map((one) => (one === offCpu ? "off CPU" : one.name))], rows);
}

/** @param {Uint32Array} faults */
function faultTable(faults) {
  const rows = [...faults.subarray(0, CALLS_SHOWN)].map((row) => callRow(row, [make("b", "bad", statusText(row))]));
  return table([faults.length > rows.length ? "First calls that are not OK" : "Calls that are not OK", "Status"], rows);
}

/** @param {Uint32Array} calls */
function measureTable(calls) {
  const rows = measures.map((measure) => {
    const { name, format, values } = measure;
    const { min, median, p99, max } = summarize(knownValues(values, calls));
    const act = () => selectWorst({ measure });
    return {
      cells: [button(name, act, name), ...[min, median, p99, max].map(format)],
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
  const showDistribution = histogram(find("detail-histogram", HTMLCanvasElement), revealCall);
  const showFrames = frameChart(find("detail-frames", HTMLCanvasElement));

  watch(["node", "measure", "filter", "frames"], () => {
    const { node, measure, frames, filter } = state;
    const calls = node ? filter.keep(callsOf(node)) : new Uint32Array(0);
    const faults = keepRows(calls, isFault);
    show("detail-title", nameOf(node?.name ?? UNKNOWN));
    byId("detail-title").title = node ? pathOf(node) : "";
    byId("detail-summary").textContent =
      `${measure.name} of ${plural(okAmong(calls).length, "call")}` +
      (node?.isFlat ? ", under any parent" : "") +
      (faults.length ? `, leaving out ${whole(faults.length)} not OK` : "");
    byId("detail-body").hidden = !calls.length;
    showDistribution(calls);
    showFrames(frameSums(frames, measure, filter, calls));
    show("detail-calls", worstTable(calls), ...(faults.length ? [faultTable(faults)] : []));
    show("detail-measures", measureTable(calls));
    if (ratios.length) show("detail-ratios", ratioList(calls));
  });
}
