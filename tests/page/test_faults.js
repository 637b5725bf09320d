// Calls that are not OK, and captures that are incomplete: both are shown, and are in no figure.
import assert from "node:assert/strict";
import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import {
  RED,
  answerOf,
  clickAt,
  namesIn,
  pairsOf,
  pixelsOf,
  pmcview,
  pointIn,
  press,
  rowNamed,
  rowsOf,
  textOf,
  writePage,
} from "./browser.js";
import {
  CROWD,
  EXPIRED,
  GAME,
  LIMIT,
  LOST,
  MISUSE,
  MS,
  NEVER_ENDED,
  OFF,
  PARTIAL,
  PAUSED,
  RING_FULL,
  STILL_OPEN,
  TOO_MANY_OPEN,
  capture,
  crowd,
  game,
} from "./captures.js";

const hasRed = async (page, id, top, height) => (await pixelsOf(page, id, top, height)).flat().includes(RED);

export async function a_clean_capture_shows_no_red(open) {
  const page = await open(capture("clean", game(20), GAME));
  assert.equal(await textOf(page, "notices"), "");
  assert.equal(await hasRed(page, "frames-chart", 110, 10), false);
  assert.equal(await hasRed(page, "timeline-chart", 20, 20), false);
}

export async function results_that_are_not_ok_are_shown_and_never_averaged(open) {
  const faults = {
    105: { physics: { status: LOST, wall: 9 * MS } },
    110: { frame: { status: PARTIAL, wall: 12 * MS } },
  };
  const page = await open(
    capture(
      "faults",
      game(20, (tag) => faults[tag]),
      GAME,
    ),
  );
  assert.match(await textOf(page, "notices"), /1 .*LOST.*1 .*PARTIAL/);
  const physics = await rowNamed(page, "tree", "physics");
  assert.deepEqual([physics.Calls, physics["Not OK"], physics.Total, physics.Max], ["19", "1", "38.0 ms", "2.00 ms"]);
  assert.equal((await rowNamed(page, "tree", "frame")).Self, "?");

  // The lost call has its times, but no counts that could tell why it took longer.
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 105");
  assert.deepEqual(await answerOf(page), ["+7.00 ms physics took longer."]);
  await page.selectOption("#filter-thread", "main");
  await clickAt(page, "frames-chart", 5.5 / 20, 60, 54);
  assert.deepEqual((await rowsOf(page, "difference")).map((row) => row.name + row.Change).sort(), [
    "frame–",
    "physics–",
  ]);
  await press(page, "filters", "Clear");

  await press(page, "tree", "physics");
  assert.equal((await rowNamed(page, "detail-measures", "cycles")).Min, "4.00M");
  await page.getByRole("cell", { name: "LOST" }).click();
  assert.match(await textOf(page, "call"), /LOST.+/);
  assert.doesNotMatch(await textOf(page, "call"), /cycles/);
  await press(page, "timeline", "All");
  assert.ok(await hasRed(page, "frames-chart", 110, 10));
  assert.ok(await hasRed(page, "timeline-chart", 20, 20));
}

export async function overwritten_results_are_counted_and_placed(open) {
  const gap = {
    label: "",
    thread: 2,
    status: EXPIRED,
    cause: RING_FULL,
    start: 161 * MS,
    wall: 33 * MS,
    id: 0,
    items: 3,
  };
  const isMissed = ({ label, tag }) => label === "audio" && tag >= 110 && tag <= 112;
  const brackets = [...game(20)].flatMap((bracket) =>
    !isMissed(bracket) ? [bracket] : bracket.tag === 110 ? [gap] : [],
  );
  const page = await open(capture("gap", brackets, GAME));
  assert.match(await textOf(page, "notices"), /3 EXPIRED/);
  assert.deepEqual((await namesIn(page, "tree")).sort(), ["audio", "frame", "physics", "render"]);
  await clickAt(page, "frames-chart", 11.5 / 20, 60, 54);
  assert.match(await textOf(page, "difference-body"), /This frame may lack/);
  await clickAt(page, "frames-chart", 5.5 / 20, 60, 54);
  assert.doesNotMatch(await textOf(page, "difference-body"), /This frame may lack/);
}

