// What the tool host adds to one side effect: resolving the path, the pipeline, the grant and the record.
import { memoryFs, ToolHost, workspaceFiles } from "../../dist/host/index.js";
import { printTable, show, spread } from "../figures.mjs";
import { EVERYTHING } from "../policy.mjs";
import { newTenant, startWorkers } from "../servers.mjs";

const ROOT = "/home/ada/project";
const FILES = 100;
const READS = 4000;
const pathOf = (n) => `src/file-${n % FILES}.txt`;

const SCOPES = [
  ["with a scope of every resource", "*"],
  ["with a scope of path patterns", { path: ["docs/**", "src/**"] }],
];

/** Microseconds for each of a run of reads. */
async function time(read) {
  const start = performance.now();
  for (let n = 0; n < READS; n++) if ((await read(pathOf(n))).length !== 1024) throw new Error("A read went wrong.");
  return ((performance.now() - start) * 1000) / READS;
}

export async function measure({ rounds }, lab) {
  const file = new TextEncoder().encode("x".repeat(1024));
  const fs = memoryFs(Object.fromEntries(Array.from({ length: FILES }, (_, n) => [`${ROOT}/${pathOf(n)}`, file])));
  const decoder = new TextDecoder();
  const readBare = async (path) => decoder.decode(fs.entries.get(`${ROOT}/${path}`));
  const tool = {
    definition: { name: "reads", inputSchema: { type: "object" }, capabilities: ["fs.read"], effect: "read" },
    run: (_, { fs }) => time((path) => fs.readText(path)),
  };

  const policy = { rules: [{ id: "all", effect: "allow", tools: "*" }] };
  const tenant = await newTenant(await startWorkers(lab), { tools: [tool.definition], policy });

  const cases = [];
  for (const [name, resources] of SCOPES) {
    const intent = { ...EVERYTHING, resources };
    const claims = { subject: { id: name }, intent, workspace: { root: ROOT } };
    const session = await tenant.host.openSession(claims);
    const host = new ToolHost({ session, root: ROOT, tools: [tool], backends: { fs }, policies: [workspaceFiles()] });
    const pairs = [];
    // The first two rounds warm up.
    for (let round = -2; round < rounds; round++)
      pairs.push([await time(readBare), (await host.invoke("reads", {})).output]);
    const [bare, granted, added] = [([one]) => one, ([, one]) => one, ([a, b]) => b - a].map((of) =>
      spread(pairs.slice(2).map(of)),
    );
    cases.push({ name, bare_us: bare, granted_us: granted, added_us: added });
  }
  return { cases };
}

export function print({ cases }) {
  printTable(
    ["A read of 1 KiB in memory", "Bare, µs", "Granted, µs", "Added, µs"],
    cases.map(({ name, bare_us, granted_us, added_us }) => [
      name,
      ...[bare_us, granted_us, added_us].map((us) => show(us, 1)),
    ]),
  );
}
