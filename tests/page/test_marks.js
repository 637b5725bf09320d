// Plots, messages, and frames from marks.
import assert from "node:assert/strict";
import {
  RED,
  clickAt,
  csvOf,
  answerOf,
  namesIn,
  noteWriting,
  pairsOf,
  pixelsOf,
  pointIn,
  press,
  textOf,
} from "./browser.js";
import { FRAME, GAME, HITCH, KEPT, MARKS_LOST, MESSAGE, MS, OFF, PLOT, STILL_OPEN, capture, game } from "./captures.js";

const LENGTH_MS = 166; // of game(11)
const plot = (name, ms, value) => [PLOT, 1, ms * MS, 0, 0, 0, 0, value, name];
const message = (text, ms, thread = 1) => [MESSAGE, thread, ms * MS, 0, 0, 0, 0, 0, text];

export async function plots_share_the_timelines_axis_and_survive_any_value(open) {
  const events = [
    ...[
      [0, 10],
      [80, 5000],
      [80.001, 10],
      [120, NaN],
      [130, Infinity],
      [140, 10],
    ].map(([ms, value]) => plot("<b>bodies", ms, value)),
    plot("extremes", 1, -1.5e308),
    plot("extremes", 90, 1.5e308),
    plot("never finite", 1, NaN),
  ];
  const page = await open(capture("plots", game(11), { ...GAME, events }));
  const written = await noteWriting(page, "plots-chart");
  await press(page, "timeline", "All");
  assert.deepEqual((await written()).filter(Boolean), [
    "<b>bodies",
    "10 to 5.00k",
    "extremes",
    "−1.50e+308 to 1.50e+308",
    "never finite",
  ]);

  const rows = await pixelsOf(page, "plots-chart", 0, 64);
  const xOf = (ms) => Math.floor((rows[0].length * ms) / LENGTH_MS);
  const line = rows[30][xOf(60)];
  const xsWith = (y, pixel) => rows[y].flatMap((one, x) => (one === pixel ? [x] : []));
  assert.deepEqual(xsWith(16, line), [xOf(80)]);
  assert.ok(xsWith(30, RED).length && xsWith(30, RED).every((x) => x >= xOf(120) && x <= xOf(140)));
  assert.deepEqual([rows[62][xOf(60)], rows[46][xOf(100)]], [line, line]);

  for (const [ms, value] of [
    [60, "10"],
    [125, "NaN"],
    [135, "Infinity"],
  ]) {
    await page.hover("#plots-chart", await pointIn(page, "plots-chart", ms / LENGTH_MS, 20));
    assert.equal((await pairsOf(page, "tooltip")).value, value);
  }
}

export async function a_search_of_the_messages_leads_to_the_moment(open) {
  const markup = "</script><img src=x> loaded\n";
  const events = [
    message("Level 2 loaded", 34),
    message(markup, 99, 7),
    message("saving", 83, 2),
    [MARKS_LOST, 0, 150 * MS, MESSAGE, 0, 12, MS],
  ];
  const page = await open(capture("messages", game(11), { ...GAME, events }));
  const shown = markup.replace("\n", "\\n");
  assert.deepEqual(await namesIn(page, "messages"), ["Level 2 loaded", "saving", shown]);
  assert.match(await textOf(page, "notices"), /12 messages/);

  const written = await noteWriting(page, "timeline-chart");
  await page.fill("#messages-search", " LOADED ");
  assert.equal(await textOf(page, "messages-summary"), "2 of 3 messages");
  await page.keyboard.press("Enter");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 102");
  assert.deepEqual(await pairsOf(page, "call"), { at: "34.000 ms", thread: "main (1)" });
  assert.ok((await written()).includes("Level 2 loaded"));
  await page.keyboard.press("Enter");
  await page.reload();
  await page.getByText(`Message: ${shown}`).waitFor();
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 106");

  await press(page, "timeline", "All");
  await clickAt(page, "timeline-chart", 34 / LENGTH_MS, 34);
  assert.match(await textOf(page, "call"), /^Message: Level 2 loaded/);
}

