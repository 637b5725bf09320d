// The panel that searches the program's messages. A click on one takes the timeline to that moment.

import { threadNames } from "data/calls.js";
import { allMessages, messageThread, ownMessageTime, textOfMessage } from "data/marks.js";
import { keepRows } from "lib/arrays.js";
import { button, byId, clipped, find, remark, show, table } from "lib/dom.js";
import { moment, plural, whole } from "lib/format.js";
import { selectMessage } from "query/selection.js";
import { state, watch } from "query/state.js";

const ROWS_SHOWN = 200;

/** Pairs of name and value. @param {number} message */
export const factsOfMessage = (message) => [
  ["at", moment(ownMessageTime[message], 1000)],
  ["thread", threadNames[messageThread[message]]],
];

/** @param {number} message */
function reveal(message) {
  selectMessage(message);
  byId("timeline").scrollIntoView({ block: "nearest" });
}

/** The messages that hold every word, in any letter case. @param {string} typed */
function matching(typed) {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  return keepRows(allMessages, (message) => words.every((word) => textOfMessage(message).toLowerCase().includes(word)));
}

/** @param {number} message */
function rowOf(message) {
  const act = () => reveal(message);
  const [[, time], [, thread]] = factsOfMessage(message);
  const text = button(`${message}`, act, clipped(textOfMessage(message) || "(empty)"));
  return { cells: [text, clipped(thread), time], act, isSelected: message === state.message };
}

export function startMessages() {
  if (!allMessages.length) return;
  byId("messages").hidden = false;
  const search = find("messages-search", HTMLInputElement);
  let found = allMessages;

  function list() {
    const some = found.length < allMessages.length ? `${whole(found.length)} of ` : "";
    byId("messages-summary").textContent = some + plural(allMessages.length, "message");
    // The rows shown follow the selection, so that Enter can step through any number.
    const first = Math.floor(Math.max(0, found.indexOf(state.message)) / ROWS_SHOWN) * ROWS_SHOWN;
    const rows = Array.from(found.subarray(first, first + ROWS_SHOWN), rowOf);
    const rest = found.length - rows.length;
    show(
      "messages-body",
      rows.length ? table(["Message", "Thread", "Time"], rows, [0, 1]) : remark("No message holds those words."),
      ...(rest ? [remark(`${whole(rest)} more: type more words to narrow them.`)] : []),
    );
  }
  search.addEventListener("input", () => {
    found = matching(search.value);
    list();
  });
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && found.length) reveal(found[(found.indexOf(state.message) + 1) % found.length]);
  });
  watch(["message"], list);
}
