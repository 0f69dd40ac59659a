// Plays an agent that acts by writing Python. Its argument is the data folder of a running `countersign serve`.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Countersign } from "countersign";
import { filesUnder, ownSessions, ToolHost, workspaceFiles, writeFile } from "countersign/host";
import { diskSessions, monty, nodeFs } from "countersign/host/node";

const [data] = process.argv.slice(2);
if (!data) throw new Error("Name the server's data folder: node agent.mjs DIR");
const { url, keys } = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));

// A workspace with one file. The sessions lie outside it, where Python cannot reach them.
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "python-agent-")));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const root = join(scratch, "workspace");
mkdirSync(root);
writeFileSync(join(root, "orders.csv"), "tea,12\ncoffee,30\n");

const python = monty({ tools: [writeFile] });
const tools = [python, writeFile];

// The service decides each call, and the host's policies each side effect within it.
await new Countersign({ url, key: keys.admin }).publish({
  tools: tools.map((tool) => tool.definition),
  policy: { rules: [{ id: "python", effect: "allow", tools: ["monty", "write_file"] }] },
});
const session = await new Countersign({ url, key: keys.host }).openSession({
  subject: { id: "ada" },
  intent: { tools: ["monty", "write_file"], capabilities: "*", resources: "*" },
  workspace: { root },
});
const host = new ToolHost({
  session,
  root,
  tools,
  backends: { fs: nodeFs(), sessions: diskSessions(join(scratch, "sessions")) },
  policies: [workspaceFiles({ access: "read" }), filesUnder("reports"), ownSessions()],
});

const first = `
from pathlib import Path
rows = [line.split(",") for line in Path("orders.csv").read_text().splitlines()]
total = sum(int(amount) for _, amount in rows)
write_file("reports/total.txt", str(total))
len(rows)`;

const second = `
try:
    Path("orders.csv").write_text("")
except PermissionError as error:
    print(error)
total`;

for (const code of [first, second]) {
  const { output } = await host.invoke(python, { code, session: "orders" });
  console.log(JSON.stringify(output));
}
await session.close();
