// A bar for each frame. Where frames outnumber pixels, a bar shows the largest, so no spike is lost.

import { summarize } from "lib/arrays.js";
import { box, color, onPointer, painter, roundStep, write } from "lib/canvas.js";
import { hideTooltip, showTooltip } from "lib/dom.js";
import { hasModifier } from "lib/focus.js";
import { selectFrame, viewOf } from "query/selection.js";
import { state, update, watch } from "query/state.js";

/** @typedef {import("query/series.js").Series} Series */

const LEFT = 54;
const TOP = 14; // room for the values of bars that are cut short
const BOTTOM = 22;
const SNAP = 4; // a click this many pixels from a spike still hits it

/** @typedef {{ frame: number, fill: string, x: number }} CutBar a bar that is taller than the axis */

/** Writes each bar's value beside its tip. If room is short, the selected bar comes first, then the tallest.
 * @param {import("lib/canvas.js").Pen} pen @param {CutBar[]} bars @param {Float64Array} values @param {number} width */
function markCutBars(pen, bars, values, width) {
  const ink = color("ink");
  for (const { fill, x } of bars) write(pen, fill, "▲", x, TOP - 2, "center");
  /** @param {CutBar} bar */
  const rank = ({ frame }) => (frame === state.frame ? Number.MAX_VALUE : values[frame]);
  /** @type {{ frame: number, left: number, right: number }[]} */
  const written = [];
  for (const { frame, x } of bars.sort((a, b) => rank(b) - rank(a))) {
    const text = state.measure.format(values[frame]);
    const room = pen.measureText(text).width;
    const left = [x + 6, x - 6 - room].find(
      (at) =>
        at + room <= width && written.every((one) => one.frame !== frame && (at > one.right || at + room < one.left)),
    );
    if (left === undefined) continue;
    write(pen, ink, text, left, 6);
    written.push({ frame, left: left - 4, right: left + room + 4 });
  }
}

/** Returns the function that gives the chart its data. @param {HTMLCanvasElement} canvas */
export function frameChart(canvas) {
  /** @type {Series} */
  let series = { values: new Float64Array(0), hasFault: new Uint8Array(0), isPartial: new Uint8Array(0) };
  let median = NaN;
  let ceiling = 1;

  const pitch = () => (canvas.clientWidth - LEFT) / series.values.length;
  /** @param {number} x */
  const frameAt = (x) => Math.max(0, Math.min(series.values.length - 1, Math.floor((x - LEFT) / pitch())));

  /** @param {number} first @param {number} last */
  function tallest(first, last) {
    const { values } = series;
    let best = first;
    for (let frame = first + 1; frame <= last; frame++)
      if (values[frame] > values[best] || Number.isNaN(values[best])) best = frame;
    return best;
  }

  /** @param {number} x */
  const frameNear = (x) => (pitch() >= 2 * SNAP ? frameAt(x) : tallest(frameAt(x - SNAP), frameAt(x + SNAP)));

  const redraw = painter(canvas, (pen, width, height) => {
    const { values, hasFault, isPartial } = series;
    const [quiet, rule, bar, accent, bad, ink] = ["quiet", "rule", "bar", "accent", "bad", "ink"].map(color);
    const floor = height - BOTTOM;
    const step = pitch();
    /** @param {number} value */
    const rise = (value) => Math.min(1, value / ceiling) * (floor - TOP);

    if (!values.some((value) => value >= 0) && !hasFault.includes(1)) return;
    const first = Math.max(0, state.frames.at(state.view.from));
    const shown = state.frames.at(state.view.to) + 1 - first;
    if (shown < values.length) box(pen, color("wash"), LEFT + first * step - 2, 0, shown * step + 4, floor);

    const valueStep = roundStep((ceiling * 22) / (floor - TOP));
    for (let value = 0; value <= ceiling; value += valueStep) {
      box(pen, rule, LEFT, Math.round(floor - rise(value)), width, 1);
      write(pen, quiet, state.measure.format(value).replace(/\.0+\b/, ""), LEFT - 6, floor - rise(value), "right");
    }
    const frameStep = roundStep(
      Math.max(70, pen.measureText(state.frames.number(values.length - 1)).width + 20) / step,
    );
    for (let frame = 0; frame < values.length && (frame + 0.5) * step < width - LEFT - 16; frame += frameStep)
      write(pen, quiet, state.frames.number(frame), LEFT + (frame + 0.5) * step, height - 7, "center");

    /** @type {CutBar[]} */
    const cutShort = [];
    /** @param {number} frame @param {string} fill @param {number} x @param {number} barWidth */
    function drawBar(frame, fill, x, barWidth) {
      pen.globalAlpha = isPartial[frame] ? 0.5 : 1;
      if (values[frame] > 0) box(pen, fill, x, floor, barWidth, -Math.max(1, rise(values[frame])));
      pen.globalAlpha = 1;
      if (values[frame] > ceiling) cutShort.push({ frame, fill, x: x + barWidth / 2 });
    }

    const bars = Math.min(values.length, width - LEFT);
    for (let i = 0; i < bars; i++) {
      const [from, to] = [i, i + 1].map((edge) => Math.floor((edge * values.length) / bars));
      const [x, next] = [i, i + 1].map((edge) => LEFT + Math.round((edge * (width - LEFT)) / bars));
      const barWidth = next - x - (step >= 4 ? 1 : 0);
      drawBar(tallest(from, to - 1), bar, x, barWidth);
      if (hasFault.subarray(from, to).includes(1)) box(pen, bad, x, floor + 2, Math.max(2, barWidth), 5);
    }

    for (let x = LEFT; x < width && median <= ceiling; x += 7) box(pen, ink, x, Math.round(floor - rise(median)), 3, 1);
    if (state.frame >= 0) {
      const barWidth = Math.max(3, step - 1);
      const x = Math.round(LEFT + (state.frame + 0.5) * step - barWidth / 2);
      drawBar(state.frame, accent, x, barWidth);
      box(pen, accent, x, floor - 2, barWidth, 3);
    }
    markCutBars(pen, cutShort, values, width);
  });

  onPointer(canvas, {
    hover(event) {
      if (event.offsetX < LEFT) return hideTooltip();
      const frame = frameNear(event.offsetX);
      const { name, format } = state.measure;
      showTooltip(event, state.frames.name(frame), [
        [name, (series.isPartial[frame] ? "≥ " : "") + format(series.values[frame])],
        ["median", format(median)],
        ...(series.hasFault[frame] ? [["calls", "some are missing, not OK or overlapping"]] : []),
      ]);
    },
    click: (event) => selectFrame(frameNear(event.offsetX)),
    drag(event, _, start) {
      const ends = [event.x, start.x].map((x) => frameAt(x - canvas.getBoundingClientRect().x));
      update({ view: viewOf(state.frames.from[Math.min(...ends)], state.frames.to[Math.max(...ends)]) });
    },
  });
  canvas.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || hasModifier(event)) return;
    event.preventDefault();
    selectFrame(Math.max(0, Math.min(series.values.length - 1, state.frame + move)));
  });
  watch(["frame", "view"], redraw);

  return (/** @type {Series} */ given) => {
    series = given;
    const stats = summarize(given.values.filter((value, frame) => value >= 0 && !given.isPartial[frame]));
    const highest = given.values[tallest(0, given.values.length - 1)];
    median = stats.median;
    // One huge frame, as at loading, must not flatten the rest.
    ceiling = Math.min(highest, Math.max(stats.p99 * 3, median * 8) || highest) || 1;
    redraw();
    return stats;
  };
}
