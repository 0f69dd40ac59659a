/** `serve` with options of a test's own, and a certificate for loopback. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DataFolder } from "../../src/cli/local/data-folder.ts";
import { Countersign } from "../../src/client/index.ts";
import { outputUntil, spawnCli } from "./server.ts";

/** Serves the starter configuration. `log` is all that it has printed, as a journal would have it. */
export async function serveWith(data: string, options: string[], env = {}) {
  const child = spawnCli(["serve", "--example", "--port", "0", "--data", data, ...options], { env });
  let log = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => {
      log += chunk;
    });
  await outputUntil(child, "Ctrl-C");
  const credentials = new DataFolder(data).readCredentials();
  return {
    ...credentials,
    log: () => log,
    as: (key, url = credentials.url) => new Countersign({ url, key: credentials.keys[key], retries: 0 }),
    stop: async () => void (child.kill("SIGTERM") && (await once(child, "exit"))),
  };
}

/** Writes a self-signed certificate for localhost into a folder, under the names that certbot uses. */
export function certify(folder: string) {
  const [certFile, keyFile] = [join(folder, "fullchain.pem"), join(folder, "privkey.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 2";
  const rest = ["-addext", "subjectAltName=DNS:localhost", "-out", certFile, "-keyout", keyFile];
  execFileSync("openssl", [...request.split(" "), ...rest], { stdio: "pipe" });
  return { certFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}