export async function a_capture_with_nothing_ok_still_opens(open) {
  const page = await open(
    capture(
      "lost",
      [1, 2].map((i) => ({ label: "x", status: LOST, start: i * MS, wall: 0 })),
    ),
  );
  const row = await rowNamed(page, "tree", "x");
  assert.deepEqual([row["Not OK"], row.Total, row.Median], ["2", "–", "–"]);
  assert.doesNotMatch(await page.innerText("body"), /NaN|undefined|Infinity/);
}

export async function an_empty_capture_says_so(open) {
  assert.match(await textOf(await open(capture("empty", [])), "notices"), /no calls/);
}

export async function a_counter_that_never_moved_is_pointed_out(open) {
  const path = capture("frozen", [{ label: "x", start: 0, wall: MS, counters: [5, 0] }], GAME);
  assert.equal(await textOf(await open(path), "notices"), "instructions was 0 in every call.");
}

export async function a_capture_cut_short_says_so(open) {
  const path = capture("cut", crowd(10_000), CROWD);
  truncateSync(path, statSync(path).size >> 1);
  const page = await open(path);
  assert.match(await textOf(page, "notices"), /cut\.pmc.*(incomplete|cut)/);
  assert.ok((await namesIn(page, "tree")).includes("job 3"));
}

export async function a_page_that_lost_data_refuses_to_show_the_rest(open) {
  const path = writePage(capture("torn", game(1000), GAME));
  writeFileSync(path, readFileSync(path, "utf8").replace(/<script [^>]*"results">.*\n/, ""));
  const said = [];
  await open.file(path, {}, said);
  assert.match(said.join(), /holds 1952 of its 4000 results\. Write it again/);
}

export async function a_page_that_was_cut_off_says_so(open) {
  const path = writePage(capture("halved", game(1000), GAME));
  const text = readFileSync(path, "latin1");
  for (const mark of ['<script type="importmap">', 'class="results"', 'class="about"', '<div id="end"']) {
    writeFileSync(path, text.slice(0, text.indexOf(mark) + mark.length), "latin1");
    const said = [];
    await open.file(path, {}, said);
    assert.match(said.join(), /its file was cut off\. Write it again/);
  }
}

export async function each_gap_has_its_cause_and_remedy(open) {
  const gap = { id: 0, start: 32 * MS, wall: 5 * MS, items: 7 };
  const path = capture(
    "gaps",
    [
      ...game(6),
      { ...gap, label: "", thread: 2, status: EXPIRED, cause: RING_FULL, tag: 8192 },
      { ...gap, label: "leaky", status: LIMIT, cause: TOO_MANY_OPEN },
      { label: "forgotten", start: 50 * MS, wall: 0, status: MISUSE, cause: NEVER_ENDED },
    ],
    { ...GAME, message: "cycles <b>were</b>\nrefused" },
  );
  const page = await open(path);
  const notices = await page.locator("#notices .fault").allTextContents();
  const { stdout, stderr } = pmcview(path);
  assert.equal(notices.length, 3);
  for (const notice of notices) assert.ok((stdout + stderr).includes(notice), notice);
  for (const words of [/ring_size.*8192/, /leaky/, /forgotten/]) assert.match(notices.join("\n"), words);
  assert.match(await textOf(page, "notices"), /At start-up: cycles <b>were<\/b> refused/);

  await press(page, "timeline", "All");
  await page.hover("#timeline-chart", await pointIn(page, "timeline-chart", 34 / 86, 30));
  assert.match((await pairsOf(page, "tooltip")).LIMIT, /leaky/);
  await page.selectOption("#measure", "cycles");
  assert.match(await textOf(page, "frames-summary"), /2 incomplete/);
}

