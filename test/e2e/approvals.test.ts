import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "undici";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { type Configuration, type HostSession, paginate, Session, webSockets } from "../../src/client/index.ts";
import { EVERYTHING, shell } from "../fixtures.ts";
import { killGroup, outputUntil, runCli, Server, spawnCli, temporaryFolder } from "./server.ts";

const tool = (name: string): Configuration["tools"][number] => ({
  name,
  inputSchema: { type: "object", properties: { to: { type: "string" }, memo: { type: "string" } } },
  capabilities: ["data.write"],
  effect: "write",
  resources: [{ kind: "account", from: "/to" }],
});
const CONFIGURATION: Configuration = {
  tools: [...["pay", "refund", "wire"].map(tool), ...shell().tools],
  policy: {
    authorization_ttl: "1s",
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "outside", effect: "confirm", when: { resource: { kind: "path", any: ["/**"], except: ["**"] } } },
      { id: "ask", effect: "confirm", tools: ["pay", "refund"] },
      {
        id: "two",
        effect: "confirm",
        tools: ["wire"],
        approval: { count: 2, from: { groups: ["finance"] }, signed: true, editable: ["/to"] },
      },
    ],
  },
};
const CALL = { to: "acct_1" };

let server: Server;
beforeAll(async () => {
  server = await Server.start();
  await server.as("admin").publish(CONFIGURATION);
});
afterAll(() => server.stop());

const open = (id: string) => server.as("host").openSession({ subject: { id }, intent: EVERYTHING, executes: ["pay"] });
const cli = (...args: string[]) => runCli([...args, "--data", server.data]);
const jsonLines = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Proposes a call, and returns its challenge's id once the inbox lists it. */
async function propose(session: HostSession, name: string, args: object, approver = server.as("approver")) {
  const { challenge = expect.unreachable() } = await session.authorize(name, args);
  const listed = async () => (await approver.listChallenges()).items.some(({ id }) => id === challenge.id);
  await vi.waitUntil(listed, { timeout: 10_000 });
  return challenge.id;
}

