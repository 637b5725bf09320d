// Captures of the examples, against what pmcview's other outputs say of them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { csvOf, namesIn, pairsOf, pmcview, press, rowNamed, rowsOf, textOf, writePage } from "./browser.js";
import { OUT } from "./captures.js";

function record(program, ...words) {
  const path = join(OUT, `${program}.pmc`);
  execFileSync(join(OUT, program), [...words, "--capture", path], { stdio: "pipe" });
  return path;
}

const NO_SAMPLING = "this machine refuses sampling";
const lacksSamples = (path) => pmcview(path, "--hot", "*").stderr.includes("has no samples");

export async function the_game_agrees_with_its_csv(open) {
  const path = record("game", "--frames", "120");
  const results = csvOf(path);
  const frames = results.filter(({ label, status }) => label === "frame" && status === "OK");
  const worst = frames.reduce((a, b) => (Number(b.wall_ns) > Number(a.wall_ns) ? b : a));

  const page = await open(path);
  assert.equal(await textOf(page, "difference-title"), `What differs in frame ${worst.tag}`);
  const shown = {};
  for (const row of await rowsOf(page, "tree"))
    shown[row.name] = (shown[row.name] ?? 0) + Number(row.Calls.replaceAll(",", ""));
  const expected = {};
  for (const { label } of results.filter(({ status }) => status === "OK")) expected[label] = (expected[label] ?? 0) + 1;
  assert.deepEqual(shown, expected);
  await press(page, "tree", "frame");
  await page.click("#detail-calls button");
  assert.equal((await pairsOf(page, "call"))["wall time"].replace(/\D/g, ""), worst.wall_ns);
}

export async function the_lock_hog_has_the_terminals_hot_spots(open) {
  const path = record("lock_hog", "--requests", "150");
  const terminal = pmcview(path, "--hot", "lock_held");
  if (lacksSamples(path)) return NO_SAMPLING;
  const page = await open(path);
  await press(page, "tree", "lock_held");
  const inside = await namesIn(page, "hot-functions");
  assert.equal(inside[0], "scan_table");
  const { Share } = await rowNamed(page, "hot-functions", "scan_table");
  assert.match(terminal.stdout.match(/.*scan_table.*/)[0], new RegExp(Share));
  assert.match((await namesIn(page, "hot-lines"))[0], /^lock_hog\.c:\d+$/);
  await press(page, "tree", "request");
  assert.ok(!inside.includes((await namesIn(page, "hot-functions"))[0]));
}

export async function the_flame_graph_has_the_folded_stacks(open) {
  const path = record("two_callers");
  if (lacksSamples(path)) return NO_SAMPLING;
  const stdout = pmcview(path, "--label", "work", "--folded", "-").stdout.replaceAll("_[k]", "");
  const page = await open(path);
  await press(page, "tree", "work");
  const drawn = () =>
    page.$$eval("#flame button", (bars) => {
      const pathOf = (column) =>
        column.parentElement.id === "flame"
          ? []
          : [...pathOf(column.parentElement.parentElement), column.firstChild.textContent];
      return bars.map((bar) => ({
        path: pathOf(bar.parentElement).join(";"),
        samples: Number(/: ([\d,]+) sample/.exec(bar.title)[1].replaceAll(",", "")),
        width: bar.getBoundingClientRect().width,
        isCut: bar.className === "cut",
      }));
    });
  const folded = stdout.split("\n").flatMap((line) => (/^(.*) (\d+)$/.exec(line) ? [/^(.*) (\d+)$/.exec(line)] : []));
  const under = (start) =>
    folded.reduce((sum, [, stack, count]) => sum + (`${stack};`.startsWith(`${start};`) ? Number(count) : 0), 0);
  const [all, ...bars] = await drawn();
  for (const { path: start, samples, width, isCut } of bars) {
    assert.equal(samples, under(start), start);
    assert.ok(Math.abs(width / all.width - samples / all.samples) < 0.005, start);
    assert.equal(isCut, start === "(stack cut)");
  }
  for (const end of ["often;spin", "seldom;spin", "(stack cut)"])
    assert.ok(
      bars.some((bar) => bar.path.endsWith(end)),
      end,
    );
  assert.match(await textOf(page, "flame-key"), /outer callers are not known/);
  assert.match((await rowNamed(page, "hot-functions", "often")).Total, /^≥ \d/);

  await page
    .getByRole("button", { name: /^seldom: / })
    .first()
    .click();
  await page.reload();
  await page.waitForSelector("#flame button");
  const widened = await drawn();
  assert.equal(widened.find((bar) => bar.path.endsWith("seldom")).width, widened[0].width);
  assert.ok(!widened.some((bar) => bar.path.includes("often")));
}

export async function a_hot_lines_number_is_in_sight_at_1280_pixels(open) {
  const path = record("two_callers");
  if (lacksSamples(path)) return NO_SAMPLING;
  const page = await open.file(writePage(path), { viewport: { width: 1280, height: 720 } });
  const place = page.locator("#hot-lines .place").first();
  assert.match(await place.textContent(), /^a_source_file_.*\.c:\d{5}$/);
  const overhang = await place.evaluate((element) => {
    const number = new Range();
    number.selectNode(element.lastChild);
    return number.getBoundingClientRect().right - element.closest("td").getBoundingClientRect().right;
  });
  assert.ok(overhang <= 0, `${overhang}`);
}

export async function another_label_has_a_fresh_flame_graph_and_its_own_notes(open) {
  const path = record("two_callers");
  if (lacksSamples(path)) return NO_SAMPLING;
  const page = await open(path);
  const seldom = page.getByRole("button", { name: /^seldom: / }).first();
  await press(page, "tree", "work");
  assert.match(await textOf(page, "hot-notes"), /The stack is cut in two_callers, where they go on past/);
  await seldom.click();
  assert.match(await textOf(page, "flame-key"), /^Zoomed to seldom: \d+ of \d+ samples/);
  await press(page, "flame-key", "Show all");
  assert.doesNotMatch(await textOf(page, "flame-key"), /Zoomed/);

  await seldom.click();
  await press(page, "tree", "shallow");
  assert.doesNotMatch(await textOf(page, "flame-key"), /Zoomed/);
  assert.match(await textOf(page, "flame"), /often/);
  assert.doesNotMatch(await textOf(page, "hot-notes"), /go on past/);
  const { stdout } = pmcview(path, "--hot", "shallow");
  for (const name of ["often", "helper, inlined in seldom"]) {
    const { Share, Samples } = await rowNamed(page, "hot-callers", name);
    assert.match(stdout, new RegExp(`from +${Share} +${Samples} +${name}`));
  }
}
