// The panel of frames: their chart, the worst ones, and the choice of what makes a frame.

import { indices, largest } from "arrays.js";
import { button, byId, find, make, offer, show } from "dom.js";
import { whole } from "format.js";
import { frameChart } from "frame_chart.js";
import { Frames, sources } from "frames.js";
import { selectFrame, state, watch } from "state.js";

const WORST_SHOWN = 3;

/** @param {Frames} frames */
const worstOf = (frames) => largest(frames.series(state.measure).values, indices(frames.length), WORST_SHOWN);

/** @param {Frames} frames */
const selectWorst = (frames) => selectFrame(worstOf(frames)[0] ?? -1, frames);

export function startFrames() {
  selectWorst(state.frames);
  const chart = frameChart(find("frames-chart", HTMLCanvasElement));
  offer(
    "frames-source",
    sources.map(({ name }) => name),
    (index) => selectWorst(new Frames(sources[index].cut())),
  );

  watch(["frames", "measure"], () => {
    const { frames, measure } = state;
    const series = frames.series(measure);
    const { median, p99 } = chart(series);
    const what = frames.brackets ? `${measure.name} of each` : `${measure.name} summed over threads`;
    byId("frames-summary").textContent =
      `${whole(frames.length)} · ${what} · median ${measure.format(median)} · p99 ${measure.format(p99)}`;
    const worst = worstOf(frames).map((frame) => {
      const value = make("span", "quiet", measure.format(series.values[frame]));
      return button(`${frame}`, () => selectFrame(frame), `${frames.number(frame)} `, value);
    });
    show("frames-worst", ...(worst.length ? [make("span", "quiet", "Worst"), ...worst] : []));
  });
}
