// Counts the samples that fell inside given calls: by stack, function, source line and address.

import { about } from "data/about.js";
import { OFF, SUSPENDED, begin, end, fileOf, flags, status, thread } from "data/calls.js";
import { hasGap, isCut, remarksOn, sampleTime, samplesOfThread, sitesOf, stackOfSample } from "data/samples.js";
import { entry, firstWhere } from "lib/arrays.js";

/** Tells a site's function from every other. */
const functionKeys = about.sites.map((site) => `${site.function} · ${site.module}`);

/**
 * How many samples each stack has in the calls. A sample that is in several calls counts once. A suspended call is
 * left out, because its samples may belong to another fiber.
 * @param {Iterable<number>} calls @param {import("query/filter.js").Filter} filter
 */
export function countStacks(calls, filter) {
  const isCounted = new Uint8Array(sampleTime.length);
  const counts = new Uint32Array(isCut.length);
  let suspended = 0;
  for (const row of calls) {
    if (flags[row] & SUSPENDED) {
      suspended++;
      continue;
    }
    const samples = samplesOfThread[thread[row]];
    const isOpen = status[row] === OFF;
    let i = firstWhere(samples.length, (at) => sampleTime[samples[at]] >= begin[row]);
    for (; i < samples.length && (isOpen || sampleTime[samples[i]] < end[row]); i++) {
      const at = sampleTime[samples[i]];
      if (isOpen && !(filter.isInTime(fileOf(row), at, at) && filter.isDuring(at, at + 1))) continue;
      if (!isCounted[samples[i]]) counts[stackOfSample[samples[i]]]++;
      isCounted[samples[i]] = 1;
    }
  }
  return { stacks: listed(counts), suspended };
}

/** The same for one thread between two times, whether or not it has calls.
 * @param {number} index @param {number} from @param {number} to */
export function countStacksOfThread(index, from, to) {
  const counts = new Uint32Array(isCut.length);
  for (const sample of samplesOfThread[index])
    if (sampleTime[sample] >= from && sampleTime[sample] < to) counts[stackOfSample[sample]]++;
  return { stacks: listed(counts), suspended: 0 };
}

/** @param {Uint32Array} counts by stack */
const listed = (counts) =>
  [...counts.keys()].filter((stack) => counts[stack]).map((stack) => ({ stack, samples: counts[stack] }));

/**
 * @typedef {{ stack: number, samples: number }[]} Stacks
 * @typedef {import("data/about.js").Site} Site
 * @typedef {{ site: Site, samples: number }} Spot
 * @typedef {object} HotFunction
 * @property {string} key
 * @property {Site} site one of its own
 * @property {number} samples in its own code
 * @property {Map<number, Spot>} spots where those were, by site
 * @property {number} total with all that it called
 * @property {number} inCutStacks of the total
 * @typedef {{ key: string, name: string, isKernel: boolean, samples: number, children: Map<string, Flame> }} Flame
 */

/** @param {{ samples: number }} a @param {{ samples: number }} b */
export const hottestFirst = (a, b) => b.samples - a.samples;

/** @param {Stacks} stacks */
export const samplesIn = (stacks) => stacks.reduce((sum, { samples }) => sum + samples, 0);

/** Whether it was cut, or may lack some of its callers. @param {number} stack */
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

/** Each remark that applies to these stacks, with the samples that it applies to. @param {Stacks} stacks */
export function remarksAmong(stacks) {
  /** @type {Map<string, { text: string, samples: number }>} */
  const byText = new Map();
  for (const { stack, samples } of stacks)
    for (const text of remarksOn(stack)) entry(byText, text, () => ({ text, samples: 0 })).samples += samples;
  return [...byText.values()].sort(hottestFirst);
}

/** Who called a function. In a recursion the outermost call counts, and a null site means that the stack was cut there.
 * @param {HotFunction} hotFunction @param {Stacks} stacks */
export function callersOf({ key }, stacks) {
  /** @type {Map<string, { site: Site | null, samples: number }>} */
  const callers = new Map();
  for (const { stack, samples } of stacks) {
    const sites = sitesOf(stack);
    const next = sites.findLastIndex((index) => functionKeys[index] === key) + 1;
    const site = about.sites[sites[next]] ?? null;
    if (!next || (!site && !isCut[stack])) continue;
    entry(callers, site ? `${site.inlined}\n${functionKeys[sites[next]]}` : "", () => ({ site, samples: 0 })).samples +=
      samples;
  }
  return [...callers.values()].sort(hottestFirst);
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

/** The stacks merged from the outside in. The cut stacks go under one bar whose key is "". @param {Stacks} stacks */
export function flameOf(stacks) {
  /** @param {string} key @param {string} name @returns {Flame} */
  const makeFlame = (key, name, isKernel = false) => ({ key, name, isKernel, samples: 0, children: new Map() });
  const top = makeFlame("all", "all samples");
  for (const { stack, samples } of stacks) {
    const path = [...sitesOf(stack)].map((site) => {
      const { function: name, isKernel } = about.sites[site];
      return { key: functionKeys[site], name, isKernel };
    });
    if (isCut[stack]) path.push({ key: "", name: about.cutName, isKernel: false });
    let flame = top;
    flame.samples += samples;
    for (const { key, name, isKernel } of path.reverse()) {
      flame = entry(flame.children, key, () => makeFlame(key, name, isKernel));
      flame.samples += samples;
    }
  }
  return top;
}
