// The program's plots and messages, as export/page_marks.c writes them.

import { about } from "data/about.js";
import { fileShifts } from "data/calls.js";
import { groupRows, indices, sortRows } from "lib/arrays.js";
import { readValues } from "lib/columns.js";
import { fileName, visible } from "lib/format.js";

const [plotOfValue, valueTimes, lowBits, highBits] = readValues("plot-values");
export const valueTime = valueTimes.map((time, row) => time + fileShifts[about.plots[plotOfValue[row]].file]);

const bits = new DataView(new ArrayBuffer(8));
/** They may be NaN or infinite. */
export const plotValue = lowBits.map((low, row) => {
  bits.setUint32(0, highBits[row]);
  bits.setUint32(4, low);
  return bits.getFloat64(0);
});

const valuesOfPlot = groupRows(new Int32Array(plotOfValue), about.plots.length);

/** Each has its values in order of time, and the range of those that are finite. */
export const plots = about.plots.map(({ name, file }, index) => {
  const rows = sortRows(valuesOfPlot(index), valueTime);
  const finite = rows.filter((row) => Number.isFinite(plotValue[row]));
  return {
    name: (visible(name) || "(no name)") + (about.files.length > 1 ? ` in ${fileName(about.files[file].path)}` : ""),
    /** Its last value holds until then. */
    end: fileShifts[file] + about.files[file].to,
    rows,
    least: finite.reduce((least, row) => Math.min(least, plotValue[row]), Infinity),
    most: finite.reduce((most, row) => Math.max(most, plotValue[row]), -Infinity),
  };
});

const [messageThreads, messageTimes, messageTexts, isCut] = readValues("messages");
export const messageThread = new Int32Array(messageThreads);
export const messageTime = messageTimes.map((time, row) => time + fileShifts[about.threads[messageThread[row]].file]);
/** On its own file's clock. */
export const ownMessageTime = messageTimes;

const texts = about.messageTexts.map(visible);
/** @param {number} message */
export const textOfMessage = (message) => texts[messageTexts[message]] + (isCut[message] ? "…" : "");

/** Both are in order of time. */
export const allMessages = sortRows(indices(messageTime.length), messageTime);
const unsorted = groupRows(messageThread, about.threads.length);
export const messagesOfThread = about.threads.map((_, index) => sortRows(unsorted(index), messageTime));
