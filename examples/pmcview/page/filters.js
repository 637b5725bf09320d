// The filters by thread, tag and time, which narrow the tree and all that is drilled into from it.

import { keepRows } from "arrays.js";
import { activeThreads, begin, columns, end, thread, threadNames } from "capture.js";
import { find, offer } from "dom.js";
import { rowsOfNode, taggedRow } from "nesting.js";
import { state, update, watch } from "state.js";

const SETTLE_MS = 120; // the tree waits for the timeline to come to rest

/** A node's calls that pass the filters. @param {import("nesting.js").TreeNode} node */
export const callsOf = ({ index }) => (state.filter ? keepRows(rowsOfNode(index), state.filter) : rowsOfNode(index));

/** Reads "7", "5-20", "5-" or "-20". Bounds that a double holds become numbers, which compare faster. @param {string} text */
function parseTags(text) {
  const match = /^(\d*)(-?)(\d*)$/.exec(text.replace(/[\s,]/g, ""));
  if (!match) return null;
  const [, first, dash, last] = match;
  /** @param {string} digits @param {number} otherwise */
  const bound = (digits, otherwise) => (!digits ? otherwise : digits.length > 15 ? BigInt(digits) : Number(digits));
  return { first: bound(first, 0), last: bound(dash ? last : first, Infinity) };
}

export function startFilters() {
  const threads = offer("filter-thread", ["All threads", ...activeThreads.map((index) => threadNames[index])], apply);
  const tagInput = find("filter-tags", HTMLInputElement);
  const inView = find("filter-time", HTMLInputElement);

  function apply() {
    const wanted = activeThreads[threads.selectedIndex - 1] ?? -1;
    const parsed = parseTags(tagInput.value);
    tagInput.setCustomValidity(parsed ? "" : "Write one tag, as 7, or a range, as 5-20.");
    if (!parsed) tagInput.reportValidity();
    const tags = tagInput.value.trim() ? parsed : null;
    const span = inView.checked ? state.view : null;

    /** @param {number} row */
    function filter(row) {
      if (wanted >= 0 && thread[row] !== wanted) return false;
      if (span && (end[row] < span.from || begin[row] > span.to)) return false;
      if (!tags) return true;
      const tag = columns.tag.key(taggedRow[row]);
      return tag >= tags.first && tag <= tags.last;
    }
    update({ filter: wanted >= 0 || tags || span ? filter : null });
  }

  tagInput.addEventListener("input", apply);
  inView.addEventListener("change", apply);
  let timer = 0;
  watch(["view"], () => {
    clearTimeout(timer);
    if (inView.checked) timer = setTimeout(apply, SETTLE_MS);
  });
}
