// Why a label is slow: the shares that pmctrace_list_shares defines for these counters, and their verdict.

import { knownSum } from "lib/arrays.js";
import { about } from "data/about.js";
import { counters } from "data/measures.js";

/** @typedef {{ share: import("data/about.js").Share, value: number }} Reading NaN where the calls are too short */

/** @param {{ calls: number, total: (counter: import("data/measures.js").Measure) => number }} sums @returns {Reading[]} */
export const readShares = ({ calls, total }) =>
  about.shares.map((share) => {
    const [part, whole] = [total(counters[share.part]), total(counters[share.whole])];
    return { share, value: whole > 0 && whole >= share.least * calls ? Math.min(1, part / whole) : NaN };
  });

/** @param {Uint32Array} calls the calls that are OK */
export const sharesOf = (calls) => readShares({ calls: calls.length, total: ({ values }) => knownSum(values, calls) });

/** The share that is furthest past its threshold, if any is past. @param {Reading[]} readings */
export function verdictOf(readings) {
  /** @param {Reading} reading */
  const excess = ({ share, value }) => value / share.threshold;
  return readings
    .filter((reading) => excess(reading) >= 1)
    .sort((a, b) => excess(b) - excess(a))
    .at(0);
}
