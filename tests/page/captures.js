// Made-up captures, whose right answers are known.
import { execFileSync } from "node:child_process";
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";

export const OUT = process.env.OUT;
export const [OK, LOST, PARTIAL, EXPIRED, MISUSE, LIMIT, OFF] = [0, 2, 3, 4, 5, 6, 7];
export const [RING_FULL, TOO_MANY_OPEN, NEVER_ENDED, STILL_OPEN, PAUSED] = [1, 2, 9, 10, 15];
export const [OVERLAPS, LOST_CHILD, SUSPENDED] = [1, 2, 4];
export const [BLOCKED, PREEMPTED, RESUMED, WOKEN, WAITS_LOST, THREAD_STARTED] = [3, 4, 5, 6, 8, 9];
export const [FRAME, PLOT, MESSAGE, MARKS_LOST, HITCH, KEPT] = [11, 12, 13, 14, 15, 16];
export const [HAS_WAITS, HAS_WAIT_CAUSES] = [1, 2];
export const [US, MS] = [1e3, 1e6];

const hex = (text) => `x${Buffer.from(text).toString("hex")}`;

const eventLine = ([kind, thread, time, other = 0, reason = 0, count = 0, span = 0, value = 0, text = ""]) =>
  `E ${[kind, thread, time, other, reason, count, span, value, hex(text)].join(" ")}\n`;

/**
 * Writes NAME.pmc and returns its path. A bracket has a label, start and wall, and may have children, thread, status,
 * cause, flags, cpu (null for unknown), tag, items, counters, id, parent and depth. A sample is [thread, time, address, doubt,
 * isKernel]. An event is [kind, thread, time, other, reason, count, span, value, text].
 */
export function capture(name, brackets, settings = {}) {
  const { counters = [], threads = {}, samples = [], events = [], has = 0, emptyNs = 0, message = "" } = settings;
  const path = join(OUT, `${name}.pmc`);
  const script = openSync(`${path}.txt`, "w");
  let lines = Object.entries(threads).map(([id, text]) => `T ${id} ${hex(text)}\n`);
  lines.unshift(`I ${emptyNs} ${has} ${hex(message)}\n`);
  let lastId = 0;

  function add(bracket, thread, depth, parent) {
    const {
      label,
      start,
      wall,
      cpu = wall,
      status = OK,
      cause = 0,
      flags = 0,
      tag = 0,
      items = 0,
      id = ++lastId,
    } = bracket;
    for (const child of bracket.children ?? []) add(child, child.thread ?? thread, depth + 1, id);
    const times = `${start} ${wall} ${cpu ?? 0} ${cpu === null ? 0 : 1} ${cpu !== null && cpu < wall ? 1 : 0}`;
    const counts = (bracket.counters ?? []).join(" ");
    lines.push(
      `R ${hex(label)} ${thread} ${status} ${cause} ${flags} ${depth} ${id} ${parent} ${times} ${tag} ${items} ${counts}\n`,
    );
  }
  for (const bracket of brackets) {
    add(bracket, bracket.thread ?? 1, bracket.depth ?? (bracket.parent ? 1 : 0), bracket.parent ?? 0);
    if (lines.length < 4096) continue;
    writeSync(script, lines.join(""));
    lines = [];
  }
  lines = lines.concat(events.map(eventLine));
  writeSync(script, lines.concat(samples.map((sample) => `S ${sample.join(" ")}\n`)).join(""));
  closeSync(script);

  const input = openSync(`${path}.txt`, "r");
  execFileSync(join(OUT, "make_capture"), [path, ...counters], { stdio: [input, "inherit", "inherit"] });
  closeSync(input);
  rmSync(`${path}.txt`);
  return path;
}

export const GAME = { counters: ["cycles", "instructions"], threads: { 1: "main", 2: "worker" } };

/**
 * Frames every 16 ms, tagged from 100. Each has 1 ms of its own, then physics for 2 ms and render for 3 ms, beside 1 ms
 * of audio on the worker. vary(number) may give fields to change in each.
 */
export function* game(frames, vary = () => ({}), top = "frame") {
  const work = (label, start, wall, changes) => {
    const bracket = { label, start, wall, ...changes };
    const cycles = 2 * (bracket.cpu ?? bracket.wall);
    return { counters: bracket.status ? [0, 0] : [cycles, 2 * cycles], ...bracket };
  };
  for (let tag = 100; tag < 100 + frames; tag++) {
    const changes = vary(tag) ?? {};
    const start = (tag - 100) * 16 * MS;
    const physics = work("physics", start + MS, 2 * MS, { items: 50, ...changes.physics });
    const render = work("render", physics.start + physics.wall, 3 * MS, changes.render);
    const cpu = MS + (physics.cpu ?? physics.wall) + (render.cpu ?? render.wall);
    yield work(top, start, MS + physics.wall + render.wall, {
      cpu,
      tag,
      children: [physics, render],
      ...changes.frame,
    });
    yield work("audio", start + MS, MS, { thread: 2, tag, ...changes.audio });
  }
}

export const CROWD = { counters: ["cycles", "instructions", "branches", "branch-misses"] };

/** 100 results a frame on 8 threads, of seeded random lengths. The last frame but ten has a spike in "job 3". */
export function* crowd(results) {
  let seed = 1;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const work = (label, start, wall, more) => {
    const counters = [3 * wall + random(wall), 5 * wall + random(wall), wall + random(wall), random(wall) >> 5];
    return { label, start, wall, cpu: wall - random(wall >> 3), items: random(500), counters, ...more };
  };
  const frames = results / 100;
  for (let tag = 0; tag < frames; tag++) {
    const start = tag * 16 * MS;
    const spike = tag === frames - 10 ? 5 * MS : 0;
    const jobs = (count, extra) =>
      Array.from({ length: count }, (_, i) =>
        work(
          `job ${i}`,
          start + i * 400 * US + (i > 3 ? extra : 0),
          100 * US + random(200 * US) + (i === 3 ? extra : 0),
        ),
      );
    yield work("frame", start, 9 * MS + random(MS) + spike, { tag, children: jobs(22, spike) });
    for (let thread = 2; thread <= 8; thread++)
      yield work("batch", start, 4 * MS, { thread, tag, children: jobs(10, 0) });
  }
}
