// When threads were off the CPU, and the answer to "why was this frame slow?".
import assert from "node:assert/strict";
import {
  answerOf,
  clickAt,
  noteWriting,
  pairsOf,
  pixelsOf,
  pmcview,
  pointIn,
  press,
  rowNamed,
  rowsOf,
  textOf,
  writePage,
  RED,
} from "./browser.js";
import {
  BLOCKED,
  HAS_WAITS,
  HAS_WAIT_CAUSES,
  MS,
  PREEMPTED,
  RESUMED,
  THREAD_STARTED,
  WAITS_LOST,
  WOKEN,
  capture,
} from "./captures.js";

const [MAIN, AUDIO, HOG] = [2, 3, 1]; // the thread with no calls has the lowest id, and still comes last
const LOCK = 1;
const LENGTH = 200 * MS;

// From the top: main's waits, "frame" and "sounds"; audio's waits, "mix" and "decode"; the waits of the hog.
const [MAIN_WAITS, SOUNDS, AUDIO_WAITS, HOG_WAITS] = [39, 77, 118, 197];

/**
 * Ten frames, 20 ms apart. Main is blocked from 82 to 94 ms, in frame 4, until audio leaves a "decode" that began in
 * frame 3. In frame 7 the hog takes main's CPU from 142 to 150 ms.
 */
function hitches(name, { hasCauses = true, events: more = [], names = ["audio", "decode"] } = {}) {
  const calls = Array.from({ length: 10 }, (_, frame) => {
    const [start, away] = [20 * frame * MS, ({ 4: 12, 7: 8 }[frame] ?? 0) * MS];
    const sounds = { label: "sounds", start: start + MS, wall: 2 * MS + away, cpu: 2 * MS };
    const decode = { label: names[1], start: start + 3 * MS, wall: frame === 3 ? 32 * MS : MS };
    const mix = { label: "mix", thread: AUDIO, start: decode.start, wall: decode.wall, children: [decode] };
    const wall = 5 * MS + away;
    return [
      { label: "frame", thread: MAIN, start, wall, cpu: 5 * MS, children: [sounds] },
      ...(frame === 4 ? [] : [mix]),
    ];
  }).flat();
  calls.push({ label: "quit", thread: MAIN, start: LENGTH - MS, wall: MS });
  const wait = (kind, thread, from, to, other = 0) => [
    [kind, thread, from * MS, hasCauses && kind === PREEMPTED ? other : 0, hasCauses && kind === BLOCKED ? LOCK : 0],
    ...(hasCauses && kind === BLOCKED && other ? [[WOKEN, thread, to * MS, other]] : []),
    [RESUMED, thread, to * MS],
  ];
  const events = [
    ...[MAIN, AUDIO, HOG].flatMap((thread) => [
      [THREAD_STARTED, thread, 0],
      [RESUMED, thread, 0],
    ]),
    ...wait(BLOCKED, MAIN, 82, 94, AUDIO),
    ...wait(PREEMPTED, MAIN, 142, 150, HOG),
    ...wait(BLOCKED, AUDIO, 10, 20, MAIN),
    ...wait(BLOCKED, HOG, 1, 130),
    ...wait(BLOCKED, HOG, 160, 190),
    ...more.flatMap((event) => (typeof event === "function" ? event(wait) : [event])),
  ];
  const threads = { [MAIN]: "main", [AUDIO]: names[0], [HOG]: "hog" };
  const samples = [
    [AUDIO, 70 * MS, 0x10],
    [AUDIO, 85 * MS, 0x20],
    [AUDIO, 90 * MS, 0, 0, 1],
    [HOG, 145 * MS, 0x30],
  ];
  return capture(name, calls, { threads, events, samples, has: HAS_WAITS | (hasCauses ? HAS_WAIT_CAUSES : 0) });
}

const clickTime = (page, ms, top) => clickAt(page, "timeline-chart", (ms * MS) / LENGTH, top + 9);

