// Runs the measures one after another, each with servers of its own. A file in measures/ exports `measure`, which takes
// the settings and a Lab, and `print`, which takes what `measure` gave.
import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { printAims } from "./figures.mjs";
import { Lab } from "./lab.mjs";

const USUAL = [
  "decide",
  "local",
  "calls",
  "latency",
  "retail",
  "history",
  "grants",
  "arguments",
  "cold",
  "rows",
  "record",
  "budget",
  "inbox",
  "audit",
  "host",
  "hook",
  "gateway",
];
const PARTS = [...USUAL, "prove", "soak"];

const USAGE = `Usage: npm run bench -- [options]

  --only PARTS   A list with commas, of: ${PARTS.join(" ")}
                 Without it, all but prove and soak
  --rounds N     How often each case is measured (default 5)
  --seconds N    How long a round of calls is. The other parts' rounds follow it (default 5)
  --tools PATH   For cold: a saved MCP tools/list result, or a folder of them
  --retail PATH  For retail, which is skipped without it: the folder of tau-bench's retail data
  --events N     For audit: the size of the log that is verified (default 200000)
  --minutes N    For soak (default 10)
  --json         Print the results as JSON, from which bench/chart.mjs draws

OPA is run from the path in the variable OPA, or else from PATH.`;

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

const text = (fallback) => ({ type: "string", default: fallback });
const options = {
  only: text(USUAL.join()),
  rounds: text("5"),
  seconds: text("5"),
  tools: { type: "string" },
  retail: { type: "string" },
  events: text("200000"),
  minutes: text("10"),
  json: { type: "boolean" },
  help: { type: "boolean" },
};
function readOptions() {
  try {
    return parseArgs({ options }).values;
  } catch (error) {
    refuse(error.message);
  }
}

const { only, tools, retail, json, help, ...amounts } = readOptions();
if (help) {
  console.log(USAGE);
  process.exit();
}
const parts = only.split(",");
for (const name of parts) if (!PARTS.includes(name)) refuse(`There is no part "${name}".`);
const paths = { tools, retail };
for (const [name, path] of Object.entries(paths)) {
  if (path !== undefined && !existsSync(path)) refuse(`--${name} names ${path}, which does not exist.`);
}
for (const [name, value] of Object.entries(amounts)) {
  if (!/^[1-9]\d*$/.test(value)) refuse(`--${name} takes a whole number above 0.`);
}
const settings = Object.fromEntries(Object.entries(amounts).map(([name, value]) => [name, Number(value)]));

// Exiting, unlike dying of the signal, stops the servers and removes their files.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const machine = `${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`;
if (!json) console.log(`${machine}. Medians, with their range.`);

const results = {};
for (const name of parts) {
  const { measure, print, needsLinux, needsOption } = await import(`./measures/${name}.mjs`);
  if (needsLinux && process.platform !== "linux") {
    console.error(`\nSkipping ${name}, which reads Linux's /proc.`);
    continue;
  }
  if (needsOption && paths[needsOption] === undefined) {
    console.error(`\nSkipping ${name}, which needs --${needsOption}.`);
    continue;
  }
  console.error(`\nMeasuring ${name}`);
  const [lab, start] = [new Lab(), performance.now()];
  try {
    results[name] = await measure({ ...settings, ...paths }, lab);
  } catch (error) {
    // What the other parts measure is still worth having.
    console.error(error);
    process.exitCode = 1;
  }
  await lab.close();
  console.error(`  took ${Math.round((performance.now() - start) / 1000)} s`);
  if (!json && results[name]) print(results[name]);
}

if (json) console.log(JSON.stringify({ machine, ...settings, ...results }, null, 2));
else if (parts.length > 1) printAims(Object.values(results).flatMap(({ aims = [] }) => aims));
