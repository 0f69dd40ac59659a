/** The commands of docs/operating.md. Its first two blocks need a Cloudflare account and root, and are not run. */
import { execFile, spawn } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { blocksOf } from "../repository.ts";
import { startReceiver } from "../upgrade/receiver.ts";
import { eventually, killGroup, NPX, outputUntil, Server, STARTER_FILE, temporaryProject } from "./server.ts";

const [, , making, setting, checking, backingUp, moving, reissuing, rotating, watching, ...others] = blocksOf(
  "docs/operating.md",
  "sh",
);

const COMMANDS = `${NPX}\ncountersign() { npx countersign "$@"; }`;

it("makes a tenant, checks, backs up, rotates and watches the service, by the commands on the page", async () => {
  expect(others).toEqual([]);
  const cwd = temporaryProject();
  copyFileSync(STARTER_FILE, join(cwd, "countersign.yaml"));
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  receiver.accept();
  const server = await Server.start({ data: join(cwd, "data") });
  onTestFinished(() => server.kill());

  const { PATH, MINIFLARE_WORKERD_PATH } = process.env;
  const local = { PATH, MINIFLARE_WORKERD_PATH, XDG_STATE_HOME: cwd, DATA: server.data };
  async function run(script: string, variables = {}) {
    const env = { ...local, COUNTERSIGN_URL: server.url, ROOT_KEY: server.credentials.root_key, ...variables };
    return (await promisify(execFile)("bash", ["-ec", `${COMMANDS}\n${script}`], { cwd, env })).stdout;
  }
  const keysIn = (output: string) => output.match(/cs1k\.acme\.\S+/g);
  const as = (key: string, url = server.url) => new Countersign({ url, key });

  const [backend, , admin] = keysIn(await run(`${making}${setting}echo "$COUNTERSIGN_KEY"`));
  expect(await as(admin).getSettings()).toMatchObject({ lease: "30s", audit_retention: "400d" });
  expect(await run(checking)).toMatch(/verifier/);
  expect(await run(backingUp)).toContain(`Restored ${join(cwd, "restored")}`);

  const webhook = await as(admin).createWebhook({ kind: "standard", url: receiver.url });
  await server.stop();
  await run(rotating);
  await server.restart();
  expect(await run(moving)).toContain("None is left to move");
  const reissued = await run(reissuing, { KEY_ID: /key_\w+/.exec(backend)[0], WEBHOOK_ID: webhook.id });
  expect(reissued).toContain("whsec_");
  await server.stop();
  await run(rotating.replace(" --keep-previous", ""));

  const serving = watching.replace("http://127.0.0.1:4318", receiver.url).replace("serve", "serve --port 0");
  const child = spawn("bash", ["-ec", `${COMMANDS}\n${serving}`], { cwd, env: local, detached: true });
  onTestFinished(() => killGroup(child));
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  await outputUntil(child, "Ctrl-C");
  const open = (key: string) =>
    as(key, server.credentials.url).openSession({ subject: { id: "sam" }, intent: EVERYTHING });
  await expect(open(backend)).rejects.toMatchObject({ code: "unauthenticated" });
  const session = await open(keysIn(reissued)[0]);
  const { decision_id } = await session.authorize("payments.transfer", { to: "acct_1", amount: 40 });
  await eventually(() => {
    expect(log).toContain(decision_id);
    expect(receiver.accepted.map(({ body }) => body).join()).toContain(decision_id);
  });
}, 300_000);
