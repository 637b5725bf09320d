// The view is in the address.
import assert from "node:assert/strict";
import { clickAt, painted, pairsOf, pointIn, press, textOf, writePage } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const sampled = () => capture("address", game(20), { ...GAME, samples: [[1, 2 * MS, 0x10]] });

/** All that the page shows, as text. */
async function viewOf(page) {
  await page.waitForSelector("#page");
  await painted(page);
  return page.evaluate(() => [
    document.body.innerText,
    ...[...document.querySelectorAll("input, select")].map(({ value, checked }) => `${value} ${checked}`),
    ...[...document.querySelectorAll('.selected, [aria-pressed="true"]')].map(({ textContent }) => textContent),
  ]);
}

export async function reload_a_shared_link_and_back_all_keep_the_view(open) {
  const page = await open(sampled());
  const steps = [
    () => page.selectOption("#measure", "cycles"),
    () => clickAt(page, "frames-chart", 0.52, 60, 54),
    () => press(page, "tree", "physics"),
    () => page.click("#detail-calls button"),
    () => press(page, "timeline", "Zoom out"),
    () => press(page, "tree", "Labels inside frame"),
    () => press(page, "tree", "Self"),
    () => press(page, "tree", "Flat"),
    () => page.selectOption("#hot-scope", "frame"),
    () => page.locator("#filter-tags").pressSequentially("100-105,110"),
    () => page.locator("#filter-label").pressSequentially("a*&#%"),
    () => page.selectOption("#filter-thread", "worker"),
    () => page.selectOption("#frames-source", "tag"),
  ];
  const views = [await viewOf(page)];
  for (const step of steps) {
    await step();
    await page.mouse.move(0, 0);
    views.push(await viewOf(page));
    assert.notDeepEqual(views.at(-1), views.at(-2), `${step}`);
  }
  assert.deepEqual(await viewOf(await open.file(page.url())), views.at(-1));
  await page.reload();
  assert.deepEqual(await viewOf(page), views.pop());
  for (const view of views.reverse()) {
    await page.goBack();
    assert.deepEqual(await viewOf(page), view);
  }
}

export async function a_drag_is_one_step_back(open) {
  const page = await open(sampled());
  const before = await textOf(page, "timeline-span");
  await page.hover("#frames-chart", await pointIn(page, "frames-chart", 0.2, 60));
  await page.mouse.down();
  await page.mouse.move(1200, 150, { steps: 10 });
  await page.mouse.up();
  const after = await textOf(page, "timeline-span");
  assert.notEqual(after, before);
  await page.goBack();
  assert.equal(await textOf(page, "timeline-span"), before);
  await page.goForward();
  assert.equal(await textOf(page, "timeline-span"), after);
}

export async function an_address_that_fits_another_capture_still_opens(open) {
  const first = await open(sampled());
  const odd =
    "#measure=gone&frames=x&frame=9999&call=1e9&view=NaN_1&node=[&folded=77_x&sort=__proto__&layout=3&hotScope=no&thread=x&scroll=-1";
  const page = await open.file(first.url() + odd);
  assert.equal(await textOf(page, "tree-body"), await textOf(first, "tree-body"));
  assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/);
}

export async function reload_and_back_keep_the_same_lanes_in_view(open) {
  const calls = Array.from({ length: 60 }, (_, i) => ({ label: "x", thread: i + 1, start: 0, wall: MS + i }));
  const page = await open.file(writePage(capture("lanes", calls)), { viewport: { width: 1280, height: 720 } });
  const scrolled = () => painted(page).then(() => page.$eval("#timeline-scroll", ({ scrollTop }) => scrollTop));
  await page.$eval("#timeline-scroll", (scroller) => (scroller.scrollTop = 700));
  await page.waitForURL(/scroll=700/);
  await page.click("#detail-calls button");
  const atWorst = await scrolled();
  assert.ok(atWorst > 2000, `${atWorst}`);
  await page.goBack();
  assert.equal(await scrolled(), 700);
  await page.evaluate(() => scrollTo(0, 150));
  await painted(page);
  await page.reload();
  await page.waitForSelector("#tree-body table");
  assert.equal(await scrolled(), 700);
  await page.waitForFunction(() => scrollY === 150, null, { timeout: 20_000 });
  await page.goForward();
  assert.equal(await scrolled(), atWorst);
}

export async function a_new_capture_keeps_the_thread_by_name_or_says_why_not(open) {
  const rewrite = (id, name) => {
    const calls = game(20, (tag) => ({ audio: { thread: id, wall: tag === 100 + id ? 3 * MS : MS } }));
    return writePage(capture("again", calls, { ...GAME, threads: { 1: "main", [id]: name } }));
  };
  const page = await open.file(rewrite(2, "worker"));
  const reload = () => page.reload().then(() => page.waitForSelector("#tree-body table"));
  await page.selectOption("#filter-thread", "worker");
  await page.click("#detail-calls button");
  await reload();
  assert.equal((await pairsOf(page, "call")).thread, "worker (2)");
  assert.equal(await page.isVisible("#new-capture"), false);

  rewrite(12, "worker");
  await reload();
  assert.equal(await textOf(page, "filter-outcome"), "Showing 20 of 80 calls");
  assert.equal(await textOf(page, "difference-title"), "What differs in frame 112");
  assert.match(await textOf(page, "call"), /^Click a call/);
  assert.ok(await page.isVisible("#new-capture"));

  rewrite(12, "mixer");
  await reload();
  assert.match(await textOf(page, "filter-outcome"), /no thread “worker”/);
}
