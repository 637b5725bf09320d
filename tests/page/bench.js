// Times a large page beside one a tenth its size. A step ends when the browser has drawn its outcome.
import { rmSync, statSync } from "node:fs";
import { launch, openPage, writePage } from "./browser.js";
import { CROWD, capture, crowd } from "./captures.js";

const REPEATS = 7;

/** Runs in the page. Returns each step's median in milliseconds. */
async function timeSteps(repeats) {
  const { state, update } = await import("query/state.js");
  const { selectFrame, selectWorst, viewOf } = await import("query/selection.js");
  const { extent } = await import("data/calls.js");
  const { measures } = await import("data/measures.js");
  const { nodes } = await import("data/tree.js");
  const type = (id, text) =>
    Object.assign(document.getElementById(id), { value: text }).dispatchEvent(new Event("input"));
  const steps = {
    "select a frame": (i) => selectFrame((i * 11) % state.frames.length),
    "draw the whole timeline": (i) => update({ view: viewOf(extent.from + i, extent.to) }),
    "select a label": (i) => update({ node: nodes.filter(({ name }) => name.startsWith("job")).at(-1 - i) }),
    search: (i) => type("filter-label", i % 2 ? "job" : ""),
    "change the measure": () =>
      selectWorst({ measure: measures[(measures.indexOf(state.measure) + 1) % measures.length] }),
    "filter by tag": (i) => type("filter-tags", `${i}-`),
  };
  const medians = {};
  for (const [name, step] of Object.entries(steps)) {
    const times = [];
    for (let i = 0; i < repeats; i++) {
      const start = performance.now();
      step(i);
      await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
      times.push(performance.now() - start);
    }
    medians[`${name}, ms`] = times.sort((a, b) => a - b)[repeats >> 1];
  }
  return medians;
}

async function measure(browser, results) {
  const source = capture("bench", crowd(results), CROWD);
  const start = performance.now();
  const path = writePage(source);
  const written = performance.now();
  const troubles = [];
  const page = await openPage(browser, path, troubles);
  const figures = {
    "page, MB": statSync(path).size / 1e6,
    "write it, ms": written - start,
    "open it, ms": await page.evaluate(() => performance.now()),
    ...(await page.evaluate(timeSteps, REPEATS)),
  };
  await page.close();
  [source, path].forEach((file) => rmSync(file));
  if (troubles.length) throw new Error(troubles.join("\n"));
  return figures;
}

const results = Number(process.argv[2] ?? 1_000_000);
const browser = await launch();
await measure(browser, 2000); // a browser's first page is slow
const [small, large] = [await measure(browser, results / 10), await measure(browser, results)];
await browser.close();

const print = (name, ...cells) => console.log(name.padEnd(30) + cells.map((cell) => `${cell}`.padStart(10)).join(""));
print("results", results / 10, results, "ratio");
for (const name of Object.keys(large))
  print(name, small[name].toFixed(0), large[name].toFixed(0), (large[name] / small[name]).toFixed(1));
