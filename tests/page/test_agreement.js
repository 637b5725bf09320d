// The summary, the terminal and the page give the same figures for one capture, under each filter.
import assert from "node:assert/strict";
import { csvOf, pmcview, press, rowsOf, textOf } from "./browser.js";
import {
  EXPIRED,
  LOST,
  LOST_CHILD,
  MISUSE,
  MS,
  NEVER_ENDED,
  OVERLAPS,
  RING_FULL,
  SUSPENDED,
  US,
  capture,
} from "./captures.js";
import { quantity, summaryOf } from "./summary.js";

const ABOUT = { counters: ["cycles"], threads: { 1: "main", 2: "worker 1", 3: "worker 2", 4: "loader" } };

/** Frames on four threads, with recursion, a label under several parents, and each thing that hides a self. */
function engine() {
  let seed = 7;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const results = [];
  let lastId = 0;
  /** Gives the result and all inside it, in the order in which they end. Times are in µs from its parent's start. */
  function add([label, offset, length, more = {}, ...children], origin, thread, parent = 0, depth = 0) {
    const [id, start] = [++lastId, origin + offset * US];
    thread = more.thread ?? thread;
    const cycles = children.reduce((sum, child) => sum + add(child, start, thread, id, depth + 1), 10 + random(90));
    results.push({
      label,
      start,
      wall: length * US,
      thread,
      id,
      parent,
      depth,
      counters: [more.status ? 0 : cycles],
      ...more,
    });
    return cycles;
  }
  for (let tag = 1; tag <= 24; tag++) {
    const solve = ["solve", 100, 900, { tag }, ["solve", 100, 300], ["solve all", 500, 100]];
    const copy = ["copy", 100, 200, tag === 9 ? { status: LOST } : {}];
    const stages = [0, 300].map((offset, i) => [`stage ${i}`, offset, 500, { flags: OVERLAPS }]);
    const fiber = ["fiber", 6000, 900, { thread: 3, flags: SUSPENDED }, ["copy", 0, 100, { thread: 2 }]];
    const tops = [
      ["frame", 0, 8000, { tag }, ["physics", 1000, 2000, {}, solve], ["render", 4000, 2000, { tag }, copy]],
      ["job", 1100, 1500, { thread: 2, tag }, solve],
      ["job", tag % 4 ? 1500 : 10_200, 2000, { thread: 3, tag: tag % 2 ? 0 : tag }, ["copy", 100, 200]],
      ...(tag % 8 ? [] : [["stream", 2000, 1000, { thread: 4 }, ...stages], fiber]),
    ];
    for (const top of tops) add(top, tag * 10 * MS, 1);
    if (tag === 2) add(["audio", 500, 150_000, { thread: 5 }], tag * 10 * MS, 5);
    if (tag === 20) {
      const gap = { id: 0, status: EXPIRED, cause: RING_FULL, items: 2 };
      results.push({ label: "", thread: 4, start: 205 * MS, wall: MS, ...gap });
      add(["load", 0, 3000, { thread: 4 }], 204 * MS, 4);
    }
  }
  add(
    [
      "save",
      0,
      900,
      { thread: 4, flags: LOST_CHILD },
      ["leak", 10, 0, { status: MISUSE, cause: NEVER_ENDED }, ["copy", 10, 100]],
    ],
    260 * MS,
    4,
  );
  return results;
}

const RESULTS = engine();
const within = (from, to) => (result) => result.start >= from && result.start + result.wall <= to;
const physics = RESULTS.filter(({ label }) => label === "physics").map(({ start, wall }) =>
  within(start, start + wall),
);

/** Each filter as the command line, the page and this test have it. */
const FILTERS = [
  { words: [], fields: {} },
  { words: ["--label", "solve"], fields: { search: "solve" }, shows: (label) => label === "solve" },
  { words: ["--label", "s*e*"], fields: { search: "s*e*" }, shows: (label) => /^s.*e/.test(label) },
  { words: ["--thread", "3"], thread: "worker 2 (3)", takes: ({ thread }) => thread === 3 },
  {
    words: ["--thread", "worker *"],
    thread: "worker * (2 threads)",
    takes: ({ thread }) => thread === 2 || thread === 3,
  },
  {
    words: ["--tag", "5", "--tag", "8-10"],
    fields: { "filter-tags": "5,8-10" },
    takes: ({ tag }) => [5, 8, 9, 10].includes(tag),
  },
  {
    words: ["--from", "51.5ms", "--to", "0.165s"],
    fields: { "filter-from": "51.5ms", "filter-to": "0.165s" },
    takes: within(51.5 * MS, 165 * MS),
  },
  {
    words: ["--during", "physics"],
    fields: { "filter-during": "physics" },
    takes: (result) => physics.some((holds) => holds(result)),
  },
];