export async function a_recording_that_ends_inside_a_bracket_is_no_fault(open) {
  const children = [...game(3)].filter(({ label }) => label === "frame");
  const main = { label: "main", start: 0, wall: 0, status: OFF, cause: STILL_OPEN, children };
  const page = await open(capture("open", [main], GAME));
  assert.equal(await textOf(page, "notices"), "Still open when the recording ended: main on main (1)");
  const [first, second] = await rowsOf(page, "tree");
  assert.deepEqual([first.Label, first.Calls, second.name, second.Calls], ["mainstill open", "–", "frame", "3"]);
  assert.match(await textOf(page, "tree-notes"), /may exceed its parent/);
  await press(page, "timeline", "All");
  assert.equal(await hasRed(page, "timeline-chart", 20, 60), false);
  await clickAt(page, "timeline-chart", 0.99, 48);
  assert.match(await textOf(page, "call"), /^mainstill open/);
}

export async function calls_that_were_open_at_a_crash_are_named(open) {
  const opened = (label, start, ...children) => ({
    label,
    start,
    wall: 60 * MS - start,
    status: OFF,
    cause: STILL_OPEN,
    children,
  });
  const calls = [
    ...game(3),
    opened("frame", 48 * MS, opened("load", 49 * MS)),
    { ...opened("decode", 50 * MS), thread: 2 },
  ];
  const page = await open(capture("crash", calls, { ...GAME, samples: [[1, 55 * MS, 0x10]] }));
  assert.match(await textOf(page, "notices"), /ended: frame › load on main \(1\)decode on worker \(2\)/);
  await press(page, "notices", "frame › load");
  assert.match(await textOf(page, "call"), /^load in framestill openIt had run for at least 11\.0 ms/);
  assert.equal(await textOf(page, "hot-summary"), "1 sample in load");
  for (const layout of ["Flat", "Tree"]) {
    await press(page, "tree", layout);
    const marked = (await rowsOf(page, "tree")).filter(({ Label }) => Label.endsWith("still open"));
    assert.deepEqual(marked.map(({ name }) => name).sort(), ["decode", "frame", "load"]);
  }
}

export async function an_incomplete_capture_does_not_claim_the_zone_of_a_crash(open) {
  const opened = (label) => ({ label, start: 0, wall: 9 * MS, status: OFF, cause: STILL_OPEN });
  const killed = capture("killed", [opened("physics"), ...crowd(10_000)], CROWD);
  truncateSync(killed, statSync(killed).size >> 1);
  const page = await open(killed, capture("finished", [opened("script")], CROWD));
  const [lastWrite, advice, finished] = await page.locator("#notices li").allTextContents();
  assert.match(finished, /^Still open when the recording ended: script on [^:]*$/);
  assert.match(lastWrite, /^Still open at the capture's last write: physics on [^:]*$/);
  assert.match(advice, /hung, this is where\. A crash may lie in a later zone.*pmctrace_finish in a crash handler/);
  await press(page, "notices", "physics");
  assert.match(await textOf(page, "call"), /at least 9\.00 ms at the capture's last write/);
}

export async function a_burst_of_pauses_gives_only_an_upper_bound(open) {
  const burst = { label: "", thread: 0, id: 0, status: OFF, cause: PAUSED, start: 34 * MS, wall: 16 * MS, tag: 4096 };
  const page = await open(capture("burst", [...game(6), burst], GAME));
  assert.match(
    await textOf(page, "notices"),
    /^\S*burst\.pmc: paused for at most 16\.0 ms in all: some pauses came too fast to be kept one by one\. Calls [^.]*\.$/,
  );
  assert.equal((await rowNamed(page, "tree", "render")).Calls, "6");
  await page.selectOption("#measure", "cycles");
  assert.match(await textOf(page, "frames-summary"), /2 incomplete/);
}

export async function a_frame_that_a_pause_cut_has_no_exact_total(open) {
  const pause = { label: "", thread: 0, id: 0, status: OFF, cause: PAUSED, start: 34 * MS, wall: 3 * MS };
  const page = await open(capture("paused", [...game(6), pause], GAME));
  assert.match(await textOf(page, "notices"), /paused for 3\.00 ms/);
  await page.selectOption("#measure", "cycles");
  assert.match(await textOf(page, "frames-summary"), /1 incomplete/);
}
