// Draws the timeline's waits. The kinds differ in pattern, so that colour is not needed to tell them apart.

import { HEADING_HEIGHT, LANE_HEIGHT, firstEndingAfter, topOfWaits, topOfWaker } from "data/lanes.js";
import { BLOCKED, PREEMPTED, waitedBy, waits } from "data/waits.js";
import { box, color, pattern, write } from "lib/canvas.js";
import { captionsOfWait } from "views/wait.js";

const BAR_HEIGHT = LANE_HEIGHT - 1;
const NARROWEST = 3; // pixels that a wait needs to be drawn as a bar of its own

/** @typedef {import("lib/canvas.js").Pen} Pen @typedef {{ x: number, width: number, wait: number }} Bar */

/** @param {Pen} pen @param {string} ground @param {string} ink */
export const hatching = (pen, ground, ink) => pattern(pen, 5, color(ground), color(ink), (x, y) => x + y === 4);

/** @param {Pen} pen @param {string} ground @param {string} ink */
const dots = (pen, ground, ink) => pattern(pen, 4, color(ground), color(ink), (x, y) => x < 2 && y < 2);

/** @param {Pen} pen @param {import("query/state.js").Span} view @param {(time: number) => number} xOf @param {number} nsPerPixel */
export function waitPainter(pen, { from, to }, xOf, nsPerPixel) {
  const [ink, quiet, panel, running, bad, badWash] = ["ink", "quiet", "panel", "running", "bad", "bad-wash"].map(color);
  const inLane = [hatching(pen, "blocked-ground", "blocked"), dots(pen, "preempted-ground", "preempted")];
  const overCalls = [hatching(pen, "hatch-ground", "hatch"), dots(pen, "hatch-ground", "hatch")];

  /** @param {number} wait @returns {Bar} */
  function barOf(wait) {
    const x = Math.floor(xOf(waits.begin[wait]));
    return { x, width: Math.floor(xOf(waits.end[wait])) - x, wait };
  }

  /** Once it is woken, a blocked thread waits for a CPU just as a preempted one does.
   * @param {(string | CanvasPattern)[]} fills @param {Bar} bar @param {number} y @param {number} height */
  function fill(fills, { x, width, wait }, y, height) {
    const readyX = Math.max(x, Math.min(x + width, Math.floor(xOf(waits.ready[wait]))));
    box(pen, fills[BLOCKED], x, y, readyX - x, height);
    box(pen, fills[PREEMPTED], readyX, y, x + width - readyX, height);
  }

  /** @param {Bar} bar @param {number} y */
  function drawCaption({ x, width, wait }, y) {
    const left = Math.max(0, x) + 4;
    const text = width > 40 && captionsOfWait(wait).find((one) => left + pen.measureText(one).width + 4 < x + width);
    if (!text) return;
    box(pen, panel, left - 2, y + 3, pen.measureText(text).width + 4, BAR_HEIGHT - 5);
    write(pen, ink, text, left, y + BAR_HEIGHT / 2 + 1);
  }

  /** Waits too thin to draw would fill the lane, so each pixel gets a column as high as its share off the CPU.
   * @param {Uint32Array} own @param {number} x @param {number} y */
  function drawColumn(own, x, y) {
    const share = (waitedBy(own, from + (x + 1) * nsPerPixel) - waitedBy(own, from + x * nsPerPixel)) / nsPerPixel;
    if (share > 0) box(pen, quiet, x, y + BAR_HEIGHT, 1, -Math.max(1, share * BAR_HEIGHT));
  }

  return {
    /** Returns the waits that got a bar. @param {{ waits: Uint32Array, lostWaits: Uint32Array }} track @param {number} trackY */
    drawLane({ waits: own, lostWaits }, trackY) {
      const y = trackY + HEADING_HEIGHT;
      if (own.length) {
        // Before its first wait and after its last, the thread may not have been alive or recorded.
        const [first, last] = [xOf(waits.end[own[0]]), xOf(waits.begin[own[own.length - 1]])];
        if (first < last) box(pen, running, first, y + BAR_HEIGHT / 2 - 1, last - first, 2);
      }
      for (const bar of Array.from(lostWaits, barOf).filter(({ width }) => width)) {
        box(pen, panel, bar.x, y, bar.width, BAR_HEIGHT);
        box(pen, badWash, bar.x, y, bar.width, BAR_HEIGHT);
        box(pen, bad, bar.x, y + BAR_HEIGHT, bar.width, -2);
        drawCaption(bar, y);
      }
      /** @type {Bar[]} */
      const bars = [];
      for (let i = firstEndingAfter(own, from, waits), drawnTo = 0; i < own.length && waits.begin[own[i]] <= to;) {
        const bar = barOf(own[i]);
        const next = bar.x + bar.width + (bar.width < NARROWEST ? 1 : 0);
        if (bar.width >= NARROWEST) bars.push(bar);
        else for (let x = Math.max(drawnTo, bar.x); x < next; x++) drawColumn(own, x, y);
        drawnTo = next;
        i = Math.max(i + 1, firstEndingAfter(own, from + drawnTo * nsPerPixel, waits));
      }
      for (const bar of bars) {
        fill(inLane, bar, y, BAR_HEIGHT);
        drawCaption(bar, y);
      }
      return bars;
    },

    /** Marks the parts of a call's bar in which its thread was off the CPU.
     * @param {Bar[]} bars @param {number} x @param {number} width @param {number} y */
    drawOverCall(bars, x, width, y) {
      for (const bar of bars) {
        const [left, right] = [Math.max(x, bar.x), Math.min(x + width, bar.x + bar.width)];
        if (left < right) fill(overCalls, { ...bar, x: left, width: right - left }, y + 1, BAR_HEIGHT - 2);
      }
    },

    /** An arrow from the waker, at the moment when it acted, to the wait. @param {number} wait @param {number} shift */
    drawArrow(wait, shift) {
      if (topOfWaker(wait) < 0) return;
      const x = Math.floor(xOf(waits.ready[wait]));
      const [tail, middle] = [topOfWaker(wait), topOfWaits(waits.thread[wait])].map(
        (top) => top + shift + BAR_HEIGHT / 2,
      );
      const back = Math.sign(tail - middle);
      const tip = middle + (back * BAR_HEIGHT) / 2;
      box(pen, ink, x - 1, tail, 2, tip + 6 * back - tail);
      pen.fill(new Path2D(`M${x} ${tip} l-5 ${9 * back} h10 Z M${x - 4} ${tail} a4 4 0 1 0 8 0 a4 4 0 1 0 -8 0`));
    },
  };
}
