import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import { Miniflare } from "miniflare";
import { pack } from "tar-stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { failedWith } from "../../src/cli/command.ts";
import { compactState } from "../../src/cli/local/databases.ts";
import { whileStill } from "../../src/cli/local/pause.ts";
import { COMPATIBILITY_DATE } from "../../src/cli/local/runtime.ts";
import { paginate } from "../../src/client/administration.ts";
import { EVERYTHING } from "../fixtures.ts";
import { startReceiver } from "../upgrade/receiver.ts";
import { killGroup, runCli, Server, STARTER_FILE, spawnCli, temporaryFolder } from "./server.ts";

// Some of these start a dozen processes, one after another.
vi.setConfig({ testTimeout: 600_000 });
const eventually = (check) => vi.waitFor(check, { timeout: 180_000, interval: 100 });
/** A client that outwaits the longest pause. */
const PATIENT = { timeout: 120_000, retries: 0 };

const TOOL = "payments.transfer";
const SMALL = { to: "acct_1", amount: 1 };
const large = (to) => ({ to, amount: 500 });

async function start(data) {
  // An authorization must outlast a backup on a busy machine.
  const config = join(temporaryFolder(), "countersign.yaml");
  writeFileSync(config, readFileSync(STARTER_FILE, "utf8").replace(/^policy:$/m, "$&\n  authorization_ttl: 10m"));
  const server = await Server.start({ data, config });
  onTestFinished(() => server.stop());
  return server;
}

