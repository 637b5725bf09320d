// node main.js [TOPIC...]: runs the test_*.js files beside it, or those named.
import { readdirSync } from "node:fs";
import { runTests } from "./browser.js";

const all = readdirSync(new URL(".", import.meta.url)).flatMap((name) => /^test_(.+)\.js$/.exec(name)?.[1] ?? []);
const topics = {};
for (const topic of process.argv.length > 2 ? process.argv.slice(2) : all)
  topics[topic] = await import(`./test_${topic}.js`);
await runTests(topics);
