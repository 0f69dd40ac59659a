import { once } from "node:events";
import { readFileSync, statSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { openCheckpoint } from "../../src/audit/index.ts";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { startReceiver } from "../upgrade/receiver.ts";
import {
  eventually,
  killGroup,
  outputUntil,
  runCli,
  Server,
  STARTER_FILE,
  spawnCli,
  temporaryFolder,
} from "./server.ts";

// Each test starts workerd up to nine times.
vi.setConfig({ testTimeout: 300_000 });

const ADA = { subject: { id: "ada" }, intent: EVERYTHING };
const TOOL = "payments.transfer";

async function started() {
  const server = await Server.start({ data: temporaryFolder(), config: STARTER_FILE });
  onTestFinished(() => server.kill());
  await server.as("approver").deny(TOOL, { lifetime: "permanent", subject: "ada" });
  const cli = (...args) => runCli([...args, "--data", server.data]);
  const read = (file) => JSON.parse(readFileSync(join(server.data, file), "utf8"));
  const outcome = async (subject = "ada") => {
    const session = await server.as("host").openSession({ ...ADA, subject: { id: subject } });
    return (await session.authorize(TOOL, { to: "acct_1", amount: 500 })).outcome;
  };
  return { server, cli, read, outcome };
}

test("a data folder is rotated in two steps, with its keys, its tenants and its webhooks", async () => {
  const { server, cli, read, outcome } = await started();
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  receiver.accept();
  const events = ["challenge.opened", "audit.checkpoint"];
  const webhook = await server.as("admin").createWebhook({ kind: "standard", url: receiver.url, events });
  await server.as("root").createTenant({ id: "other" });
  await server.as("admin").revokeKey(/key_\w+/.exec(server.credentials.keys.relay)[0]);
  await cli("console");
  const [old, oldSecrets, keys] = [server.credentials, read("secrets.json"), await server.as("admin").listKeys()];
  const as = (key) => new Countersign({ url: server.url, key });
  expect((await cli("secret", "rotate")).stderr).toContain("is in use");

  await server.stop();
  const begun = JSON.parse((await cli("secret", "rotate", "--keep-previous", "--json")).stdout);
  expect(begun).toMatchObject({ items: [{ id: "local" }, { id: "other", moved: true }], dead_keys: ["relay"] });
  await server.restart();
  expect(await as(old.keys.admin).listKeys()).toEqual(keys);
  expect((await cli("secret", "status")).stdout).toContain("None is left");
  const secret = (await cli("webhooks", "reissue", webhook.id)).stdout.trim();
  const host = (await cli("keys", "reissue", /key_\w+/.exec(old.keys.host)[0])).stdout.trim();

  /** Which of the two secrets signed the message about a new subject's challenge. */
  async function signers(subject) {
    expect(await outcome(subject)).toBe("confirm");
    const isAbout = ({ body }) => JSON.parse(body).data.subject === subject;
    await eventually(() => expect(receiver.accepted.some(isAbout)).toBe(true));
    const { body, headers } = receiver.accepted.find(isAbout);
    const { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": signatures } = headers;
    return [webhook.secret, secret].map((each) =>
      signatures.includes(new Webhook(each).sign(id, new Date(time * 1000), body)),
    );
  }
  expect(await signers("bob")).toEqual([true, true]);

  await server.stop();
  expect((await cli("secret", "rotate")).stdout).toContain("no longer work");
  await server.restart();
  expect([await outcome(), await signers("eve")]).toEqual(["deny", [false, true]]);
  await as(host).openSession(ADA);
  await expect(as(old.keys.admin).listKeys()).rejects.toMatchObject({ code: "unauthenticated" });
  await expect(as(old.root_key).listTenants()).rejects.toMatchObject({ code: "unauthenticated" });
  expect(await as(read("console.json").key).listKeys()).toEqual(keys);
  expect(Object.keys(read("secrets.json"))).toEqual(["ROOT_KEY", "MASTER_SECRET"]);
  expect(Object.values(read("secrets.json"))).not.toContain(oldSecrets.MASTER_SECRET);
  expect(statSync(join(server.data, "secrets.json")).mode & 0o777).toBe(0o600);

  // The inbox signs checkpoints by itself, with the keys that the tenant carried over.
  const keeper = await server.as("admin").createWebhook({ kind: "standard", url: receiver.url, events });
  const isKept = ({ headers }) => headers["webhook-id"].includes(keeper.id.slice(4));
  await eventually(() => expect(receiver.accepted.some(isKept)).toBe(true));
  const { checkpoint } = JSON.parse(receiver.accepted.find(isKept).body).data;
  const { earlier } = await server.as("auditor").getAuditKey();
  for (const key of [begun.items[0].verifier_key, earlier[0]])
    expect(await openCheckpoint(checkpoint, { keys: key })).toMatchObject({ ok: true });
});

test("feeds go on after a rotation, and a subject from before it is erased from its ledger and from the log", async () => {
  const { server, cli, outcome } = await started();
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  receiver.accept();
  const create = (fields) => server.as("admin").createWebhook({ url: receiver.url, ...fields });
  const otlp = await create({ kind: "otlp", headers: { Authorization: "Bearer own" } });
  const feed = await create({ kind: "standard", events: ["audit.events"] });
  const ofAda = async () => (await server.as("auditor").listEvents({ subject: "ada" })).items;
  await eventually(async () => expect(await ofAda()).not.toEqual([]));

  await server.stop();
  expect(await cli("secret", "rotate")).toMatchObject({ code: 0 });
  await server.restart();
  const reissued = await Promise.all([otlp, feed].map(({ id }) => server.as("admin").reissueWebhook(id)));
  expect(reissued).toEqual([{ id: otlp.id }, { id: feed.id, secret: expect.any(String) }]);

  await server.as("admin").eraseSubject("ada");
  const sent = () => receiver.accepted.filter(({ body }) => body.includes("erasure.started"));
  await eventually(() => expect(sent().map(({ headers }) => headers.authorization)).toContain("Bearer own"));
  await eventually(() => {
    const { body, headers } = sent().find(({ headers }) => headers["webhook-id"]);
    new Webhook(reissued[1].secret).verify(body, headers);
  });
  await vi.waitFor(async () => expect(await ofAda()).toEqual([]), { timeout: 60_000, interval: 100 });
  expect(await outcome()).toBe("confirm");
});

test("a rotation that is killed as it writes each file leaves a folder that serves, and is then finished", async () => {
  const { server, cli, read, outcome } = await started();
  await cli("console");
  const old = server.credentials.keys.admin;

  for (const file of ["secrets.json", "credentials.json", "console.json"]) {
    await server.stop();
    const child = spawnCli(["secret", "rotate", "--data", server.data]);
    const watcher = watch(server.data, (_, name) => name === file && void killGroup(child).catch(() => {}));
    await once(child, "exit");
    watcher.close();
    await server.restart();
    expect(await outcome(), file).toBe("deny");
    await new Countersign({ url: server.url, key: read("console.json").key }).listKeys();
  }

  await server.stop();
  expect(await cli("secret", "rotate")).toMatchObject({ code: 0 });
  await server.restart();
  expect([await outcome(), (await cli("secret", "status")).code]).toEqual(["deny", 0]);
  await expect(new Countersign({ url: server.url, key: old }).listKeys()).rejects.toMatchObject({ status: 401 });
});

test("a secret that was replaced by hand loses nothing, nor does a tenant that was made under it", async () => {
  const { server, cli, read, outcome } = await started();
  const { MASTER_SECRET: first } = read("secrets.json");
  const edit = (fields) =>
    writeFileSync(join(server.data, "secrets.json"), JSON.stringify({ ...read("secrets.json"), ...fields }));
  await server.stop();
  edit({ MASTER_SECRET: "replaced-by-hand-".repeat(2) });
  const replaced = await Server.start({ data: server.data });
  onTestFinished(() => replaced.kill());
  await replaced.as("root").createTenant({ id: "other" });
  await eventually(async () => expect((await replaced.as("root").listTenants()).items).toHaveLength(2));
  expect(await cli("secret", "status")).toMatchObject({ code: 1, stderr: expect.stringMatching(/local +unknown/) });
  await replaced.stop();
  const greeting = spawnCli(["serve", "--port", "0", "--data", server.data]);
  const [warnings] = await Promise.all([
    text(greeting.stderr),
    outputUntil(greeting, "Ctrl-C").finally(() => greeting.kill("SIGTERM")),
    once(greeting, "exit"),
  ]);
  expect(warnings).toMatch(/The admin key in .* was refused.*PREVIOUS_MASTER_SECRET/);

  expect(await cli("secret", "rotate")).toMatchObject({ code: 1, stderr: expect.stringContaining("1 of 2 tenants") });
  edit({ PREVIOUS_MASTER_SECRET: first });
  expect(await cli("secret", "rotate")).toMatchObject({ code: 0 });
  await server.restart();
  expect([await outcome(), (await cli("secret", "status")).code]).toEqual(["deny", 0]);
});
