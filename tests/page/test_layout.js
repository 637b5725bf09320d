// Everything is readable on a small screen.
import assert from "node:assert/strict";
import { noteWriting, press, writePage } from "./browser.js";
import { LOST, MS, capture, game } from "./captures.js";
import { splitScope } from "./summary.js";

const SOLVER = "btSequentialImpulseConstraintSolver::solveGroupCacheFriendly";
const COUNTERS = ["cycles", "instructions", "branches", "branch-misses", "cache-misses", "L1-dcache-load-misses"];

/** It has every column, six long counts a call, and C++ names that differ only in the middle. */
function crowded(name, wall) {
  const counters = COUNTERS.map(() => 123_456_789_012);
  const vary = (tag) => ({
    frame: { counters },
    physics: { label: `${SOLVER}Setup<btRigidBody>`, wall, counters },
    render: { label: `${SOLVER}Finish<btRigidBody>`, counters },
    audio: { status: tag === 110 ? LOST : 0, counters },
  });
  return capture(name, game(1200, vary), { counters: COUNTERS });
}

/** Runs in the page. Returns the texts that reach past a box that would cut them off at its side, or past the call's. */
function textsCutOff() {
  const texts = document.createTreeWalker(document.getElementById("panels"), NodeFilter.SHOW_TEXT);
  const cut = [];
  while (texts.nextNode()) {
    const range = new Range();
    range.selectNode(texts.currentNode);
    const { right, bottom } = range.getBoundingClientRect();
    for (let box = texts.currentNode.parentElement; box; box = box.parentElement) {
      const edge = box.getBoundingClientRect();
      const isBox = getComputedStyle(box).overflowX !== "visible" || box.matches("tr:not(.long) > td, section, #call");
      if (isBox && (right > edge.right + 1 || (box.id === "call" && bottom > edge.bottom)))
        cut.push(texts.currentNode.data);
    }
  }
  return cut;
}

export async function nothing_is_cut_off_at_1280_by_720(open) {
  const path = writePage(crowded("crowded", 6 * MS), "--baseline", crowded("crowded_before", 2 * MS));
  const page = await open.file(path, { viewport: { width: 1280, height: 720 } });
  await press(page, "tree", `${SOLVER}Setup<btRigidBody>`);
  await page.click("#detail-calls button");
  assert.equal(await page.locator("#tree th").count(), 10);
  assert.deepEqual(await page.evaluate(textsCutOff), []);

  const written = await noteWriting(page, "timeline-chart");
  await press(page, "timeline", "Zoom out");
  assert.ok((await written()).some((text) => text.startsWith("solveGroupCacheFriendlySetup")));
}

export function a_names_scope_ends_at_its_last_outer_separator() {
  const names = [
    ["", "main"],
    ["a::b::", "c"],
    ["Pool<std::string>::", "take<a::b>"],
    ["", "f(std::vector<int>)"],
    ["", "odd::"],
  ];
  for (const parts of names) assert.deepEqual(splitScope(parts.join("")), parts);
}
