// The timeline's panel: zooming, panning, and picking a call.

import { OVERLAPS, begin, end, extent, faults, flags, isGap } from "data/calls.js";
import { LANE_HEIGHT, firstRowNear, neighbour, rowAt, topOf, tracks } from "data/lanes.js";
import { anyCpuTime } from "data/measures.js";
import { nodeOf } from "data/tree.js";
import { onPointer, painter } from "lib/canvas.js";
import { byId, find, hideTooltip, showTooltip } from "lib/dom.js";
import { hasModifier } from "lib/focus.js";
import { duration } from "lib/format.js";
import { selectCall, viewAround, viewOf } from "query/selection.js";
import { state, update, watch } from "query/state.js";
import { figuresOfCall } from "views/call.js";
import { AXIS_HEIGHT, drawTimeline } from "views/timeline_drawing.js";

const SLACK = 2; // pixels by which the pointer may miss a thin bar

/** @param {number} factor below 1 zooms in @param {number} anchor the share of the width that stays put */
function zoom(factor, anchor = 0.5) {
  const { from, to } = state.view;
  const fixed = from + (to - from) * anchor;
  update({ view: viewOf(fixed - (fixed - from) * factor, fixed + (to - fixed) * factor) });
}

/** @param {number} widths */
function pan(widths) {
  const { from, to } = state.view;
  update({ view: viewOf(from + (to - from) * widths, to + (to - from) * widths) });
}

/** Moves the selection, and the view with it if need be. @param {number} right @param {number} down */
function step(right, down) {
  const { from, to } = state.view;
  const row = state.call < 0 ? firstRowNear((from + to) / 2) : neighbour(state.call, right, down);
  if (row < 0) return;
  const shift = end[row] > from && begin[row] < to ? 0 : (begin[row] + end[row] - from - to) / 2;
  selectCall(row, { view: shift ? viewOf(from + shift, to + shift) : state.view });
}

const pickOrZoom = () => (state.call < 0 ? step(0, 0) : selectCall(state.call));

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  KeyW: () => zoom(0.7),
  KeyS: () => zoom(1 / 0.7),
  KeyA: () => pan(-0.15),
  KeyD: () => pan(0.15),
  ArrowLeft: () => step(-1, 0),
  ArrowRight: () => step(1, 0),
  ArrowUp: () => step(0, -1),
  ArrowDown: () => step(0, 1),
  Enter: pickOrZoom,
  NumpadEnter: pickOrZoom,
  Space: pickOrZoom,
  Escape: () => update({ call: -1 }),
};

/** Selects a call from another panel, and takes the user to it. @param {number} row */
export function revealCall(row) {
  selectCall(row);
  byId("timeline").scrollIntoView({ block: "nearest" });
  byId("timeline-chart").focus({ preventScroll: true });
}

export function startTimeline() {
  const canvas = find("timeline-chart", HTMLCanvasElement);
  const scroller = byId("timeline-scroll");
  const redraw = painter(canvas, (pen, width, height) => drawTimeline(pen, width, height, scroller.scrollTop));
  byId("panels").style.setProperty("--timeline-height", `${AXIS_HEIGHT + (tracks.at(-1)?.bottom ?? 0)}px`);
  byId("off-cpu-key").hidden = !anyCpuTime;
  byId("not-ok-key").hidden = !faults.length;
  byId("overlap-key").hidden = !flags.some((bits) => bits & OVERLAPS);
  scroller.addEventListener("scroll", () => update({ scroll: Math.round(scroller.scrollTop) }));

  /** @param {MouseEvent} event */
  function rowUnder({ offsetX, offsetY }) {
    const nsPerPixel = (state.view.to - state.view.from) / canvas.clientWidth;
    const y = offsetY - AXIS_HEIGHT;
    return y < 0 ? -1 : rowAt(state.view.from + offsetX * nsPerPixel, SLACK * nsPerPixel, y + scroller.scrollTop);
  }

  onPointer(canvas, {
    hover(event) {
      const row = rowUnder(event);
      if (row < 0) hideTooltip();
      else
        showTooltip(
          event,
          isGap(row) ? "Calls are missing somewhere in here" : nodeOf(row).name,
          figuresOfCall(row, false),
        );
    },
    click(event) {
      const row = rowUnder(event);
      if (row < 0 || isGap(row)) update({ call: -1 });
      else selectCall(row, { view: state.view, revealed: state.revealed }); // nothing may move under the pointer
    },
    secondClick() {
      if (state.call >= 0) update({ view: viewAround(begin[state.call], end[state.call]) });
    },
    drag(event, previous) {
      pan((previous.x - event.x) / canvas.clientWidth);
      scroller.scrollTop += previous.y - event.y;
    },
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (event.ctrlKey || event.metaKey)
        zoom(1.005 ** Math.max(-100, Math.min(100, event.deltaY)), event.offsetX / canvas.clientWidth);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / canvas.clientWidth);
      else return;
      event.preventDefault();
      hideTooltip();
    },
    { passive: false },
  );
  canvas.addEventListener("keydown", (event) => {
    const act = KEYS[event.code];
    if (!act || hasModifier(event)) return;
    event.preventDefault();
    act();
  });
  byId("zoom-in").addEventListener("click", () => zoom(0.5));
  byId("zoom-out").addEventListener("click", () => zoom(2));
  byId("zoom-all").addEventListener("click", () => update({ view: extent }));

  watch(["view", "scroll", "frames", "frame", "call", "filter"], redraw);
  watch(["view"], () => {
    const shown = duration(Math.round(state.view.to - state.view.from));
    byId("timeline-span").textContent = `showing ${shown} of ${duration(extent.to - extent.from)}`;
  });
  watch(["revealed"], () => {
    if (state.revealed.row < 0) return;
    const top = topOf(state.revealed.row);
    const room = scroller.clientHeight - AXIS_HEIGHT - LANE_HEIGHT;
    if (top >= scroller.scrollTop && top <= scroller.scrollTop + room) return;
    scroller.scrollTop = top - room / 2;
    update({ scroll: Math.round(scroller.scrollTop) });
  });
  watch(["scroll"], () => {
    if (Math.round(scroller.scrollTop) !== state.scroll) scroller.scrollTop = state.scroll;
  });
}
