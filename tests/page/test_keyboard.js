// The page without a mouse.
import assert from "node:assert/strict";
import { namesIn, textOf } from "./browser.js";
import { GAME, MS, capture, game } from "./captures.js";

const keys = () =>
  capture(
    "keyboard",
    game(20, (tag) => tag === 105 && { render: { wall: 9 * MS } }),
    GAME,
  );
const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

async function pressAll(page, ...names) {
  for (const name of names) await page.keyboard.press(name);
}

export async function arrows_move_and_fold_in_the_tree(open) {
  const page = await open(keys());
  await pressAll(page, "Tab", "Enter");
  const steps = [
    ["ArrowDown", "physics", 4],
    ["ArrowLeft", "frame", 4],
    ["ArrowLeft", "frame", 2],
    ["ArrowDown", "audio", 2],
    ["Home", "frame", 2],
    ["ArrowRight", "frame", 4],
    ["End", "audio", 4],
    ["ArrowUp", "physics", 4],
  ];
  assert.equal(await focused(page), "render");
  for (const [key, label, rows] of steps) {
    await page.keyboard.press(key);
    const got = [await focused(page), await textOf(page, "detail-title"), (await namesIn(page, "tree")).length];
    assert.deepEqual(got, [label, label, rows], key);
  }
}

export async function a_table_is_one_stop_for_tab(open) {
  const page = await open(keys());
  await pressAll(page, "Tab", "Enter", "Tab");
  assert.equal(await focused(page), "detail-frames");
}

export async function the_focus_follows_the_action(open) {
  const page = await open(keys(), "--baseline", capture("keyboard_before", game(20), GAME));
  await page.focus("#detail-calls button");
  await page.keyboard.press("Enter");
  assert.equal(await focused(page), "timeline-chart");
  await page.locator("#baseline").getByRole("button", { name: "audio" }).first().press("Enter");
  assert.equal(await page.locator("#tree-body :focus").textContent(), "audio");
  await page.fill("#filter-label", "render");
  await page.press("#filter-clear", "Enter");
  assert.equal(await focused(page), "filter-label");
}

/** Headless Chromium has no shortcut for Back, so this checks that the page does not take the key. */
export async function alt_left_is_left_to_the_browser(open) {
  const page = await open(keys());
  await page.evaluate(() => addEventListener("keydown", (event) => (window.wasTaken = event.defaultPrevented)));
  for (const selector of ["#frames-chart", "#timeline-chart", "#tree .selected button:not(.fold)", "#zoom-in"])
    for (const key of ["Alt+ArrowLeft", "ArrowLeft"]) {
      await page.press(selector, key);
      assert.equal(await page.evaluate(() => window.wasTaken), key === "ArrowLeft", `${key} in ${selector}`);
    }
}
