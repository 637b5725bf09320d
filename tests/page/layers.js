// node layers.js FOLDER: checks that the page's scripts import only from their own layer or a lower one, in no cycle.
import { readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";

const LAYERS = ["lib", "data", "query", "views", "."];

const folder = process.argv[2];
const scripts = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".js"));
const problems = scripts.length ? [] : [`${folder} has no scripts`];

/** Imports of types count too. */
const importsOf = (script) =>
  [...readFileSync(join(folder, script), "utf8").matchAll(/(?:from |import ?\(?)"([^"]+\.js)"/g)].map(
    ([, name]) => name,
  );

const layerOf = (script) => LAYERS.indexOf(dirname(script));
const checked = new Set();

function check(script, importers) {
  if (importers.includes(script)) problems.push(`a cycle: ${[...importers, script].join(" > ")}`);
  if (checked.has(script)) return;
  checked.add(script);
  if (layerOf(script) < 0) problems.push(`${script} is in no layer`);
  for (const imported of importsOf(script)) {
    if (!scripts.includes(imported)) problems.push(`${script} imports ${imported}, which does not exist`);
    else if (layerOf(imported) > layerOf(script)) problems.push(`${script} imports ${imported} from a higher layer`);
    else check(imported, [...importers, script]);
  }
}

for (const script of scripts) check(script, []);
for (const problem of problems) console.log(problem);
process.exitCode = problems.length ? 1 : 0;
