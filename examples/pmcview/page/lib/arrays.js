// Searching, grouping and statistics over typed arrays. NaN stands for a value that is not known.

/** The first index below length at which isPast holds. @param {number} length @param {(index: number) => boolean} isPast */
export function firstWhere(length, isPast) {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Gives the rows that have each key, in rising order. Rows with a negative key are left out.
 * @param {Int32Array} keys @param {number} keyCount @returns {(key: number) => Uint32Array}
 */
export function groupRows(keys, keyCount) {
  const bounds = new Uint32Array(keyCount + 1);
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) bounds[keys[row] + 1]++;
  for (let key = 0; key < keyCount; key++) bounds[key + 1] += bounds[key];
  const rows = new Uint32Array(bounds[keyCount]);
  const next = bounds.slice();
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) rows[next[keys[row]]++] = row;
  return (key) => rows.subarray(bounds[key] ?? 0, bounds[key + 1] ?? 0);
}

/** @param {Uint32Array} rows @param {(row: number) => boolean} isKept */
export function keepRows(rows, isKept) {
  const kept = new Uint32Array(rows.length);
  let count = 0;
  for (let i = 0; i < rows.length; i++) if (isKept(rows[i])) kept[count++] = rows[i];
  return kept.subarray(0, count);
}

/** Sorts in place, unless one pass finds them in order already. @param {Uint32Array} rows @param {Float64Array} values */
export function sortRows(rows, values) {
  for (let i = 1; i < rows.length; i++)
    if (values[rows[i]] < values[rows[i - 1]]) return rows.sort((a, b) => values[a] - values[b] || a - b);
  return rows;
}

/** @param {Float64Array} values @param {Uint32Array} rows */
export function knownValues(values, rows) {
  const known = new Float64Array(rows.length);
  let count = 0;
  for (let i = 0; i < rows.length; i++) if (!Number.isNaN(values[rows[i]])) known[count++] = values[rows[i]];
  return known.subarray(0, count);
}

/** The sum of the known values, or NaN if none is known. @param {Float64Array} values @param {Uint32Array} rows */
export function knownSum(values, rows) {
  let sum = NaN;
  for (let i = 0; i < rows.length; i++) if (!Number.isNaN(values[rows[i]])) sum = (sum || 0) + values[rows[i]];
  return sum;
}

/** The sum of one over the sum of the other, on the rows where the first is known and the second is above zero.
 * @param {Float64Array} above @param {Float64Array} below @param {Uint32Array} rows */
export function ratioOfSums(above, below, rows) {
  let top = 0;
  let bottom = 0;
  for (let i = 0; i < rows.length; i++) {
    if (Number.isNaN(above[rows[i]]) || !(below[rows[i]] > 0)) continue;
    top += above[rows[i]];
    bottom += below[rows[i]];
  }
  return top / bottom;
}

/** The percentile by nearest rank, in linear time. It reorders the values. @param {Float64Array} values @param {number} percent */
export function percentile(values, percent) {
  if (!values.length) return NaN;
  const rank = Math.max(0, Math.ceil((values.length * percent) / 100) - 1);
  for (let low = 0, high = values.length - 1; low < high;) {
    const pivot = values[low + Math.floor(Math.random() * (high - low + 1))];
    let left = low;
    let right = high;
    while (left <= right) {
      while (values[left] < pivot) left++;
      while (values[right] > pivot) right--;
      if (left > right) break;
      const swapped = values[left];
      values[left++] = values[right];
      values[right--] = swapped;
    }
    if (rank <= right) high = right;
    else if (rank >= left) low = left;
    else break;
  }
  return values[rank];
}

/** @param {Float64Array} known values without NaN, which get reordered */
export function summarize(known) {
  let total = known.length ? 0 : NaN;
  let min = known[0] ?? NaN;
  let max = min;
  for (let i = 0; i < known.length; i++) {
    total += known[i];
    if (known[i] < min) min = known[i];
    if (known[i] > max) max = known[i];
  }
  return { count: known.length, total, min, max, median: percentile(known, 50), p99: percentile(known, 99) };
}

/** The rows with the largest known values, largest first. @param {Float64Array} values @param {Uint32Array} rows @param {number} limit */
export function largest(values, rows, limit) {
  /** @type {number[]} */
  const best = [];
  let least = -Infinity;
  for (let i = 0; i < rows.length; i++) {
    const value = values[rows[i]];
    if (!(value > least)) continue;
    let place = best.length;
    while (place > 0 && values[best[place - 1]] < value) place--;
    best.splice(place, 0, rows[i]);
    if (best.length > limit) best.pop();
    if (best.length === limit) least = values[best[limit - 1]];
  }
  return best;
}

/** 0, 1, 2 and so on. @param {number} length */
export function indices(length) {
  const all = new Uint32Array(length);
  for (let i = 0; i < length; i++) all[i] = i;
  return all;
}

/** The map's entry, made on first use. @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} make */
export function entry(map, key, make) {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}
