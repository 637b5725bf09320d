// The captures as html.c wrote them. A result is a row number, the same in every array here.

import { groupRows, sortRows } from "arrays.js";
import { readTable } from "columns.js";
import { byId } from "dom.js";
import { fileName, visible } from "format.js";

/**
 * @typedef {{ path: string, machine: string, counterMask: number }} CaptureFile
 * @typedef {{ file: number, id: number, name: string }} Thread
 * @typedef {{ name: string, portable: string, isTime: boolean }} Counter
 * @typedef {object} Site a sampled address; a text is empty where it is not known
 * @property {string} module
 * @property {string} offset
 * @property {string} function
 * @property {string} inlined the function inlined there, to which source and line belong
 * @property {string} source
 * @property {number} line
 * @property {string} instruction
 * @property {string} previous the instruction before it
 * @typedef {object} Change of one label in one measure, per call
 * @property {string} label
 * @property {string} measure
 * @property {number} before
 * @property {number} after
 * @property {number} noise
 * @property {boolean} hasNoise
 * @property {number} callsBefore
 * @property {number} callsAfter
 * @property {string} verdict
 * @property {number} direction 1 if worse beyond the noise, -1 if better, else 0
 * @property {boolean} fails
 * @typedef {object} About
 * @property {number} results
 * @property {number} samples
 * @property {CaptureFile[]} files
 * @property {Thread[]} threads
 * @property {Counter[]} counters
 * @property {string[]} labels
 * @property {string[]} statuses
 * @property {string[]} warnings
 * @property {string} filter as typed on the command line
 * @property {Site[]} sites
 * @property {string[]} siteNotes why names or instructions are missing
 * @property {{ paths: string[], changes: Change[], notes: string[], warnings: string[] }} [baseline]
 */

/** @type {About} */
export const about = JSON.parse(byId("about").textContent ?? "");
export const count = about.results;
/** @param {string} text */
export const shownLabel = (text) => (text === "" ? "(no label)" : visible(text));
export const labels = about.labels.map(shownLabel);
export const OK = about.statuses.indexOf("OK");
export const EXPIRED = about.statuses.indexOf("EXPIRED");

const [labelColumn, threadColumn, statusColumn, hasCpuColumn, start, wall, cpu, switches, tag, items, ...counters] =
  readTable("results", count, 10 + about.counters.length);

export const columns = { start, wall, cpu, switches, tag, items, counters };
export const label = new Uint32Array(labelColumn.values);
export const thread = new Int32Array(threadColumn.values);
export const status = new Uint8Array(statusColumn.values);
export const hasCpuTime = new Uint8Array(hasCpuColumn.values);

/** When each result began and ended, with the files laid end to end because their clocks are unrelated. */
export const begin = start.values.slice();
export const end = new Float64Array(count);
for (let row = 0; row < count; row++) end[row] = begin[row] + wall.values[row];

/** In end order. */
export const rowsOfThread = groupRows(thread, about.threads.length);

/** An EXPIRED record has no time of its own. What it stands for ended between its neighbours. @param {Uint32Array} rows */
function placeGaps(rows) {
  let previous = NaN;
  for (const row of rows) {
    if (status[row] === EXPIRED) begin[row] = previous;
    else previous = end[row];
  }
  let next = NaN;
  for (let i = rows.length - 1; i >= 0; i--) {
    if (status[rows[i]] === EXPIRED) end[rows[i]] = next;
    else next = end[rows[i]];
  }
}

/** Moves each file to the end of the one before. Returns by how much. */
function layFilesEndToEnd() {
  const spans = about.files.map(() => ({ from: Infinity, to: 0, shift: 0 }));
  const spanOfThread = about.threads.map(({ file }) => spans[file]);
  for (let row = 0; row < count; row++) {
    const span = spanOfThread[thread[row]];
    if (begin[row] < span.from) span.from = begin[row];
    if (end[row] > span.to) span.to = end[row];
  }
  let used = 0;
  for (const span of spans) {
    span.from = Math.min(span.from, span.to);
    span.shift = used;
    used += span.to;
  }
  for (let row = 0; row < count; row++) {
    const { from, to, shift } = spanOfThread[thread[row]];
    begin[row] = shift + (Number.isNaN(begin[row]) ? from : begin[row]);
    end[row] = Math.max(begin[row], shift + (Number.isNaN(end[row]) ? to : end[row]));
  }
  return { shifts: spans.map(({ shift }) => shift), from: spans[0].from, to: used };
}

about.threads.forEach((_, index) => placeGaps(rowsOfThread(index)));
const layout = layFilesEndToEnd();
about.threads.forEach((_, index) => sortRows(rowsOfThread(index), end));

export const fileShifts = layout.shifts;
export const extent = { from: layout.from, to: Math.max(layout.to, layout.from + 1) };

/** The rows that are not OK, and those among them that stand for overwritten results. @type {number[]} */
export const notOk = [];
for (let row = 0; row < count; row++) if (status[row] !== OK) notOk.push(row);
export const gaps = notOk.filter((row) => status[row] === EXPIRED);
/** How many results each gap stands for. */
export const missed = new Map(gaps.map((row) => [row, items.exact(row)]));

/** Those that have results. */
export const activeThreads = [...about.threads.keys()].filter((index) => rowsOfThread(index).length);

export const threadNames = about.threads.map(({ file, id, name }) => {
  const own = name ? `${visible(name)} (${id})` : `thread ${id}`;
  return about.files.length > 1 ? `${own} in ${fileName(about.files[file].path)}` : own;
});
