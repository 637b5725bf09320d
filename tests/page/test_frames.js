// Which frame was slow, and why.
import assert from "node:assert/strict";
import { answerOf, clickAt, namesIn, noteWriting, pairsOf, press, rowNamed, textOf } from "./browser.js";
import { GAME, MS, capture, crowd, CROWD, game } from "./captures.js";

const AXIS = 54;
const SPIKES = {
  120: { physics: { wall: 8 * MS, items: 200 } },
  150: { render: { wall: 7 * MS, cpu: 3 * MS } },
  170: { physics: { wall: 4 * MS, counters: [8 * MS, 8 * MS] } },
};
const spiky = () =>
  capture(
    "spiky",
    game(100, (tag) => SPIKES[tag]),
    GAME,
  );

export async function opens_on_the_worst_frame_and_names_the_cause(open) {
  const page = await open(spiky());
  assert.equal(await textOf(page, "frames-summary"), "100 frames · wall time of each · median 6.00 ms · p99 10.0 ms");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 120");
  assert.equal(await textOf(page, "difference-summary"), "Frame 120 took 12.0 ms, against a median of 6.00 ms.");
  assert.deepEqual(await answerOf(page), ["+6.00 ms physics did more work: 200 items, against 50."]);
  assert.equal(await textOf(page, "detail-title"), "physics");

  await page.click("#difference .cause");
  assert.equal((await pairsOf(page, "call"))["wall time"], "8,000,000 ns");
}

export async function a_clicked_spike_tells_waiting_from_stalling(open) {
  const page = await open(spiky());
  await clickAt(page, "frames-chart", 0.505, 60, AXIS);
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 150");
  assert.match((await answerOf(page))[0], /^\+4\.00 ms render was off the CPU/);
  await clickAt(page, "frames-chart", 0.705, 60, AXIS);
  assert.match((await answerOf(page))[0], /^\+2\.00 ms physics ran slower/);
  await page.keyboard.press("ArrowRight");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 171");
  assert.deepEqual(await answerOf(page), []);
}

export async function a_spike_thinner_than_a_pixel_can_be_clicked(open) {
  const page = await open(
    capture(
      "long",
      game(5000, (tag) => tag === 2600 && SPIKES[120]),
      GAME,
    ),
  );
  await clickAt(page, "frames-chart", 0.1, 60, AXIS);
  assert.notEqual(await textOf(page, "difference-title"), "What differs in frame 2600");
  await clickAt(page, "frames-chart", 0.502, 60, AXIS);
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 2600");
  assert.match((await answerOf(page))[0], /physics/);

  await clickAt(page, "frames-chart", 0.9, 60, AXIS);
  assert.match(await textOf(page, "difference-body"), /causes of the 2,000 longest frames.*--frame 4\d{3}\./);
}

export async function finds_the_cause_among_noise(open) {
  const page = await open(capture("crowd", crowd(40_000), CROWD));
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 390");
  assert.match((await answerOf(page))[0], / ms job 3 /);
}

export async function a_thread_that_runs_behind_is_placed_by_its_tag(open) {
  const late = (tag) => ({ audio: { start: (tag - 99) * 16 * MS + MS, wall: tag === 105 ? 3 * MS : MS } });
  const page = await open(capture("behind", game(10, late), GAME));
  await page.selectOption("#measure", "CPU time");
  await clickAt(page, "frames-chart", 0.55, 60, AXIS);
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 105");
  assert.equal((await rowNamed(page, "difference", "audio")).Change, "+2.00 ms");
}

export async function frames_may_be_untagged_and_inside_another_bracket(open) {
  const untagged = (tag) => ({ ...SPIKES[tag], frame: { tag: 0 } });
  const children = [...game(30, untagged)].filter(({ label }) => label === "frame");
  const page = await open(capture("enclosed", [{ label: "level", start: 0, wall: 500 * MS, children }], GAME));
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 20");
  await clickAt(page, "frames-chart", 0.01, 60, AXIS);
  assert.deepEqual(await answerOf(page), []);
}

export async function tags_make_frames_where_no_label_does(open) {
  const page = await open(
    capture(
      "ticks",
      game(100, (tag) => SPIKES[tag], "tick"),
      GAME,
    ),
  );
  assert.match(await textOf(page, "frames-summary"), /^100 tags · wall time summed over threads · median 7\.00 ms/);
  assert.equal(await textOf(page, "difference-title"), "What differs in tag 120");
  await page.selectOption("#frames-source", "call of “tick”");
  assert.equal(await textOf(page, "difference-title"), "What differs in tick 120");
  assert.deepEqual(await namesIn(page, "difference"), ["physics"]);
}