const line = (label, calls, notOk, ...figures) =>
  [label, calls, notOk, ...(calls ? figures.map((value) => (Number.isNaN(value) ? "?" : quantity(value))) : [])].join(
    " | ",
  );

function bySummary({ takes = () => true, shows = () => true }) {
  const passes = (result) => result.status === EXPIRED || result.status === MISUSE || takes(result);
  const bereft = new Set(RESULTS.filter((result) => !passes(result)).map(({ parent }) => parent));
  const kept = RESULTS.filter(passes).map((result) =>
    result.id && bereft.has(result.id) ? { ...result, flags: result.flags | LOST_CHILD } : result,
  );
  return summaryOf(capture("kept", kept, ABOUT))
    .filter(({ label, calls, notOk }) => shows(label) && calls + notOk)
    .map(({ label, calls, notOk, total, self, median, p99, max }) =>
      line(label, calls, notOk, total, self, median, p99, max),
    )
    .sort();
}

function byTerminal(path, words) {
  const [, head, ...rows] = pmcview(path, ...words, "--sort", "cycles")
    .stdout.split("\n\n")[0]
    .split("\n")
    .map((text) => text.trim().split(/ {2,}/));
  const lines = rows
    .filter((cells) => cells.length > 1)
    .map((cells) => {
      const cell = (name) => (head.includes(name) ? Number(cells[head.indexOf(name)]) : 0);
      return line(
        cells[0].replace(/ \(in .*/, ""),
        ...["calls", "not OK", "total", "self", "median", "p99", "max"].map(cell),
      );
    });
  return lines.sort();
}

async function byPage(page) {
  const lines = (await rowsOf(page, "tree")).flatMap((row) => {
    const [calls, notOk] = [Number(row.Calls) || 0, Number(row["Not OK"]) || 0];
    const figures = calls ? [row.Total, row.Self, row.Median, row.p99, row.Max] : [];
    return calls + notOk ? [row.name, calls, notOk, ...figures].join(" | ") : [];
  });
  return lines.sort();
}

/** Each listed frame's exact cycles, as the chart is given them. */
const framesOnPage = (page) =>
  page.evaluate(async () => {
    const { frames, measure, filter } = (await import("query/state.js")).state;
    const { values, isPartial } = frames.series(measure, filter);
    return [...frames.listed(filter)].map(
      (i) => `${frames.number(i)} ${isPartial[i] || Number.isNaN(values[i]) ? "" : values[i]}`,
    );
  });

async function agree(page, path, filter) {
  const { words } = filter;
  const expected = bySummary(filter);
  assert.ok(expected.length, `${words}`);
  assert.deepEqual(byTerminal(path, words), expected);
  await page.selectOption("#measure", "cycles");
  await press(page, "tree", "Tree");
  assert.deepEqual(await byPage(page), expected);
  await press(page, "tree", "Flat");
  assert.deepEqual(await byPage(page), byTerminal(path, [...words, "--flat"]));
  const frames = csvOf(path, ...words, "--frames").map(({ frame, cycles }) => `${frame} ${cycles}`);
  assert.deepEqual(await framesOnPage(page), frames);
}

export async function under_each_filter_typed_into_the_page(open) {
  const path = capture("engine", RESULTS, ABOUT);
  const page = await open(path);
  assert.match(await textOf(page, "tree-notes"), /\? Not known/);
  for (const filter of FILTERS) {
    for (const [id, text] of Object.entries(filter.fields ?? {})) await page.fill(`#${id}`, text);
    if (filter.thread) await page.selectOption("#filter-thread", filter.thread);
    await agree(page, path, filter).catch((error) => assert.fail(`${filter.words.join(" ")}: ${error.stack}`));
    if (filter.words.length) await press(page, "filters", "Clear");
  }
}

export async function under_each_filter_that_the_page_was_written_with(open) {
  const path = capture("engine", RESULTS, ABOUT);
  for (const filter of FILTERS.slice(1))
    await agree(await open(path, ...filter.words), path, filter).catch((error) =>
      assert.fail(`${filter.words.join(" ")}: ${error.stack}`),
    );
}