async function succeed(...args) {
  const { code, stdout, stderr } = await runCli([...args, "--json"]);
  expect([code, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout);
}

async function failure(...args) {
  const { code, stderr } = await runCli(args);
  expect(code).not.toBe(0);
  return stderr;
}

const open = (server, id) => server.as("host", PATIENT).openSession({ subject: { id }, intent: EVERYTHING });
const codeOf = (attempt) =>
  attempt.then(
    () => "done",
    ({ code }) => code,
  );
const filesIn = (folder) => readdirSync(folder, { recursive: true }).filter((f) => statSync(join(folder, f)).isFile());

/** A running server has sockets there, and removes files as it closes idle objects. */
const holding = (folder, marker) =>
  readdirSync(folder, { recursive: true }).filter((name) => {
    try {
      return readFileSync(join(folder, name)).includes(marker);
    } catch (error) {
      if (failedWith(error, "ENOENT", "EISDIR", "ENXIO", "EOPNOTSUPP")) return false;
      throw error;
    }
  });

async function eventsOf(server) {
  const events = [];
  for await (const event of paginate((cursor) => server.as("auditor").listEvents({ cursor, limit: 1000 }))) {
    events.push(event);
  }
  return events;
}

/** A call that a person has approved, and that has not run. */
async function approvedCall(server) {
  const session = await open(server, "ada");
  const { challenge } = await session.authorize(TOOL, large("approved"), { callId: "refund" });
  await server.answer(challenge.id, "approve");
  const run = (at) =>
    at
      .as("host")
      .session(session.id)
      .then((same) => same.authorize(TOOL, large("approved"), { callId: "refund", consume: true }))
      .then(
        ({ outcome }) => outcome,
        ({ code }) => code,
      );
  return { session, run };
}

test("a backup taken under load restores on another folder, verifies, and runs nothing a second time", async () => {
  const root = temporaryFolder();
  // Longer than a socket's path may be.
  const [file, data] = [join(root, "backup.tgz"), join(root, "restored")];
  const original = await start(join(root, "deep ".repeat(20)));
  const [host, admin] = [original.as("host", PATIENT), original.as("admin")];

  // It takes no message until the end, so that one is pending in the backup.
  const received = [];
  let status = 503;
  const receiver = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    if (body) received.push(JSON.parse(body));
    response.writeHead(status).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void receiver.close().closeAllConnections());
  const url = `http://127.0.0.1:${receiver.address().port}`;
  await admin.createWebhook({ kind: "standard", url, events: ["challenge.opened", "challenge.closed"] });

  const approved = await approvedCall(original);
  const { challenge: pending } = await approved.session.authorize(TOOL, large("pending"));
  const { authorization: unspent } = await approved.session.authorize(TOOL, SMALL);
  await admin.grant(TOOL, { subject: "bo", lifetime: "permanent", uses: 1 });
  const kept = [
    await admin.grant(TOOL, { subject: "cy", lifetime: "permanent" }),
    await admin.deny(TOOL, { subject: "di", lifetime: "permanent" }),
  ];
  const signIn = ({ url }, link) =>
    fetch(`${url}/console/sign-in`, {
      method: "POST",
      headers: { Origin: url },
      body: new URLSearchParams({ link: new URL(link.url).searchParams.get("link") }),
      redirect: "manual",
    });
  const cookieFrom = async (server) =>
    (await signIn(server, await server.as("admin").createSignInLink())).headers.get("Set-Cookie").split(";")[0];
  const visit = async ({ url }, Cookie) =>
    (await fetch(`${url}/console/keys`, { headers: { Cookie }, redirect: "manual" })).status;
  const [link, cookie] = [await admin.createSignInLink(), await cookieFrom(original)];

  const spent = [];
  let isLoaded = true;
  const load = Array.from({ length: 6 }, async (_, number) => {
    const [subject, session] = [`agent-${number}`, await open(original, `agent-${number}`)];
    while (isLoaded) {
      const { token } = (await session.authorize(TOOL, SMALL)).authorization;
      const call = { token, subject, tool: TOOL, arguments: SMALL };
      spent.push({ call, receipt: await host.consume(call), at: Date.now() });
      // Keeps within the session's rate on a fast machine.
      await sleep(20);
    }
  });
  await eventually(() => expect(spent.length).toBeGreaterThan(100));
  const checkpoint = join(root, "checkpoint");
  writeFileSync(checkpoint, await original.as("auditor").getCheckpoint());
  const backup = await succeed("backup", file, "--data", original.data);
  isLoaded = false;
  await Promise.all(load);
  expect(backup.paused_ms).toBeGreaterThan(0);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  // All of these work once, after the backup.
  const attempts = async (server) => [
    await approved.run(server),
    await codeOf(server.as("host").consume({ token: unspent.token, subject: "ada", tool: TOOL, arguments: SMALL })),
    await codeOf(server.answer(pending.id, "approve")),
    (await (await open(server, "bo")).authorize(TOOL, large("granted"), { consume: true })).outcome,
    (await signIn(server, link)).status,
    await visit(server, cookie),
  ];
  expect(await attempts(original)).toEqual(["allow", "done", "done", "allow", 303, 200]);
  await original.stop();

  [received.length, status] = [0, 204];
  expect(await succeed("restore", file, "--data", data)).toEqual({ data, taken_at: backup.taken_at });
  expect(received).toEqual([]);
  const restored = await start(data);
  expect((await restored.as("approver").listChallenges()).items).toEqual([]);
  expect((await restored.as("admin").listGrants()).items.map(({ id }) => id).sort()).toEqual(
    kept.map(({ id }) => id).sort(),
  );
  expect(await attempts(restored)).toEqual(["session_ended", "revoked", "challenge_closed", "confirm", 403, 303]);
  expect(await visit(restored, await cookieFrom(restored))).toBe(200);

  const takenAt = Date.parse(backup.taken_at);
  const around = [
    ...spent.filter(({ at }) => at < takenAt).slice(-50),
    ...spent.filter(({ at }) => at >= takenAt).slice(0, 50),
  ];
  for (const { call } of around) expect(await codeOf(restored.as("host").consume(call))).not.toBe("done");
  const aboutPending = () => received.filter(({ data }) => data.id === pending.id).map(({ type }) => type);
  await eventually(() => expect(aboutPending()).toEqual(["challenge.closed"]));

  await eventually(async () => {
    const events = await eventsOf(restored);
    const hashes = new Set(events.map(({ hash }) => hash));
    expect(spent.filter(({ at, receipt }) => at < takenAt && !hashes.has(receipt.audit.hash))).toEqual([]);
    expect(events.filter(({ type }) => type === "tenant.restored")).toMatchObject([{ taken_at: backup.taken_at }]);
  });

  const exported = join(root, "export.jsonl");
  writeFileSync(exported, await buffer(await restored.as("auditor").exportLog()));
  const { key } = await restored.as("auditor").getAuditKey();
  const verify = ["audit", "verify", exported, "--key", key, "--since", checkpoint];
  expect(await succeed(...verify)).toMatchObject({ ok: true, forks: { count: 0 }, restores: { count: 1 } });
  expect((await runCli(verify)).stdout).toContain(`went back to ${backup.taken_at}. What ran in between is not in`);
});

