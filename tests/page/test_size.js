// Large captures. How quick they are is for bench.js to say.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pmcview, rowNamed, textOf } from "./browser.js";
import { CROWD, OUT, capture, crowd } from "./captures.js";

const copies = (count) => Array(count).fill(capture("large", crowd(50_000), CROWD));

export async function holds_a_million_results(open) {
  const page = await open(...copies(20));
  assert.match(await textOf(page, "facts"), /^1,000,000 calls/);
  assert.equal((await rowNamed(page, "tree", "batch")).Calls, "70,000");
}

export async function takes_a_part_of_a_longer_capture_with_one_kind_of_frame(open) {
  const page = await open(...copies(81), "--to", "16ms");
  assert.match(await textOf(page, "facts"), /^8,100 calls/);
  assert.deepEqual(await page.locator("#frames-source option").allTextContents(), ["call of “frame”"]);
}

export function refuses_past_its_limit_and_keeps_the_old_page() {
  const path = join(OUT, "refused.html");
  writeFileSync(path, "the old page");
  const { status, stderr } = pmcview(...copies(81), "--html", path);
  assert.equal(status, 2);
  assert.match(stderr, /at most 4000000 results; choose fewer/);
  assert.equal(readFileSync(path, "utf8"), "the old page");
}
