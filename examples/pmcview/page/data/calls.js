// The table that export/page_results.c writes. A call is a row number, which is the same in every array here.

import { about } from "data/about.js";
import { indices, keepRows } from "lib/arrays.js";
import { readTable } from "lib/columns.js";
import { fileName, visible } from "lib/format.js";

export const [OK, LOST, PARTIAL, MISUSE, OFF] = ["OK", "LOST", "PARTIAL", "MISUSE", "OFF"].map((name) =>
  about.statuses.indexOf(name),
);
/** The bits of flags. page_results.c defines them. */
export const [OVERLAPS, SUSPENDED, HAS_CPU_TIME, IS_GAP] = [1, 2, 4, 8];

const table = readTable("results");
export const count = table[0].values.length;
const integers = table.splice(0, 6).map(({ values }) => new Int32Array(values));
export const [nodeIndex, thread, reason, status, flags] = integers;
/** The row of the nearest call around each one, or -1. It is always a later row. */
export const parent = integers[5].map((distance, row) => (distance ? row + distance : -1));
const [start, wall, cpu, switches, tag, items, ...counters] = table;
export const columns = { start, wall, cpu, switches, tag, items, counters };

/** Whether the row stands for calls that the capture lacks. @param {number} row */
export const isGap = (row) => (flags[row] & IS_GAP) !== 0;
/** Whether it is a call that ended, even if its counts are not OK. @param {number} row */
export const hasTimes = (row) => status[row] === OK || status[row] === LOST || status[row] === PARTIAL;
/** A call that was still open at the end is not OK, but it is no fault. @param {number} row */
export const isFault = (row) => status[row] !== OK && status[row] !== OFF;
/** @param {number} row */
export const statusText = (row) => (status[row] === OFF ? "still open" : about.statuses[status[row]]);
/** @param {number} row */
export const reasonOf = (row) => about.reasons[reason[row]];
/** @param {number} row */
export const fileOf = (row) => about.threads[thread[row]].file;
/** The moment at which a call was still open. @param {number} row */
export const whenOpen = (row) => about.files[fileOf(row)].whenOpen;

/** Every row but the gaps. */
export const allCalls = keepRows(indices(count), (row) => !isGap(row));
export const notOk = keepRows(indices(count), (row) => status[row] !== OK).slice();
export const faults = keepRows(notOk, isFault);
export const stillOpen = keepRows(notOk, (row) => status[row] === OFF && !isGap(row));

/** The files' clocks are unrelated, so the page lays them end to end, 1 ns apart. */
export const fileShifts = [0];
for (const { to } of about.files.slice(0, -1)) fileShifts.push(fileShifts[fileShifts.length - 1] + to + 1);
const last = about.files.length - 1;
export const extent = {
  from: about.files[0].from,
  to: Math.max(fileShifts[last] + about.files[last].to, about.files[0].from + 1),
};

export const begin = start.values.map((time, row) => time + fileShifts[fileOf(row)]);
export const end = begin.map((time, row) => time + wall.values[row]);

/** The threads that have calls. */
export const activeThreads = [...new Set(allCalls.map((row) => thread[row]))].sort((a, b) => a - b);

export const threadNames = about.threads.map(({ file, id, name }) => {
  const own = name ? `${visible(name)} (${id})` : id ? `thread ${id}` : "thread not known";
  return about.files.length > 1 ? `${own} in ${fileName(about.files[file].path)}` : own;
});