test("erased arguments are in no backup, nor in the folder after a stop, which rebuilds only what changed", async () => {
  const [file, data] = [join(temporaryFolder(), "backup.tgz"), temporaryFolder()];
  const server = await start(data);
  const session = await open(server, "ada");
  await session.authorize(TOOL, large("still-pending"));
  const { challenge } = await session.authorize(TOOL, { ...large("acct_1"), memo: "erased-marker" });
  await server.answer(challenge.id, "reject");
  await eventually(async () => expect((await server.as("approver").listChallenges()).items).toHaveLength(1));
  expect(holding(data, "erased-marker")).not.toEqual([]);

  await succeed("backup", file, "--data", data);
  const bytes = gunzipSync(readFileSync(file));
  expect([bytes.includes("still-pending"), bytes.includes("erased-marker")]).toEqual([true, false]);

  await server.stop();
  expect(holding(data, "erased-marker")).toEqual([]);
  expect(filesIn(data).filter((name) => /\.sqlite./.test(name))).toEqual([]);

  // The next start only reads KV.
  const kv = join(
    data,
    filesIn(data).find((name) => /KVNamespaceObject.[0-9a-f]{64}/.test(name)),
  );
  const before = statSync(kv).mtimeMs;
  await server.restart();
  expect((await server.as("root").listTenants()).items).toHaveLength(1);
  expect((await server.as("approver").getChallenge(challenge.id)).status).toBe("rejected");
  await server.stop();
  expect(statSync(kv).mtimeMs).toBe(before);
});

test("an erased subject is in no backup or file, nor is a value that was sealed before a rotation", async () => {
  const [file, data] = [join(temporaryFolder(), "backup.tgz"), temporaryFolder()];
  const server = await start(data);
  const admin = server.as("admin");
  // It is down, so that messages about the subject are pending.
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  await admin.createWebhook({ kind: "standard", url: receiver.url });
  await admin.createWebhook({ kind: "otlp", url: receiver.url });
  await (await open(server, "kept-subject")).authorize(TOOL, SMALL);
  const session = await open(server, "erased-subject");
  await session.authorize(TOOL, SMALL, { consume: true });
  await session.authorize(TOOL, large("erased-marker"));
  await eventually(async () =>
    expect((await eventsOf(server)).map(({ subject }) => subject)).toContain("erased-subject"),
  );

  await admin.eraseSubject("erased-subject");
  await eventually(async () => expect((await admin.listErasures()).items).toEqual([]));
  await succeed("backup", file, "--data", data);
  const bytes = gunzipSync(readFileSync(file));
  const markers = ["kept-subject", "erased-subject", "erased-marker"];
  expect(markers.filter((marker) => bytes.includes(marker))).toEqual(["kept-subject"]);
  await server.stop();
  expect(markers.filter((marker) => holding(data, marker).length > 0)).toEqual(["kept-subject"]);

  const [sealed] = /"sealed":"[^"]{40}/.exec(bytes.toString("latin1"));
  expect(holding(data, sealed)).not.toEqual([]);
  await succeed("secret", "rotate", "--data", data);
  expect(holding(data, sealed)).toEqual([]);
});

