// What can be charted, and the ratios between them. A value is NaN unless its result is OK and has it.

import {
  HAS_CPU_TIME,
  OK,
  about,
  columns,
  count,
  flags,
  notOk,
  reasonOf,
  status,
  statusText,
  thread,
} from "data/capture.js";
import { duration, percent, quantity, visible, whole } from "lib/format.js";
import { withoutChildren } from "data/self.js";

export class Measure {
  /** @type {Float64Array | null} */
  #self = null;

  /**
   * @param {string} key what pmcview calls it
   * @param {string} name
   * @param {boolean} isTime
   * @param {{ values: Float64Array, exact: (row: number) => bigint }} column
   */
  constructor(key, name, isTime, column) {
    this.key = key;
    this.name = name;
    this.isTime = isTime;
    this.column = column;
    this.values = column.values;
    this.format = isTime ? duration : quantity;
    for (const row of notOk) this.values[row] = NaN;
  }

  get self() {
    return (this.#self ??= withoutChildren(this.values));
  }

  /** With every digit. @param {number} row */
  spell(row) {
    return whole(this.column.exact(row)) + (this.isTime ? " ns" : "");
  }
}

/** @param {number} row */
function exactOffCpu(row) {
  const difference = columns.wall.exact(row) - columns.cpu.exact(row);
  return difference > 0n ? difference : 0n;
}

const offCpuValues = new Float64Array(count);
for (let row = 0; row < count; row++) {
  if (!(flags[row] & HAS_CPU_TIME)) columns.cpu.values[row] = columns.switches.values[row] = NaN;
  offCpuValues[row] = Math.max(0, columns.wall.values[row] - columns.cpu.values[row]);
}

columns.counters.forEach(({ values }, index) => {
  const isLacking = about.threads.map(({ file }) => !(about.files[file].counterMask & (1 << index)));
  if (isLacking.includes(true)) for (let row = 0; row < count; row++) if (isLacking[thread[row]]) values[row] = NaN;
});

export const wall = new Measure("wall", "wall time", true, columns.wall);
export const cpu = new Measure("cpu", "CPU time", true, columns.cpu);
export const offCpu = new Measure("", "time off the CPU", true, { values: offCpuValues, exact: exactOffCpu });
export const items = new Measure("", "items", false, columns.items);
export const switches = new Measure("", "context switches", false, columns.switches);
export const counters = about.counters.map(
  ({ name, isTime }, index) => new Measure(name, visible(name), isTime, columns.counters[index]),
);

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

/** Those that these counters allow. Both of a pair must count in the same modes. */
export const ratios = KNOWN_RATIOS.flatMap(([name, aboveName, belowName, format]) =>
  countersCalled(aboveName).flatMap((above) => {
    const below = countersCalled(belowName).find((counter) => modesOf(counter) === modesOf(above));
    return below ? [{ name: modesOf(above) ? `${name} (${modesOf(above)})` : name, above, below, format }] : [];
  }),
);

/** What is known of one call, rounded, as pairs of name and value. @param {number} row */
export function glance(row) {
  if (status[row] !== OK) return [[statusText(row), reasonOf(row)]];
  return [...measures, ...(items.values[row] ? [items] : [])]
    .filter(({ values }) => !Number.isNaN(values[row]))
    .map(({ name, format, values }) => [name, format(values[row])]);
}
