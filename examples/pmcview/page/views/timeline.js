// The timeline's panel: zooming, panning, and picking a call or a wait.

import { about } from "data/about.js";
import { OVERLAPS, extent, faults, flags, isGap } from "data/calls.js";
import { LANE_HEIGHT, firstItemNear, itemAt, messageAt, neighbour, placeOfItem, tracks } from "data/lanes.js";
import { textOfMessage } from "data/marks.js";
import { anyCpuTime } from "data/measures.js";
import { nodeOf } from "data/tree.js";
import { waits } from "data/waits.js";
import { onPointer, painter } from "lib/canvas.js";
import { byId, find, hideTooltip, make, show, showTooltip } from "lib/dom.js";
import { hasModifier } from "lib/focus.js";
import { duration, visible } from "lib/format.js";
import { followWait, selectCall, selectMessage, selectWait, viewAround, viewOf } from "query/selection.js";
import { state, update, watch } from "query/state.js";
import { figuresOfCall } from "views/call.js";
import { factsOfMessage } from "views/messages.js";
import { AXIS_HEIGHT, drawTimeline } from "views/timeline_drawing.js";
import { factsOfWait, titleOfWait } from "views/wait.js";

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

const hasSelection = () => state.call >= 0 || state.wait >= 0;

/** Moves the selection, and the view with it if need be. @param {number} right @param {number} down */
function step(right, down) {
  const { from, to } = state.view;
  const item = hasSelection() ? neighbour(state, right, down) : firstItemNear((from + to) / 2);
  if (item.call < 0 && item.wait < 0) return;
  const place = placeOfItem(item);
  const shift = place.to > from && place.from < to ? 0 : (place.from + place.to - from - to) / 2;
  const view = shift ? viewOf(from + shift, to + shift) : state.view;
  if (item.wait < 0) selectCall(item.call, { view });
  else selectWait(item.wait, { view, revealed: { top: place.top } });
}

function pickOrZoom() {
  if (state.wait >= 0) followWait(state.wait);
  else if (state.call >= 0) selectCall(state.call);
  else step(0, 0);
}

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
  byId("off-cpu-key").hidden =
    !anyCpuTime || tracks.every((track) => waits.count && (track.waits.length || !track.lanes.length));
  for (const id of ["running-key", "blocked-key", "preempted-key"]) byId(id).hidden = !waits.count;
  show("wait-notes", ...about.waitNotes.map((note) => make("p", "", visible(note))));
  byId("not-ok-key").hidden = !faults.length;
  byId("overlap-key").hidden = !flags.some((bits) => bits & OVERLAPS);
  scroller.addEventListener("scroll", () => update({ scroll: Math.round(scroller.scrollTop) }));

  /** @param {MouseEvent} event */
  function itemUnder({ offsetX, offsetY }) {
    const nsPerPixel = (state.view.to - state.view.from) / canvas.clientWidth;
    const time = state.view.from + offsetX * nsPerPixel;
    const y = offsetY < AXIS_HEIGHT ? Infinity : offsetY - AXIS_HEIGHT + scroller.scrollTop; // the axis covers the rest
    return { ...itemAt(time, SLACK * nsPerPixel, y), message: messageAt(time, 3 * SLACK * nsPerPixel, y) };
  }

  onPointer(canvas, {
    hover(event) {
      const { call: row, wait, message } = itemUnder(event);
      if (message >= 0) showTooltip(event, textOfMessage(message), factsOfMessage(message));
      else if (wait >= 0) showTooltip(event, titleOfWait(wait), factsOfWait(wait));
      else if (row < 0) hideTooltip();
      else
        showTooltip(
          event,
          isGap(row) ? "Calls are missing somewhere in here" : nodeOf(row).name,
          figuresOfCall(row, false),
        );
    },
    click(event) {
      const { call: row, wait, message } = itemUnder(event);
      if (message >= 0) selectMessage(message, { view: state.view, revealed: state.revealed });
      else if (wait >= 0) selectWait(wait);
      else if (row < 0 || isGap(row)) update({ call: -1 });
      else selectCall(row, { view: state.view, revealed: state.revealed }); // nothing may move under the pointer
    },
    secondClick() {
      if (hasSelection()) update({ view: viewAround(placeOfItem(state).from, placeOfItem(state).to) });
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

  watch(["view", "scroll", "frames", "frame", "call", "wait", "message", "filter"], redraw);
  watch(["view"], () => {
    const shown = duration(Math.round(state.view.to - state.view.from));
    byId("timeline-span").textContent = `showing ${shown} of ${duration(extent.to - extent.from)}`;
  });
  watch(["revealed"], () => {
    const { top } = state.revealed;
    if (top < 0) return;
    const room = scroller.clientHeight - AXIS_HEIGHT - LANE_HEIGHT;
    if (top >= scroller.scrollTop && top <= scroller.scrollTop + room) return;
    scroller.scrollTop = top - room / 2;
    update({ scroll: Math.round(scroller.scrollTop) });
  });
  watch(["scroll"], () => {
    if (Math.round(scroller.scrollTop) !== state.scroll) scroller.scrollTop = state.scroll;
  });
}
