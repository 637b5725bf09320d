// The timeline: what it draws, and moving about in it.
import assert from "node:assert/strict";
import { clickAt, noteWriting, pairsOf, pixelsOf, pointIn, press, textOf, writePage } from "./browser.js";
import { CROWD, GAME, MS, OVERLAPS, SUSPENDED, capture, game } from "./captures.js";

const laneTop = (lane) => 39 + 19 * lane;
const BAR_HEIGHT = 18;

export async function zooms_pans_and_picks(open) {
  const page = await open(capture("steady", game(11), GAME));
  await press(page, "timeline", "All");
  assert.equal(await textOf(page, "timeline-span"), "showing 166 ms of 166 ms");
  await clickAt(page, "timeline-chart", 84.5 / 166, laneTop(1) + 9);
  assert.match(await textOf(page, "call"), /^render in frame/);
  assert.equal((await pairsOf(page, "call")).start, "83,000,000 ns");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 105");

  await page.dblclick("#timeline-chart", await pointIn(page, "timeline-chart", 84.5 / 166, laneTop(1) + 9));
  assert.equal(await textOf(page, "timeline-span"), "showing 3.75 ms of 166 ms");
  await page.mouse.down();
  await page.mouse.move(1400, 400, { steps: 3 });
  await page.mouse.up();
  await clickAt(page, "timeline-chart", 0.9, laneTop(1) + 9);
  assert.match(await textOf(page, "call"), /^physics in frame/);
  assert.deepEqual((await pairsOf(page, "tooltip")).items, "50");

  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await page.getByText("showing 2.28 ms of 166 ms").waitFor();
  for (let i = 0; i < 40; i++) await page.keyboard.press("w");
  assert.equal(await textOf(page, "timeline-span"), "showing 20 ns of 166 ms");
}

export async function time_off_the_cpu_is_a_height_and_not_a_place(open) {
  const calls = [MS, MS / 2, null].map((cpu, i) => ({ label: "x", start: i * MS, wall: MS, cpu }));
  const page = await open(capture("away", calls));
  await press(page, "timeline", "All");
  const rows = await pixelsOf(page, "timeline-chart", laneTop(0), BAR_HEIGHT);
  const at = (share) => Math.round(share * rows[0].length);
  const hatchedAt = (share) => rows.filter((row) => row[at(share)] !== rows[0][at(0.3)]).length;
  assert.deepEqual([0.3, 0.45, 0.55, 0.66, 0.95].map(hatchedAt), [
    0,
    BAR_HEIGHT / 2,
    BAR_HEIGHT / 2,
    BAR_HEIGHT / 2,
    0,
  ]);

  await clickAt(page, "timeline-chart", 0.5, laneTop(0) + 9);
  assert.equal((await pairsOf(page, "call"))["time off the CPU"], "500,000 ns");
  await clickAt(page, "timeline-chart", 0.9, laneTop(0) + 9);
  assert.equal((await pairsOf(page, "call"))["time off the CPU"], undefined);
}

export async function a_search_brings_out_a_call_far_thinner_than_a_pixel(open) {
  const calls = Array.from({ length: 20_000 }, (_, i) => ({
    label: i === 10_007 ? "rare" : "x",
    start: i * MS,
    wall: MS,
  }));
  const page = await open(capture("rare", calls));
  await page.fill("#filter-label", "rare");
  await press(page, "timeline", "All");
  const [row] = await pixelsOf(page, "timeline-chart", laneTop(0) + 9, 1);
  const colored = row.flatMap((pixel, x) => (pixel.endsWith(",255") && !/^2\d\d,2\d\d,2\d\d/.test(pixel) ? [x] : []));
  assert.deepEqual(colored, [Math.floor((row.length * 10_007) / 20_000)]);
}

/** The path of the call in each lane at a share of the timeline's width, or "". */
async function pathsDown(page, share, tops) {
  const paths = [];
  for (const top of tops) {
    await clickAt(page, "timeline-chart", share, top + 9);
    paths.push((await page.locator("#call p").allTextContents()).join());
  }
  return paths;
}

export async function overlapping_brackets_are_marked_and_keep_their_children_below(open) {
  const child = { label: "child", start: MS, wall: MS };
  const calls = [
    { label: "first", start: 0, wall: 6 * MS, flags: OVERLAPS, children: [child] },
    { label: "second", start: 4 * MS, wall: 6 * MS, flags: OVERLAPS },
  ];
  const page = await open(capture("overlap", calls));
  await press(page, "timeline", "All");
  const [edge] = await pixelsOf(page, "timeline-chart", laneTop(0), 1);
  assert.equal(new Set(edge.slice(-20, -4)).size, 2);
  assert.ok(await page.isVisible("#overlap-key"));
  assert.deepEqual(await pathsDown(page, 0.15, [0, 1, 2].map(laneTop)), ["", "first", "child in first"]);
  assert.deepEqual(await pathsDown(page, 0.5, [0, 1].map(laneTop)), ["second", "first"]);
  assert.match((await pairsOf(page, "call")).overlaps, /self is not known/);
}

