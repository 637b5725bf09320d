// Counts the samples that fell inside given calls: by stack, function, source line and address.

import { entry, firstWhere, groupRows, sortRows } from "lib/arrays.js";
import { OFF, SUSPENDED, about, begin, end, fileOf, fileShifts, flags, status, thread } from "data/capture.js";
import { readTable } from "lib/columns.js";

const [timeColumn, threadColumn, stackColumn] = readTable("samples", about.samples, 3);
const sampleThread = new Int32Array(threadColumn.values);
const time = timeColumn.values.map((ns, sample) => ns + fileShifts[about.threads[sampleThread[sample]].file]);
const samplesOfThread = groupRows(sampleThread, about.threads.length);
const byThread = about.threads.map((_, index) => sortRows(samplesOfThread(index), time));

const [firstStep, depth, isCut, hasGap] = readTable("stacks", about.stacks, 4).map(({ values }) => values);
const steps = new Uint32Array(readTable("steps", about.steps, 1)[0].values);
/** Innermost first. @param {number} stack */
const sitesOf = (stack) => steps.subarray(firstStep[stack], firstStep[stack] + depth[stack]);

/** Tells a site's function from every other. */
const functionKeys = about.sites.map((site) => `${site.function} · ${site.module}`);

/**
 * How many samples each stack has in the calls. One that is in several counts once. A call that was suspended has
 * none, as they may be another fiber's.
 * @param {Iterable<number>} calls @param {import("query/filter.js").Filter} filter
 */
export function countStacks(calls, filter) {
  const isCounted = new Uint8Array(about.samples);
  const counts = new Uint32Array(about.stacks);
  let suspended = 0;
  for (const row of calls) {
    if (flags[row] & SUSPENDED) {
      suspended++;
      continue;
    }
    const samples = byThread[thread[row]];
    const isOpen = status[row] === OFF;
    let i = firstWhere(samples.length, (at) => time[samples[at]] >= begin[row]);
    for (; i < samples.length && (isOpen || time[samples[i]] < end[row]); i++) {
      const at = time[samples[i]];
      if (isOpen && !(filter.isInTime(fileOf(row), at, at) && filter.isDuring(at, at + 1))) continue;
      if (!isCounted[samples[i]]) counts[stackColumn.values[samples[i]]]++;
      isCounted[samples[i]] = 1;
    }
  }
  const stacks = [...counts.keys()]
    .filter((stack) => counts[stack])
    .map((stack) => ({ stack, samples: counts[stack] }));
  return { stacks, suspended };
}

/**
 * @typedef {{ stack: number, samples: number }[]} Stacks
 * @typedef {import("data/capture.js").Site} Site
 * @typedef {{ site: Site, samples: number }} Spot
 * @typedef {object} HotFunction
 * @property {string} key
 * @property {Site} site one of its own
 * @property {number} samples in its own code
 * @property {Map<number, Spot>} spots where those were, by site
 * @property {number} total with all that it called
 * @property {number} inCutStacks of the total
 * @typedef {{ key: string, name: string, samples: number, children: Map<string, Flame> }} Flame
 */

/** @param {{ samples: number }} a @param {{ samples: number }} b */
export const hottestFirst = (a, b) => b.samples - a.samples;

/** @param {Stacks} stacks */
export const samplesIn = (stacks) => stacks.reduce((sum, { samples }) => sum + samples, 0);

/** Whether it was cut, or may have lost tail calls. @param {number} stack */
const lacksCallers = (stack) => isCut[stack] || hasGap[stack];

/** @param {Stacks} stacks */
export const cutAmong = (stacks) => stacks.filter(({ stack }) => lacksCallers(stack));

/** @param {Stacks} stacks */
export function hotFunctions(stacks) {
  /** @type {Map<string, HotFunction>} */
  const byKey = new Map();
  /** @param {number} index */
  function functionAt(index) {
    const [key, site] = [functionKeys[index], about.sites[index]];
    return entry(byKey, key, () => ({ key, site, samples: 0, spots: new Map(), total: 0, inCutStacks: 0 }));
  }
  for (const { stack, samples } of stacks) {
    const sites = [...sitesOf(stack)];
    const innermost = functionAt(sites[0]);
    innermost.samples += samples;
    entry(innermost.spots, sites[0], () => ({ site: about.sites[sites[0]], samples: 0 })).samples += samples;
    for (const onStack of new Set(sites.map(functionAt))) {
      onStack.total += samples;
      if (lacksCallers(stack)) onStack.inCutStacks += samples;
    }
  }
  return [...byKey.values()].sort((a, b) => hottestFirst(a, b) || b.total - a.total);
}

/** @param {HotFunction} hotFunction */
export function hotLines({ spots }) {
  /** @type {Map<string, { samples: number, spots: Spot[] }>} */
  const lines = new Map();
  for (const spot of [...spots.values()].sort(hottestFirst)) {
    const { source, line, callSource, callLine } = spot.site;
    const group = entry(lines, JSON.stringify([source, line, callSource, callLine]), () => ({ samples: 0, spots: [] }));
    group.samples += spot.samples;
    group.spots.push(spot);
  }
  return [...lines.values()].sort(hottestFirst);
}

/** The stacks merged from the outside in. Those that were cut go under one of their own, whose key is "". @param {Stacks} stacks */
export function flameOf(stacks) {
  /** @param {string} key @param {string} name @returns {Flame} */
  const makeFlame = (key, name) => ({ key, name, samples: 0, children: new Map() });
  const top = makeFlame("all", "all samples");
  for (const { stack, samples } of stacks) {
    const path = [...sitesOf(stack)].map((site) => [functionKeys[site], about.sites[site].function]);
    if (isCut[stack]) path.push(["", about.cutName]);
    let flame = top;
    flame.samples += samples;
    for (const [key, name] of path.reverse()) {
      flame = entry(flame.children, key, () => makeFlame(key, name));
      flame.samples += samples;
    }
  }
  return top;
}