test("a stop gives back the space of deleted rows and of emptied objects, and keeps rowids and alarms", async () => {
  const state = temporaryFolder();
  const script = `
    import { DurableObject } from "cloudflare:workers";
    export class Thing extends DurableObject {
      async alarm() {
        await this.ctx.storage.setAlarm(Date.now() + 200);
        await this.env.RANG.fetch("http://rang/" + this.ctx.storage.sql.exec("SELECT rowid FROM t").one().rowid);
      }
      async fill(isEmptied) {
        const { storage } = this.ctx;
        storage.sql.exec("CREATE TABLE t (x); INSERT INTO t VALUES (hex(zeroblob(200000))), ('kept')");
        storage.sql.exec("DELETE FROM t WHERE x != 'kept'");
        await storage.setAlarm(Date.now() + (isEmptied ? 1e9 : 200));
        if (isEmptied) await storage.deleteAll();
      }
    }
    export default {
      fetch: async (_, { THING }) => Response.json([await THING.getByName("a").fill(true), await THING.getByName("b").fill(false)]),
    };`;
  const optionsFor = (rang) => ({
    script,
    modules: true,
    cf: false,
    compatibilityDate: COMPATIBILITY_DATE,
    durableObjects: { THING: { className: "Thing", useSQLite: true } },
    durableObjectsPersist: join(state, "objects"),
    serviceBindings: { RANG: ({ url }) => Response.json(rang.push(url)) },
  });
  const miniflare = new Miniflare(optionsFor([]));
  const answer = await miniflare.dispatchFetch("http://localhost/").then((response) => response.text());
  await miniflare.dispose();
  expect(answer).toBe("[null,null]");
  const objects = () => filesIn(state).filter((name) => /[0-9a-f]{64}/.test(name));
  const databases = objects().filter((name) => name.endsWith(".sqlite"));
  expect(databases).toHaveLength(2);
  // What a stop that was killed leaves.
  for (const name of databases) {
    mkdirSync(join(state, `${name}.lock`));
    writeFileSync(join(state, `${name}.new`), "half");
  }
  // And workerd, if it was killed as it made a database.
  const unmade = join(state, databases[0].replace(/[0-9a-f]{64}/, "0".repeat(64)));
  writeFileSync(unmade, "");
  writeFileSync(`${unmade}-journal`, Buffer.alloc(512));
  writeFileSync(`${unmade.replace("0000.", "0001.")}-journal`, Buffer.alloc(512));

  await compactState(state);
  expect(objects()).toEqual(holding(state, "kept"));
  expect(objects().map((name) => statSync(join(state, name)).size < 20_000)).toEqual([true]);

  const rang = [];
  const next = new Miniflare(optionsFor(rang));
  onTestFinished(() => next.dispose());
  await eventually(() => expect(rang[0]).toBe("http://rang/2"));
});

test("a server goes on when the backup that paused it is gone", async () => {
  const server = await start(temporaryFolder());
  const socket = connect(
    join(
      server.data,
      readdirSync(server.data).find((name) => name.endsWith(".lock")),
    ),
  );
  socket.write("pause\n");
  expect(`${await once(socket, "data")}`).toBe("paused\n");
  const opening = open(server, "ada");
  await expect(whileStill(server.data, () => {})).rejects.toThrow("did not pause");
  socket.destroy();
  expect((await opening).token).toBeTruthy();
});

