// Shares, verdicts and advice, against the summary's.
import assert from "node:assert/strict";
import { press, rowNamed, rowsOf, textOf } from "./browser.js";
import { MS, capture } from "./captures.js";
import { percent, summaryOf } from "./summary.js";

const TOPDOWN = { counters: ["slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"] };
const MEMORY = { counters: ["loads", "loads-missed-L1", "loads-missed-L2", "loads-missed-L3"] };

/** Each label has two calls, of its whole and then the percentages of that. */
const calls = (labels) =>
  Object.entries(labels).flatMap(([label, [whole, ...parts]], i) =>
    [0, 1].map((call) => ({
      label,
      start: (2 * i + call) * MS,
      wall: MS,
      counters: [whole, ...parts.map((part) => (whole * part) / 100)],
    })),
  );

async function agreesWithSummary(open, path) {
  const page = await open(path);
  const rows = summaryOf(path);
  assert.ok(rows.some(({ verdict }) => verdict) && rows.some(({ shares }) => shares[0] < 0));
  for (const { label, shares, verdict, advice } of rows) {
    await press(page, "tree", label);
    const shown = (await rowsOf(page, "detail-shares")).map(({ Now }) => Now);
    assert.deepEqual(
      shown.filter((text) => text !== "–"),
      shares.filter((share) => share >= 0).map(percent),
    );
    assert.deepEqual(
      await page.locator("#detail-shares .sentence").allTextContents(),
      verdict ? [verdict, advice] : [],
    );
    assert.equal(Boolean((await rowNamed(page, "tree", label)).clues), Boolean(verdict));
    if (shares[0] < 0) assert.match(await textOf(page, "detail-shares"), /too short/);
  }
}

export function topdown_is_the_summarys(open) {
  const labels = {
    chase: [1e7, 10, 2, 3, 85],
    branchy: [1e7, 25, 35, 3, 37],
    even: [1e7, 60, 12, 12, 16],
    over: [1e7, 104, 0, 0, 0],
    brief: [100, 10, 2, 3, 85],
  };
  return agreesWithSummary(open, capture("topdown", calls(labels), TOPDOWN));
}

export function memory_is_the_summarys(open) {
  const labels = { far: [1e7, 50, 45, 40], near: [1e7, 0, 0, 0], brief: [100, 50, 45, 40] };
  return agreesWithSummary(open, capture("memory", calls(labels), MEMORY));
}

export async function are_set_against_the_baseline(open) {
  const [before, after] = [
    [25, 60, 5, 10],
    [10, 2, 3, 85],
  ].map((parts, i) => capture(`slots${i}`, calls({ solve: [1e7, ...parts] }), TOPDOWN));
  const page = await open(after, "--baseline", before);
  const row = await rowNamed(page, "detail-shares", "back-end bound");
  assert.deepEqual([row.Now, row.Baseline, row.Change], ["85.0%", "10.0%", "+75.0 points"]);
  assert.match(await textOf(page, "detail-shares"), /In the baseline: bad speculation/);
}

export async function useful_work_is_no_warning(open) {
  const page = await open(
    capture("retiring", calls({ busy: [1e7, 80, 5, 5, 10], chase: [1e7, 10, 2, 3, 85] }), TOPDOWN),
  );
  assert.equal((await rowNamed(page, "tree", "busy")).clues, "80.0% useful work (retiring)");
  assert.deepEqual(await page.locator("#tree .clues .worse").allTextContents(), ["85.0% back-end bound"]);
}
