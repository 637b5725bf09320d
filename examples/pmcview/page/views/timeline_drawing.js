// Draws the timeline. The work depends on its size in pixels, not on the number of calls in view.

import { OK, OVERLAPS, SUSPENDED, begin, end, flags, isFault, isGap, status, statusText } from "data/calls.js";
import { HEADING_HEIGHT, LANE_HEIGHT, firstEndingAfter, placeOfItem, tracks } from "data/lanes.js";
import { messageTime, textOfMessage } from "data/marks.js";
import { offCpu, wall } from "data/measures.js";
import { label, labels } from "data/tree.js";
import { entry, firstWhere } from "lib/arrays.js";
import { box, color, fitted, labelHue, roundStep, write } from "lib/canvas.js";
import { duration, moment, splitScope } from "lib/format.js";
import { state, watch } from "query/state.js";
import { hatching, waitPainter } from "views/timeline_waits.js";

export const AXIS_HEIGHT = 20;
const BAR_HEIGHT = LANE_HEIGHT - 1;

/** For each lane drawn so far, the calls that pass the filter. @type {Map<Uint32Array, Uint32Array>} */
const matchesByLane = new Map();
watch(["filter"], () => matchesByLane.clear());

/** @param {Uint32Array} lane */
const matchesIn = (lane) => entry(matchesByLane, lane, () => state.filter.keep(lane));