describe.concurrent("the client", () => {
  it("says why a confirmation is unmet, and a grant meets it until it is spent", async ({ expect }) => {
    const [session, approver] = [await open("ann"), server.as("approver")];
    const unmet = { name: "Denied", code: "no_grant_found", decision: { outcome: "confirm" } };
    await expect(session.assertAllowed("pay", CALL)).rejects.toMatchObject(unmet);
    await expect(session.assertAllowed("wire", CALL, { wait: 20 })).rejects.toMatchObject({ code: "quorum_not_met" });

    await approver.grant("pay", { lifetime: "session", session_id: session.id, uses: 1 });
    expect([await session.isAllowed("pay", CALL), await session.isAllowed("pay", CALL)]).toEqual([true, true]);
    expect((await session.assertAllowed("pay", CALL)).id).toMatch(/^rcp_/);
    expect(await session.isAllowed("pay", CALL)).toBe(false);
    expect((await approver.listGrants({ subject: "ann" })).items).toMatchObject([{ status: "spent", uses: 0 }]);
  });

  it("tells an expired grant from none, and waits for a person if told to", async ({ expect }) => {
    const session = await open("bo");
    await server.as("approver").grant("pay", { lifetime: "permanent", subject: "bo", ttl: "1s" });
    await sleep(1100);
    await expect(session.assertAllowed("pay", CALL)).rejects.toMatchObject({ code: "ttl_expired" });
    const onChallenge = ({ id }: { id: string }) => server.answer(id, "approve");
    expect((await session.assertAllowed("pay", CALL, { wait: 30_000, onChallenge })).id).toMatch(/^rcp_/);
  });

  it("lets a deny win until it is revoked, and needs the right credential", async ({ expect }) => {
    const [session, relay, approver] = [await open("cy"), server.as("relay"), { id: "cy" }];
    const terms = { lifetime: "permanent", subject: "cy" } as const;
    await expect(server.as("host").grant("pay", terms)).rejects.toMatchObject({ code: "forbidden" });
    await relay.grant("pay", { ...terms, approver });
    const { id } = await relay.deny("pay", { ...terms, approver });
    await expect(session.assertAllowed("pay", CALL)).rejects.toMatchObject({ code: "denied_by_grant" });
    await relay.revoke(id, { approver: "cy" });
    expect(await session.isAllowed("pay", CALL)).toBe(true);

    const failing = (url: string, init: RequestInit) =>
      url.endsWith("/evaluate") ? Promise.reject(new Error("Down.")) : fetch(url, init);
    const cutOff = await server.as("host", { fetch: failing, retries: 0 }).session(session.id);
    expect(await cutOff.isAllowed("pay", CALL)).toBe(false);
  });

  it("pages through what one person may answer", async ({ expect }) => {
    const session = await open("di");
    const ids = [await propose(session, "pay", { to: "a" }), await propose(session, "pay", { to: "b" })];
    const page = (cursor?: string) =>
      server.as("relay").listChallenges({ approver: { id: "di", groups: [] }, limit: 1, cursor });
    const listed = [];
    for await (const { id } of paginate(page)) listed.push(id);
    expect(listed).toEqual(ids);
  });

  it("has separate clocks for the person, the authorization and the tool, and resumes in another client", async ({
    expect,
  }) => {
    const session = await open("ed");
    const outlastAuthorization = () => sleep(1100, "done");
    const { challenge = expect.unreachable() } = await session.authorize("pay", CALL, { callId: "c1" });
    await outlastAuthorization();
    await server.answer(challenge.id, "approve");
    await outlastAuthorization();

    const resumed = await server.as("host", { timeout: 1000 }).session(session.id);
    expect(await resumed.run("pay", CALL, { callId: "c1" }, outlastAuthorization)).toBe("done");
    const { reasons } = await session.authorize("pay", CALL, { callId: "c1" });
    expect(reasons).toMatchObject([{ code: "already_consumed", outcome: "succeeded" }]);
  });

  it("waits by long poll where no socket can be opened", async ({ expect }) => {
    class Refused extends WebSocket {
      constructor(url: string) {
        super(url, ["countersign", "not-a-credential"]);
      }
    }
    const session = await server.as("host", { waitBy: webSockets(Refused) }).session((await open("flo")).id);
    const onChallenge = ({ id }: { id: string }) => server.answer(id, "approve");
    expect(await session.run("pay", CALL, { onChallenge }, ({ to }) => to)).toBe("acct_1");
  });
});

describe.concurrent("approvals", () => {
  it("answers several by short or whole ids, shows them whole, and goes on past a failure", async () => {
    const [session, memo] = [await open("gus"), `${"x".repeat(20_000)}the end`];
    const [long, other] = [await propose(session, "pay", { to: "a", memo }), await propose(session, "pay", CALL)];
    const { code, stdout, stderr } = await cli("approvals", "approve", long.slice(-8), "00000000", other);
    expect(code).toBe(1);
    expect(stderr).toContain("00000000: No challenge that waits for you");
    expect(stdout).toContain(memo);
    expect(stdout.match(/^Approved /gm)).toHaveLength(2);
  });

  it("rejects all of one tool's calls with a message for the model", async () => {
    const session = await open("hal");
    const ids = [await propose(session, "refund", CALL), await propose(session, "refund", { to: "b" })];
    const { stdout } = await cli(
      "approvals",
      "reject",
      "--all",
      "--tool",
      "refund",
      "--message",
      "Not today.",
      "--json",
    );
    expect(jsonLines(stdout)).toMatchObject(ids.map((id) => ({ id, status: "rejected" })));
    await expect(session.assertAllowed("refund", CALL)).rejects.toMatchObject({ message: "Not today." });
  });

  it("remembers similar calls, and paths that may only be read", async () => {
    const session = await server
      .as("host")
      .openSession({ subject: { id: "isa" }, intent: EVERYTHING, workspace: { root: "/w" } });
    const allowed = (...lines: string[]) => Promise.all(lines.map((command) => session.isAllowed("Bash", { command })));
    const id = await propose(session, "Bash", { command: "cat /opt/lib/a" });
    const [approved, granted, denied] = await Promise.all([
      cli("approvals", "approve", id, "--remember", "similar"),
      cli("grants", "allow", "Bash", "--session", session.id, "--readable", "/srv/**"),
      cli("grants", "deny", "Bash", "--session", session.id, "--readable", "/srv/**"),
    ]);
    expect(approved.stdout).toMatch(/Remembered.*anything under \/opt\/lib\/ \(reading only\)/);
    expect(granted.stdout).toContain("anything under /srv/ (reading only)");
    expect(denied.code).toBe(2);
    expect(await allowed("cat /opt/lib/b /srv/a", "ls > /opt/lib/b", "ls > /srv/a")).toEqual([true, false, false]);
  });

  it("remembers a yes for the approver's own pattern", async () => {
    const session = await open("ivy");
    const id = await propose(session, "pay", CALL);
    expect((await cli("approvals", "approve", id, "--resource", "account=acct_*", "--uses", "2")).stdout).toContain(
      "Remembered",
    );
    expect(await session.isAllowed("pay", { to: "acct_2" })).toBe(true);
    expect(await session.isAllowed("pay", { to: "other" })).toBe(false);
  });
});

