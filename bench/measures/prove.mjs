// `countersign prove` as a process, on the retail policy and on a large one, and how much of the examples it translates.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { alternate, printAims, printNotes, printTable, show, spread, under } from "../figures.mjs";
import { bundle, inBench } from "../source.mjs";

const TOOLS = 500;
const RETAIL_TOOLS = inBench("../../shared/data/tau-retail/tools.json");

const readYaml = (path) =>
  parse(readFileSync(inBench(`../examples/${path}`), "utf8"), { merge: true, maxAliasCount: -1 });

/** With the benchmark's own schemas where its data is at hand, and otherwise with any object for arguments. */
function retail() {
  const ours = readYaml("retail/policy.yaml");
  const theirs = existsSync(RETAIL_TOOLS) ? JSON.parse(readFileSync(RETAIL_TOOLS, "utf8")) : [];
  const schemaOf = (name) => theirs.find((tool) => tool.name === name)?.inputSchema ?? { type: "object" };
  return { ...ours, tools: ours.tools.map((tool) => ({ ...tool, inputSchema: schemaOf(tool.name) })) };
}

/** No two tools have the same rules. `slack` is added to every tool's threshold. */
function large(slack = 0) {
  const names = Array.from({ length: TOOLS }, (_, n) => `pay_${n}`);
  const properties = { amount: { type: "number", minimum: 0 }, currency: { enum: ["usd", "eur", "gbp"] } };
  const inputSchema = { type: "object", required: ["amount", "currency"], properties };
  const rulesOf = (name, n) => [
    {
      id: `${name}-may`,
      effect: "allow",
      tools: [name],
      when: { expr: `args.currency != "gbp" && args.amount < ${5000 + n}` },
    },
    { id: `${name}-asks`, effect: "confirm", tools: [name], when: { expr: `args.amount > ${100 + n + slack}` } },
  ];
  return {
    tools: names.map((name) => ({ name, inputSchema, capabilities: ["data.write"], effect: "write" })),
    policy: { rules: names.flatMap(rulesOf) },
    invariants: [{ id: "large-needs-a-yes", when: { expr: "args.amount > 1000" }, never: ["allow"] }],
  };
}

/** The solver is found from the module's own place, so this one must be a file of the project. */
async function importProver() {
  const folder = inBench("../node_modules/.cache/");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "prover.mjs"), await bundle("prover.mjs"));
  return import(pathToFileURL(join(folder, "prover.mjs")));
}

export async function measure({ rounds }) {
  const folder = mkdtempSync(join(tmpdir(), "countersign-prove-"));
  const files = { retail: retail(), large: large(), looser: large(1) };
  for (const [name, configuration] of Object.entries(files))
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(configuration));
  const cases = [
    { name: "The retail policy", args: ["retail.json"], status: "proved" },
    { name: "500 tools and 1,000 rules", args: ["large.json"], status: "proved" },
    { name: "The same, --against itself", args: ["large.json", "--against", "large.json"], status: "proved" },
    { name: "The same, with every tool looser", args: ["looser.json", "--against", "large.json"], status: "refuted" },
  ];
  const samples = await alternate(rounds, cases, ({ name, args, status }) => {
    const start = performance.now();
    const { stdout } = spawnSync(process.execPath, [inBench("../dist/cli/main.js"), "prove", ...args, "--json"], {
      cwd: folder,
      encoding: "utf8",
    });
    if (JSON.parse(stdout).results.some((result) => result.status !== status))
      throw new Error(`${name}: not all were ${status}.`);
    return (performance.now() - start) / 1000;
  }).finally(() => rmSync(folder, { recursive: true }));

  const { countLeaves } = await importProver();
  const shares = [{ name: "retail", ...(await countLeaves(files.retail)) }];
  for (const name of readdirSync(inBench("../examples"))) {
    const path = `${name}/countersign.yaml`;
    if (existsSync(inBench(`../examples/${path}`))) shares.push({ name, ...(await countLeaves(readYaml(path))) });
  }
  return {
    times: cases.map(({ name }, n) => ({ name, seconds: spread(samples[n]) })),
    shares,
    hasRetailSchemas: existsSync(RETAIL_TOOLS),
    aims: [
      under("Seconds to prove the retail policy", spread(samples[0]), 30),
      under("Seconds to prove 500 tools and 1,000 rules", spread(samples[1]), 120),
    ],
  };
}

export function print({ times, shares, hasRetailSchemas, aims }) {
  printTable(
    ["countersign prove", "Seconds"],
    times.map(({ name, seconds }) => [name, show(seconds, 1)]),
  );
  printTable(
    ["Example", "Leaves", "Translated"],
    shares.map(({ name, leaves, translated }) => [name, leaves, translated]),
  );
  printAims(aims);
  if (!hasRetailSchemas)
    printNotes("The retail benchmark's data is absent, so its tools took any object for arguments.");
}