async function showAll(page) {
  await press(page, "timeline", "All");
  return page;
}

export async function the_answer_is_the_terminals(open) {
  const path = hitches("hitches");
  const page = await open(path);
  for (const [frame, length, cause] of [
    [4, "17.0", /^\+12\.0 ms sounds was blocked.*"audio".*mix > decode/],
    [7, "13.0", /^\+8\.00 ms Thread "main" was preempted, in sounds.*"hog"/],
  ]) {
    await press(page, "frames-worst", `frame ${frame}: ${length} ms`);
    const findings = await answerOf(page);
    assert.match(findings[0], cause);
    const printed = pmcview(path, "--frame", `${frame}`).stdout.replace(/\s+/g, " ");
    const shown = [await textOf(page, "difference-summary"), ...findings];
    assert.equal(printed.match(/ \+\d/g).length, findings.length);
    for (const line of shown) assert.ok(printed.includes(line), `${line}\n${printed}`);
  }
}

export async function a_holder_that_began_in_the_frame_before_does_not_fall_to_zero(open) {
  const page = await open(hitches("hitches"));
  assert.doesNotMatch(await textOf(page, "difference-body"), /−/);
  await page.selectOption("#filter-thread", "audio");
  await clickAt(page, "frames-chart", 0.45, 60, 54);
  const row = await rowNamed(page, "difference", "decode");
  assert.deepEqual(
    [row["This one"], row.Change, row.clues],
    ["–", "–", "ran during this frame, but counts in another"],
  );
}

export async function a_wait_is_drawn_when_it_happened_with_a_pattern_for_its_kind(open) {
  const page = await showAll(await open(hitches("hitches")));
  for (const top of [MAIN_WAITS, SOUNDS]) {
    const rows = await pixelsOf(page, "timeline-chart", top + 1, 3);
    /** After how many pixels the drawing repeats. */
    function periodAt(ms) {
      const part = rows.map((row) => row.slice(Math.round((row.length * ms * MS) / LENGTH)).slice(0, 10));
      return [1, 4, 5].find((step) => part.every((row) => row.slice(step).every((pixel, x) => pixel === row[x])));
    }
    assert.deepEqual([85, 145, 111].map(periodAt), [5, 4, 1]);
  }
  assert.ok(await page.isVisible("#blocked-key"));
  assert.ok(await page.isVisible("#preempted-key"));
  assert.ok(await page.isHidden("#off-cpu-key"));

  await page.hover("#timeline-chart", await pointIn(page, "timeline-chart", 146 / 200, MAIN_WAITS + 9));
  assert.match(await textOf(page, "tooltip"), /^Preempted/);
  assert.deepEqual(await pairsOf(page, "tooltip"), {
    "off the CPU for": "8.00 ms",
    "its CPU went to": "hog",
    thread: "main (2)",
  });
  await clickTime(page, 50, HOG_WAITS);
  assert.deepEqual(await pairsOf(page, "call"), {
    "off the CPU for": "129 ms",
    reason: "lock",
    "woken by": "not known",
    thread: "hog (1)",
  });
}

export async function a_click_or_a_key_leads_from_a_wait_to_its_waker(open) {
  const page = await showAll(await open(hitches("hitches")));
  await clickTime(page, 88, MAIN_WAITS);
  const facts = {
    "off the CPU for": "12.0 ms",
    reason: "lock",
    "woken by": "audio",
    "which was in": "mix > decode",
    thread: "main (2)",
  };
  assert.deepEqual(await pairsOf(page, "call"), facts);
  assert.equal(await textOf(page, "detail-title"), "decode");
  await page.reload();
  await press(page, "call", "Go to the other thread's call");
  assert.equal((await pairsOf(page, "call"))["wall time"], "32,000,000 ns");

  await showAll(page);
  await clickTime(page, 88, SOUNDS);
  for (const key of ["ArrowUp", "ArrowUp", "ArrowRight"]) await page.keyboard.press(key);
  assert.match(await textOf(page, "call"), /^Preempted/);
  await page.keyboard.press("ArrowLeft");
  assert.deepEqual(await pairsOf(page, "call"), facts);
  await page.keyboard.press("Enter");
  assert.match(await textOf(page, "call"), /^decode in mix/);

  await press(page, "frames-worst", "frame 4: 17.0 ms");
  await page.locator("#difference .cause").first().click();
  assert.deepEqual(await pairsOf(page, "call"), facts);
}