describe("signing keys", () => {
  it("sign a rejection, which does not count unsigned or for another digest", async () => {
    const file = join(temporaryFolder(), "jo.pem");
    const make = (...args: string[]) =>
      cli("keys", "new", "jo", "--signing", "--group", "finance", "--out", file, ...args);
    const key = (await make()).stdout.trim();
    const secret = readFileSync(file, "utf8");
    const id = await propose(await open("kit"), "wire", CALL, server.as("approver", { key }));
    const reject = (...args: string[]) =>
      runCli(["approvals", "reject", id, "--json", ...args], {
        env: { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key },
      });

    const failures = await Promise.all([
      make("--json"),
      reject(),
      reject("--sign", file, "--digest", `-${"A".repeat(42)}`),
    ]);
    expect(failures.map(({ stdout }) => JSON.parse(stdout).error.code)).toEqual([
      "file_exists",
      "signature_required",
      "digest_mismatch",
    ]);
    expect(readFileSync(file, "utf8")).toBe(secret);
    expect(JSON.parse((await reject("--sign", file)).stdout)).toMatchObject({ status: "rejected" });
  });

  it("sign an edit, whose yes counts toward the edited call, and which the verifier accepts", async () => {
    const file = join(temporaryFolder(), "ki.pem");
    const key = (await cli("keys", "new", "ki", "--signing", "--group", "finance", "--out", file)).stdout.trim();
    const session = await open("kim");
    const id = await propose(session, "wire", CALL, server.as("approver", { key }));
    const env = { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: key };
    const run = (verdict: string, edit: string) =>
      runCli(["approvals", verdict, id, "--edit", edit, "--sign", file], { env });

    const [rejecting, other] = await Promise.all([run("reject", "to=b"), run("approve", "memo=hi")]);
    expect([rejecting.code, other.code]).toEqual([2, 1]);
    expect(other.stderr).toContain("/memo cannot be edited. Those that can are /to.");
    expect((await run("approve", "to=42")).stdout).toMatch(/Editable +\/to[^$]*Edited \w+: to set to "42"/);

    const { challenge = expect.unreachable() } = await session.authorize("wire", { to: "42" });
    expect((await cli("approvals", "show", challenge.id)).stdout).toMatch(/1 of 2[^$]*ki approved, by editing/);
    const exported = join(temporaryFolder(), "log.jsonl");
    const carried = async () => (await cli("audit", "export")).stdout;
    await expect.poll(carried, { timeout: 30_000, interval: 1000 }).toContain("carried_from");
    writeFileSync(exported, await carried());
    const trusted = (await cli("audit", "key")).stdout.trim();
    const { stdout } = await runCli(["audit", "verify", exported, "--key", trusted, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      ok: true,
      signers: expect.arrayContaining([expect.objectContaining({ approver: "ki" })]),
    });
  });

  it("are not left behind if they could not be registered", async () => {
    const cwd = temporaryFolder();
    const env = { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: server.credentials.keys.host };
    expect((await runCli(["keys", "new", "lu", "--signing"], { cwd, env })).stderr).toContain("needs the admin key");
    expect(existsSync(join(cwd, "lu.pem"))).toBe(false);
  });
});

