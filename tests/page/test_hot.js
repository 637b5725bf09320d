// Hot spots: which samples count for which calls.
import assert from "node:assert/strict";
import { press, rowsOf, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

export async function a_sample_belongs_to_the_brackets_open_on_its_thread(open) {
  const inFrame = (start) => [
    [1, start + 3 * MS, 0x30], // the instant that physics ends and render begins
    [2, start + 1.5 * MS, 0x40],
    [1, start + 10 * MS, 0x50], // between frames
    [1, start + 2 * MS, 0x20],
    ...[0, 1, 2, 2 * MS - 1].map((ns) => [1, start + MS + ns, 0x10]),
  ];
  const samples = Array.from({ length: 10 }, (_, frame) => inFrame(frame * 16 * MS)).flat();
  const page = await open(capture("sampled", game(10), { ...GAME, samples }));
  const addresses = async () => (await rowsOf(page, "hot-lines")).slice(1).map((row) => `${row.name} ${row.Share}`);
  await press(page, "tree", "physics");
  assert.equal(await textOf(page, "hot-summary"), "50 samples in physics");
  assert.deepEqual(await addresses(), ["0x10 80.0%", "0x20 20.0%"]);
  await press(page, "tree", "audio");
  assert.deepEqual(await addresses(), ["0x40 100.0%"]);
  await page.fill("#filter-tags", "100-102");
  assert.equal(await textOf(page, "hot-summary"), "3 samples in audio");
  await page.selectOption("#hot-scope", "frame");
  assert.equal(await textOf(page, "hot-summary"), "7 samples in frame 100");
  await page.selectOption("#hot-scope", "call");
  await page.click("#detail-calls button");
  assert.equal(await textOf(page, "hot-summary"), "1 sample in the selected call");
}
