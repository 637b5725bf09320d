// Keeps the view in the page's address, so that Reload, Back and a shared link all show it again.

import { count, end, isGap } from "data/calls.js";
import { framesOf, sourceNames } from "data/frames.js";
import { allMessages } from "data/marks.js";
import { measures } from "data/measures.js";
import { labelNodes, namesDownTo, nodes } from "data/tree.js";
import { waits } from "data/waits.js";
import { byId } from "lib/dom.js";
import { Filter } from "query/filter.js";
import { selectWorst, viewOf } from "query/selection.js";
import { state, update, watch } from "query/state.js";

const SETTLE_MS = 200; // browsers refuse an address that changes at every step of a drag

/** The parts of the state that are plain text. @type {("layout" | "sort" | "hotScope" | "hotFunction" | "flameRoot")[]} */
const TEXTS = ["layout", "sort", "hotScope", "hotFunction", "flameRoot"];

/** Tells this page from one that was written to the same file from another capture. */
const CAPTURE_ID = end.reduce((hash, ns) => (Math.imul(hash, 31) + (ns % 2 ** 31)) >>> 0, count).toString(36);

/** Things go by name where they have one, so that much of a view applies to a new capture too. */
function written() {
  const { measure, frames, frame, node, call, wait, message, view, scroll, filter, folded } = state;
  return {
    ...filter.typed,
    inView: filter.view ? "1" : "",
    measure: measure.name,
    frames: sourceNames[frames.source],
    frame: `${frame}`,
    call: `${call}`,
    wait: `${wait}`,
    message: `${message}`,
    view: `${view.from}_${view.to}`,
    node: node && !node.isFlat ? JSON.stringify(namesDownTo(node)) : "",
    flatNode: node?.isFlat ? node.name : "",
    folded: folded.map(({ index }) => index).join("_"),
    ...Object.fromEntries(TEXTS.map((key) => [key, state[key]])),
    scroll: `${scroll}`,
  };
}

/** Whatever cannot be understood is taken from the opening view.
 * @param {ReturnType<typeof written>} given @param {import("query/state.js").State} opening @param {boolean} isSameCapture */
function restore(given, opening, isSameCapture) {
  /** @param {string} text @param {number} limit */
  const below = (text, limit) => (/^\d+$/.test(text) && Number(text) < limit ? Number(text) : -1);
  const [from, to] = given.view.split("_").map(Number);
  const view = from < to && Number.isFinite(to - from) ? viewOf(from, to) : opening.view;
  const { label, thread, tags, during } = given;
  const typed = { label, thread, tags, from: given.from, to: given.to, during };
  const node =
    nodes.find((one) => JSON.stringify(namesDownTo(one)) === given.node && one.parent) ??
    labelNodes.find(({ name }) => name === given.flatNode);
  const named = {
    measure: measures.find(({ name }) => name === given.measure) ?? opening.measure,
    frames: framesOf(Math.max(0, sourceNames.indexOf(given.frames))),
    node: node ?? opening.node,
    filter: new Filter(typed, given.inView && isSameCapture ? view : null),
    ...Object.fromEntries(TEXTS.map((key) => [key, Reflect.get(given, key)])),
  };
  byId("new-capture").hidden = isSameCapture;
  if (!isSameCapture) return selectWorst({ ...named, folded: [], flameRoot: "" });

  const call = below(given.call, count);
  update({
    ...named,
    frame: below(given.frame, named.frames.length),
    call: call >= 0 && !isGap(call) ? call : -1,
    wait: below(given.wait, waits.count),
    message: below(given.message, allMessages.length),
    view,
    scroll: Math.max(0, below(given.scroll, Infinity)),
    folded: given.folded.split("_").flatMap((index) => nodes[below(index, nodes.length)] ?? []),
  });
}

/** Call it once the opening view is chosen: the address holds only what differs from that. */
export function startAddress() {
  const opening = { ...state };
  const usual = written();
  let saved = usual;
  let isNewStep = true;
  let latest = "";
  let timer = 0;

  /** @param {typeof usual} other */
  const changesFrom = (other) => Object.entries(written()).filter(([key, text]) => text !== Reflect.get(other, key));
  /** Scrolling is kept, but it is no step for Back. */
  const hasMoved = () => changesFrom(saved).some(([key]) => key !== "scroll");

  function save() {
    clearTimeout(timer);
    if (!changesFrom(saved).length) return;
    const isStep = isNewStep && hasMoved();
    const address = new URLSearchParams([...changesFrom(usual), ["capture", CAPTURE_ID]]);
    history[isStep ? "pushState" : "replaceState"](null, "", `#${address}`);
    saved = written();
    if (isStep) isNewStep = false;
  }
  function load() {
    const { capture = CAPTURE_ID, ...given } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    restore({ ...usual, ...given }, opening, capture === CAPTURE_ID);
    saved = written();
    isNewStep = true;
  }

  /** One click, key, drag, turn of the wheel or typed word is one step for Back. @param {Event} event */
  function noteGesture(event) {
    const { type, target } = event;
    const isTyping = target instanceof HTMLInputElement && target.type !== "checkbox";
    const gesture = isTyping ? `typing ${target.id}` : event instanceof KeyboardEvent && event.repeat ? "repeat" : type;
    const goesOn = gesture === "repeat" || (gesture === latest && (isTyping || type === "wheel"));
    latest = gesture;
    if (goesOn) return;
    save();
    isNewStep = true;
  }

  if (location.hash) load();
  addEventListener("popstate", load);
  // The page is built too late for the browser to restore its position.
  scrollTo(0, history.state?.scrollY ?? 0);
  addEventListener("beforeunload", () => history.replaceState({ scrollY }, ""));
  for (const type of ["pointerdown", "keydown", "wheel", "input"])
    addEventListener(type, noteGesture, { capture: true, passive: true });
  for (const type of ["click", "keyup"]) addEventListener(type, save);
  watch(/** @type {(keyof typeof opening)[]} */ (Object.keys(opening)), () => {
    clearTimeout(timer);
    if ((isNewStep || latest.startsWith("typing")) && hasMoved()) queueMicrotask(save);
    else timer = setTimeout(save, SETTLE_MS);
  });
}
