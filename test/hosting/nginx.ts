/** A real nginx, with the configuration that is shipped. Only its addresses, name and files are changed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { eventually } from "../e2e/server.ts";
import { shipped } from "../repository.ts";

/** Holds a free port until `release`, so that nothing that starts meanwhile is given it. */
export async function reservePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: server.address().port, release: () => once(server.close(), "close") };
}

/** `folder` holds the certificate, and gets the logs. */
export async function startNginx(folder: string, port: number, upstream: string) {
  const site = shipped("deploy/nginx.conf")
    .replace("127.0.0.1:8787", upstream)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("listen [::]:443", `listen [::1]:${port}`)
    .replace("countersign.example.com", "localhost")
    .replaceAll(/\/etc\/ssl\/countersign|\/var\/log\/nginx/g, folder);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const main = `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${paths.join(" ")}\n${site}}`;
  // Root's nginx would hand its temporary folders to nobody.
  writeFileSync(join(folder, "nginx.conf"), (process.getuid() === 0 ? "user root; " : "") + main);

  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { env, stdio: "inherit" });
  await once(nginx, "spawn");
  // It is written once nginx listens.
  await eventually(() => readFileSync(join(folder, "nginx.pid")));
  return {
    log: () =>
      ["access", "error"].map((name) => readFileSync(join(folder, `countersign.${name}.log`), "utf8")).join(""),
    stop: async () => void (nginx.kill() && (await once(nginx, "exit"))),
  };
}
