/** Feeds and exports against a real server. FEED_EVENTS=100000 runs the outage at full size, and prints its figures. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verifyExport } from "../../src/audit/index.ts";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { runCli, Server, temporaryFolder } from "./server.ts";

const EVENTS = Number(process.env.FEED_EVENTS ?? 3000);
const BATCH = Array(50).fill({ tool: "payments.balance", arguments: {} });

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

const eventually = (read) => expect.poll(read, { timeout: 300_000, interval: 100 });

async function listen(handler, port = 0) {
  const http = createServer(handler);
  await once(http.listen(port, "127.0.0.1"), "listening");
  const close = () => void http.close().closeAllConnections();
  onTestFinished(close);
  return { port: http.address().port, url: `http://127.0.0.1:${http.address().port}`, close };
}

/** A tenant with two shards, and a way to make about so many events. */
async function newTenant(id, policy = {}) {
  const as = (key) => new Countersign({ url: server.url, key });
  const admin = as((await server.as("root").createTenant({ id, audit_shards: 2, lease: "5s" })).admin_key);
  await admin.publish(payments({ policy }));
  const { key } = await admin.createKey({ name: "operator", roles: ["admin", "auditor", "records"] });
  const host = as((await admin.createKey({ name: "host", roles: ["host"] })).key);
  const sessions = [];
  for (let n = 0; n < 8; n++)
    sessions.push(await host.openSession({ subject: { id: `persön ${n}` }, intent: EVERYTHING }));
  const operator = as(key);
  let calls = 0;
  return {
    operator,
    cli: (args, { url = server.url, ...env } = {}) =>
      runCli(args, { env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, ...env } }),
    async make(events) {
      for (const end = calls + events / 2; calls < end; calls += BATCH.length)
        await sessions[(calls / BATCH.length) % sessions.length].authorizeBatch(BATCH);
    },
    /** Waits until the logs have every call, and answers with their entries. */
    async settled() {
      const entries = async () =>
        (await text(await operator.exportLog())).split("\n").filter((line) => line.startsWith('{"index"'));
      const count = (lines, type) => lines.filter((line) => line.includes(`"type":"${type}"`)).length;
      let lines = [];
      await eventually(async () => {
        lines = await entries();
        return ["call.allow", "session.opened", "key.created"].map((type) => count(lines, type));
      }).toEqual([calls, sessions.length, 3]);
      return lines.map((line) => JSON.parse(line));
    },
  };
}

test("a receiver that is down for part of the events, while the server is killed, ends with every one", {
  timeout: 900_000,
}, async () => {
  const { operator, cli, make, settled } = await newTenant("outage");
  const firsts = { "/hook": new Map(), "/v1/logs": new Map() };
  let [secret, repeats] = ["", 0];
  const receive = async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (!body || !secret) return response.writeHead(503).end();
    const events =
      request.url === "/hook"
        ? new Webhook(secret).verify(body, request.headers).data.events
        : JSON.parse(body).resourceLogs[0].scopeLogs[0].logRecords.map(({ body }) => JSON.parse(body.stringValue));
    for (const { log, index, hash } of events) {
      if (firsts[request.url].has(hash)) repeats++;
      else firsts[request.url].set(hash, { log, index, hash });
    }
    response.end();
  };
  const { url, port, close } = await listen(receive);
  secret = (await cli(["webhooks", "new", `${url}/hook`, "--event", "audit.events"])).stdout.trim();
  const otlp = await cli(["webhooks", "new", url, "--otlp", "--header", "Authorization=AUTH"], { AUTH: "made-up" });
  expect(otlp).toMatchObject({ code: 0, stdout: "" });

  await make(EVENTS / 4);
  await eventually(() => firsts["/hook"].size).toBeGreaterThan(EVENTS / 8);
  close();
  await make(EVENTS / 2);
  await server.restart();
  await eventually(async () => (await cli(["webhooks"])).stdout).toMatch(
    /failing .* events behind since .* unreachable/,
  );
  await make(EVENTS / 4);
  const all = await settled();

  const [{ feed }] = (await operator.listWebhooks()).items;
  await listen(receive, port);
  const backAt = Date.now();
  await eventually(() => Object.values(firsts).map(({ size }) => size >= all.length)).toEqual([true, true]);
  const figures = { events: all.length, behind: feed.behind, repeats, caught_up_ms: Date.now() - backAt };
  for (const received of Object.values(firsts)) {
    const inOrder = [...received.values()].sort((a, b) => a.log.localeCompare(b.log));
    expect(inOrder.map(({ index, hash }) => `${index} ${hash}`)).toEqual(
      all.map(({ index, hash }) => `${index} ${hash}`),
    );
  }
  await eventually(async () => (await cli(["webhooks"])).stdout.match(/active .* up to date/g)).toHaveLength(2);
  if (process.env.FEED_EVENTS) console.log(figures);
});

