// A wait in words, for the tooltip and for the panel below the timeline.

import { threadNames } from "data/calls.js";
import { BLOCKED, NOT_KNOWN, otherOfWait, otherPathOfWait, reasonOfWait, waits } from "data/waits.js";
import { duration } from "lib/format.js";

const TITLES = ["Blocked", "Preempted", "Waits not known"];

/** @param {number} wait */
export const titleOfWait = (wait) => TITLES[waits.kind[wait]];

/** @param {number} wait */
const lengthOf = (wait) => (waits.isOpen[wait] ? "≥ " : "") + duration(waits.length[wait]);

/** Pairs of name and value. @param {number} wait */
export function factsOfWait(wait) {
  const [kind, path] = [waits.kind[wait], otherPathOfWait(wait)];
  const readyNs = kind === BLOCKED ? waits.end[wait] - waits.ready[wait] : 0;
  const length = lengthOf(wait);
  const thread = ["thread", threadNames[waits.thread[wait]]];
  if (kind === NOT_KNOWN) return [["events are missing for", length], thread];
  return [
    ["off the CPU for", length],
    ...(kind === BLOCKED ? [["reason", reasonOfWait(wait) || "not known"]] : []),
    [kind === BLOCKED ? "woken by" : "its CPU went to", otherOfWait(wait) || "not known"],
    ...(path ? [["which was in", path]] : []),
    ...(readyNs ? [["then waited for a CPU for", duration(readyNs)]] : []),
    thread,
  ];
}

/** What its bar may say, the longest first. @param {number} wait */
export function captionsOfWait(wait) {
  const [title, other] = [titleOfWait(wait).toLowerCase(), otherOfWait(wait)];
  const timed = `${title}  ${lengthOf(wait)}`;
  if (waits.kind[wait] === NOT_KNOWN) return [title];
  return [...(other ? [`${timed}, ${waits.kind[wait] === BLOCKED ? "woken by" : "by"} ${other}`] : []), timed, title];
}
