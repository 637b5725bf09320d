// The baseline beside the capture.
import assert from "node:assert/strict";
import { press, rowNamed, rowsOf, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

export async function shows_what_got_worse_and_what_got_better(open) {
  const changes = { physics: { wall: 3 * MS }, render: { wall: 2 * MS }, audio: { label: "music" } };
  const [before, after] = [
    capture("before", game(200), GAME),
    capture(
      "after",
      game(200, () => changes),
      GAME,
    ),
  ];
  const page = await open(after, "--baseline", before, "--fail-over", "10");
  const column = async () => (await rowsOf(page, "tree")).map((row) => `${row.name} ${row.Baseline}`);
  assert.deepEqual(await column(), ["frame 0.0%", "physics +50.0%", "render −33.3%", "music new"]);
  assert.match(await textOf(page, "facts"), /against before\.pmc: 1 label worse and 1 better/);
  const [first] = await rowsOf(page, "baseline");
  assert.deepEqual([first.name, first.Change, first.Verdict], ["physics", "+50.0%", "worse, fails"]);
  assert.equal((await rowNamed(page, "baseline", "audio")).Verdict, "gone");
  await press(page, "baseline", "render");
  assert.equal(await textOf(page, "detail-title"), "render");
}

export async function is_absent_unless_given(open) {
  const page = await open(capture("alone", game(5), GAME));
  assert.deepEqual([await page.isVisible("#baseline"), await page.isVisible("#hot")], [false, false]);
}
