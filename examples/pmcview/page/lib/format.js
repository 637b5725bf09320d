// Numbers and users' text as they are shown. Nothing here depends on the locale.

export const UNKNOWN = "–";

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, " s"],
  [1e6, " ms"],
  [1e3, " µs"],
  [1, " ns"],
];
/** @type {[number, string][]} */
const COUNT_UNITS = [
  [1e18, "E"],
  [1e15, "P"],
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
];

/** Rounds to three significant digits. @param {number} value @param {[number, string][]} units */
function rounded(value, units) {
  if (!Number.isFinite(value)) return UNKNOWN;
  if (value === 0) return "0";
  const [size, unit] = units.find(([least]) => value >= least * 0.9995) ?? units[units.length - 1];
  if (size === 1 && Number.isInteger(value)) return value + unit;
  return (value / size >= 999.5 ? whole(Math.round(value / size)) : (value / size).toPrecision(3)) + unit;
}

/** @param {number} ns */
export const duration = (ns) => rounded(ns, TIME_UNITS);

/** @param {number} value */
export const quantity = (value) => rounded(value, COUNT_UNITS);

/** A value of any size and sign. @param {number} value */
export function anyNumber(value) {
  const size = Math.abs(value);
  const text = size >= 1e21 || (size > 0 && size < 1e-3) ? size.toExponential(2) : quantity(size);
  return (value < 0 ? "−" : "") + text;
}

/** Keeps every digit. @param {number | bigint} value */
export const whole = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => (Number.isFinite(share) ? `${(share * 100).toFixed(1)}%` : UNKNOWN);

/** @param {number} change @param {(value: number) => string} format */
export const signed = (change, format) => (change > 0 ? "+" : change < 0 ? "−" : "") + format(Math.abs(change));

/** @param {number} before @param {number} after */
export const changeBetween = (before, after) =>
  before === 0 && after > 0 ? "from 0" : signed(after === before ? 0 : (after - before) / before, percent);

/** A point in time, with just the digits that tell it from one a step away. @param {number} ns @param {number} step */
export function moment(ns, step) {
  const [size, unit] = TIME_UNITS.find(([least]) => Math.max(ns, step) >= least) ?? [1, " ns"];
  return ns === 0 ? "0" : (ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9))) + unit;
}

/** Spells out the characters that would be invisible, or would reorder the text around them. @param {string} text */
export function visible(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16).toUpperCase();
    const short = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character];
    return short ?? (code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`);
  });
}

/** @param {string} path */
export const fileName = (path) => visible(path.replace(/^.*[\\/]/s, ""));

/** A C++ function's name up to its list of parameters, which would crowd out what tells it from others. @param {string} name */
export function withoutParameters(name) {
  let at = name.replace(/( const| &&?)+$/, "").length;
  for (let open = 0; at > 0; at--) {
    open += Number(name[at - 1] === ")") - Number(name[at - 1] === "(");
    if (open <= 0) break;
  }
  return at > 1 && at < name.length && name[at - 1] === "(" ? name.slice(0, at - 1) : name;
}

/** Splits a C++ name into its scope, with the last "::", and its own name. @param {string} name */
export function splitScope(name) {
  let split = 0;
  for (let at = 0, open = 0; at < name.length - 2; at++) {
    open += Number("<(".includes(name[at])) - Number(">)".includes(name[at]));
    if (open === 0 && name.startsWith("::", at)) split = at + 2;
  }
  return [name.slice(0, split), name.slice(split)];
}
