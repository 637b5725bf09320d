// Hot spots: which samples count for which calls.
import assert from "node:assert/strict";
import { press, rowsOf, textOf } from "./browser.js";
import { GAME, MS, SUSPENDED, capture, game } from "./captures.js";
import { withoutParameters } from "./summary.js";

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

export async function a_label_under_two_parents_has_its_samples_apart_or_together(open) {
  const parent = (label, start) => ({ label, start, wall: MS, children: [{ label: "copy", start, wall: MS }] });
  const samples = [
    [1, 5, 0x10],
    [1, 6, 0x10],
    [1, MS + 5, 0x20],
  ];
  const page = await open(capture("parents", [parent("load", 0), parent("save", MS)], { samples }));
  await press(page, "tree", "copy");
  assert.equal(await textOf(page, "hot-summary"), "2 samples in copy, only in load");
  await page.selectOption("#hot-scope", "label");
  assert.equal(await textOf(page, "hot-summary"), "3 samples in copy");
  await page.selectOption("#hot-scope", "all");
  await page.fill("#filter-during", "save");
  assert.equal(await textOf(page, "hot-summary"), "1 sample in all labels");
}

export async function samples_whose_module_or_fiber_is_in_doubt_say_so(open) {
  const calls = [0, SUSPENDED].map((flags, i) => ({ label: "job", start: i * MS, wall: MS, flags }));
  const samples = [
    [1, 5, 0x10, 1],
    [1, 6, 0x10, 1],
    [1, 7, 0x10, 1],
    [1, 8, 0x10],
    [1, MS + 5, 0x10],
  ];
  const page = await open(capture("doubt", calls, { samples }));
  assert.match(await textOf(page, "hot-summary"), /^4 samples in job, leaving out 1 suspended call/);
  assert.deepEqual(
    (await rowsOf(page, "hot-functions")).map((row) => `${row.Module} ${row.Share}`),
    ["(module in doubt) 75.0%", "(kernel or generated) 25.0%"],
  );
}

export function a_functions_name_loses_only_its_parameters() {
  const names = {
    "Solver::step(Body const&, void (*)(int)) const": "Solver::step",
    "(anonymous namespace)::Job::operator()(int)": "(anonymous namespace)::Job::operator()",
    "run(int)::{lambda()#1}::call() const &": "run(int)::{lambda()#1}::call",
  };
  for (const name of ["main", "(unnamed code in libc.so.6)", "odd)", "odd("]) names[name] = name;
  for (const [name, short] of Object.entries(names)) assert.equal(withoutParameters(name), short);
}

export async function the_notes_are_about_the_selected_label(open) {
  const calls = [
    { label: "plugin", start: 0, wall: MS },
    { label: "waiting", start: MS, wall: MS, cpu: MS / 10 },
  ];
  const samples = [
    [1, 5, 0x10, 1],
    [1, 6, 0x10],
    [1, MS + 5, 0x20],
  ];
  const page = await open(capture("notes", calls, { samples }));
  await press(page, "tree", "plugin");
  assert.match(await textOf(page, "hot-notes"), /^In 1 of 2 samples: The module is in doubt[^%]*$/);
  await press(page, "tree", "waiting");
  assert.equal(
    await textOf(page, "hot-notes"),
    "These calls were off the CPU for 90.0% of their time. Samples show only the rest.",
  );
}

export async function another_label_starts_at_the_top_of_its_hot_spots(open) {
  const calls = ["first", "second"].map((label, i) => ({ label, start: i * MS, wall: MS }));
  const samples = [0, MS].flatMap((start) => Array.from({ length: 60 }, (_, i) => [1, start + i, 0x100 + i]));
  const page = await open(capture("scrolled", calls, { samples }));
  await press(page, "tree", "first");
  assert.equal(await page.$eval("#hot-function", (list) => ((list.scrollTop = 300), list.scrollTop)), 300);
  await press(page, "tree", "second");
  assert.equal(await page.$eval("#hot-function", ({ scrollTop }) => scrollTop), 0);
}
