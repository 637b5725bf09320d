// Hostile labels, and what standard parsers must read back from each output.
//   parse.cjs script                      prints the input of forge
//   parse.cjs OUTPUT FILE                 checks that capture's csv, trace, comparison or terminal output
//   parse.cjs events FILE                 prints a trace's events, one a line
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");

const same = (text) => ({ bytes: Buffer.from(text), text, cell: text });
const formula = (text) => ({ ...same(text), cell: `'${text}` });
const invalid = (hex, text) => ({ ...same(text), bytes: Buffer.from(hex, "hex") });
const labels = [
  ...["a,b;c", 'say "hi"', "C:\\new\\table", "one\ntwo\r\nthree", " padded ", "%s%n", "'quoted'"].map(same),
  ...["std::map<int, T&>", "</script><script>alert(1)</script>", "<!--", "größe 物理 🎮", "x".repeat(4095)].map(same),
  ...["\x1b[2J\x1b]0;title\x07", "\x7f\u009b31m", "a\u2028b\u202ec"].map(same),
  ...["=1+2", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "'=1", '=cmd|" /C calc"!A0'].map(formula),
  invalid("61ff62", "a\\xFFb"),
  invalid("c0af", "\\xC0\\xAF"), // overlong
  invalid("eda080", "\\xED\\xA0\\x80"), // a surrogate
  invalid("f4908080", "\\xF4\\x90\\x80\\x80"), // past the last code point
  invalid("61e282", "a\\xE2\\x82"), // cut short
];
const names = labels.filter(({ bytes }) => bytes.length < 64);
const counter = formula('=a,"b"\n\x1b');

const encoded = ({ bytes }) => bytes.toString("hex").replace(/../g, "%$&");
const read = (path) => new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
const column = (rows, key) => rows.map((row) => row[key]);

const commands = {
  script() {
    console.log(`counters ${encoded(counter)}\nmachine ${encoded(counter)}`);
    names.forEach((name, i) => console.log(`thread ${i + 1} ${encoded(name)}`));
    labels.forEach((label, i) => {
      console.log(`result ${encoded(label)} thread=${i + 1} wall=10 c0=${i}`);
      console.log(`module /absent/${encoded(names[i % names.length])} 01\nsample ${i + 1} 5 16`);
    });
  },
  csv(path) {
    const rows = require("d3-dsv").csvParse(read(path));
    assert.deepEqual(column(rows, "label"), column(labels, "cell"));
    assert.deepEqual(column(rows, "thread_name").slice(0, names.length), column(names, "cell"));
    assert.deepEqual(column(rows, counter.cell), Object.keys(labels));
  },
  trace(path) {
    const events = JSON.parse(read(path)).traceEvents;
    const results = events.filter((event) => event.ph === "X");
    const threads = events.filter((event) => event.name === "thread_name");
    assert.deepEqual(column(results, "name"), column(labels, "text"));
    assert.deepEqual(column(column(results, "args"), counter.text), [...labels.keys()]);
    assert.deepEqual(column(column(threads, "args"), "name"), column(names, "text"));
  },
  comparison(path) {
    const rows = JSON.parse(read(path)).rows.filter((row) => row.measure === counter.text);
    assert.deepEqual(column(rows, "label").sort(), column(labels, "text").sort());
  },
  terminal(path) {
    const text = read(path).replaceAll("\r\n", "\n");
    assert.doesNotMatch(text.replaceAll("\n", ""), /[\p{Cc}\u2028-\u202e]/u);
    assert.ok(text.includes("one\\x0Atwo\\x0D\\x0Athree") && text.includes("\\x1B[2J") && text.includes("%s%n"));
  },
  events(path) {
    for (const event of JSON.parse(read(path)).traceEvents) console.log(JSON.stringify(event));
  },
};
commands[process.argv[2]](process.argv[3]);
