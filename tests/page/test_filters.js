// The filters: what may be typed, and that every panel follows. test_agreement.js has their figures.
import assert from "node:assert/strict";
import { answerOf, clickAt, namesIn, pairsOf, pixelsOf, pmcview, press, rowNamed, rowsOf, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const SPIKES = { 110: { physics: { wall: 8 * MS } }, 120: { audio: { wall: 4 * MS }, render: { wall: 5 * MS } } };
const spiky = () =>
  capture(
    "filtered",
    game(30, (tag) => SPIKES[tag]),
    GAME,
  );

const calls = async (page) =>
  (await rowsOf(page, "tree"))
    .flatMap((row) => (row.Calls === "–" ? [] : `${row.name} ${row.Calls}`))
    .sort()
    .join();

export async function every_panel_follows_the_label_and_the_thread(open) {
  const page = await open(spiky());
  await page.keyboard.type("/REND");
  assert.equal(await calls(page), "render 30");
  assert.equal(await textOf(page, "detail-title"), "render");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 120");
  assert.deepEqual(await namesIn(page, "difference"), ["render"]);

  await page.fill("#filter-label", "frame");
  await press(page, "frames-worst", "frame 120: 8.00 ms");
  assert.equal((await rowNamed(page, "difference", "frame")).Change, "+2.00 ms");

  await press(page, "filters", "Clear");
  await press(page, "frames-worst", "frame 120: 8.00 ms");
  assert.match((await answerOf(page)).join("\n"), /^\+2\.00 ms render .*\n\+3\.00 ms audio/);
  await page.selectOption("#filter-thread", "worker");
  assert.equal(await calls(page), "audio 30");
  assert.match(await textOf(page, "frames-worst"), /^Slowestframe 120: 4\.00 ms/);
  assert.deepEqual(await namesIn(page, "difference"), ["audio"]);
  await page.fill("#filter-tags", "100");
  await clickAt(page, "frames-chart", 0.5, 60, 54);
  assert.match(await textOf(page, "difference-body"), /leave this frame out/);
}

export async function takes_input_as_people_type_it_or_says_why_not(open) {
  const page = await open(spiky());
  await page.selectOption("#filter-thread", "worker");
  const cases = {
    "filter-tags": {
      2: ["105,107", "105, 107", " 105 107 ", "105;107,", "105-106", "105 – 106", "105..106", "128-", "-101"],
      4: ["100,102-104"],
      "is not a tag": ["ten", "1.5", "0x10", "1-2-3", "-"],
      "runs backwards": ["107-105"],
      "write a thousand as 1000": ["1,000"],
    },
    "filter-to": {
      2: ["18ms", " 18 MS", "0.018s", ".018 s", "18000us", "18000µs", "18000000ns", "33.999999ms"],
      "is not a time": ["18", "0,018s", "ms", "-1s", "1e3ms"],
    },
    "filter-label": { 30: ["audio", "audio ", "AUD", "a*o", "*"], "No label is like": ["a.dio", "aud(", "udio*"] },
  };
  for (const [id, outcomes] of Object.entries(cases)) {
    for (const [outcome, texts] of Object.entries(outcomes))
      for (const text of texts) {
        await page.fill(`#${id}`, text);
        if (Number(outcome)) assert.equal(await calls(page), `audio ${outcome}`, text);
        else assert.match(await page.textContent("#filter-outcome .bad"), new RegExp(outcome), text);
      }
    await page.fill(`#${id}`, "");
  }
}

export async function keeps_to_what_is_wholly_in_the_timelines_view(open) {
  const page = await open(spiky());
  await page.check("#filter-time");
  assert.equal(await calls(page), "audio 1,frame 1,physics 1,render 1");
  await press(page, "timeline", "Zoom in");
  await page.getByText("No call passes these filters").waitFor();
  await press(page, "timeline", "All");
  await page.getByText("Showing 120 of 120 calls").waitFor();
}

export async function when_nothing_passes_the_chart_is_empty_and_says_why(open) {
  const untagged = capture(
    "untagged",
    game(30, () => ({ frame: { tag: 0 }, audio: { tag: 0 } })),
    GAME,
  );
  const page = await open(untagged);
  const isBlank = async () =>
    (await pixelsOf(page, "frames-chart", 100, 5)).flat().every((pixel) => pixel === "0,0,0,0");
  assert.equal(await isBlank(), false);

  await page.fill("#filter-tags", "5,7");
  assert.ok(await isBlank());
  assert.equal(await textOf(page, "frames-summary"), "No call passes the filters.");
  for (const text of [await textOf(page, "filter-outcome"), pmcview(untagged, "--tag", "5").stderr])
    assert.match(text, /own tag.* not by its frame's number/);

  await press(page, "filters", "Clear");
  await page.fill("#filter-from", "200ms");
  await page.fill("#filter-to", "100ms");
  assert.ok(await isBlank());
  assert.equal(await textOf(page, "filter-outcome"), "From is later than To: swap them. ");

  await page.fill("#filter-to", "212.5ms");
  assert.match(await textOf(page, "frames-summary"), /^No whole frame passes/);
  assert.equal(await textOf(page, "timeline-span"), "showing 2.50 ms of 470 ms");
}

export async function tags_on_untagged_frames_chart_only_the_tagged_calls(open) {
  const page = await open(
    capture(
      "some_tags",
      game(30, () => ({ frame: { tag: 0 } })),
      GAME,
    ),
  );
  await page.fill("#filter-tags", "105");
  assert.equal(await textOf(page, "frames-worst"), "Slowestframe 5: 1.00 ms");
  assert.equal(await textOf(page, "filter-outcome"), "Showing 1 of 120 calls, tagged 105");
}

/** Frames on thread 1, and a job in each on 40 more. The last thread has a spike in each measure. */
function manyThreads() {
  const frames = Array.from({ length: 20 }, (_, frame) => {
    const start = frame * 10 * MS;
    const jobs = Array.from({ length: 40 }, (_, i) => ({
      label: i === 39 ? "last job" : "job",
      thread: i + 2,
      start,
      wall: i === 39 && frame === 7 ? 2 * MS : MS / 10,
      counters: [i === 39 && frame === 12 ? 900 : 1],
    }));
    return [{ label: "frame", start, wall: (frame === 3 ? 9 : 5) * MS, counters: [1] }, ...jobs];
  });
  return capture("many", frames.flat(), { counters: ["cycles"] });
}

export async function the_timeline_and_the_frame_go_to_the_answer(open) {
  const page = await open(manyThreads());
  const scrollToTop = () => page.$eval("#timeline-scroll", (scroller) => (scroller.scrollTop = 0));
  async function assertAt(frame, isLastLaneInView) {
    assert.equal(await textOf(page, "difference-title"), `What differs in frame ${frame}`);
    const below = await page.$eval("#timeline-scroll", (one) => one.scrollHeight - one.scrollTop - one.clientHeight);
    assert.equal(below < 5, isLastLaneInView);
  }
  await assertAt(3, false);
  await page.selectOption("#filter-thread", "thread 41");
  await assertAt(7, true);
  await press(page, "filters", "Clear");
  await page.fill("#filter-from", "150ms");
  await assertAt(15, false);
  await press(page, "filters", "Clear");
  await page.selectOption("#measure", "cycles");
  await assertAt(12, true);

  await scrollToTop();
  await press(page, "difference", "last job");
  await assertAt(12, true);
  assert.equal((await pairsOf(page, "call")).cycles, "900");
  assert.equal(await textOf(page, "timeline-span"), "showing 125 µs of 195 ms");
}
