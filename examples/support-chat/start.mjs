// Starts a throwaway Countersign with this folder's policy, makes the application's keys, and starts the application.
import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Countersign } from "countersign";
import { serveChat } from "./server.mjs";

const data = mkdtempSync(join(tmpdir(), "support-chat-"));
const cli = fileURLToPath(new URL("dist/cli/main.js", import.meta.resolve("countersign/package.json")));
const config = fileURLToPath(new URL("countersign.yaml", import.meta.url));
const args = [cli, "serve", "--json", "--port", "0", "--data", data, "--config", config];
const service = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });

service.on("exit", () => {
  rmSync(data, { recursive: true, force: true });
  process.exit();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => service.kill());

try {
  const { value: ready } = await createInterface(service.stdout)[Symbol.asyncIterator]().next();
  if (!ready || !JSON.parse(ready).url) throw new Error(`Countersign did not start. ${ready ?? ""}`);
  const { url, keys } = JSON.parse(readFileSync(join(data, "credentials.json"), "utf8"));
  const admin = new Countersign({ url, key: keys.admin });
  const relay = await admin.createKey({ name: "support-chat", roles: ["relay"], groups: ["managers"] });

  const port = Number(process.env.PORT ?? 8788);
  console.log(`Open ${await serveChat({ url, hostKey: keys.host, relayKey: relay.key, port })}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
  service.kill();
}