export async function frames_may_come_from_marks(open) {
  const ends = [10, 20, 30, 55, 65, 75];
  const calls = ends.map((end, i) => ({
    label: "physics",
    start: ((ends[i - 1] ?? 0) + 1) * MS,
    wall: (end - (ends[i - 1] ?? 0) - 2) * MS,
  }));
  const events = ends.map((ms, number) => [FRAME, 1, ms * MS, 0, 0, number]);
  const page = await open(capture("marked", calls, { events }));
  assert.match(await textOf(page, "frames-summary"), / frames · wall time of each · median 10\.0 ms/);
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 3");
  assert.match((await answerOf(page))[0], /^\+15\.0 ms physics/);
}

export async function a_call_with_a_mark_inside_adds_up_as_in_the_terminal(open) {
  const calls = [1, 2, 3, 4, 5, 6].map((i) => {
    const children = [
      { label: "before", start: (10 * i - 3) * MS, wall: (i === 3 ? 3 : 2) * MS },
      { label: "after", start: (10 * i + 1) * MS, wall: MS },
    ];
    return { label: "present", start: (10 * i - 4) * MS, wall: 9 * MS, children };
  });
  const events = calls.map((_, number) => [FRAME, 1, 10 * (number + 1) * MS, 0, 0, number]);
  const path = capture("split", calls, { events });
  const page = await open(path);
  await page.selectOption("#measure", "CPU time");
  const most = Math.max(...csvOf(path, "--frames").map((row) => row.cpu_ns / MS));
  assert.equal(most, 10);
  assert.match(await textOf(page, "frames-worst"), /^Highestframe 2: 10\.0 ms/);
}

/** A flight recorder's capture of the time from 5 s to 5.2 s, in which frames 8 and 10 are hitches. */
function saved(name, secondsAsked, unsavedHitches) {
  const ends = [4995, 5005, 5015, 5075, 5085, 5175, 5185, 5195].map((ms) => ms * MS);
  const events = [
    [KEPT, 0, 5000 * MS, unsavedHitches, 0, secondsAsked, 200 * MS],
    ...ends.map((time, i) => [FRAME, 1, time, 0, 0, 5 + i]),
    [HITCH, 1, 5015 * MS, 0, 0, 8, 60 * MS],
    [HITCH, 1, 5085 * MS, 0, 0, 10, 90 * MS],
  ];
  const calls = ends
    .slice(1)
    .map((end, i) => ({ label: "physics", start: ends[i] + MS, wall: end - ends[i] - 2 * MS }));
  const running = { label: "render", start: 5196 * MS, wall: 4 * MS, status: OFF, cause: STILL_OPEN };
  return capture(name, [...calls, running], { events });
}

export async function a_flight_recorders_capture_says_what_it_holds(open) {
  const noticesOf = (page) => page.locator("#notices li").allTextContents();
  const holds = (path) => `${path} was saved by the flight recorder, and holds the time from 5.000 s to 5.200 s.`;
  const running = "Still open when the capture was saved: render on thread 1";
  const hitches = "The hitches are frame 8 at 5.015 s, which took 60.0 ms; frame 10 at 5.085 s, which took 90.0 ms.";

  const whole = saved("kept", 0, 0);
  const page = await open(whole);
  assert.deepEqual(await noticesOf(page), [running, holds(whole), hitches]);
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 10");

  const short = saved("kept_less", 10, 3);
  const [, span, less, named, unsaved, ...rest] = await noticesOf(await open(short));
  assert.deepEqual([span, named, rest], [holds(short), hitches, []]);
  assert.match(less, /held less than the 10 s that were asked for\. To keep more, record fewer/);
  assert.match(unsaved, /^3 hitches are in no file.*Raise hitch_ms/);
}
