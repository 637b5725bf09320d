// Reads the tables of integers that pmcview writes. export/page_table.h describes their layout.

import { byId } from "lib/dom.js";

/** Unsigned 64-bit integers: doubles to compute with, and the true value of any that a double would round. */
export class Column {
  /** @param {number} length */
  constructor(length) {
    this.values = new Float64Array(length);
    /** @type {BigUint64Array | null} */
    this.wide = null;
  }

  /** @param {number} row */
  exact(row) {
    return this.wide?.[row] || BigInt(this.values[row]);
  }

  /** Equal only for equal integers, and cheaper than a bigint. @param {number} row */
  key(row) {
    return this.values[row] > Number.MAX_SAFE_INTEGER ? this.exact(row) : this.values[row];
  }

  /** @param {Uint8Array} bytes @param {number} width @param {bigint} base @param {number} first @param {number} count */
  fill(bytes, width, base, first, count) {
    const { values } = this;
    const least = Number(base);
    for (let i = 0; i < count; i++) {
      let rest = 0;
      for (let at = (i + 1) * width - 1; at >= i * width; at--) rest = rest * 256 + bytes[at];
      values[first + i] = least + rest;
      if (least + rest <= Number.MAX_SAFE_INTEGER) continue;
      this.wide ??= new BigUint64Array(values.length);
      this.wide[first + i] = base + bytes.subarray(i * width, (i + 1) * width).reduceRight(appendByte, 0n);
    }
  }
}

/** @param {bigint} high @param {number} byte */
const appendByte = (high, byte) => (high << 8n) | BigInt(byte);

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** Returns a table's columns, and frees its text. @param {string} name */
export function readTable(name) {
  const [rowCount, columnCount] = (byId(`size-${name}`).textContent ?? "").split(" ").map(Number);
  const columns = Array.from({ length: columnCount }, () => new Column(rowCount));
  let first = 0;
  for (const block of document.querySelectorAll(`script.${name}`)) {
    const bytes = fromBase64(block.textContent ?? "");
    const view = new DataView(bytes.buffer);
    const count = view.getUint32(0, true);
    let at = 4;
    for (const column of columns) {
      const width = bytes[at];
      column.fill(bytes.subarray(at + 9), width, view.getBigUint64(at + 1, true), first, count);
      at += 9 + width * count;
    }
    first += count;
    block.remove();
  }
  if (first !== rowCount) throw new Error(`it holds ${first} of its ${rowCount} ${name}`);
  return columns;
}

/** The same for a table that needs no integer above 2^53. @param {string} name */
export const readValues = (name) => readTable(name).map(({ values }) => values);
