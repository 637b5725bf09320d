// Counts the samples that fell inside given calls, by function, source line and address.

import { entry, firstWhere, groupRows, sortRows } from "arrays.js";
import { EXPIRED, about, begin, end, fileShifts, status, thread } from "capture.js";
import { readTable } from "columns.js";

const [timeColumn, threadColumn, siteColumn] = readTable("samples", about.samples, 3);
const sampleThread = new Int32Array(threadColumn.values);
const time = timeColumn.values.map((ns, sample) => ns + fileShifts[about.threads[sampleThread[sample]].file]);
const samplesOfThread = groupRows(sampleThread, about.threads.length);
const byThread = about.threads.map((_, index) => sortRows(samplesOfThread(index), time));

/** How many samples each site has in the calls. One that is in several counts once. @param {Iterable<number>} calls */
function countSites(calls) {
  const isCounted = new Uint8Array(about.samples);
  const counts = new Uint32Array(about.sites.length);
  for (const row of calls) {
    if (status[row] === EXPIRED) continue;
    const samples = byThread[thread[row]];
    let i = firstWhere(samples.length, (at) => time[samples[at]] >= begin[row]);
    for (; i < samples.length && time[samples[i]] < end[row]; i++) {
      if (!isCounted[samples[i]]) counts[siteColumn.values[samples[i]]]++;
      isCounted[samples[i]] = 1;
    }
  }
  return counts;
}

/**
 * @typedef {{ site: import("capture.js").Site, samples: number }} Spot
 * @typedef {{ key: string, samples: number, spots: Spot[] }} Group
 */

/** Hottest first. @param {Spot[]} spots @param {(site: Spot["site"]) => string[]} keyOf */
function grouped(spots, keyOf) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const spot of spots) {
    const key = JSON.stringify(keyOf(spot.site));
    const group = entry(groups, key, () => ({ key, samples: 0, spots: [] }));
    group.samples += spot.samples;
    group.spots.push(spot);
  }
  return [...groups.values()].sort((a, b) => b.samples - a.samples);
}

/** Addresses with no name are gathered by module. @param {Iterable<number>} calls */
export function hotFunctions(calls) {
  const counts = countSites(calls);
  const spots = about.sites.map((site, index) => ({ site, samples: counts[index] })).filter(({ samples }) => samples);
  return grouped(
    spots.sort((a, b) => b.samples - a.samples),
    (site) => [site.module, site.function],
  );
}

/** @param {Group} hotFunction */
export const hotLines = ({ spots }) => grouped(spots, (site) => [site.source, `${site.line}`]);
