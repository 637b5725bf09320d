// Captures of the examples, against what pmcview's other outputs say of them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { namesIn, pairsOf, pmcview, press, rowNamed, rowsOf, textOf } from "./browser.js";
import { OUT } from "./captures.js";

function record(program, ...words) {
  const path = join(OUT, `${program}.pmc`);
  execFileSync(join(OUT, program), [...words, "--capture", path], { stdio: "pipe" });
  return path;
}

export async function the_game_agrees_with_its_csv(open) {
  const path = record("game", "--frames", "120");
  const [head, ...lines] = pmcview(path, "--csv", "-")
    .stdout.trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  const results = lines.map((cells) => Object.fromEntries(head.map((name, i) => [name, cells[i]])));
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
  if (terminal.stderr.includes("has no samples")) return "this machine refuses sampling";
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
