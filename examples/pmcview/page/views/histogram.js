// The distribution of a label's calls. A click on a bar selects the costliest call in it.

import { knownValues, summarize } from "lib/arrays.js";
import { box, color, onPointer, painter, write } from "lib/canvas.js";
import { hideTooltip, showTooltip } from "lib/dom.js";
import { whole } from "lib/format.js";
import { state } from "query/state.js";

const MAX_BINS = 48;
const TOP = 16;
const BOTTOM = 18;

/** Sorts calls into bins of whole numbers, on a logarithmic scale if the range is wide. @param {Float64Array} values @param {Uint32Array} rows */
function distribution(values, rows) {
  const stats = summarize(knownValues(values, rows));
  const { min, max } = stats;
  const isLogarithmic = max - min > MAX_BINS && max > 20 * min;
  const binWidth = Math.ceil((max - min + 1) / MAX_BINS); // rounded, or some bins would cover one value more
  const length = isLogarithmic ? MAX_BINS : Math.ceil((max - min + 1) / binWidth) || 0;
  const [scale, unscale] = isLogarithmic ? [Math.log1p, Math.expm1] : [Number, Number];
  const [low, range] = [scale(min), isLogarithmic ? scale(max + 1) - scale(min) : length * binWidth];
  /** From 0 to 1 along the axis. @param {number} value */
  const placeOf = (value) => (scale(value + 0.5) - low) / range;
  const bins = Array.from({ length }, () => ({ calls: 0, least: Infinity, worst: -1 }));
  for (let i = 0; i < rows.length; i++) {
    const value = values[rows[i]];
    if (Number.isNaN(value)) continue;
    const bin = bins[Math.min(length - 1, Math.floor(placeOf(value) * length))];
    bin.least = Math.min(bin.least, value);
    if (!bin.calls++ || value > values[bin.worst]) bin.worst = rows[i];
  }
  return { ...stats, bins, isLogarithmic, placeOf, middle: Math.round(unscale(low + range / 2)) };
}

/** Returns the function that gives it calls. @param {HTMLCanvasElement} canvas @param {(row: number) => void} pick */
export function histogram(canvas, pick) {
  let shown = distribution(new Float64Array(0), new Uint32Array(0));

  const redraw = painter(canvas, (pen, width, height) => {
    const { bins, min, middle, max, median, p99, placeOf, isLogarithmic } = shown;
    const { format } = state.measure;
    const [ink, quiet, bar] = ["ink", "quiet", "bar"].map(color);
    const floor = height - BOTTOM;
    box(pen, color("rule"), 0, floor, width, 1);
    if (!bins.length) return;
    const most = Math.max(...bins.map(({ calls }) => calls));
    const pitch = width / bins.length;
    // A lone outlier is what the user is after, so no bar is too low to see.
    bins.forEach(
      ({ calls }, i) =>
        calls && box(pen, bar, i * pitch, floor, pitch - 1, -Math.max(3, (calls / most) * (floor - TOP))),
    );

    write(pen, quiet, format(min), 0, height - 7);
    if (bins.length > 4)
      write(pen, quiet, format(middle) + (isLogarithmic ? " (log scale)" : ""), width / 2, height - 7, "center");
    write(pen, quiet, format(max), width, height - 7, "right");
    let free = 0;
    for (const [name, value] of Object.entries({ median, p99 })) {
      const x = Math.round(placeOf(value) * width);
      const textWidth = pen.measureText(name).width;
      const left = Math.max(0, Math.min(x - textWidth / 2, width - textWidth));
      box(pen, ink, x, TOP - 3, 1, floor - TOP + 3);
      if (left >= free) write(pen, ink, name, left, 6);
      free = left + textWidth + 4;
    }
  });

  /** @param {PointerEvent} event */
  const binUnder = (event) => shown.bins[Math.floor((event.offsetX / canvas.clientWidth) * shown.bins.length)];
  onPointer(canvas, {
    hover(event) {
      const bin = binUnder(event);
      const { format, values } = state.measure;
      if (!bin?.calls) hideTooltip();
      else showTooltip(event, `${format(bin.least)} to ${format(values[bin.worst])}`, [["calls", whole(bin.calls)]]);
    },
    click(event) {
      if (binUnder(event)?.calls) pick(binUnder(event).worst);
    },
    drag: hideTooltip,
  });

  return (/** @type {Uint32Array} */ rows) => {
    shown = distribution(state.measure.values, rows);
    redraw();
  };
}
