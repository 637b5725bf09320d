// Keeps the view in the page's address, so that Reload, Back and a shared link all show it again.

import { count, isGap, isLeftOut } from "data/capture.js";
import { Filter } from "query/filter.js";
import { sources } from "data/frame_sources.js";
import { Frames } from "query/frames.js";
import { measures } from "data/measures.js";
import { labelNodes, namesDownTo, nodes } from "data/tree.js";
import { state, update, viewOf, watch } from "query/state.js";

const SETTLE_MS = 200; // browsers refuse an address that changes at every step of a drag

/** The parts of the state that are plain text. @type {("layout" | "sort" | "hotScope" | "hotFunction" | "flameRoot")[]} */
const TEXTS = ["layout", "sort", "hotScope", "hotFunction", "flameRoot"];

/** Things go by name where they have one, so that much of a view survives writing the page again. */
function written() {
  const { measure, frames, frame, node, call, view, filter, folded } = state;
  return {
    ...filter.typed,
    inView: filter.view ? "1" : "",
    measure: measure.name,
    frames: frames.source.name,
    frame: `${frame}`,
    call: `${call}`,
    view: `${view.from}_${view.to}`,
    node: node && !node.isFlat ? JSON.stringify(namesDownTo(node)) : "",
    flatNode: node?.isFlat ? node.name : "",
    folded: folded.map(({ index }) => index).join("_"),
    ...Object.fromEntries(TEXTS.map((key) => [key, state[key]])),
  };
}

/** What cannot be understood gives way to the opening view.
 * @param {ReturnType<typeof written>} given @param {import("query/state.js").State} opening */
function restore(given, opening) {
  /** @param {string} text @param {number} limit */
  const below = (text, limit) => (/^\d+$/.test(text) && Number(text) < limit ? Number(text) : -1);
  const source = sources.find(({ name }) => name === given.frames) ?? sources[0];
  const frames = source === state.frames.source ? state.frames : new Frames(source);
  const [from, to] = given.view.split("_").map(Number);
  const view = from < to && Number.isFinite(to - from) ? viewOf(from, to) : opening.view;
  const call = below(given.call, count);
  const { label, thread, tags, during } = given;
  const filter = new Filter(
    { label, thread, tags, from: given.from, to: given.to, during },
    given.inView ? view : null,
  );
  const node =
    nodes.find((one) => JSON.stringify(namesDownTo(one)) === given.node && one.parent) ??
    labelNodes.find(({ name }) => name === given.flatNode);
  update({
    measure: measures.find(({ name }) => name === given.measure) ?? opening.measure,
    frames,
    frame: below(given.frame, frames.length),
    call: call >= 0 && !isGap(call) && !isLeftOut[call] ? call : -1,
    view,
    node: node ?? opening.node,
    filter,
    folded: given.folded.split("_").flatMap((index) => nodes[below(index, nodes.length)] ?? []),
    ...Object.fromEntries(TEXTS.map((key) => [key, Reflect.get(given, key)])),
  });
}

/** Call it once the opening view is chosen: the address holds only what differs from that. */
export function startAddress() {
  const opening = { ...state };
  const usual = written();
  let isNewStep = true;
  let latest = "";
  let timer = 0;

  function address() {
    const changed = Object.entries(written()).filter(([key, text]) => text !== Reflect.get(usual, key));
    return `${new URLSearchParams(changed)}`;
  }
  let saved = "";
  function save() {
    clearTimeout(timer);
    if (address() === saved) return;
    saved = address();
    history[isNewStep ? "pushState" : "replaceState"](null, "", `#${saved}`);
    isNewStep = false;
  }
  function load() {
    restore({ ...usual, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) }, opening);
    saved = address();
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
  for (const type of ["pointerdown", "keydown", "wheel", "input"])
    addEventListener(type, noteGesture, { capture: true, passive: true });
  for (const type of ["pointerup", "keyup"]) addEventListener(type, save);
  watch(/** @type {(keyof typeof opening)[]} */ (Object.keys(opening)), () => {
    clearTimeout(timer);
    if (isNewStep || latest.startsWith("typing")) queueMicrotask(save);
    else timer = setTimeout(save, SETTLE_MS);
  });
}
