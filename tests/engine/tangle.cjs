// Seeded brackets that overlap and share times, and whether a trace viewer put each where it belongs.
//   tangle.cjs script SEED   prints the input of tests/viewer/forge.c
//   tangle.cjs check SEED    reads a viewer's rows: name, name of the slice around it, length in ns
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");

const COUNT = 20000; // several of the rounds in which pmcview sorts

/**
 * @typedef {{ id: number, thread: number, start: number, end: number, depth: number, overlaps: boolean,
 *   parent?: Bracket }} Bracket
 * @param {number} seed
 * @returns {Bracket[]} in the order of their ends
 */
function simulate(seed) {
  const below = (/** @type {number} */ limit) => (seed = (seed * 48271) % 2147483647) % limit;
  // One thread has Windows' clock, and one has been running for an hour.
  const threads = [
    [100, 0],
    [7, 3],
    [13, 3.6e12],
  ].map(([tick, now]) => ({ tick, now, open: /** @type {Bracket[]} */ ([]) }));
  /** @type {Bracket[]} */
  const ended = [];
  for (let id = 0; ended.length < COUNT;) {
    const number = below(threads.length);
    const thread = threads[number];
    const { open } = thread;
    thread.now += below(2) * thread.tick * (1 + below(40));
    if (id < COUNT && below(8) >= open.length) {
      open.push({ id: ++id, thread: number + 1, start: thread.now, end: 0, depth: 0, overlaps: false });
    } else if (open.length) {
      // The first bracket of thread 2 lasts the whole run.
      const place = below(10) ? open.length - 1 : below(open.length);
      if (number === 1 && place === 0 && (id < COUNT || open.length > 1)) continue;
      if (place < open.length - 1) for (const bracket of open.slice(place)) bracket.overlaps = true;
      const [bracket] = open.splice(place, 1);
      if (thread.now === bracket.start) thread.now += thread.tick;
      ended.push(Object.assign(bracket, { end: thread.now, depth: place, parent: open[place - 1] }));
    }
  }
  return ended;
}

const [command, seed] = process.argv.slice(2);
const brackets = simulate(Number(seed));
if (command === "script") {
  const lines = brackets.map(
    ({ id, thread, start, end, depth, parent }) =>
      `result b${id} id=${id} thread=${thread} start=${start} wall=${end - start} depth=${depth} parent=${parent?.id ?? 0}`,
  );
  console.log(lines.join("\n"));
} else {
  const rows = readFileSync(0, "utf8").trimEnd().split("\n");
  const named = new Map(brackets.map((bracket) => [`b${bracket.id}`, bracket]));
  const unseen = new Set(named.keys());
  for (const row of rows) {
    const [name, outerName, length] = row.split("\t");
    const [bracket, outer] = [named.get(name), named.get(outerName)];
    assert.ok(bracket && unseen.delete(name), `unknown or repeated: ${row}`);
    assert.ok(Math.abs(bracket.end - bracket.start - Number(length)) <= 1, `wrong length: ${row}`);
    assert.ok(!outer || (outer.start <= bracket.start && bracket.end <= outer.end), `not inside: ${row}`);
    // Two that overlap by no time at all are nested, and either may hold what is inside both.
    const { parent } = bracket;
    const isTie =
      outer?.overlaps && (outer.start === bracket.start || outer.end === bracket.end || outer.start === parent?.start);
    assert.ok(bracket.overlaps || outer === parent || isTie, `not under b${parent?.id}: ${row}`);
  }
  assert.deepEqual([...unseen], []);
}
