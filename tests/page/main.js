// node main.js [TOPIC[/TEST]...]: runs the test_*.js files beside it, or those named.
import { readdirSync } from "node:fs";
import { runTests } from "./browser.js";

const all = readdirSync(new URL(".", import.meta.url)).flatMap((name) => /^test_(.+)\.js$/.exec(name)?.[1] ?? []);
const topics = {};
for (const word of process.argv.length > 2 ? process.argv.slice(2) : all) {
  const [topic, name] = word.split("/");
  const tests = await import(`./test_${topic}.js`);
  topics[topic] = name ? { ...topics[topic], [name]: tests[name] } : tests;
}
await runTests(topics);
