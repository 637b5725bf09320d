// The timeline: what it draws, and moving about in it.
import assert from "node:assert/strict";
import { clickAt, pairsOf, pixelsOf, pointIn, press, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const laneTop = (lane) => 39 + 19 * lane;
const BAR_HEIGHT = 18;

export async function zooms_pans_and_picks(open) {
  const page = await open(capture("steady", game(11), GAME));
  await press(page, "timeline", "All");
  assert.equal(await textOf(page, "timeline-span"), "166 ms of 166 ms");
  await clickAt(page, "timeline-chart", 84.5 / 166, laneTop(1) + 9);
  assert.match(await textOf(page, "call"), /^frame › render/);
  assert.equal((await pairsOf(page, "call")).start, "83,000,000 ns");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 105");

  await page.dblclick("#timeline-chart", await pointIn(page, "timeline-chart", 84.5 / 166, laneTop(1) + 9));
  assert.equal(await textOf(page, "timeline-span"), "3.75 ms of 166 ms");
  await page.mouse.down();
  await page.mouse.move(1400, 400, { steps: 3 });
  await page.mouse.up();
  await clickAt(page, "timeline-chart", 0.9, laneTop(1) + 9);
  assert.match(await textOf(page, "call"), /^frame › physics/);
  assert.deepEqual((await pairsOf(page, "tooltip")).items, "50");

  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await page.getByText("2.28 ms of 166 ms").waitFor();
  for (let i = 0; i < 40; i++) await page.keyboard.press("w");
  assert.equal(await textOf(page, "timeline-span"), "20 ns of 166 ms");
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
  await press(page, "timeline", "All");
  await page.fill("#search", "rare");
  const [row] = await pixelsOf(page, "timeline-chart", laneTop(0) + 9, 1);
  const colored = row.flatMap((pixel, x) => (pixel.endsWith(",255") && !/^2\d\d,2\d\d,2\d\d/.test(pixel) ? [x] : []));
  assert.deepEqual(colored, [Math.floor((row.length * 10_007) / 20_000)]);
}

export async function overlapping_brackets_can_both_be_picked(open) {
  const first = { label: "first", start: 0, wall: 6 * MS, id: 70 };
  const page = await open(capture("overlap", [first, { label: "second", start: 4 * MS, wall: 6 * MS, parent: 70 }]));
  await press(page, "timeline", "All");
  const picked = [];
  for (const lane of [0, 1]) {
    await clickAt(page, "timeline-chart", 0.5, laneTop(lane) + 9);
    picked.push(await page.textContent("#call b"));
  }
  assert.deepEqual(picked.sort(), ["first", "first › second"]);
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
  assert.equal(await textOf(page, "call"), "");
  await clickAt(page, "timeline-chart", 0.9, height / 2 + 9);
  assert.equal((await pairsOf(page, "call")).thread, "thread 1501");
}
