// Why each frame took as long as it did, as export/page_why.c writes it. These are the answers of pmcview --frame.

import { about } from "data/about.js";
import { groupRows } from "lib/arrays.js";
import { readValues } from "lib/columns.js";
import { visible } from "lib/format.js";

/**
 * @typedef {object} Finding
 * @property {string} sentence
 * @property {number} addedNs over the median frame
 * @property {boolean} isMeanwhile it is on another thread, so it may or may not have held the frame up
 * @property {number} call the one with the most self time, or -1
 * @property {number} wait the longest of its waits, or -1
 */

const [explained, headlines] = readValues("answers");
const [findingFrames, sentences, addedNs, isMeanwhile, calls, waits] = readValues("findings");
const [noteFrames, notes] = readValues("answer-notes");

const frameCount = explained.reduce((most, frame) => Math.max(most, frame + 1), 0);
const findingsOf = groupRows(new Int32Array(findingFrames), frameCount);
const notesOf = groupRows(new Int32Array(noteFrames), frameCount);

/** In a long capture, only the longest frames have an answer. */
export const explainedCount = explained.length;

/** @param {number} index */
const textOf = (index) => visible(about.whyTexts[index]);

/** The answer for a frame of the first way to cut the capture, or null. @param {number} frame */
export function answerFor(frame) {
  const row = explained.indexOf(frame);
  if (row < 0) return null;
  /** @type {Finding[]} */
  const findings = Array.from(findingsOf(frame), (i) => ({
    sentence: textOf(sentences[i]),
    addedNs: addedNs[i],
    isMeanwhile: Boolean(isMeanwhile[i]),
    call: calls[i] - 1,
    wait: waits[i] - 1,
  }));
  return { headline: textOf(headlines[row]), findings, notes: Array.from(notesOf(frame), (i) => textOf(notes[i])) };
}
