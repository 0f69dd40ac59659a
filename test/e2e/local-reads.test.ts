/** `countersign/local` as it is built, against a real server. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Countersign } from "countersign";
import { localReads } from "countersign/local";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { EVERYTHING, library } from "../fixtures.ts";
import { REPOSITORY } from "../repository.ts";
import { emptyTenant } from "../tenant.ts";
import { runCli, temporaryFolder } from "./server.ts";
import { url } from "./service.ts";
import { attempt, times } from "./watched-client.ts";

const CLAIMS = { subject: { id: "ada" }, intent: EVERYTHING };

/** `network` stands between the client and the server. The lease is long, so that a busy machine does not end it. */
async function reading(configuration = library(), network = (_path, _body, pass) => pass(), claims = {}) {
  const tenant = await emptyTenant();
  await tenant.admin.changeSettings({ lease: "5m" });
  await tenant.admin.publish(configuration);
  const [paths, disputes] = [[], []];
  const through = (to, init) => {
    paths.push(new URL(to).pathname);
    return network(paths.at(-1), init.body && JSON.parse(init.body), () => fetch(to, init));
  };
  const local = localReads({ onDispute: (dispute) => disputes.push(dispute) });
  const client = new Countersign({ url, key: tenant.hostKey, fetch: through, retries: 0, local });
  const session = await client.openSession({ ...CLAIMS, ...claims });
  const ran = (tool, options = {}, args = {}) =>
    session.run(tool, args, options, (_, { local }) => (local ? "local" : "remote")).catch(({ code }) => code);
  const logged = async (type) => (await tenant.overseer.listEvents({ session: session.id, type, limit: 1000 })).items;
  return { ...tenant, client, session, paths, disputes, ran, logged };
}

test("reads need no request, and ride with their outcomes on the next call that does", async () => {
  const { ran, paths, logged } = await reading();
  expect([await ran("look"), await ran("look"), await ran("pay")]).toEqual(["local", "local", "remote"]);
  expect(paths).toEqual(["/v1/sessions", "/v1/authorize"]);
  await expect
    .poll(async () => (await logged("call.outcome")).map(({ tool }) => tool))
    .toEqual(["look", "look", "pay"]);
  expect((await logged("call.allow")).map(({ local }) => local)).toEqual([true, true, undefined]);
});

test("a read that would bring a label goes to the service, and the next need not", async () => {
  const { ran } = await reading();
  expect([await ran("mail"), await ran("mail"), await ran("pay")]).toEqual(["remote", "local", "denied_by_rule"]);
});

test("the service decides whatever is in doubt, and says what is wrong with it", async () => {
  const { ran, session } = await reading();
  const { id: parent } = await session.assertAllowed("look", {});
  expect([
    await ran("look", { callId: "c" }),
    await ran("look", { callId: "c" }),
    await ran("look", { local: false }),
    await ran("look", { parent }),
    await ran("look", { version: 2 }),
    await ran("look", { callId: "c".repeat(1000) }),
    await ran("look", { provenance: [{ argument: "/a" }] }),
    await ran("look", {}, '{"a": 1, "a": 2}'),
    await ran("look", { facts: { long: "x".repeat(600_000) } }),
    await ran("look", { signal: AbortSignal.abort({ code: "aborted" }) }),
  ]).toEqual([
    ...["local", "already_consumed", "remote", "remote", "definition_changed"],
    ...["too_large", "invalid_request", "invalid_arguments", "remote", "aborted"],
  ]);
});

test("a call id runs once in its process, whichever way it first went and under whichever token", async () => {
  const { ran, session } = await reading();
  await ran("look", { callId: "local" });
  await ran("look", { callId: "remote", local: false });
  await session.authorizeBatch([{ tool: "look", arguments: {}, callId: "batch", consume: true }]);
  await session.renewIntent(EVERYTHING);
  expect([await ran("look"), await ran("look")]).toEqual(["remote", "local"]);
  for (const callId of ["local", "remote", "batch"]) expect(await ran("look", { callId })).toBe("already_consumed");
});

