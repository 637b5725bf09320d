// Loads a file in another project's own importer, and prints what that made of it, one tab-separated row a line.
//   readers.cjs perfetto FOLDER FILE SQL   FOLDER has Perfetto's engine_bundle.js and trace_processor.wasm
//   readers.cjs speedscope FILE            for each call: its name, its caller's, its length in ns or samples, and its whole stack
// Both are built for a browser, so each gets the few globals that it needs in place of one.
const assert = require("node:assert/strict");
const { readFileSync, readdirSync } = require("node:fs");
const { join } = require("node:path");
const { runInThisContext } = require("node:vm");

/** @type {(value: number) => number[]} */
const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

/** One field of a protocol buffer. @type {(number: number, value: number | Buffer) => Buffer} */
const field = (number, value) =>
  typeof value === "number"
    ? Buffer.from([...varint(number * 8), ...varint(value)])
    : Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(value.length)]), value]);

/** @type {(folder: string, path: string, sql: string) => Promise<void>} */
async function perfetto(folder, path, sql) {
  const [APPEND, FINALIZE, QUERY, TRACE_DATA, QUERY_ARGUMENTS] = [1, 2, 3, 101, 103];
  const worker = { location: { href: "" }, onmessage: /** @type {(event: object) => void} */ (() => {}) };
  class XMLHttpRequest {
    response = readFileSync(join(folder, "trace_processor.wasm"));
    open() {}
    send() {}
  }
  Object.assign(globalThis, { self: worker, importScripts() {}, XMLHttpRequest });
  runInThisContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"));
  await new Promise(setImmediate);

  let reply = "";
  let sequence = 0;
  const port = {
    onmessage: /** @type {(event: object) => void} */ (() => {}),
    postMessage: (/** @type {Uint8Array} */ bytes) => (reply += Buffer.from(bytes).toString("latin1")),
  };
  worker.onmessage({ data: port });
  const call = (/** @type {number} */ method, /** @type {Buffer[]} */ ...fields) =>
    port.onmessage({ data: field(1, Buffer.concat([field(1, ++sequence), field(2, method), ...fields])) });
  call(APPEND, field(TRACE_DATA, readFileSync(path)));
  call(FINALIZE);
  // As one cell in hexadecimal, the answer can be found without decoding the message around it.
  const query = `with answer(row) as (${sql}) select '<' || hex(group_concat(row, char(10))) || '>' from answer`;
  call(QUERY, field(QUERY_ARGUMENTS, field(1, Buffer.from(query))));
  const answer = /<([0-9A-F]*)>\0/.exec(reply);
  assert.ok(answer, reply);
  console.log(Buffer.from(answer[1], "hex").toString());
}

/** @type {(path: string) => Promise<void>} */
async function speedscope(path) {
  const folder = join(__dirname, "node_modules/speedscope/dist/release");
  const bundle = readFileSync(
    join(folder, readdirSync(folder).find((name) => /^speedscope-.*js$/.test(name)) ?? ""),
    "utf8",
  );
  // The bundle exports nothing, so it is ended where it loads its importers, before it would draw.
  const importers = /var \w+=(Promise\.resolve\(\)\.then\(\(\)=>\(\w+\(\),\w+\)\));/.exec(bundle);
  assert.ok(importers, "this is not the speedscope of package-lock.json");
  /** @type {any} */
  const anything = new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : anything),
    apply: () => anything,
  });
  Object.assign(globalThis, { window: anything, document: anything, navigator: anything, localStorage: anything });
  console.warn = (/** @type {string} */ complaint) => assert.fail(complaint);
  console.log = () => {};
  /** @type {string[]} */
  const rows = [];
  const loaded = await runInThisContext(`${bundle.slice(0, importers.index)}return ${importers[1]}})()`);
  for (const profile of (await loaded.importProfileGroupFromText(path, readFileSync(path, "utf8"))).profiles) {
    /** @type {{ name: string, start: number }[]} */
    const open = [];
    const scale = profile.getWeightUnit() === "microseconds" ? 1000 : 1;
    profile.forEachCall(
      (/** @type {{ frame: { name: string } }} */ node, /** @type {number} */ start) =>
        open.push({ name: node.frame.name.replace(/ {".*}$/, ""), start }),
      (/** @type {object} */ _, /** @type {number} */ end) => {
        const stack = open.map((call) => call.name).join(" > ");
        const call = open.pop();
        rows.push([call?.name, open.at(-1)?.name, Math.round((end - (call?.start ?? 0)) * scale), stack].join("\t"));
      },
    );
  }
  process.stdout.write(`${rows.join("\n")}\n`);
}

const [reader, ...rest] = process.argv.slice(2);
if (reader === "perfetto") perfetto(rest[0], rest[1], rest[2]);
else speedscope(rest[0]);
