// The view is in the address.
import assert from "node:assert/strict";
import { clickAt, painted, pointIn, press, textOf } from "./browser.js";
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
    () => page.locator("#search").pressSequentially("a*&#%"),
    () => page.selectOption("#filter-thread", "worker (2)"),
    () => page.selectOption("#frames-source", "Each tag"),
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
    "#measure=gone&frames=x&frame=9999&call=1e9&view=NaN_1&node=[&folded=77_x&sort=__proto__&layout=3&hotScope=no&thread=x";
  const page = await open.file(first.url() + odd);
  assert.equal(await textOf(page, "tree-body"), await textOf(first, "tree-body"));
  assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/);
}