test("a read's outcome is not taken for that of another process's call with the same id", async () => {
  const { ran, session, as, hostKey, disputes } = await reading();
  const other = await as(hostKey).session(session.id);
  const { id: receipt } = await other.assertAllowed("pay", {}, { callId: "c" });
  expect(await ran("look", { callId: "c" })).toBe("local");
  await session.flush();
  expect(disputes).toMatchObject([{ reasons: [{ code: "call_id_conflict" }] }]);
  expect(await other.reportOutcome({ receipt, status: "failed" })).toMatchObject({ status: "failed" });
});

test("under waitUntil, the reads of one tick share a report", async () => {
  const { hostKey, session: opened, logged } = await reading();
  const [paths, reports] = [[], []];
  const through = (to, init) => paths.push(new URL(to).pathname) && fetch(to, init);
  const waitUntil = (report) => reports.push(report);
  const client = new Countersign({ url, key: hostKey, fetch: through, waitUntil, local: localReads() });
  const session = await client.session(opened.id);
  await session.assertAllowed("look", {});
  await Promise.all(times(20, () => attempt(session, "look")));
  await Promise.all(reports);
  expect(paths.slice(1)).toEqual(["/v1/authorize", "/v1/local-reads"]);
  await expect.poll(() => logged("call.outcome")).toHaveLength(20);
});

test("a burst is recorded whole, and goes to the service whenever a lease's reads are used up", async () => {
  const { ran, session, logged, disputes } = await reading();
  const ways = [];
  for (let n = 0; n < 300; n++) ways.push(await ran("look"));
  await session.close();
  expect(ways.flatMap((way, n) => (way === "local" ? [] : n))).toEqual([128, 257]);
  await expect.poll(async () => (await logged("call.outcome")).length).toBe(300);
  expect([(await logged("call.allow")).length, disputes]).toEqual([300, []]);
});

test("a session's rate holds", async () => {
  const { ran } = await reading(library(), undefined, { calls_per_minute: 2 });
  expect([await ran("look"), await ran("look"), await ran("look")]).toEqual(["local", "local", "rate_limited"]);
});

test.each([
  ["close", (session) => session.close(), "session_ended"],
  ["renewIntent", (session) => session.renewIntent({ ...EVERYTHING, tools: ["pay"] }), "outside_scope"],
])("the host's own %s stops them at once, and disputes none", async (_, end, code) => {
  const { ran, session, disputes, logged } = await reading();
  await ran("look");
  const ending = end(session);
  expect(session.decidesLocally("look", {})).toBe(false);
  await ending;
  expect([await ran("look"), disputes]).toEqual([code, []]);
  await expect.poll(() => logged("call.outcome")).toHaveLength(1);
});

test("a read that a new release denies is disputed, and is the last", async () => {
  const { ran, session, admin, disputes, overseer } = await reading();
  const { key } = await admin.createKey({ name: "auditor", roles: ["auditor"] });
  await admin.publish(library({ rules: [{ id: "no", effect: "deny", tools: ["look"] }] }));
  expect(await ran("look", { callId: "late" })).toBe("local");
  await session.flush();
  expect(disputes).toMatchObject([{ call_id: "late", outcome: "deny", reasons: [{ rule: "no" }] }]);
  expect(await ran("look")).toBe("denied_by_rule");
  const decisions = async () => (await overseer.listCalls({ session: session.id })).items.map((call) => call.decision);
  await expect
    .poll(decisions)
    .toContainEqual(expect.objectContaining({ outcome: "deny", local: true, disputed: true }));
  const { stdout } = await runCli(["audit", "tail"], { env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key } });
  expect(stdout).toMatch(/call\.deny .* call_id=late local=disputed /);
});