it("grants allows, denies, lists and revokes, and is tenant-wide only when told", async () => {
  const session = await open("max");
  const [unsaid, denial] = await Promise.all([
    cli("grants", "allow", "pay"),
    cli("grants", "deny", "pay", "--session", session.id, "--json"),
    cli("grants", "allow", "pay", "--subject", "max", "--uses", "3", "--ttl", "7d"),
  ]);
  expect(unsaid.code).toBe(2);
  expect((await cli("grants", "--subject", "max")).stdout).toMatch(/allow +pay +max +active +3 +in 7d +any call/);
  expect(await session.isAllowed("pay", CALL)).toBe(false);
  await cli("grants", "revoke", JSON.parse(denial.stdout).id.slice(-8));
  expect(await session.isAllowed("pay", CALL)).toBe(true);
});

it("webhooks makes one, shows its deliveries, and deletes it", async () => {
  const receiver = createServer((_, response) => response.writeHead(204).end()).listen(0, "127.0.0.1");
  onTestFinished(() => void receiver.close());
  await once(receiver, "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
  expect((await cli("webhooks", "new", url, "--group", "finance")).stdout).toMatch(/^whsec_\S+\n$/);
  const [id = ""] = /whk_\w+/.exec((await cli("webhooks")).stdout) ?? [];

  await (await open("mo")).authorize("pay", CALL);
  const log = async () => (await cli("webhooks", "deliveries", id)).stdout;
  await expect.poll(log, { timeout: 20_000 }).toMatch(/challenge.opened +delivered +1 +204/);
  await cli("webhooks", "delete", id);
  expect((await server.as("admin").listWebhooks()).items).toEqual([]);
});

it("a waiting socket and `approvals watch` both outlast kill -9, and a piped yes approves nothing", async () => {
  const watch = spawnCli(["approvals", "watch", "--tool", "pay", "--data", server.data]);
  onTestFinished(() => killGroup(watch));
  watch.stdin.write("y\n".repeat(100));

  const heard = vi.fn();
  class Overheard extends WebSocket {
    constructor(url: string, protocols: string[]) {
      super(url, protocols);
      this.addEventListener("message", ({ data }) => heard(JSON.parse(data).status));
    }
  }
  // No poll is held, so that only a socket can be waiting when the answer comes.
  const unheld = (url: string, init: RequestInit) => fetch(url.replace(/wait=\d+/, "wait=0"), init);
  const host = await open("ned");
  const page = new Session({ url: server.url, token: host.token, fetch: unheld, waitBy: webSockets(Overheard) });
  const { challenge = expect.unreachable() } = await page.authorize("pay", CALL);
  const shown = outputUntil(watch, challenge.id);
  const execute = vi.fn(() => "done");
  const running = page.run("pay", CALL, {}, execute);
  await Promise.all([shown, expect.poll(() => heard, { timeout: 10_000 }).toHaveBeenCalledTimes(1)]);

  await server.restart();
  const shownLater = outputUntil(watch, "after the restart");
  await host.authorize("pay", { ...CALL, memo: "after the restart" });
  await Promise.all([shownLater, expect.poll(() => heard, { timeout: 10_000 }).toHaveBeenCalledTimes(2)]);
  expect(execute).not.toHaveBeenCalled();

  await server.answer(challenge.id, "approve");
  expect(await running).toBe("done");
  expect(heard.mock.calls.flat()).toEqual(["pending", "pending", "approved"]);
});