describe("an export", () => {
  const verdictOn = async (operator, bytes) => verifyExport([bytes], { keys: (await operator.getAuditKey()).key });

  test("goes on by itself when its streams break or end early, while the log grows", async () => {
    const { operator, cli, make, settled } = await newTenant("broken");
    await make(800);
    const { length } = await settled();
    let cuts = 0;
    const { url } = await listen(async ({ url: path, headers: { authorization } }, response) => {
      const answer = await fetch(server.url + path, { headers: { authorization } });
      const bytes = await buffer(answer.body);
      response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") });
      if (bytes.length < 60_000) return response.end(bytes);
      if (cuts++ === 0) await make(100).then(settled);
      if (cuts % 2) response.write(bytes.subarray(0, 60_000), () => response.destroy());
      else response.end(bytes.subarray(0, 60_000));
    });

    const { code, stdout, stderr } = await cli(["audit", "export"], { url });
    expect([code, stderr]).toEqual([0, expect.stringContaining("Going on")]);
    expect(cuts).toBeGreaterThan(2);
    const report = await verdictOn(operator, Buffer.from(stdout));
    expect(report).toMatchObject({ ok: true, logs: { length: 2 } });
    expect(stdout.split('{"index"').length).toBeGreaterThan(length);
  });

  test("completes a file wherever that was cut, and leaves alone one that it cannot", async () => {
    const { operator, cli, make, settled } = await newTenant("cut", { record: { tools: "*", keep: "1h" } });
    await make(100);
    await settled();
    const folder = temporaryFolder();
    let files = 0;
    const resume = async (bytes, ...options) => {
      const file = join(folder, `${files++}.jsonl`);
      if (bytes !== undefined) writeFileSync(file, bytes);
      return { ...(await cli(["audit", "export", "--resume", file, ...options])), bytes: readFileSync(file) };
    };
    const { bytes: whole } = await resume(undefined);
    expect(await verdictOn(operator, whole)).toMatchObject({ ok: true });
    for (const end of [9, whole.indexOf("ö") + 1, whole.lastIndexOf('{"format"'), whole.length - 1, whole.length])
      expect(await resume(whole.subarray(0, end))).toMatchObject({ code: 0, bytes: whole });

    const { bytes: recorded } = await resume(undefined, "--records");
    const afterRecord = recorded.indexOf("\n", recorded.lastIndexOf('{"record"')) + 1;
    const { bytes: completed } = await resume(recorded.subarray(0, afterRecord), "--records");
    const keys = (await operator.getAuditKey()).key;
    expect(await verifyExport([completed], { keys, decisions: true })).toMatchObject({
      ok: true,
      decisions: { checked: BATCH.length, unchecked: 0 },
    });

    const foreign = await buffer(await server.as("auditor").exportLog());
    for (const [bytes, cause] of [
      [Buffer.from("notes"), "does not start as an export"],
      [Buffer.from(whole.toString().replaceAll("\n", "\r\n")), "line endings"],
      [recorded, "begun with --records"],
      [foreign, "another log 0.0"],
    ])
      expect(await resume(bytes)).toMatchObject({ stderr: expect.stringContaining(cause), bytes });

    // Both the part that the file has and the part that it lacks have entries that are erased meanwhile.
    await operator.eraseSubject("persön 0");
    await eventually(async () => (await operator.listErasures()).items).toEqual([]);
    const { bytes: erased } = await resume(whole.subarray(0, whole.indexOf('"type":"authorization.issued"')));
    const { ok, dropped } = await verdictOn(operator, erased);
    expect([ok, dropped.erasure > BATCH.length, erased.includes("persön 0")]).toEqual([true, true, true]);
  });
});
