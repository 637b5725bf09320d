// The library's own summary of a capture, and the page's way to write figures and names.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { OUT } from "./captures.js";

// From its text, since Node would not take a file outside this package for a module.
const format = readFileSync(new URL("../../examples/pmcview/page/lib/format.js", import.meta.url), "base64");
export const { percent, quantity, splitScope, withoutParameters } = await import(
  `data:text/javascript;base64,${format}`
);

/** Each row's label, verdict, advice and shares. */
export function summaryOf(path) {
  const lines = execFileSync(join(OUT, "summarize"), [path], { encoding: "utf8" }).split("\n").filter(Boolean);
  return lines.map((line) => {
    const [label, verdict, advice, ...shares] = line.split("\t");
    return { label, verdict, advice, shares: shares.map(Number) };
  });
}
