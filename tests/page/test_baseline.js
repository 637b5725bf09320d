// The baseline beside the capture.
import assert from "node:assert/strict";
import { press, rowNamed, rowsOf, textOf, writePage } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const changes = async (page) => (await rowsOf(page, "tree")).map((row) => `${row.name} ${row.Change}`);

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
  assert.deepEqual(await changes(page), [
    "frame +50.0%/frame",
    "physics +200.0%/frame",
    "render −33.3%/frame",
    "music new",
  ]);
  assert.equal(
    await textOf(page, "baseline-summary"),
    "2 labels got worse · 1 label got better · 1 label appeared · 1 label disappeared",
  );
  assert.match(await textOf(page, "baseline-verdict"), /^FAIL/);
  const whole = await rowNamed(page, "baseline", "(whole frame)");
  assert.equal(whole["Mean per"], "frame");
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
  assert.deepEqual(await changes(page), ["load 0.0%/call", "copy +100.0%/call", "save 0.0%/call", "copy −50.0%/call"]);
  await press(page, "tree", "Flat");
  assert.ok((await changes(page)).includes("copy +50.0%/call"));
  assert.equal(await textOf(page, "baseline-summary"), "3 labels had too few calls to judge");
  await page.fill("#filter-to", "9ms");
  assert.equal((await rowNamed(page, "tree", "copy")).Change, undefined);
  assert.match(await textOf(page, "tree-notes"), /give them to pmcview/);
}

export async function fewer_long_calls_and_more_short_ones_tell_one_story(open) {
  const run = (name, top, count, wall) =>
    capture(
      name,
      Array.from({ length: 100 }, (_, i) => {
        const start = i * 100 * MS;
        const children = Array.from({ length: count }, (_, call) => ({
          label: "step",
          start: start + call * wall,
          wall,
        }));
        return { label: top, start, wall: 50 * MS, children };
      }),
    );
  const compare = (top) => open(run("short", top, 40, MS), "--baseline", run("long", top, 5, 2 * MS));
  const story = async (page) => [await rowNamed(page, "tree", "step"), await rowNamed(page, "baseline", "step")];

  const [inTree, inPanel] = await story(await compare("frame"));
  assert.deepEqual([inTree.Change, inPanel.Change, inPanel["Mean per"]], ["+300.0%/frame", "+300.0%", "frame"]);

  const [tree, panel] = await story(await compare("task"));
  assert.deepEqual([tree.Change, tree.clues], ["−50.0%/call", "calls 500 → 4,000, total +300.0%"]);
  assert.deepEqual([panel.Change, panel.Calls, panel.Total], ["−50.0%", "500 → 4,000", "+300.0%"]);
}

export async function the_one_worse_row_is_first_and_in_sight(open) {
  const run = (name, cycles) =>
    capture(
      name,
      Array.from({ length: 100 * 40 }, (_, i) => ({
        label: `label ${i % 40}`,
        start: i * MS,
        wall: MS / 2,
        counters: [i % 40 === 39 ? cycles : 1e6],
      })),
      { counters: ["cycles"] },
    );
  const path = writePage(run("one_worse", 2e6), "--baseline", run("none_worse", 1e6));
  const page = await open.file(path, { viewport: { width: 1280, height: 720 } });
  const [first] = await rowsOf(page, "baseline");
  assert.deepEqual([first.name, first.Measure, first.Verdict], ["label 39", "cycles", "worse"]);
  assert.ok((await page.locator("#baseline tbody tr").first().boundingBox()).y < 300);
}
