// Users' text stays text, and numbers stay what they were.
import assert from "node:assert/strict";
import { namesIn, pairsOf, press, rowsOf, textOf, writePage } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const MARKUP = "</script><img src=x onerror=alert(1)>";
const LABELS = [
  [MARKUP, MARKUP],
  ["<!--<script>", "<!--<script>"],
  ["<!-- data -->", "<!-- data -->"],
  [`Pool<"a", 'b'>::c\\d &amp; %s`, `Pool<"a", 'b'>::c\\d &amp; %s`],
  ["=1+1", "=1+1"],
  ["__proto__", "__proto__"],
  ["\x1b[31mred\nline\ttab", "\\x1B[31mred\\nline\\ttab"],
  ["a\u202eb\u2028c", "a\\u202Eb\\u2028c"],
  ["größe 物理 🎮", "größe 物理 🎮"],
  [Buffer.from([0x61, 0xff, 0xc3]), "a\\xFF\\xC3"],
  ["", "(no label)"],
  ["w".repeat(4000), `${"w".repeat(70)}…${"w".repeat(70)}`],
];

export async function labels_and_names_stay_text(open) {
  const calls = LABELS.map(([label], i) => ({ label, start: i * 20 * MS, wall: (20 - i) * MS, counters: [1] }));
  const path = capture("<b>&amp;", calls, { threads: { 1: MARKUP }, counters: [MARKUP] });
  const page = await open(path, "--baseline", path);
  const shown = LABELS.map(([, text]) => text);
  assert.deepEqual(await namesIn(page, "tree"), shown);
  assert.deepEqual((await namesIn(page, "baseline")).sort(), [...shown].sort());
  assert.equal(await page.title(), "<b>&amp;.pmc · pmcview");
  for (const [i, text] of shown.entries()) {
    await page.locator("#tree tbody tr").nth(i).click();
    await page.click("#detail-calls button");
    assert.equal(await textOf(page, "detail-title"), text);
    assert.equal(await page.textContent("#call b"), text);
  }
  const pairs = await pairsOf(page, "call");
  assert.deepEqual([pairs.thread, pairs[MARKUP]], [`${MARKUP} (1)`, "1"]);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1440);
}

export async function integers_keep_all_64_bits(open) {
  const [top, odd] = [2n ** 64n - 1n, 2n ** 53n + 1n];
  const calls = [
    { label: "small", start: odd - 9n, wall: 1, tag: top - 1n, counters: [3, 0] },
    { label: "large", start: odd, wall: odd + 2n, cpu: 2, tag: top, items: odd, counters: [top, odd] },
  ];
  const page = await open(capture("wide", calls, GAME));
  assert.equal(await textOf(page, "difference-title"), `What differs in tag ${top}`);
  await page.click("#detail-calls button");
  assert.deepEqual(await pairsOf(page, "call"), {
    "wall time": "9,007,199,254,740,995 ns",
    "CPU time": "2 ns",
    "time off the CPU": "9,007,199,254,740,993 ns",
    "context switches": "1",
    cycles: "18,446,744,073,709,551,615",
    instructions: "9,007,199,254,740,993",
    items: "9,007,199,254,740,993",
    tag: "18446744073709551615",
    start: "9,007,199,254,740,993 ns",
    thread: "main (1)",
  });
  await page.fill("#filter-tags", `${top - 1n}`);
  assert.deepEqual(await namesIn(page, "tree"), ["small"]);
}

export async function reads_the_same_in_german_in_the_dark_on_a_phone(open) {
  const settings = { locale: "de-DE", colorScheme: "dark", viewport: { width: 380, height: 700 } };
  const page = await open.file(writePage(capture("narrow", game(1500), GAME)), settings);
  await press(page, "tree", "audio");
  const [frame] = await rowsOf(page, "tree");
  assert.deepEqual([frame.Calls, frame.Median], ["1,500", "6.00 ms"]);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
}
