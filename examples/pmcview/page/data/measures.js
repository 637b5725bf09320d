// What can be charted, and the ratios between those. A value is NaN unless its call is OK and has it.

import { about } from "data/about.js";
import { HAS_CPU_TIME, columns, count, flags, notOk, thread } from "data/calls.js";
import { readValues } from "lib/columns.js";
import { duration, percent, quantity, visible, whole } from "lib/format.js";

/** Lists only the calls whose self differs from their value, or is not known. */
const [selfRows, unknownSelfs, ...selfs] = readValues("selfs");

/** @param {Float64Array} values @param {number} place the measure's column in that table, and its bit in unknownSelfs */
function readSelf(values, place) {
  const self = values.slice();
  selfRows.forEach((row, i) => (self[row] = unknownSelfs[i] & (1 << place) ? NaN : selfs[place][i]));
  return self;
}

export class Measure {
  /** @type {Float64Array | null} */
  #self = null;

  /**
   * @param {string} key what pmcview's options call it
   * @param {string} name
   * @param {boolean} isTime
   * @param {{ values: Float64Array, exact: (row: number) => bigint }} column
   * @param {number | (() => Float64Array)} selfSource a place in the table of selfs, or a way to derive them
   */
  constructor(key, name, isTime, column, selfSource) {
    this.key = key;
    this.name = name;
    this.isTime = isTime;
    this.column = column;
    this.selfSource = selfSource;
    this.values = column.values;
    this.format = isTime ? duration : quantity;
    for (const row of notOk) this.values[row] = NaN;
  }

  /** Each call's value without the calls inside it. @returns {Float64Array} */
  get self() {
    const { selfSource: source } = this;
    return (this.#self ??= typeof source === "number" ? readSelf(this.values, source) : source());
  }

  /** The value with every digit. @param {number} row */
  spell(row) {
    return whole(this.column.exact(row)) + (this.isTime ? " ns" : "");
  }
}

/** @param {number} row */
function exactOffCpu(row) {
  const difference = columns.wall.exact(row) - columns.cpu.exact(row);
  return difference > 0n ? difference : 0n;
}

/** @param {Float64Array} wallNs @param {Float64Array} cpuNs */
const timesOffCpu = (wallNs, cpuNs) => wallNs.map((ns, row) => Math.max(0, ns - cpuNs[row]));

for (let row = 0; row < count; row++)
  if (!(flags[row] & HAS_CPU_TIME)) columns.cpu.values[row] = columns.switches.values[row] = NaN;

columns.counters.forEach(({ values }, index) => {
  const isLacking = about.threads.map(({ file }) => !(about.files[file].counterMask & (1 << index)));
  if (isLacking.includes(true)) for (let row = 0; row < count; row++) if (isLacking[thread[row]]) values[row] = NaN;
});

export const wall = new Measure("wall", "wall time", true, columns.wall, 0);
export const cpu = new Measure("cpu", "CPU time", true, columns.cpu, 1);
export const counters = about.counters.map(
  ({ name, isTime }, index) => new Measure(name, visible(name), isTime, columns.counters[index], 2 + index),
);
export const switches = new Measure("", "context switches", false, columns.switches, 2 + counters.length);
export const items = new Measure("", "items", false, columns.items, () => columns.items.values);
const offCpuColumn = { values: timesOffCpu(wall.values, cpu.values), exact: exactOffCpu };
export const offCpu = new Measure("", "time off the CPU", true, offCpuColumn, () => timesOffCpu(wall.self, cpu.self));

export const anyCpuTime = cpu.values.some((value) => value >= 0);
export const anyItems = items.values.some((value) => value > 0);
export const measures = [wall, ...(anyCpuTime ? [cpu, offCpu, switches] : []), ...counters];

/** @param {number} ratio */
const perThousand = (ratio) => quantity(ratio * 1000);

/** @type {[string, string, string, (ratio: number) => string][]} */
const KNOWN_RATIOS = [
  ["instructions per cycle", "instructions", "cycles", quantity],
  ["branches mispredicted", "branch-misses", "branches", percent],
  ["cache misses per 1,000 instructions", "cache-misses", "instructions", perThousand],
  ["L1 data misses per 1,000 instructions", "L1-dcache-load-misses", "instructions", perThousand],
];

/** ":k" or ":uk", and "" for user mode alone. @param {Measure} counter */
const modesOf = ({ key }) => (/:.*/.exec(key)?.[0] ?? "").replace(/^:u$/, "").replace(":ku", ":uk");

/** @param {string} portable */
const countersCalled = (portable) => counters.filter((_, index) => about.counters[index].portable === portable);

/** The ratios that these counters allow. The two counters of a ratio must count in the same modes. */
export const ratios = KNOWN_RATIOS.flatMap(([name, aboveName, belowName, format]) =>
  countersCalled(aboveName).flatMap((above) => {
    const below = countersCalled(belowName).find((counter) => modesOf(counter) === modesOf(above));
    return below ? [{ name: modesOf(above) ? `${name} (${modesOf(above)})` : name, above, below, format }] : [];
  }),
);
