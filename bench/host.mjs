// What the tool host adds to one side effect: resolving the path, the pipeline, the grant and the record.
import { Countersign } from "../dist/client.js";
import { memoryFs, ToolHost, workspaceFiles } from "../dist/host/index.js";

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

export async function measureHost({ url, root_key }, { rounds }, spread) {
  const file = new TextEncoder().encode("x".repeat(1024));
  const fs = memoryFs(Object.fromEntries(Array.from({ length: FILES }, (_, n) => [`${ROOT}/${pathOf(n)}`, file])));
  const decoder = new TextDecoder();
  const readBare = async (path) => decoder.decode(fs.entries.get(`${ROOT}/${path}`));
  const tool = {
    definition: { name: "reads", inputSchema: { type: "object" }, capabilities: ["fs.read"], effect: "read" },
    run: (_, { fs }) => time((path) => fs.readText(path)),
  };

  const { admin_key } = await new Countersign({ url, key: root_key }).createTenant({ id: "host" });
  const admin = new Countersign({ url, key: admin_key });
  await admin.publish({ tools: [tool.definition], policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] } });
  const { key } = await admin.createKey({ name: "bench", roles: ["host", "executor"] });

  const measured = [];
  for (const [name, resources] of SCOPES) {
    const intent = { tools: "*", capabilities: "*", resources };
    const claims = { subject: { id: name }, intent, workspace: { root: ROOT } };
    const session = await new Countersign({ url, key }).openSession(claims);
    const host = new ToolHost({ session, root: ROOT, tools: [tool], backends: { fs }, policies: [workspaceFiles()] });
    const pairs = [];
    // The first two rounds warm up.
    for (let round = -2; round < rounds; round++)
      pairs.push([await time(readBare), (await host.invoke("reads", {})).output]);
    const [bare, granted, added] = [([one]) => one, ([, one]) => one, ([a, b]) => b - a].map((of) =>
      spread(pairs.slice(2).map(of)),
    );
    measured.push({ name, bare_us: bare, granted_us: granted, added_us: added });
  }
  return measured;
}
