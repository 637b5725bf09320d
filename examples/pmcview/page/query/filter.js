// The filters. Each takes the same calls as pmcview's option of that name.

import { about } from "data/about.js";
import {
  MISUSE,
  activeThreads,
  allCalls,
  begin,
  columns,
  count,
  end,
  fileOf,
  fileShifts,
  hasTimes,
  status,
  thread,
  threadNames,
} from "data/calls.js";
import { callsOf, label, labelNodes, labels } from "data/tree.js";
import { entry, firstWhere, keepRows, sortRows } from "lib/arrays.js";
import { plural, visible } from "lib/format.js";
import { chosenNames, fits, parseTags, parseTime } from "query/filter_text.js";

export const NOTHING_TYPED = { label: "", thread: "", tags: "", from: "", to: "", during: "" };

/** @typedef {typeof NOTHING_TYPED} Typed @typedef {{ from: number, to: number }} Span */

/** @param {number} index */
const ownName = (index) => visible(about.threads[index].name);

/** @type {Map<string, number[]>} */
const threadsByName = new Map();
for (const index of activeThreads) entry(threadsByName, ownName(index), () => []).push(index);

/** Threads whose names differ only in a number at the end, or not at all. */
const families = [...new Set([...threadsByName.keys()].filter(Boolean).map((name) => name.replace(/\d+$/, "*")))]
  .map((key) => ({ key, threads: activeThreads.filter((index) => fits(key, ownName(index))) }))
  .filter(({ threads }) => threads.length > 1);

/** A key goes into the address. It is the thread's name if possible, because ids change from run to run. */
export const threadChoices = [
  ...families.map(({ key, threads }) => ({ key, name: `${key} (${plural(threads.length, "thread")})`, threads })),
  ...activeThreads.map((index) => {
    const isUnique = ownName(index) && threadsByName.get(ownName(index))?.length === 1;
    return { key: isUnique ? ownName(index) : threadNames[index], name: threadNames[index], threads: [index] };
  }),
];

/** @param {string} key @returns {boolean[]} by thread */
function parseThread(key) {
  const threads = threadChoices.find((choice) => choice.key === key)?.threads;
  if (!threads) throw new Error(`This capture has no thread “${key}”: choose another.`);
  return about.threads.map((_, index) => threads.includes(index));
}

/** The times when any of the labels was open, in order and not overlapping. @param {boolean[]} isChosen by label */
function periodsOf(isChosen) {
  const rows = keepRows(allCalls, (row) => isChosen[label[row]] && hasTimes(row));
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
  /** A field that cannot be read is not applied. @param {Typed} typed @param {Span | null} view to keep within */
  constructor(typed, view) {
    this.typed = typed;
    this.view = view;
    /** What is wrong with each field. @type {Map<string, string>} */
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
        const chosen = chosenNames(typed[field], labels).map(
          (isChosen, index) => isChosen && callsOf(labelNodes[index]).length > 0,
        );
        if (!chosen.includes(true))
          this.mistakes.set(field, `No label is like “${typed[field]}”: * stands for any text.`);
        return chosen;
      });

    this.labels = readLabels("label");
    this.threads = read("thread", () => parseThread(typed.thread));
    this.tags = read("tags", parseTags);
    this.from = read("from", parseTime);
    this.to = read("to", parseTime);
    if ((this.from ?? 0) > (this.to ?? Infinity)) this.mistakes.set("from", "From is later than To: swap them.");
    const during = readLabels("during");
    this.periods = during && periodsOf(during);
    this.limitsTime = Boolean(view || this.from !== null || this.to !== null);
    /** Whether it can hide some calls of a label and keep others. */
    this.splitsLabels = Boolean(this.threads || this.tags || this.limitsTime || during);
    this.isActive = Boolean(this.labels || this.splitsLabels);
    /** Whether it takes only some of each frame's work. */
    this.picksWork = Boolean(this.labels || this.threads || during || about.picksWork);

    this.isHidden = new Uint8Array(count);
    if (this.isActive) for (const row of allCalls) this.isHidden[row] = Number(!this.#takes(row));
    /** The calls that pass. */
    this.calls = this.keep(allCalls);
  }

  /** @param {number} row */
  #takes(row) {
    if (this.labels && !this.labels[label[row]]) return false;
    if (status[row] === MISUSE) return true; // a call that was never ended may affect any of the others
    const to = hasTimes(row) ? end[row] : begin[row];
    return (
      (!this.threads || this.threads[thread[row]]) &&
      (!this.tags || this.hasTag(columns.tag.key(row))) &&
      (!this.limitsTime || this.isInTime(fileOf(row), begin[row], to)) &&
      this.isDuring(begin[row], to)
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

  /** Returns the rows that pass. @param {Uint32Array} rows */
  keep(rows) {
    const { isHidden } = this;
    return this.isActive ? keepRows(rows, (row) => !isHidden[row]) : rows;
  }
}
