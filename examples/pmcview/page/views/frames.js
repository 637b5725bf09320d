// The panel of frames: their chart, the worst ones, and the choice of what makes a frame.

import { indices, largest } from "lib/arrays.js";
import { button, byId, find, make, offer, show } from "lib/dom.js";
import { whole } from "lib/format.js";
import { frameChart } from "views/frame_chart.js";
import { sources } from "data/frame_sources.js";
import { Frames } from "query/frames.js";
import { selectFrame, state, watch } from "query/state.js";

const WORST_SHOWN = 3;

/** @param {import("query/frames.js").Series} series */
const worstOf = ({ values }) => largest(values, indices(values.length), WORST_SHOWN);

/** @param {Frames} frames */
const selectWorst = (frames) => selectFrame(worstOf(frames.series(state.measure, state.filter))[0] ?? -1, frames);

export function startFrames() {
  selectWorst(state.frames);
  const chart = frameChart(find("frames-chart", HTMLCanvasElement));
  const select = offer(
    "frames-source",
    sources.map(({ name }) => name),
    (index) => selectWorst(new Frames(sources[index])),
  );

  watch(["frames", "measure", "filter"], () => {
    const { frames, measure, filter } = state;
    const series = frames.series(measure, filter);
    const { median, p99 } = chart(series);
    const listed = frames.listed(filter);
    const unknown = listed.filter((frame) => Number.isNaN(series.values[frame])).length;
    const partial = listed.filter((frame) => series.isPartial[frame] && series.values[frame] >= 0).length;
    select.selectedIndex = sources.indexOf(frames.source);
    byId("frames-summary").textContent = [
      whole(listed.length) + (listed.length < frames.length ? ` of ${whole(frames.length)}` : ""),
      `${measure.name} ${frames.showsLength(measure, filter) ? "of each" : "summed over threads"}` +
        (filter.isActive ? ", filtered" : ""),
      `median ${measure.format(median)}`,
      `p99 ${measure.format(p99)}`,
      ...(partial ? [`${whole(partial)} incomplete, so pale and in neither`] : []),
      ...(unknown ? [`${whole(unknown)} not known, as brackets overlapped, were suspended or lost their parents`] : []),
      ...(frames.source.note ? [frames.source.note] : []),
    ].join(" · ");
    const worst = worstOf(series).map((frame) => {
      const value = (series.isPartial[frame] ? "≥ " : "") + measure.format(series.values[frame]);
      return button(`${frame}`, () => selectFrame(frame), `${frames.number(frame)} `, make("span", "quiet", value));
    });
    show("frames-worst", ...(worst.length ? [make("span", "quiet", "Worst"), ...worst] : []));
  });
}
