// Runs steady traffic against `serve` under a retention, and prints the size of its data folder: see docs/audit.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Countersign } from "../dist/client.js";

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, retention: { type: "string", default: "2m" } },
});
const CALLS_PER_SESSION = 20;
const REGULARS = 10;

const data = mkdtempSync(join(tmpdir(), "countersign-soak-"));
const cli = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const server = spawn(process.execPath, [cli, "serve", "--example", "--port", "0", "--data", data, "--json"], {
  stdio: ["ignore", "pipe", "inherit"],
});
await once(createInterface({ input: server.stdout }), "line");
const { url, keys } = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));
const [admin, host, auditor] = [keys.admin, keys.host, keys.auditor].map((key) => new Countersign({ url, key }));
await admin.changeSettings({ audit_retention: values.retention });

function megabytesIn(part) {
  const files = readdirSync(data, { recursive: true }).filter((name) => name.includes(part));
  const sizes = files.map((name) => statSync(join(data, name), { throwIfNoEntry: false })?.size ?? 0);
  return (sizes.reduce((sum, size) => sum + size, 0) / 1e6).toFixed(1);
}

/** One session a second. Every other is of a subject that never comes back. */
async function visit(second) {
  const id = second % 2 === 0 ? `stranger-${second}` : `regular-${((second - 1) / 2) % REGULARS}`;
  const session = await host.openSession({
    subject: { id },
    intent: { tools: "*", capabilities: "*", resources: "*" },
  });
  for (let call = 0; call < CALLS_PER_SESSION; call++)
    await session.run("payments.balance", { account: id }, {}, () => 0);
  await session.close();
}

try {
  console.log("minute\tevents\tlog MB\tledgers MB\tall MB");
  const started = Date.now();
  for (let second = 1; second <= 60 * Number(values.minutes); second++) {
    await Promise.all([visit(second), sleep(Math.max(0, started + 1000 * second - Date.now()))]);
    if (second % 60 > 0) continue;
    const [{ size }] = (await auditor.listLogs()).items;
    console.log([second / 60, size, ...["-AuditLog", "-Ledger", ""].map(megabytesIn)].join("\t"));
  }
} finally {
  server.kill("SIGINT");
  await once(server, "exit");
  console.log(`After a stop: ${megabytesIn("")} MB`);
  rmSync(data, { recursive: true });
}
