// The library's own summary of a capture, and the page's way to write figures and names.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { OUT } from "./captures.js";

// From its text, since Node would not take a file outside this package for a module.
const format = readFileSync(new URL("../../examples/pmcview/page/lib/format.js", import.meta.url), "base64");
export const { percent, quantity, withoutParameters } = await import(`data:text/javascript;base64,${format}`);

/** Its rows, with the figures of the first counter. A self that is not known is NaN. */
export function summaryOf(path) {
  const lines = execFileSync(join(OUT, "summarize"), [path], { encoding: "utf8" }).split("\n").filter(Boolean);
  return lines.map((line) => {
    const [label, verdict, advice, ...numbers] = line.split("\t");
    const [calls, notOk, total, self, selfUnknown, median, p99, max, ...shares] = numbers.map(Number);
    return { label, verdict, advice, calls, notOk, total, self: selfUnknown ? NaN : self, median, p99, max, shares };
  });
}