/** @param {import("lib/canvas.js").Pen} pen @param {number} width @param {number} height @param {number} scrolled */
export function drawTimeline(pen, width, height, scrolled) {
  const { from, to } = state.view;
  const [ink, quiet, rule, bad, badWash, tone] = ["ink", "quiet", "rule", "bad", "bad-wash", "label-tone"].map(color);
  const panel = color("panel");
  const hatch = hatching(pen, "hatch-ground", "hatch");
  /** @type {string[]} */
  const fills = [];
  const nsPerPixel = (to - from) / width;
  /** @param {number} time */
  const xOf = (time) => Math.max(-2, Math.min(width + 2, (time - from) / nsPerPixel));
  const waitPen = waitPainter(pen, state.view, xOf, nsPerPixel);
  /** The waits drawn for the current track, or null if the capture has none of its thread.
   * @type {import("views/timeline_waits.js").Bar[] | null} */
  let waitBars = null;

  /** @param {number} row @param {number} x @param {number} barWidth @param {number} y */
  function drawBar(row, x, barWidth, y) {
    const name = labels[label[row]];
    const isOk = status[row] === OK;
    const fill = isOk
      ? (fills[label[row]] ??= `oklch(${tone} ${labelHue(label[row])})`)
      : isFault(row)
        ? badWash
        : rule;
    box(pen, fill, x, y, barWidth, BAR_HEIGHT);
    if (isFault(row)) box(pen, bad, x, y + BAR_HEIGHT, barWidth, -2);
    if (flags[row] & SUSPENDED && barWidth > 4) box(pen, panel, x + 2, y + 2, barWidth - 4, BAR_HEIGHT - 4);
    if (flags[row] & OVERLAPS) for (let at = 0; at < barWidth; at += 4) box(pen, ink, x + at, y, 1, 2);
    // Without waits it is not known when the thread was away, so hatch a share of the height and not of the length.
    const away = (BAR_HEIGHT * offCpu.values[row]) / wall.values[row];
    if (waitBars) waitPen.drawOverCall(waitBars, x, barWidth, y);
    else if (away >= 0.5 && barWidth > 2)
      box(pen, hatch, x + 1, y + BAR_HEIGHT, barWidth - 2, -Math.min(away, BAR_HEIGHT - 1));
    if (barWidth > 26) {
      const left = Math.max(0, x) + 4;
      const room = x + barWidth - left - 2;
      const length = isOk ? duration(wall.values[row]) : statusText(row);
      const [, own] = splitScope(name);
      const text = [`${name}  ${length}`, `${own}  ${length}`].find((one) => fitted(pen, one, room) === one);
      write(pen, ink, text ?? fitted(pen, own, room), left, y + BAR_HEIGHT / 2 + 1);
    }
  }

  /** @param {Uint32Array} lane @param {number} y */
  function drawLane(lane, y) {
    let drawnTo = -2;
    for (let i = firstEndingAfter(lane, from - 1); i < lane.length && begin[lane[i]] <= to;) {
      const x = Math.max(drawnTo, Math.floor(xOf(begin[lane[i]])));
      drawnTo = Math.max(x + 1, Math.floor(xOf(end[lane[i]])));
      drawBar(lane[i], x, drawnTo - x > 3 ? drawnTo - x - 1 : drawnTo - x, y);
      i = Math.max(i + 1, firstEndingAfter(lane, from + drawnTo * nsPerPixel));
    }
  }

  /** Marks what is not OK above the lanes, where it shows at any zoom. @param {number[]} rows @param {number} y */
  function drawFaults(rows, y) {
    let drawn = { from: 0, to: 0 };
    for (const row of rows) {
      if (end[row] < from || begin[row] > to) continue;
      const x = Math.floor(xOf(begin[row]));
      const markWidth = Math.max(2, Math.floor(xOf(end[row])) - x);
      if (x >= drawn.from && x + markWidth <= drawn.to && !isGap(row)) continue;
      drawn = { from: x, to: x + markWidth };
      if (isGap(row)) box(pen, badWash, x, y + 1, markWidth, HEADING_HEIGHT - 2);
      box(pen, bad, x, y + HEADING_HEIGHT - 1, markWidth, -3);
    }
  }

  /** Each is a triangle in its thread's heading, with its text where there is room.
   * @param {(typeof tracks)[number]} track @param {number} y */
  function drawMessages({ messages, name }, y) {
    const firstAfter = (/** @type {number} */ time) =>
      firstWhere(messages.length, (i) => messageTime[messages[i]] >= time);
    const nameEnd = pen.measureText(name).width + 2;
    for (let i = firstAfter(from); i < messages.length && messageTime[messages[i]] <= to;) {
      const [message, x] = [messages[i], Math.floor(xOf(messageTime[messages[i]]))];
      i = Math.max(i + 1, firstAfter(from + (x + 2) * nsPerPixel));
      pen.fillStyle = ink;
      pen.fill(new Path2D(`M${x + 0.5} ${y + HEADING_HEIGHT} l-4 -6 h8 Z`));
      const room = (i < messages.length ? xOf(messageTime[messages[i]]) : width) - x - 12;
      if (x > nameEnd && room > 24)
        write(pen, ink, fitted(pen, textOfMessage(message), room), x + 7, y + HEADING_HEIGHT / 2);
    }
  }

  /** @param {ReturnType<typeof placeOfItem>} place @param {number} shift */
  function outline(place, shift) {
    if (place.to < from || place.from > to) return;
    const x = Math.floor(xOf(place.from));
    pen.strokeStyle = ink;
    pen.lineWidth = 2;
    pen.strokeRect(x, place.top + shift, Math.max(1, Math.floor(xOf(place.to)) - x - 1), BAR_HEIGHT);
  }

  if (state.frame >= 0) {
    const x = xOf(state.frames.from[state.frame]);
    box(pen, color("wash"), x, 0, Math.max(1, xOf(state.frames.to[state.frame]) - x), height);
  }
  const step = roundStep(nsPerPixel * 90);
  const ticks = Array.from(
    { length: Math.ceil((to - from) / step) + 1 },
    (_, i) => (Math.floor(from / step) + i) * step,
  );
  for (const time of ticks) box(pen, rule, Math.floor(xOf(time)), 0, 1, height);

  const shift = AXIS_HEIGHT - scrolled;
  for (const track of tracks.slice(firstWhere(tracks.length, (i) => tracks[i].bottom > scrolled))) {
    const y = track.top + shift;
    if (y > height) break;
    drawFaults(track.faults, y);
    write(pen, quiet, fitted(pen, track.name, width), 2, y + HEADING_HEIGHT / 2);
    if (track.messages.length) drawMessages(track, y);
    waitBars = track.waits.length || track.lostWaits.length ? waitPen.drawLane(track, y) : null;
    track.lanes.forEach((lane, index) => {
      const laneY = track.callsTop + shift + index * LANE_HEIGHT;
      if (laneY <= 0 || laneY >= height) return;
      const isNarrowed = state.filter.isActive;
      pen.globalAlpha = isNarrowed ? 0.2 : 1;
      drawLane(lane, laneY);
      pen.globalAlpha = 1;
      // Matches get a pass of their own, or a rare one would be lost among the others in its pixel.
      if (isNarrowed) drawLane(matchesIn(lane), laneY);
    });
  }
  if (state.message >= 0) box(pen, ink, Math.floor(xOf(messageTime[state.message])), 0, 1, height);
  if (state.call >= 0) outline(placeOfItem({ call: state.call, wait: -1 }), shift);
  if (state.wait >= 0) {
    outline(placeOfItem(state), shift);
    waitPen.drawArrow(state.wait, shift);
  }

  box(pen, panel, 0, 0, width, AXIS_HEIGHT);
  box(pen, rule, 0, AXIS_HEIGHT - 1, width, 1);
  for (const time of ticks.filter((tick) => tick >= from)) {
    box(pen, rule, Math.floor(xOf(time)), 2, 1, AXIS_HEIGHT - 2);
    const text = moment(time, step);
    if (xOf(time) + 4 + pen.measureText(text).width <= width) write(pen, quiet, text, xOf(time) + 4, AXIS_HEIGHT / 2);
  }
}
