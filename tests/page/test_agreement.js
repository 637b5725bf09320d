// The terminal and the page give the same figures for one capture, under each filter.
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
import { quantity } from "./summary.js";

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

/** Each filter as the command line and the page have it. */
const FILTERS = [
  { words: ["--label", "solve"], fields: { "filter-label": "solve" } },
  { words: ["--label", "s*e*"], fields: { "filter-label": "s*e*" } },
  { words: ["--thread", "3"], thread: "worker 2 (3)" },
  { words: ["--thread", "worker *"], thread: "worker * (2 threads)" },
  { words: ["--tag", "5", "--tag", "8-10"], fields: { "filter-tags": "5,8-10" } },
  { words: ["--from", "51.5ms", "--to", "0.165s"], fields: { "filter-from": "51.5ms", "filter-to": "0.165s" } },
  { words: ["--during", "physics"], fields: { "filter-during": "physics" } },
];

const byNameAndTotal = (a, b) => `${a.name} ${a.total}`.localeCompare(`${b.name} ${b.total}`);

function byTerminal(path, words) {
  const lines = pmcview(path, ...words, "--sort", "cycles")
    .stdout.split("\n\n")[0]
    .split("\n");
  const [head, ...rows] = lines
    .slice(lines.findIndex((text) => text.startsWith("label")))
    .map((text) => text.trim().split(/ {2,}/))
    .filter((cells) => cells.length > 1);
  return rows
    .map((cells) => {
      const cell = (name) => (head.includes(name) ? Number(cells[head.indexOf(name)]) : 0);
      const [total, self, max] = ["total", "self", "max"].map((name) => quantity(cell(name)).replace("–", "?"));
      const figures = cell("calls") ? { total, self, max, median: cell("median"), p99: cell("p99") } : {};
      return { name: cells[0].replace(/ \(in .*/, ""), calls: cell("calls"), notOk: cell("not OK"), ...figures };
    })
    .sort(byNameAndTotal);
}

async function byPage(page) {
  return (await rowsOf(page, "tree"))
    .map((row) => {
      const [calls, notOk] = [Number(row.Calls) || 0, Number(row["Not OK"]) || 0];
      const figures = {
        total: row.Total,
        self: row.Self,
        max: row.Max,
        median: Number(row.Median),
        p99: Number(row.p99),
      };
      return { name: row.name, calls, notOk, ...(calls ? figures : {}) };
    })
    .filter(({ calls, notOk }) => calls + notOk)
    .sort(byNameAndTotal);
}

/** The terminal's median and p99 come from a histogram, and a filter that drops a child makes its self unknown. */
function assertSameRows(page, terminal, dropsChildren) {
  assert.ok(terminal.length);
  const allowing = page.map((row, i) => {
    const other = terminal[i] ?? {};
    const near = ["median", "p99"].filter((key) => Math.abs(row[key] - other[key]) <= row[key] / 32 + 1);
    const taken = [...near, ...(dropsChildren && other.self === "?" ? ["self"] : [])];
    // The page judges over the whole capture whether a recursive label's total is known.
    if (dropsChildren && row.name === "solve" && row.total === "?") taken.push("total");
    return { ...row, ...Object.fromEntries(taken.map((key) => [key, other[key]])) };
  });
  assert.deepEqual(allowing, terminal);
}

/** Each listed frame's exact cycles, as the chart is given them. */
const framesOnPage = (page) =>
  page.evaluate(async () => {
    const { frames, measure, filter } = (await import("query/state.js")).state;
    const { frameSeries, listedFrames } = await import("query/series.js");
    const { values, isPartial } = frameSeries(frames, measure, filter);
    return [...listedFrames(frames, filter)].map(
      (i) => `${frames.number(i)} ${isPartial[i] || Number.isNaN(values[i]) ? "" : values[i]}`,
    );
  });

async function agree(page, path, words) {
  const dropsChildren = words.length > 0 && words[0] !== "--label";
  await page.selectOption("#measure", "cycles");
  await press(page, "tree", "Tree");
  // Where a filter drops a parent, the terminal's tree loses the path to its children, and the page's does not.
  if (!dropsChildren) assertSameRows(await byPage(page), byTerminal(path, words), false);
  await press(page, "tree", "Flat");
  assertSameRows(await byPage(page), byTerminal(path, [...words, "--flat"]), dropsChildren);
  const frames = csvOf(path, ...words, "--frames").map(({ frame, cycles }) => `${frame} ${cycles}`);
  assert.deepEqual(await framesOnPage(page), frames);
}

const naming = (words) => (error) => assert.fail(`${words.join(" ")}: ${error.stack}`);

export async function under_each_filter_typed_into_the_page(open) {
  const path = capture("engine", RESULTS, ABOUT);
  const page = await open(path);
  assert.match(await textOf(page, "tree-notes"), /\? Not known/);
  await agree(page, path, []);
  for (const { words, fields = {}, thread } of FILTERS) {
    for (const [id, text] of Object.entries(fields)) await page.fill(`#${id}`, text);
    if (thread) await page.selectOption("#filter-thread", { label: thread });
    await agree(page, path, words).catch(naming(words));
    await press(page, "filters", "Clear");
  }
}

export async function under_each_filter_that_the_page_was_written_with(open) {
  const path = capture("engine", RESULTS, ABOUT);
  for (const { words } of FILTERS) await agree(await open(path, ...words), path, words).catch(naming(words));
}

export async function a_filter_changes_no_calls_place_or_self(open) {
  const calls = [
    {
      label: "outer",
      start: 0,
      wall: 9 * MS,
      children: [
        { label: "job", start: MS, wall: 5 * MS, tag: 7, children: [{ label: "inner", start: MS, wall: 2 * MS }] },
      ],
    },
  ];
  const path = capture("kept", calls);
  const typed = await open(path);
  await typed.fill("#filter-tags", "7");
  for (const page of [typed, await open(path, "--tag", "7")])
    assert.deepEqual(
      (await rowsOf(page, "tree")).map(({ name, Self }) => `${name} ${Self}`),
      ["outer –", "job 3.00 ms"],
    );
}
