/** A request to authorize is cut, and its copy reaches the service just after the person's yes. */
import { describe, expect, it, vi } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { newHost, newTenant as newHostTenant } from "../host/harness.ts";
import { emptyTenant } from "../tenant.ts";
import { amounts, newBank, transfer } from "./adapters/bank.ts";
import { FRAMEWORKS } from "./adapters/frameworks.mjs";
import { newProject, PASSED } from "./hook.ts";
import { lateNetwork } from "./late-network.ts";
import { configurationOf, connect, newTenant as newProxyTenant } from "./mcp-harness.ts";
import { DESK_SERVER, DESK_TOOLS } from "./mcp-server.ts";
import { CLI } from "./server.ts";

const CLAIMS = { subject: { id: "ada" }, intent: EVERYTHING };

describe("a session", () => {
  async function open() {
    const [{ as, admin, hostKey, overseer, answer }, network] = [await emptyTenant(), await lateNetwork()];
    await admin.publish(configurationOf(DESK_TOOLS));
    const session = await as(hostKey, { url: network.url }).openSession(CLAIMS);
    const pay = vi.fn(() => "ran");
    return {
      session,
      pay,
      run: (options, args = {}) => session.run("t.pay", args, options, pay).catch(({ code }) => code),
      async approve(count = 1) {
        const pending = async () => (await overseer.listChallenges()).items;
        await vi.waitUntil(async () => (await pending()).length === count, { timeout: 30_000 });
        return network.approve(async () => Promise.all((await pending()).map((challenge) => answer(challenge))));
      },
    };
  }

  it("runs each call of a joined batch, wherever in it the call stood", async () => {
    const { session, run, approve } = await open();
    const runs = [session.run("t.look", {}, {}, () => "ran"), run({}, { to: "a" }), run({}, { to: "b" })];
    expect(await approve(2)).toEqual([expect.any(String), "allow", "allow"]);
    expect(await Promise.all(runs)).toEqual(["ran", "ran", "ran"]);
  });

  it("gives the receipt to only one of the runs that share a call id", async () => {
    const { run, approve, pay } = await open();
    let finish;
    // While the tool runs there is no outcome, so the service would still repeat the receipt.
    pay.mockImplementation(() => new Promise((resolve) => (finish = resolve)));
    const results = [];
    const runs = [1, 2, 3].map(async () => results.push(await run({ callId: "c1" })));
    expect(await approve()).toEqual(["allow", "deny", "deny"]);
    await vi.waitUntil(() => results.length === 2 && finish, { timeout: 10_000 });
    finish("ran");
    await Promise.all(runs);
    expect(results).toEqual(["already_consumed", "already_consumed", "ran"]);
    expect(pay).toHaveBeenCalledOnce();
  });

  it("gives assertAllowed its receipt", async () => {
    const { session, approve } = await open();
    const assert = () => session.assertAllowed("t.pay", {}, { callId: "c1" });
    await expect(assert()).rejects.toMatchObject({ code: "no_grant_found" });
    expect(await approve()).toEqual(["allow"]);
    expect(await assert()).toHaveProperty("consumed_at");
    await expect(assert()).rejects.toMatchObject({ code: "already_consumed" });
  });
});

it.each(Object.keys(FRAMEWORKS))("a resumed run of %s runs the tool once", async (name) => {
  const [framework, network] = [await FRAMEWORKS[name](), await lateNetwork()];
  const bank = await newBank(framework, { connection: { url: network.url, retries: 1 } });
  const run = await bank.start([transfer(500)]);
  expect(await network.approve(() => bank.answer(bank.challenges[0]))).toEqual(["allow"]);
  expect((await bank.resume(run)).told).toEqual({ call_500: "sent" });
  expect(amounts(bank)).toEqual([500]);
});

it("the tool host runs the tool once", async () => {
  const tenant = await newHostTenant({ rules: [{ id: "ask", effect: "confirm", tools: "*" }] });
  const network = await lateNetwork();
  const client = () => tenant.client({ url: network.url });
  const { run } = await newHost({ tenant: { ...tenant, client } });
  const tool = vi.fn(() => "ran");
  const onChallenge = async (challenge) =>
    expect(await network.approve(() => tenant.answer(challenge))).toEqual(["allow"]);
  expect(await run(tool, { onChallenge })).toBe("ran");
  expect(tool).toHaveBeenCalledOnce();
});

it.each([
  ["while it waits", "30"],
  ["when the model repeats it", "0"],
])("the proxy sends a call once, %s", async (_, wait) => {
  const [tenant, network] = [await newProxyTenant(), await lateNetwork()];
  await tenant.admin.publish(configurationOf(DESK_TOOLS));
  const args = [CLI, "mcp", "--prefix", "t.", "--wait", wait, "--", ...DESK_SERVER];
  const env = { ...tenant.env, COUNTERSIGN_URL: network.url };
  const { call, stderr } = await connect({ command: process.execPath, args, env });
  const first = call("pay");
  await vi.waitUntil(() => /chl_\w+/.test(stderr()), { timeout: 30_000 });
  expect(await network.approve(() => tenant.answer(stderr()))).toEqual(["allow"]);
  const { text } = await (wait === "0" ? first.then(() => call("pay")) : first);
  expect(text).toContain('"ran":["pay"]');
});

it("the hook lets the call run", async () => {
  const [{ event, send, asked, approve }, network] = [await newProject(), await lateNetwork()];
  const answered = send(event("Bash", { command: "npm test" }), [], { COUNTERSIGN_URL: network.url });
  const challenge = await asked();
  expect(await network.approve(() => approve(challenge))).toEqual(["allow"]);
  expect(await answered).toEqual(PASSED);
});
