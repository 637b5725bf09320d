// Reads what is typed into the filters, as pmcview reads its options. A mistake is thrown, with the cause and remedy.

/** Integers that a double holds become numbers, which compare faster. @param {bigint} value */
const narrowed = (value) => (value > Number.MAX_SAFE_INTEGER ? value : Number(value));

/** Reads a list such as "5, 7, 10-20" or "300-". @param {string} text */
export function parseTags(text) {
  const words = text.replace(/\s*(?:[-–−]|\.\.)\s*/g, "-").split(/[\s,;]+/);
  if (/\d,0\d\d/.test(text)) throw new Error("A comma separates two tags: write a thousand as 1000.");
  return words.filter(Boolean).map((word) => {
    const [, first, dash, last] = /^(\d*)(-?)(\d*)$/.exec(word) ?? [];
    if (!first && !last) throw new Error(`“${word}” is not a tag: write them as 5, 7 or as 5-20.`);
    const range = { first: BigInt(first), last: BigInt((dash ? last : first) || 2n ** 64n - 1n) };
    if (range.last < range.first) throw new Error(`“${word}” runs backwards: write the smaller tag first.`);
    return { first: narrowed(range.first), last: narrowed(range.last) };
  });
}

const DIGITS_OF_UNIT = new Map(Object.entries({ s: 9, ms: 6, us: 3, µs: 3, μs: 3, ns: 0 }));

/** Returns whole nanoseconds. @param {string} text */
export function parseTime(text) {
  if (text === "0") return 0;
  const [, before, after = "", unit = ""] = /^(?=\.?\d)(\d*)(?:\.(\d*))?\s*(\D+)$/.exec(text.toLowerCase()) ?? [];
  const digits = DIGITS_OF_UNIT.get(unit);
  if (digits === undefined) throw new Error(`“${text}” is not a time: write it as 1.5s, 200ms, 30us or 500ns.`);
  return Number(before + after.padEnd(digits, "0").slice(0, digits));
}

/** Whether a text fits a pattern in which * stands for any text. @param {string} pattern @param {string} text */
export function fits(pattern, text) {
  const [first, ...parts] = pattern.split("*");
  const last = parts.pop();
  if (last === undefined) return text === pattern;
  let at = first.length;
  for (const part of parts) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at + last.length <= text.length;
}

/**
 * Which of the names are meant. Where pmcview would find none, this takes the names that contain the text in any letter case.
 * @param {string} text @param {string[]} names
 */
export function chosenNames(text, names) {
  for (const pattern of [text, text.trim()])
    if (names.some((name) => fits(pattern, name))) return names.map((name) => fits(pattern, name));
  const part = text.trim().toLowerCase();
  return names.map((name) => fits(part.includes("*") ? part : `*${part}*`, name.toLowerCase()));
}