export async function hot_spots_show_what_the_other_thread_ran_during_a_wait(open) {
  const page = await showAll(await open(hitches("hitches")));
  await page.selectOption("#hot-scope", "wait");
  await clickTime(page, 88, MAIN_WAITS);
  assert.equal(await textOf(page, "hot-summary"), "2 samples in audio (3) during the wait");
  assert.equal((await rowsOf(page, "hot-functions")).filter((row) => /^\[kernel/.test(row.Module)).length, 1);
  await clickTime(page, 146, MAIN_WAITS);
  assert.equal(await textOf(page, "hot-summary"), "1 sample in hog (1) during the wait");
}

export async function without_rights_it_says_once_what_would_give_more(open) {
  const page = await showAll(await open(hitches("no_rights", { hasCauses: false })));
  await clickTime(page, 88, MAIN_WAITS);
  assert.deepEqual(await pairsOf(page, "call"), {
    "off the CPU for": "12.0 ms",
    reason: "not known",
    "woken by": "not known",
    thread: "main (2)",
  });
  assert.equal((await textOf(page, "page")).match(/record as root/g).length, 1);
}

export async function lost_waits_are_not_drawn_as_running(open) {
  const events = [[WAITS_LOST, AUDIO, 100 * MS, 0, 0, 7, 20 * MS], (wait) => wait(BLOCKED, AUDIO, 130, 135)];
  const page = await showAll(await open(hitches("lost_waits", { events })));
  assert.match(await textOf(page, "notices"), /waits are missing, at least 7/);
  const [row] = await pixelsOf(page, "timeline-chart", AUDIO_WAITS + 17, 1);
  assert.deepEqual(
    [110, 160].map((ms) => row[Math.round((row.length * ms * MS) / LENGTH) + 3] === RED),
    [true, false],
  );
  await clickTime(page, 110, AUDIO_WAITS);
  assert.match(await textOf(page, "call"), /^Waits not known/);
}

export async function waits_thinner_than_a_pixel_show_their_share(open) {
  const brief = (wait) =>
    Array.from({ length: 2000 }, (_, i) => wait(BLOCKED, AUDIO, 100 + i / 32, 100 + (i + 0.5) / 32)).flat();
  const page = await showAll(await open(hitches("brief_waits", { events: [brief] })));
  const rows = await pixelsOf(page, "timeline-chart", AUDIO_WAITS, 18);
  const x = Math.round(rows[0].length * 0.665);
  const height = rows.filter((row) => row[x] === rows.at(-3)[x]).length;
  assert.ok(height >= 8 && height <= 10, `${height}`);
}

export async function a_wait_that_reaches_past_the_pages_times_is_shown(open) {
  const page = await open.file(writePage(hitches("window"), "--from", "20ms", "--to", "70ms"));
  const written = await noteWriting(page, "timeline-chart");
  await showAll(page);
  assert.ok((await written()).includes("blocked  129 ms"));
}

export async function names_in_waits_and_answers_stay_text(open) {
  const names = ["<img src=x>", "</script><b>x"];
  const page = await showAll(await open(hitches("markup", { names })));
  await clickTime(page, 88, MAIN_WAITS);
  const facts = await pairsOf(page, "call");
  assert.deepEqual([facts["woken by"], facts["which was in"]], [names[0], `mix > ${names[1]}`]);
  const [sentence] = await answerOf(page);
  assert.ok(
    names.every((name) => sentence.includes(name)),
    sentence,
  );
}