export async function a_suspended_bracket_is_on_no_thread(open) {
  const children = [1, 2].map((thread) => ({ label: "step", thread, start: (thread - 1) * 8 * MS, wall: 2 * MS }));
  const job = { label: "job", thread: 2, start: 0, wall: 10 * MS, cpu: 4 * MS, flags: SUSPENDED, children };
  const page = await open(capture("fibers", [job, { label: "other", thread: 2, start: 3 * MS, wall: 4 * MS }]));
  const written = await noteWriting(page, "timeline-chart");
  await press(page, "timeline", "All");
  assert.ok((await written()).some((text) => text.startsWith("Fibers: suspended")));
  const firstLanes = [0, 1, 2].map((track) => laneTop(0) + 41 * track);
  assert.deepEqual(await pathsDown(page, 0.1, firstLanes), ["step in job", "", "job"]);
  assert.deepEqual(await pathsDown(page, 0.5, firstLanes), ["", "other", "job"]);
}

export async function a_double_click_in_the_lowest_lane_zooms_there(open) {
  const calls = Array.from({ length: 120 }, (_, i) => ({
    label: "x",
    thread: (i >> 2) + 1,
    start: (i % 4) * 4 * MS,
    wall: 4 * MS,
  }));
  const page = await open.file(writePage(capture("low", calls, CROWD)), { viewport: { width: 1280, height: 720 } });
  await press(page, "timeline", "All");
  await page.$eval("#timeline-scroll", (scroller) => (scroller.scrollTop = scroller.scrollHeight));
  const { height } = await page.locator("#timeline-chart").boundingBox();
  await page.dblclick("#timeline-chart", await pointIn(page, "timeline-chart", 0.4, height - 8));
  assert.equal(await textOf(page, "timeline-span"), "showing 5.00 ms of 16.0 ms");
  const { thread, start } = await pairsOf(page, "call");
  assert.deepEqual([thread, start], ["thread 30", "4,000,000 ns"]);
}

export async function the_keyboard_alone_picks_a_bracket(open) {
  const page = await open(capture("keys", game(3), GAME));
  for (let i = 0; i < 30 && !(await page.locator("#timeline-chart:focus").count()); i++)
    await page.keyboard.press("Tab");
  const picked = [];
  for (const key of ["Enter", "ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight"]) {
    await page.keyboard.press(key);
    picked.push(`${await page.textContent("#call b")} ${(await pairsOf(page, "call")).start}`);
  }
  assert.deepEqual(picked.slice(0, 1), ["frame 0 ns"]);
  assert.deepEqual(picked.slice(2), ["physics 1,000,000 ns", "audio 1,000,000 ns", "audio 17,000,000 ns"]);
  await page.keyboard.press("Enter");
  assert.equal(await textOf(page, "timeline-span"), "showing 1.25 ms of 38.0 ms");
}

export async function scrolls_to_a_call_among_many_threads(open) {
  const calls = Array.from({ length: 2000 }, (_, i) => ({
    label: "x",
    thread: i + 1,
    start: 0,
    wall: MS + (i === 1500 ? MS : 0),
  }));
  const page = await open(capture("threads", calls));
  await page.click("#detail-calls button");
  const { height } = await page.locator("#timeline-chart").boundingBox();
  await clickAt(page, "timeline-chart", 0.02, 2);
  assert.match(await textOf(page, "call"), /^Click a call/);
  await clickAt(page, "timeline-chart", 0.9, height / 2 + 9);
  assert.equal((await pairsOf(page, "call")).thread, "thread 1501");
}

export async function a_double_click_on_a_thin_call_at_150_percent_keeps_that_call(open) {
  const calls = Array.from({ length: 5000 }, (_, i) => ({ label: "x", start: i * 1000, wall: 900 }));
  const page = await open.file(writePage(capture("thin", calls)), { deviceScaleFactor: 1.5 });
  for (const x of [100 + 2 / 3, 301 + 1 / 3]) {
    await press(page, "timeline", "All");
    const box = await page.locator("#timeline-chart").boundingBox();
    const point = [box.x + x, box.y + laneTop(0) + 9];
    await page.mouse.click(...point);
    const { start } = await pairsOf(page, "call");
    await page.mouse.dblclick(...point);
    await clickAt(page, "timeline-chart", 0.5, laneTop(0) + 9);
    assert.equal(await textOf(page, "timeline-span"), "showing 1.13 µs of 5.00 ms");
    assert.equal((await pairsOf(page, "call")).start, start);
  }
}

export async function a_double_click_on_a_worst_call_keeps_that_call(open) {
  const path = writePage(
    capture(
      "worst",
      game(20, (tag) => ({ physics: { wall: tag * 10_000 } })),
      GAME,
    ),
  );
  const page = await open.file(path, { viewport: { width: 1280, height: 720 } });
  await press(page, "tree", "physics");
  const worst = page.locator("#detail-calls button").first();
  // From each of these, the first click scrolls something else under the pointer.
  for (const y of [100, 160, 220, 480, 520, 560]) {
    await page.evaluate(() => (document.body.style.paddingBottom = "800px"));
    await worst.evaluate((one, top) => scrollBy(0, one.getBoundingClientRect().top - top), y);
    const box = await worst.boundingBox();
    await page.mouse.dblclick(box.x + 20, box.y + 8);
    assert.equal((await pairsOf(page, "call"))["wall time"], "1,190,000 ns");
    assert.equal(await textOf(page, "detail-title"), "physics");
    assert.ok(await page.locator("#timeline-chart:focus").count());
  }
}