export async function slices_of_time_serve_where_there_are_no_tags_either(open) {
  const calls = Array.from({ length: 400 }, (_, i) => ({
    label: "job",
    start: i * MS,
    wall: i === 100 || i === 399 ? MS : 1000,
  }));
  const page = await open(capture("plain", calls));
  assert.equal(await textOf(page, "difference-title"), "What differs in slice 50");
  assert.equal((await rowNamed(page, "difference", "job")).Change, "+999 µs");
}

export async function calls_longer_than_a_slice_are_the_frames_themselves(open) {
  const calls = [4, 4, 9, 4].map((ms, i) => ({ label: "step", start: 10 * i * MS, wall: ms * MS }));
  const page = await open(capture("few", calls));
  assert.equal(await textOf(page, "difference-title"), "What differs in step 2");
  assert.equal((await rowNamed(page, "difference", "step")).Change, "+5.00 ms");
}

export async function merged_files_keep_their_frames_and_counters_apart(open) {
  const other = capture(
    "other",
    game(30, (tag) => tag === 105 && { render: { wall: 12 * MS } }),
    { counters: ["cycles"] },
  );
  const page = await open(spiky(), other);
  assert.match(await textOf(page, "frames-summary"), /^130 /);
  assert.match((await answerOf(page))[0], /^\+9\.00 ms render /);
  await page.selectOption("#measure", "instructions");
  const audio = await rowNamed(page, "tree", "audio");
  assert.deepEqual([audio.Calls, audio.Total], ["130", "≥ 400M"]);
  await press(page, "tree", "audio");
  assert.equal((await rowNamed(page, "detail-measures", "instructions")).Min, "4.00M");
}

export async function a_counters_spike_on_a_worker_stands_out(open) {
  const page = await open(
    capture(
      "worker",
      game(50, (tag) => tag === 130 && { audio: { counters: [40 * MS, MS] } }),
      GAME,
    ),
  );
  await page.selectOption("#measure", "cycles");
  assert.equal(
    await textOf(page, "frames-summary"),
    "50 frames · cycles summed over threads · median 14.0M · p99 52.0M",
  );
  await press(page, "frames-worst", "frame 130: 52.0M");
  assert.deepEqual(await namesIn(page, "difference"), ["audio"]);
}

export async function a_spike_past_the_axis_shows_its_size(open) {
  const page = await open(
    capture(
      "huge",
      game(300, (tag) => tag === 399 && { render: { wall: 897 * MS } }),
      GAME,
    ),
  );
  const written = await noteWriting(page, "frames-chart");
  await clickAt(page, "frames-chart", 0.1, 60, AXIS);
  const texts = await written();
  assert.ok(texts.includes("▲") && texts.includes("900 ms"), texts.join());
}

export async function one_label_in_two_places_can_be_told_apart(open) {
  const nested = (start, wall, label, ...inner) => ({
    label,
    start,
    wall,
    children: inner.length ? [nested(start, wall, ...inner)] : [],
  });
  const frames = [1, 1, 2].map((ms, i) => {
    const children = ["cloth", "rigid"].map((top, j) => nested((8 * i + 2 * j) * MS, ms * MS, top, "group", "solve"));
    return { label: "frame", start: 8 * i * MS, wall: (2 + 2 * ms) * MS, children };
  });
  const page = await open(capture("namesakes", frames));
  await page.selectOption("#measure", "CPU time");
  assert.deepEqual(await page.locator("#difference .named > .quiet").allTextContents(), ["under cloth", "under rigid"]);
}

export async function two_threads_that_mark_frames_count_them_once(open) {
  const marks = (label) =>
    Array.from({ length: 20 }, (_, i) => [
      { label, start: 10 * i * MS, wall: 6 * MS },
      { label, start: (10 * i + 3) * MS, wall: 5 * MS, thread: 2 },
    ]).flat();
  const page = await open(capture("two_marks", [...marks("frame"), ...marks("tick")], GAME));
  assert.match(
    await textOf(page, "frames-summary"),
    /^20 frames · wall time of each · median 6\.00 ms .*--frame-thread "worker"/,
  );
  await page.selectOption("#frames-source", "call of “tick”");
  assert.match(await textOf(page, "frames-summary"), /^20 frames · wall time of each · median 6\.00 ms/);
}

export async function says_which_frames_make_a_typical_one(open) {
  for (const [count, frames] of [
    [100, /median over all 100 frames/],
    [600, /median over a sample of 255 of the 600 frames/],
  ]) {
    const page = await open(capture("typical", game(count), GAME));
    await page.selectOption("#measure", "cycles");
    assert.match(await textOf(page, "difference-summary"), frames);
  }
}
