// The timeline's panel: zooming, panning, and picking a call.

import { onPointer, painter } from "canvas.js";
import { EXPIRED, begin, end, extent, label, labels, missed, notOk, status } from "capture.js";
import { byId, find, hideTooltip, showTooltip } from "dom.js";
import { duration, whole } from "format.js";
import { LANE_HEIGHT, rowAt, topOf, tracks } from "lanes.js";
import { anyCpuTime, glance } from "measures.js";
import { selectCall, state, update, viewAround, viewOf, watch } from "state.js";
import { AXIS_HEIGHT, drawTimeline } from "timeline_drawing.js";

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

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  KeyW: () => zoom(0.7),
  KeyS: () => zoom(1 / 0.7),
  KeyA: () => pan(-0.15),
  KeyD: () => pan(0.15),
  ArrowLeft: () => pan(-0.15),
  ArrowRight: () => pan(0.15),
};

export function startTimeline() {
  const canvas = find("timeline-chart", HTMLCanvasElement);
  const scroller = byId("timeline-scroll");
  const redraw = painter(canvas, (pen, width, height) => drawTimeline(pen, width, height, scroller.scrollTop));
  byId("panels").style.setProperty("--timeline-height", `${AXIS_HEIGHT + (tracks.at(-1)?.bottom ?? 0)}px`);
  byId("off-cpu-key").hidden = !anyCpuTime;
  byId("not-ok-key").hidden = !notOk.length;
  scroller.addEventListener("scroll", redraw);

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
      else if (status[row] !== EXPIRED) showTooltip(event, labels[label[row]], glance(row));
      else showTooltip(event, "Overwritten somewhere in here", [["results", whole(missed.get(row) ?? 0)]]);
    },
    click(event) {
      const row = rowUnder(event);
      if (row < 0 || status[row] === EXPIRED) update({ call: -1 });
      else selectCall(row, state.view);
    },
    drag(event, previous) {
      pan((previous.x - event.x) / canvas.clientWidth);
      scroller.scrollTop += previous.y - event.y;
    },
  });
  canvas.addEventListener("dblclick", (event) => {
    const row = rowUnder(event);
    if (row >= 0) update({ view: viewAround(begin[row], end[row]) });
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
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
  byId("zoom-in").addEventListener("click", () => zoom(0.5));
  byId("zoom-out").addEventListener("click", () => zoom(2));
  byId("zoom-all").addEventListener("click", () => update({ view: extent }));

  watch(["view", "frames", "frame", "call", "search", "filter"], redraw);
  watch(["view"], () => {
    const shown = duration(Math.round(state.view.to - state.view.from));
    byId("timeline-span").textContent = `${shown} of ${duration(extent.to - extent.from)}`;
  });
  watch(["call"], () => {
    if (state.call < 0) return;
    const top = topOf(state.call);
    const room = scroller.clientHeight - AXIS_HEIGHT - LANE_HEIGHT;
    if (top < scroller.scrollTop || top > scroller.scrollTop + room) scroller.scrollTop = top - room / 2;
  });
}
