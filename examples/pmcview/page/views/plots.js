// Draws the program's plots below the timeline, on its axis of time. A value holds until the next one.

import { messageTime, plotValue, plots, valueTime } from "data/marks.js";
import { firstWhere } from "lib/arrays.js";
import { box, color, fitted, painter, write } from "lib/canvas.js";
import { byId, find, hideTooltip, showTooltip } from "lib/dom.js";
import { anyNumber, duration } from "lib/format.js";
import { state, watch } from "query/state.js";

const ROW_HEIGHT = 32;
const LINE_HEIGHT = 16; // below the plot's name

/** @typedef {(typeof plots)[number]} Plot */

/** The place of the latest value by then, or -1. @param {Plot} plot @param {number} time */
const placeAt = ({ rows }, time) => firstWhere(rows.length, (i) => valueTime[rows[i]] > time) - 1;

/** The timeline may be narrower than this canvas, by its scroll bar. */
const nsPerPixel = () => (state.view.to - state.view.from) / byId("timeline-chart").clientWidth;

/** Each pixel gets a line from its least value to its greatest, so no spike is lost. One that is not finite is red.
 * @param {import("lib/canvas.js").Pen} pen @param {Plot} plot @param {number} bottom */
function drawLine(pen, plot, bottom) {
  const { rows, least, most } = plot;
  const [accent, bad] = ["accent", "bad"].map(color);
  const [step, width] = [nsPerPixel(), byId("timeline-chart").clientWidth];
  // The halves keep the range of the largest doubles finite.
  const yOf = (/** @type {number} */ value) =>
    Math.round(bottom - LINE_HEIGHT * (most > least ? (value / 2 - least / 2) / (most / 2 - least / 2) : 0.5));
  for (let x = 0, first = placeAt(plot, state.view.from); x < width && state.view.from + x * step <= plot.end; x++) {
    const last = placeAt(plot, state.view.from + (x + 1) * step);
    let [low, high] = [Infinity, -Infinity];
    for (let i = Math.max(0, first); i <= last; i++) {
      const value = plotValue[rows[i]];
      if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
      else if (i > first || x % 4 === 0) box(pen, bad, x, bottom - 2, 1, 3);
    }
    if (low <= high) box(pen, accent, x, yOf(high), 1, yOf(low) - yOf(high) + 1);
    first = last;
  }
}

/** @param {import("lib/canvas.js").Pen} pen @param {number} width @param {number} height @param {number} scrolled */
function drawPlots(pen, width, height, scrolled) {
  const [quiet, rule] = ["quiet", "rule"].map(color);
  const xOf = (/** @type {number} */ time) => Math.max(-1, Math.min(width, (time - state.view.from) / nsPerPixel()));
  if (state.frame >= 0) {
    const x = xOf(state.frames.from[state.frame]);
    box(pen, color("wash"), x, 0, xOf(state.frames.to[state.frame]) - x, height);
  }
  plots.forEach((plot, index) => {
    const y = index * ROW_HEIGHT - scrolled;
    if (y <= -ROW_HEIGHT || y >= height) return;
    const range = plot.least <= plot.most ? [...new Set([plot.least, plot.most])].map(anyNumber).join(" to ") : "";
    box(pen, rule, 0, y, width, 1);
    write(pen, quiet, fitted(pen, plot.name, width - pen.measureText(range).width - 16), 2, y + 8);
    write(pen, quiet, range, width - 4, y + 8, "right");
    drawLine(pen, plot, y + ROW_HEIGHT - 2);
  });
  if (state.message >= 0) box(pen, color("ink"), Math.floor(xOf(messageTime[state.message])), 0, 1, height);
}

export function startPlots() {
  if (!plots.length) return;
  const canvas = find("plots-chart", HTMLCanvasElement);
  const scroller = byId("plots-scroll");
  scroller.hidden = false;
  scroller.style.setProperty("--timeline-height", `${plots.length * ROW_HEIGHT}px`);
  const redraw = painter(canvas, (pen, width, height) => drawPlots(pen, width, height, scroller.scrollTop));
  scroller.addEventListener("scroll", redraw);
  watch(["view", "frames", "frame", "message"], redraw);
  canvas.addEventListener("pointermove", (event) => {
    const plot = plots[Math.floor((event.offsetY + scroller.scrollTop) / ROW_HEIGHT)];
    const time = state.view.from + event.offsetX * nsPerPixel();
    const row = plot?.rows[placeAt(plot, time)];
    if (row === undefined || time > plot.end) return hideTooltip();
    const age = `${duration(Math.round(time - valueTime[row]))} earlier`;
    showTooltip(event, plot.name, [
      ["value", String(plotValue[row])],
      ["set", age],
    ]);
  });
}
