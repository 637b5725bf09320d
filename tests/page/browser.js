// Opens pmcview's pages in headless Chromium, reads them as a user would, and runs tests on them.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { OUT } from "./captures.js";

const FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS });

export const pmcview = (...words) => spawnSync(join(OUT, "pmcview"), words, { encoding: "utf8", maxBuffer: 1 << 28 });

/** What pmcview writes with --csv, by column. No cell may hold a comma. */
export function csvOf(...words) {
  const { stdout } = pmcview(...words, "--csv", "-");
  const [head, ...lines] = stdout
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  return lines.map((cells) => Object.fromEntries(head.map((name, i) => [name, cells[i]])));
}

/** Writes the page of pmcview's arguments, and returns its path. */
export function writePage(...words) {
  const path = words[0].replace(/\.pmc$/, ".html");
  const { status, stderr } = pmcview(...words, "--html", path);
  assert.ok(status === 0 || (status === 1 && words.includes("--fail-over")), stderr);
  return path;
}

/** Takes a path or an address. Any error, dialog or request beyond the page's own file is added to troubles. */
export async function openPage(browser, path, troubles, settings = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, offline: true, ...settings });
  const url = path.startsWith("file:") ? path : pathToFileURL(path).href;
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => troubles.push(error.stack.slice(0, 300)));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("dialog", (dialog) => troubles.push(dialog.message()) && dialog.dismiss());
  page.on(
    "request",
    (request) =>
      request.url().split("#")[0] === url.split("#")[0] ||
      request.url().startsWith("data:") ||
      troubles.push(request.url()),
  );
  await page.goto(url);
  await page.waitForFunction(() => !document.getElementById("loading")?.textContent.startsWith("Loading"));
  troubles.push(...(await page.locator("#loading").allTextContents()));
  await painted(page);
  return page;
}

export const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

export const textOf = (page, id) => page.locator(`#${id}`).textContent();

/** The rows of the first table in an element, by their headings. The first column's button is also under "name". */
export const rowsOf = (page, id) =>
  page.evaluate((selector) => {
    const [head, ...rows] = document.querySelector(selector)?.rows ?? [];
    return rows.map((row) => ({
      name: (row.querySelector("button:not(.fold)") ?? row.cells[0]).textContent,
      clues: row.querySelector(".clues")?.textContent,
      ...Object.fromEntries([...row.cells].map((cell, i) => [head.cells[i].textContent, cell.textContent])),
    }));
  }, `#${id} table`);

export const namesIn = async (page, id) => (await rowsOf(page, id)).map(({ name }) => name);

export const rowNamed = async (page, id, wanted) => (await rowsOf(page, id)).find(({ name }) => name === wanted);

/** The findings of "What differs", each as "+1.00 ms sentence". */
export const answerOf = (page) =>
  page.$$eval("#difference .finding", (items) =>
    items.map((item) => `${item.firstChild.textContent} ${item.lastChild.textContent}`),
  );

export const pairsOf = (page, id) =>
  page.$$eval(`#${id} dt`, (terms) =>
    Object.fromEntries(terms.map((dt) => [dt.textContent, dt.nextSibling.textContent])),
  );

export const press = (page, id, name) =>
  page.locator(`#${id}`).getByRole("button", { name, exact: true }).first().click();

/** A position in an element, from the share of its width past a margin, and pixels down. */
export async function pointIn(page, id, share, y, margin = 0) {
  const { width } = await page.locator(`#${id}`).boundingBox();
  return { position: { x: margin + share * (width - margin), y } };
}

export const clickAt = async (page, id, ...where) => page.click(`#${id}`, await pointIn(page, id, ...where));

/** A canvas's pixels as rows of "r,g,b,a". */
export async function pixelsOf(page, id, top, height) {
  await painted(page);
  const bytes = await page.$eval(
    `#${id}`,
    (canvas, [y, rows]) => {
      // From a copy, because Chromium warns of a canvas that is read often.
      const pen = new OffscreenCanvas(canvas.width, rows).getContext("2d");
      pen.drawImage(canvas, 0, -y);
      return [...pen.getImageData(0, 0, canvas.width, rows).data].join();
    },
    [top, height],
  );
  const pixels = bytes.match(/\d+,\d+,\d+,\d+/g);
  const width = pixels.length / height;
  return Array.from({ length: height }, (_, y) => pixels.slice(y * width, (y + 1) * width));
}

/** Starts to note the texts that a canvas writes. The function returned gives those since its last call. */
export async function noteWriting(page, id) {
  await page.$eval(`#${id}`, (canvas) => {
    const pen = canvas.getContext("2d");
    const { fillText } = pen;
    canvas.written = [];
    pen.fillText = (text, ...rest) => canvas.written.push(text) && fillText.call(pen, text, ...rest);
  });
  return () => painted(page).then(() => page.$eval(`#${id}`, (canvas) => canvas.written.splice(0)));
}

export const RED = "209,36,53,255";

/** Runs tests, each given a function that opens the page of pmcview's arguments. */
export async function runTests(topics) {
  const browser = await launch();
  for (const [topic, tests] of Object.entries(topics))
    for (const [name, test] of Object.entries(tests)) {
      const troubles = [];
      const open = (...words) => openPage(browser, writePage(...words), troubles);
      open.file = (path, settings, noted = troubles) => openPage(browser, path, noted, settings);
      try {
        const skipped = await test(open);
        assert.deepEqual(troubles, []);
        console.log(skipped ? `skip ${topic}/${name}: ${skipped}` : `ok ${topic}/${name}`);
      } catch (error) {
        console.log([error.stack, ...troubles].join("\n").replace(/^/gm, "  "));
        console.log(`FAIL ${topic}/${name}`);
        process.exitCode = 1;
      }
      await Promise.all(browser.contexts().map((context) => context.close()));
    }
  await browser.close();
}
