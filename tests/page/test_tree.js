// The tree, the drill-down from it, search and filters.
import assert from "node:assert/strict";
import { clickAt, namesIn, pairsOf, press, rowNamed, rowsOf, textOf } from "./browser.js";
import { GAME, MS, US, capture, game } from "./captures.js";

/** Physics takes 1 to 200 times 10 µs, in a shuffled order. */
const ramp = () =>
  capture(
    "ramp",
    game(200, (tag) => ({ physics: { wall: (((tag * 77) % 200) + 1) * 10 * US } })),
    GAME,
  );

export async function has_the_figures_of_each_label(open) {
  const page = await open(ramp());
  assert.deepEqual(await namesIn(page, "tree"), ["frame", "render", "physics", "audio"]);
  const physics = await rowNamed(page, "tree", "physics");
  assert.deepEqual(
    ["Calls", "Total", "Self", "Median", "p99", "Max", "Per item"].map((column) => physics[column]),
    ["200", "201 ms", "201 ms", "1.00 ms", "1.98 ms", "2.00 ms", "20.1 µs"],
  );
  const frame = await rowNamed(page, "tree", "frame");
  assert.deepEqual([frame.Total, frame.Self], ["1.00 s", "200 ms"]);
  await page.selectOption("#measure", "cycles");
  assert.equal((await rowNamed(page, "tree", "physics")).Total, "402M");
  await press(page, "tree", "Per item");
  assert.deepEqual(await namesIn(page, "tree"), ["frame", "physics", "render", "audio"]);
  await press(page, "tree", "Labels inside frame");
  assert.deepEqual(await namesIn(page, "tree"), ["frame", "audio"]);
}

export async function drills_down_to_the_worst_calls(open) {
  const page = await open(ramp());
  await press(page, "tree", "physics");
  const worst = await rowsOf(page, "detail-calls");
  assert.deepEqual(
    worst.map((row) => row["wall time"]),
    ["2.00 ms", "1.99 ms", "1.98 ms", "1.97 ms", "1.96 ms"],
  );
  assert.deepEqual(await pairsOf(page, "detail-ratios"), { "instructions per cycle": "2" });
  await press(page, "detail-calls", "frame 187 · main (1)");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 187");
  await clickAt(page, "detail-histogram", 0.001, 50);
  assert.equal((await pairsOf(page, "call"))["wall time"], "10,000 ns");
}

export async function says_what_the_command_line_left_out(open) {
  const page = await open(ramp(), "--label", "physics");
  assert.deepEqual(
    (await rowsOf(page, "tree")).map((row) => `${row.name} ${row.Calls}`),
    ["frame –", "physics 200"],
  );
  assert.match(await textOf(page, "notices"), /--label physics/);
  assert.match(await textOf(page, "facts"), /^200 calls · 1 thread /);
}

export async function keeps_results_whose_parents_are_missing_or_circular(open) {
  const call = (label, id, parent) => ({ label, start: id * MS, wall: MS, id, parent });
  const page = await open(
    capture("orphans", [call("orphan", 1, 99), call("a", 2, 3), call("b", 3, 2), call("own", 4, 4)]),
  );
  assert.deepEqual((await namesIn(page, "tree")).sort(), ["(parent not seen)", "a", "b", "orphan", "own"]);
}

export async function copes_with_many_labels_and_endless_nesting(open) {
  const calls = Array.from({ length: 20_000 }, (_, i) => ({
    label: `n${i}`,
    start: i * US,
    wall: 1500,
    id: i + 1,
    parent: i,
  }));
  const page = await open(capture("chain", calls.reverse()));
  assert.match(await textOf(page, "tree-body"), /19,701 more rows/);
  assert.equal((await rowNamed(page, "tree", "n20")).Label, "20n20");
  await page.fill("#filter-label", "n19999");
  assert.equal((await namesIn(page, "tree")).at(-1), "n19999");
}

export async function the_flat_view_has_one_row_a_label(open) {
  const solve = (start, wall, ...children) => ({ label: "solve", start: start * MS, wall: wall * MS, children });
  const calls = [
    { label: "physics", start: 0, wall: 9 * MS, children: [solve(1, 6, solve(2, 4))] },
    { label: "cloth", start: 10 * MS, wall: 3 * MS, children: [solve(10, 2)] },
  ];
  const page = await open(capture("flat", calls));
  await press(page, "tree", "Flat");
  assert.deepEqual(
    (await rowsOf(page, "tree")).map((row) => [row.name, row.Calls, row.Total, row.Self].join()),
    ["physics,1,9.00 ms,3.00 ms", "solve,3,8.00 ms,8.00 ms", "cloth,1,3.00 ms,1.00 ms"],
  );
  await press(page, "tree", "solve");
  assert.equal(await textOf(page, "detail-summary"), "wall time of 3 calls, under any parent");
}

export async function marks_rows_that_are_much_overhead(open) {
  const calls = [2100, 1000, 400].map((wall) => ({ label: `${wall}`, start: wall * US, wall, counters: [wall, 1] }));
  const page = await open(capture("tiny", calls, { ...GAME, emptyNs: 500 }));
  assert.equal((await rowNamed(page, "tree", "400")).Total, "400 ns");
  await page.selectOption("#measure", "cycles");
  assert.deepEqual(
    (await rowsOf(page, "tree")).map(({ Label }) => Label),
    ["2100", "1000~50%", "400~100%"],
  );
  assert.match(await textOf(page, "tree-notes"), /pmctrace's own, at 500 ns a call/);
}

export async function a_ratio_pairs_counters_of_the_same_mode(open) {
  const counters = ["cycles:k", "instructions", "cycles", "instructions:k"];
  const page = await open(
    capture("modes", [{ label: "x", start: 0, wall: MS, counters: [100, 2000, 1000, 50] }], { counters }),
  );
  assert.deepEqual(await pairsOf(page, "detail-ratios"), {
    "instructions per cycle": "2",
    "instructions per cycle (:k)": "0.500",
  });
}