test("the verifier derives the service's decision on each, disputed or not", async () => {
  const record = { tools: "*", keep: "1d" };
  const { ran, session, admin, as, logged } = await reading(library({ record }));
  await ran("look");
  await session.flush();
  await admin.publish(library({ record, rules: [{ id: "ask", effect: "confirm", tools: ["look"] }] }));
  await ran("look");
  await session.flush();
  await expect.poll(() => logged("call.deny")).toHaveLength(1);

  const { key } = await admin.createKey({ name: "auditor", roles: ["auditor", "records"] });
  const [env, file] = [{ COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key }, join(temporaryFolder(), "log.jsonl")];
  const verified = async () => {
    writeFileSync(file, (await runCli(["audit", "export", "--records"], { env })).stdout);
    const args = ["audit", "verify", file, "--decisions", "--json", "--key", (await as(key).getAuditKey()).key];
    return JSON.parse((await runCli(args)).stdout);
  };
  await expect.poll(verified).toMatchObject({ ok: true, decisions: { checked: 2, unchecked: 0 } });
});

describe("in an outage", () => {
  test("reads go on until the lease ends by either clock, and are recorded afterwards", async () => {
    let isDown = false;
    const { ran, session, logged } = await reading(library(), (_, __, pass) => (isDown ? Promise.reject() : pass()));
    onTestFinished(() => vi.restoreAllMocks());
    isDown = true;
    expect([await ran("look"), await ran("pay"), await ran("look")]).toEqual(["local", "unreachable", "local"]);
    for (const clock of [Date, performance]) {
      const late = vi.spyOn(clock, "now").mockReturnValue(clock.now() + 300_000);
      expect(session.decidesLocally("look", {})).toBe(false);
      late.mockRestore();
    }
    await session.flush();
    isDown = false;
    await session.flush();
    await expect.poll(() => logged("call.outcome")).toHaveLength(2);
  });

  test.each([429, 500])("reads are kept when a gateway answers their report with %i", async (status) => {
    let isDown = false;
    const network = (_, __, pass) => (isDown ? new Response("Later.", { status }) : pass());
    const { ran, session, logged } = await reading(library(), network);
    isDown = true;
    expect(await ran("look")).toBe("local");
    await session.flush();
    isDown = false;
    await session.flush();
    await expect.poll(() => logged("call.outcome")).toHaveLength(1);
  });

  test("a sub-agent's call waits for the reads before it", async () => {
    const network = (path, _, pass) => (path === "/v1/local-reads" ? Promise.reject() : pass());
    const { ran, session } = await reading(library(), network);
    const helper = session.actingAs(await session.delegate(EVERYTHING));
    await ran("look");
    expect(await attempt(helper, "pay")).toBe("unreachable");
  });
});

test("a service that knows no backlog still decides, and gets each outcome", async () => {
  const problem = { type: "", title: "", status: 400, code: "invalid_request", detail: "It has an unknown field." };
  const earlier = (path, body, pass) => {
    if (path === "/v1/outcomes/batch")
      return Response.json({ ...problem, status: 404, code: "not_found" }, { status: 404 });
    return body?.local || body?.outcomes ? Response.json(problem, { status: 400 }) : pass();
  };
  const { ran, session, logged, paths } = await reading(library(), earlier);
  expect(await Promise.all([ran("look"), ran("look")])).toEqual(["remote", "remote"]);
  expect(paths).toEqual(["/v1/sessions", "/v1/sessions", "/v1/authorize/batch"]);
  expect(await ran("look")).toBe("remote");
  await session.flush();
  await expect.poll(() => logged("call.outcome")).toHaveLength(3);
});

test("a Node program that ends has reported its reads and outcomes", async () => {
  const { hostKey, session } = await reading();
  const program = `
    import { Countersign } from "countersign";
    import { localReads } from "countersign/local";
    const [url, key, id] = process.argv.slice(1);
    const session = await new Countersign({ url, key, local: localReads() }).session(id);
    for (const callId of ["c0", "c1"]) await session.run("look", {}, { callId }, (_, { local }) => console.log(local));`;
  const args = ["--input-type=module", "-e", program, url, hostKey, session.id];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: REPOSITORY });
  expect(stdout).toBe("undefined\ntrue\n");
  const repeats = await session.authorizeBatch(times(2, (n) => ({ tool: "look", arguments: {}, callId: `c${n}` })));
  expect(repeats).toMatchObject(times(2, () => ({ reasons: [{ outcome: "succeeded" }] })));
});
