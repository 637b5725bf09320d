// The filters: what may be typed, and that every panel follows. test_agreement.js has their figures.
import assert from "node:assert/strict";
import { namesIn, press, rowNamed, rowsOf, textOf } from "./browser.js";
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
  assert.deepEqual(await namesIn(page, "difference"), []);
  await press(page, "frames-worst", "120 5.00 ms");
  assert.deepEqual(await namesIn(page, "difference"), ["render"]);

  await page.fill("#search", "frame");
  assert.equal((await rowNamed(page, "difference", "frame")).Change, "+2.00 ms");

  await press(page, "filters", "Clear");
  assert.deepEqual(await namesIn(page, "difference"), ["audio", "render"]);
  await page.selectOption("#filter-thread", "worker (2)");
  assert.equal(await calls(page), "audio 30");
  assert.match(await textOf(page, "frames-worst"), /^Worst120 4\.00 ms/);
  assert.deepEqual(await namesIn(page, "difference"), ["audio"]);
  await page.fill("#filter-tags", "100");
  assert.match(await textOf(page, "difference-body"), /leave this frame out/);
}

export async function takes_input_as_people_type_it_or_says_why_not(open) {
  const page = await open(spiky());
  await page.selectOption("#filter-thread", "worker (2)");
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
    search: { 30: ["audio", "audio ", "AUD", "a*o", "*"], "No label is like": ["a.dio", "aud(", "udio*"] },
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
  await page.getByText("No results match").waitFor();
  await press(page, "timeline", "All");
  await page.getByText("120 pass").waitFor();
}
