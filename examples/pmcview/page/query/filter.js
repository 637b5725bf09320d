// The filters. Each takes the same results as pmcview's option of that name.

import { firstWhere, indices, keepRows, sortRows } from "lib/arrays.js";
import {
  MISUSE,
  about,
  activeThreads,
  begin,
  columns,
  count,
  end,
  fileOf,
  fileShifts,
  hasTimes,
  isLeftOut,
  label,
  labels,
  status,
  thread,
  threadNames,
} from "data/capture.js";
import { chosenNames, fits, parseTags, parseTime } from "query/filter_text.js";
import { plural, visible } from "lib/format.js";
import { Tree, labelNodes, wholeTree } from "data/tree.js";

/** The kinds of filter, as the bits that input.h gives them. */
const [BY_LABEL, BY_THREAD, BY_TAG, BY_TIME, BY_DURING] = [1, 2, 4, 8, 16];

export const NOTHING_TYPED = { label: "", thread: "", tags: "", from: "", to: "", during: "" };

/** @typedef {typeof NOTHING_TYPED} Typed @typedef {{ from: number, to: number }} Span */

/** Each thread, after the families of those whose names differ only in a number at the end. */
export const threadChoices = (() => {
  const names = activeThreads.map((index) => visible(about.threads[index].name));
  const families = [...new Set(names.filter(Boolean).map((name) => name.replace(/\d+$/, "*")))]
    .map((pattern) => ({ pattern, threads: activeThreads.filter((_, i) => fits(pattern, names[i])) }))
    .filter(({ threads }) => threads.length > 1)
    .map(({ pattern, threads }) => ({ name: `${pattern} (${plural(threads.length, "thread")})`, threads }));
  return [...families, ...activeThreads.map((index) => ({ name: threadNames[index], threads: [index] }))];
})();

/** By label: whether it has brackets to show. */
const isPresent = labelNodes.map((node) => wholeTree.rowsOf(node).some((row) => !isLeftOut[row]));

/** The times for which any of the labels was open, in order and apart. @param {boolean[]} isChosen by label */
function periodsOf(isChosen) {
  const rows = keepRows(indices(count), (row) => isChosen[label[row]] && hasTimes(row) && !isLeftOut[row]);
  /** @type {Span[]} */
  const periods = [];
  for (const row of sortRows(rows, begin)) {
    const latest = periods.at(-1);
    if (latest && begin[row] <= latest.to) latest.to = Math.max(latest.to, end[row]);
    else periods.push({ from: begin[row], to: end[row] });
  }
  return periods;
}

export class Filter {
  /** A field that cannot be read is left out. @param {Typed} typed @param {Span | null} view to keep within */
  constructor(typed, view) {
    this.typed = typed;
    this.view = view;
    /** By field. @type {Map<string, string>} */
    this.mistakes = new Map();
    /** @template T @param {keyof Typed} field @param {(text: string) => T} parse */
    const read = (field, parse) => {
      try {
        return typed[field].trim() ? parse(typed[field].trim()) : null;
      } catch (error) {
        this.mistakes.set(field, `Not applied. ${/** @type {Error} */ (error).message}`);
        return null;
      }
    };
    /** @param {"label" | "during"} field */
    const readLabels = (field) =>
      read(field, () => {
        const chosen = chosenNames(typed[field], labels).map((isChosen, index) => isChosen && isPresent[index]);
        if (!chosen.includes(true))
          this.mistakes.set(field, `No label is like “${typed[field]}”: * stands for any text.`);
        return chosen;
      });

    this.labels = readLabels("label");
    const threads = threadChoices.find(({ name }) => name === typed.thread)?.threads;
    this.threads = threads && about.threads.map((_, index) => threads.includes(index));
    this.tags = read("tags", parseTags);
    this.from = read("from", parseTime);
    this.to = read("to", parseTime);
    const during = readLabels("during");
    this.periods = during && periodsOf(during);
    this.limitsTime = Boolean(view || this.from !== null || this.to !== null);
    /** The filter by label only hides rows of the tree. The others take results out of it. */
    this.dropsResults = Boolean(this.threads || this.tags || this.limitsTime || during);
    this.isActive = Boolean(this.labels || this.dropsResults);
    /** Whether it picks out some of each frame's work. */
    this.picksWork = Boolean(this.labels || this.threads || during || about.picksWork);

    /** For each row, the kinds of filter that it does not pass, here or on the command line. */
    const refusedBy = this.isActive ? isLeftOut.map((bits, row) => bits | this.#refusing(row)) : isLeftOut;
    this.refusedBy = refusedBy;
    this.tree = this.dropsResults || about.filter ? new Tree((row) => refusedBy[row] > BY_LABEL) : wholeTree;
  }

  /** @param {number} row */
  #refusing(row) {
    const byLabel = this.labels && !this.labels[label[row]] ? BY_LABEL : 0;
    if (status[row] === MISUSE) return byLabel; // a bracket that was never ended may have spoilt any of the others
    const to = hasTimes(row) ? end[row] : begin[row];
    return (
      byLabel |
      (this.threads && !this.threads[thread[row]] ? BY_THREAD : 0) |
      (this.tags && !this.hasTag(columns.tag.key(row)) ? BY_TAG : 0) |
      (this.limitsTime && !this.isInTime(fileOf(row), begin[row], to) ? BY_TIME : 0) |
      (this.isDuring(begin[row], to) ? 0 : BY_DURING)
    );
  }

  /** @param {number | bigint} tag */
  hasTag(tag) {
    return this.tags?.some(({ first, last }) => tag >= first && tag <= last) ?? true;
  }

  /** Typed times are on each file's own clock. @param {number} file @param {number} from @param {number} to */
  isInTime(file, from, to) {
    if (this.view && (from < this.view.from || to > this.view.to)) return false;
    return from - fileShifts[file] >= (this.from ?? 0) && to - fileShifts[file] <= (this.to ?? Infinity);
  }

  /** @param {number} from @param {number} to */
  isDuring(from, to) {
    const { periods } = this;
    return !periods || to <= periods[firstWhere(periods.length, (i) => periods[i].from > from) - 1]?.to;
  }

  /** Those of the rows that pass. @param {Uint32Array} rows */
  keep(rows) {
    const { refusedBy } = this;
    return this.isActive || about.filter ? keepRows(rows, (row) => !refusedBy[row]) : rows;
  }

  /** @param {import("data/tree.js").TreeNode} node */
  callsOf(node) {
    return this.keep(this.tree.rowsOf(node));
  }
}
