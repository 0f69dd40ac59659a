import { execFile } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { Miniflare } from "miniflare";
import { expect, it, onTestFinished, vi } from "vitest";
import { SigningKey } from "../../src/cli/approving/signing-key.ts";
import { Countersign } from "../../src/client/index.ts";
import { fileOf, KEY, story } from "../core/verifier/logs.ts";
import { EVERYTHING } from "../fixtures.ts";
import { blocksOf, shipped } from "../repository.ts";
import { killGroup, NPX, outputUntil, runCli, Server, STARTER_FILE, spawnCli, temporaryProject } from "./server.ts";

const blocks = (language: string) => blocksOf("docs/audit.md", language);

/** Takes a transfer through Ada's signature, and returns its receipt. */
async function signedTransfer(server: Server) {
  const signer = SigningKey.generate();
  const fields = { name: "ada", roles: ["approver"], principal: "ada", public_key: signer.publicKey };
  const ada = new Countersign({ url: server.url, key: (await server.as("admin").createKey(fields)).key });
  const session = await server.as("host").openSession({ subject: { id: "sam\u001b[2J tool=x" }, intent: EVERYTHING });
  const call = { tool: "payments.transfer", arguments: { to: "acct_1", amount: 500 } };

  const { challenge } = await session.authorize(call.tool, call.arguments, { callId: "c1" });
  const { id, digest } = await ada.getChallenge(challenge.id);
  const signature = signer.sign({ tenant: "local", challenge: id, digest, verdict: "approve" });
  await ada.respond(id, { verdict: "approve", digest, signature });
  const { authorization } = await session.authorize(call.tool, call.arguments, { callId: "c1" });
  return server.as("host").consume({ token: authorization.token, subject: "sam\u001b[2J tool=x", ...call });
}

it("follows the page on a real server, across a restart and a key rotation", async () => {
  const cwd = temporaryProject();
  const server = await Server.start({ config: STARTER_FILE });
  onTestFinished(() => server.stop());
  const env = { PATH: process.env.PATH, COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: server.credentials.keys.auditor };
  const shell = (script) => promisify(execFile)("sh", ["-ec", `${NPX}\n${script}`], { cwd, env });
  const [keep, verify, tamper] = blocks("sh");
  const [verified, caught] = blocks("text");

  const follower = spawnCli(["audit", "tail", "--follow"], { env });
  onTestFinished(() => killGroup(follower));
  const followed = outputUntil(follower, "authorization.consumed");
  await Promise.all([shell(keep), outputUntil(follower, "log.opened")]);

  await server.restart();
  await server.as("admin").rotateSigningKey();
  const receipt = await signedTransfer(server);
  const tailed = (await followed).trimEnd().split("\n");
  expect(tailed.filter((line) => line.includes("log.opened"))).toHaveLength(1);
  expect(tailed).toContainEqual(expect.stringMatching(/consumed {2}subject="sam\\u001b\[2J tool=x" tool=payments/));
  await vi.waitUntil(
    async () => (await server.as("auditor").listEvents({ type: "key.created" })).items.at(-1)?.approver === "ada",
    { timeout: 30_000, interval: 200 },
  );

  writeFileSync(join(cwd, "receipt.json"), JSON.stringify(receipt));
  writeFileSync(join(cwd, "audit.mjs"), blocks("js").join(""));
  const [first, program, latest] = await Promise.all([
    shell(verify),
    shell("node audit.mjs"),
    runCli(["audit", "tail", "--json", "-n", "1", "--type", "key.created"], { env }),
  ]);
  const withoutFigures = (text) => text.replace(/[\w+/-]{43}|\d+/g, "#");
  expect(withoutFigures(first.stdout)).toBe(withoutFigures(verified));
  expect(program.stdout).toMatch(/^The log is sound\.\nThe call is entry \d+\.\n$/);
  expect(JSON.parse(latest.stdout)).toMatchObject({ approver: "ada" });

  const { key, generation } = await server.as("auditor").getAuditKey();
  const [withNewKey, tampered] = await Promise.all([
    runCli(["audit", "verify", "log.jsonl", "--json", "--key", key, "--since", "kept.txt", "--since", "log.jsonl"], {
      cwd,
    }),
    shell(tamper).catch((error) => error),
  ]);
  expect([generation, withNewKey.code, JSON.parse(withNewKey.stdout).ok]).toEqual([2, 0, true]);
  expect(tampered).toMatchObject({ code: 1, stdout: caught });
});

it("exits with 1 if an export is cut, even where the stream ends cleanly", async () => {
  const whole = fileOf(story());
  const answers = {
    "/whole": (response) => response.end(whole),
    "/between-lines": (response) => response.end(fileOf(story().exported().slice(0, -1))),
    "/within-the-last": (response) => response.end(whole.slice(0, -5)),
    "/lost": (response) => response.write(whole.slice(0, 900), () => response.destroy()),
  };
  const service = createServer(({ url }, response) => {
    response.setHeader("content-type", "application/jsonl; charset=utf-8");
    answers[url.split("/v1")[0]](response);
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void service.close());

  const [complete, ...cut] = await Promise.all(
    Object.keys(answers).map((path) => {
      const env = { COUNTERSIGN_URL: `http://127.0.0.1:${service.address().port}${path}`, COUNTERSIGN_KEY: "key" };
      return runCli(["audit", "export", "--log", "0.0"], { env });
    }),
  );
  expect(complete).toEqual({ code: 0, stdout: whole, stderr: "" });
  for (const each of cut) expect(each).toMatchObject({ code: 1, stderr: expect.stringContaining("is not whole") });
});

it("tails an event that a later version wrote", async () => {
  const event = { time: "2026-01-01T00:00:00Z", type: "call.observed", tool: "pay", resources: "all", outcome: "new" };
  const service = createServer((_, response) => {
    response.setHeader("content-type", "application/json").end(JSON.stringify({ items: [event] }));
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void service.close());
  const env = { COUNTERSIGN_URL: `http://127.0.0.1:${service.address().port}`, COUNTERSIGN_KEY: "key" };
  const { code, stdout } = await runCli(["audit", "tail"], { env });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/call\.observed +tool=pay outcome=new\n$/)]);
});

it.concurrent.for([
  [["log.jsonl"], "Give the verifier key"],
  [["log.jsonl", "--key", KEY.vkey.slice(0, -1)], "--key: A verifier key is mistyped"],
  [["absent.jsonl", "--key", KEY.vkey], "There is no file absent.jsonl"],
])("exits with 2 for verify %j", async ([args, cause], { expect }) => {
  expect(await runCli(["audit", "verify", ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});

it("verifies inside a Worker, with nothing of Node", async () => {
  const script = `
    import { verifyExport } from "./audit.js";
    export default { fetch: async ({ body }, { keys }) => Response.json(await verifyExport(body, { keys })) };`;
  const modules = [
    { type: "ESModule", path: "worker.js", contents: script },
    { type: "ESModule", path: "audit.js", contents: shipped("dist/audit.js") },
  ];
  const worker = new Miniflare({ modules, bindings: { keys: KEY.vkey }, compatibilityDate: "2026-04-26", cf: false });
  onTestFinished(() => worker.dispose());

  const response = await worker.dispatchFetch(await worker.ready, { method: "POST", body: fileOf(story()) });
  expect(await response.json()).toMatchObject({ ok: true, events: 9, signers: [{ approver: "grace" }] });
});
