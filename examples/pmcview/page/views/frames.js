// The panel of frames: their chart, the worst ones, and the choice of what makes a frame.

import { framesOf, sourceNames } from "data/frames.js";
import { wall } from "data/measures.js";
import { button, byId, find, make, offer, show } from "lib/dom.js";
import { plural, whole } from "lib/format.js";
import { selectFrame, selectWorst, worstFrames } from "query/selection.js";
import { frameSeries, listedFrames, showsLength } from "query/series.js";
import { state, watch } from "query/state.js";
import { frameChart } from "views/frame_chart.js";

const WORST_SHOWN = 3;

/** @param {import("query/series.js").Series} series @param {{ median: number, p99: number }} stats */
function summaryOf({ values, isPartial }, { median, p99 }) {
  const { frames, measure, filter } = state;
  const listed = listedFrames(frames, filter);
  if (!listed.length)
    return filter.calls.length ? "No whole frame passes the filters: widen them." : "No call passes the filters.";
  const unknown = listed.filter((frame) => Number.isNaN(values[frame])).length;
  const partial = listed.filter((frame) => isPartial[frame] && values[frame] >= 0).length;
  const sum = `${measure.name}${filter.picksWork || filter.tags ? " of the calls shown," : ""} summed over threads`;
  return [
    (listed.length < frames.length ? `${whole(listed.length)} of ` : "") +
      plural(frames.length, frames.areTimed ? "frame" : frames.noun),
    showsLength(frames, measure, filter) ? "wall time of each" : sum,
    `median ${measure.format(median)}`,
    `p99 ${measure.format(p99)}`,
    ...(partial ? [`${whole(partial)} incomplete (pale, and left out of the median and p99)`] : []),
    ...(unknown ? [`${whole(unknown)} not known, because some work may count twice`] : []),
    ...(frames.note ? [frames.note] : []),
  ].join(" · ");
}

export function startFrames() {
  selectWorst({});
  const chart = frameChart(find("frames-chart", HTMLCanvasElement));
  const select = offer("frames-source", sourceNames, (source) => selectWorst({ frames: framesOf(source) }));

  watch(["frames", "measure", "filter"], () => {
    const { frames, measure, filter } = state;
    const series = frameSeries(frames, measure, filter);
    select.selectedIndex = frames.source;
    byId("frames-summary").textContent = summaryOf(series, chart(series));
    const worst = worstFrames(series, WORST_SHOWN).map((frame) => {
      const value = (series.isPartial[frame] ? "≥ " : "") + measure.format(series.values[frame]);
      return button(`${frame}`, () => selectFrame(frame), make("span", "quiet", `${frames.name(frame)}: `), value);
    });
    const heading = make("span", "quiet", measure === wall ? "Slowest" : "Highest");
    show("frames-worst", ...(worst.length ? [heading, ...worst] : []));
  });
}
