// The baseline beside the capture.
import assert from "node:assert/strict";
import { press, rowNamed, rowsOf, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const changes = async (page) => (await rowsOf(page, "tree")).map((row) => `${row.name} ${row.Baseline}`);

export async function shows_what_got_worse_and_what_got_better(open) {
  const altered = { physics: { wall: 6 * MS }, render: { wall: 2 * MS }, audio: { label: "music" } };
  const [before, after] = [
    capture("before", game(200), GAME),
    capture(
      "after",
      game(200, () => altered),
      GAME,
    ),
  ];
  const page = await open(after, "--baseline", before, "--fail-over", "10");
  assert.deepEqual(await changes(page), ["frame +50.0%", "physics +200.0%", "render −33.3%", "music new"]);
  assert.match(
    await textOf(page, "facts"),
    /against before\.pmc: FAIL, the whole frame is worse, 2 labels worse and 1 better beyond the noise, 1 gone, 1 new$/,
  );
  const [first] = await rowsOf(page, "baseline");
  assert.deepEqual([first.name, first["Mean per"], first.Change], ["(whole frame)", "frame", "+42.9%"]);
  assert.equal((await rowNamed(page, "baseline", "physics")).Verdict, "worse, fails");
  assert.equal((await rowNamed(page, "baseline", "audio")).Verdict, "gone");
  await page.selectOption("#measure", "cycles");
  for (const [label, verdict] of Object.entries({ audio: "gone", music: "new" })) {
    const row = await rowNamed(page, "baseline", label);
    assert.deepEqual([row.Measure, row.Change], ["cycles", verdict]);
  }
  await press(page, "baseline", "render");
  assert.equal(await textOf(page, "detail-title"), "render");
}

export async function is_absent_unless_given(open) {
  const page = await open(capture("alone", game(5), GAME));
  assert.deepEqual([await page.isVisible("#baseline"), await page.isVisible("#hot")], [false, false]);
}

export async function each_row_of_a_label_has_its_own_change(open) {
  const run = (name, load, save) => {
    const call = (label, start, wall) => ({ label, start, wall: 9 * MS, children: [{ label: "copy", start, wall }] });
    return capture(name, [call("load", 0, load * MS), call("save", 10 * MS, save * MS)]);
  };
  const page = await open(run("copy_after", 8, 1), "--baseline", run("copy_before", 4, 2));
  assert.deepEqual(await changes(page), ["load 0.0%", "copy +100.0%", "save 0.0%", "copy −50.0%"]);
  await press(page, "tree", "Flat");
  assert.ok((await changes(page)).includes("copy +50.0%"));
  await page.fill("#filter-to", "9ms");
  assert.equal((await rowNamed(page, "tree", "copy")).Baseline, undefined);
  assert.match(await textOf(page, "tree-notes"), /give them to pmcview/);
}