test("a folder that went back in time runs no approved call again, and one that was moved goes on", async () => {
  const root = temporaryFolder();
  const [data, copy, file] = ["data", "copy", "backup.tgz"].map((name) => join(root, name));
  const first = await start(data);
  const { run } = await approvedCall(first);
  await first.stop();
  cpSync(data, copy, { recursive: true });
  await succeed("backup", file, "--data", data);
  const outcomeIn = async (folder) => {
    const server = await start(folder);
    const restores = (await eventsOf(server)).filter(({ type }) => type === "tenant.restored");
    const outcome = await run(server);
    await server.stop();
    return [outcome, restores.length];
  };

  renameSync(data, join(root, "moved"));
  expect(await outcomeIn(join(root, "moved"))).toEqual(["allow", 0]);

  cpSync(copy, data, { recursive: true });
  expect(await outcomeIn(data), "put back").toEqual(["session_ended", 1]);

  const unpacked = temporaryFolder();
  execFileSync("tar", ["-xzf", file, "-C", unpacked]);
  expect(await outcomeIn(unpacked), "unpacked by hand").toEqual(["session_ended", 1]);

  // The first attempt is killed as it waits for its file.
  const [other, pipe] = [join(root, "other"), join(root, "pipe")];
  execFileSync("mkfifo", [pipe]);
  const killed = spawnCli(["restore", pipe, "--data", other]);
  await eventually(() => expect(existsSync(join(other, "restoring"))).toBe(true));
  await killGroup(killed);
  expect(await failure("serve", "--data", other, "--port", "0")).toContain("did not finish");
  // As a disk's snapshot is. Only a user other than root is held to it.
  execFileSync("chmod", ["-R", "a-w", copy]);
  await succeed("restore", copy, "--data", other).finally(() => execFileSync("chmod", ["-R", "u+w", copy]));
  expect(statSync(join(other, "secrets.json")).mode & 0o777).toBe(0o600);
  expect(await outcomeIn(other), "restored from the copy").toEqual(["session_ended", 1]);

  await succeed("restore", copy, "--data", copy);
  expect(await outcomeIn(copy), "restored in place").toEqual(["session_ended", 1]);
});

test("nothing is overwritten unasked, and a file that is not a whole backup restores nothing", async () => {
  const root = temporaryFolder();
  const [file, bad, target] = ["backup.tgz", "bad.tgz", "target"].map((name) => join(root, name));
  const server = await start(temporaryFolder());
  writeFileSync(file, "mine");
  expect(await failure("backup", file, "--data", server.data)).toContain("--force");
  expect(await failure("backup", join(server.data, "secrets.json"), "--force", "--data", server.data)).toContain(
    "part of",
  );
  expect(await failure("backup", bad, "--data", target)).toContain("is not a data folder");
  expect([readdirSync(root), readFileSync(file, "utf8")]).toEqual([["backup.tgz"], "mine"]);
  await succeed("backup", file, "--data", server.data, "--force");

  expect(await failure("restore", file, "--data", server.data)).toContain("is in use");
  await server.stop();
  expect(await failure("restore", file, "--data", server.data)).toContain("is not empty");

  const whole = readFileSync(file);
  const tar = gunzipSync(whole);
  const flipped = (bytes, at) => Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1);
  const archive = async (format, ...entries) => {
    const packed = pack();
    const header = JSON.stringify({ format, taken_at: "2026-01-01T00:00:00.000Z" });
    packed.entry({ name: "countersign-backup.json" }, header);
    for (const entry of entries) packed.entry(entry, "");
    packed.finalize();
    return gzipSync(await buffer(packed));
  };
  const cases = [
    ["", /cut short/],
    ["some text", /is not a backup/],
    [gzipSync("x".repeat(2000)), /is not a backup/],
    [whole.subarray(0, whole.length / 2), /cut short/],
    [whole.subarray(0, -1), /cut short/],
    // gzip's own checksum. Another bit may be flipped to no effect, where it picks one run of zeros for another.
    [flipped(whole, whole.length - 8), /damaged/],
    [Buffer.concat([whole, Buffer.alloc(9)]), /after its end/],
    [gzipSync(flipped(tar, tar.indexOf("MASTER_SECRET"))), /checksums/],
    [await archive(1), /no checksums/],
    [await archive(2), /later version/],
    [await archive(1, { name: "state/../../../escaped" }), /no file of a data folder/],
    [await archive(1, { name: join(root, "escaped") }), /no file of a data folder/],
    [await archive(1, { name: "state/link", type: "symlink", linkname: root }), /no file of a data folder/],
  ];
  for (const [bytes, cause] of cases) {
    writeFileSync(bad, bytes);
    expect(await failure("restore", bad, "--data", target)).toMatch(cause);
    expect(readdirSync(root, { recursive: true }).sort()).toEqual(["backup.tgz", "bad.tgz", "target"]);
  }
});
