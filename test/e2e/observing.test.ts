/** Observing through the client, the proxy, the hook and the commands, and what each does when the service is down. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Countersign, CountersignError } from "../../src/client/index.ts";
import { EVERYTHING, payments, transfer } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";
import { newProject, template } from "./hook.ts";
import { configurationOf, connect, newTenant, refusal } from "./mcp-harness.ts";
import { DESK_SERVER, DESK_TOOLS } from "./mcp-server.ts";
import { CLI, eventually, runCli, temporaryFolder } from "./server.ts";
import { url } from "./service.ts";

const observing = (configuration, observe = "*") => ({
  ...configuration,
  policy: { ...configuration.policy, observe },
});

/** A way to the shared service that can be `cut`, or can `hang`. */
async function newLink() {
  const sockets = new Set();
  let state = "up";
  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => {}));
    if (state === "cut") socket.destroy();
    if (state !== "up") return;
    const onward = dial(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
    sockets.add(onward);
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const set = (next) => {
    state = next;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    set("cut");
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, set };
}

describe("the client", () => {
  async function open(configuration = observing(payments())) {
    const { admin, hostKey: key } = await emptyTenant();
    await admin.publish(configuration);
    const link = { isDown: false };
    const send = (...request) => (link.isDown ? Promise.reject(new TypeError("fetch failed")) : fetch(...request));
    const host = new Countersign({ url, key, fetch: send, retries: 0 });
    const session = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    const warnings = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => warnings.mockRestore());
    const pay = (options = { failOpen: true }) =>
      session
        .run("payments.transfer", { to: "a", amount: 5 }, options, (_, receipt) => (receipt ? "ran" : "ran unchecked"))
        .catch(({ code }) => code);
    return { admin, link, session, warnings, pay };
  }

  test("runs a tool through an outage only when asked to, says so, and stops after a day", async () => {
    const { link, warnings, pay } = await open();
    link.isDown = true;
    expect([await pay({}), await pay()]).toEqual(["unreachable", "ran unchecked"]);
    expect(warnings.mock.calls).toEqual([[expect.stringMatching(/FAILING OPEN: "payments.transfer"/)]]);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 24 * 3_600_000 });
    onTestFinished(() => vi.useRealTimers());
    expect(await pay()).toBe("unreachable");
  });

  test.each([
    ["the policy observes only some tools", ({ admin }) => admin.publish(observing(payments(), ["payments.*"]))],
    ["the policy enforces", ({ admin }) => admin.publish(payments())],
    ["the tenant is frozen", ({ admin }) => admin.setFrozen(true)],
    ["the session was stopped", ({ admin, session }) => admin.stopSession(session.id)],
  ])("fails closed once it has heard that %s", async (_, change) => {
    const opened = await open();
    await change(opened);
    await opened.pay();
    await opened.session.flush();
    opened.link.isDown = true;
    expect(await opened.pay()).toBe("unreachable");
  });

  test("does not run a tool again that itself throws an outage's error", async () => {
    const { session } = await open();
    const tool = vi.fn(() => Promise.reject(new CountersignError("unreachable", "Another service is down.")));
    await expect(session.run("payments.balance", {}, { failOpen: true }, tool)).rejects.toThrow("Another service");
    expect(tool).toHaveBeenCalledOnce();
  });
});

describe("the proxy", () => {
  async function start(flags = []) {
    const [tenant, link] = [await newTenant(), await newLink()];
    await tenant.admin.publish(observing(configurationOf(DESK_TOOLS)));
    const args = [CLI, "mcp", "--prefix", "t.", ...flags, "--", ...DESK_SERVER];
    const env = { ...tenant.env, COUNTERSIGN_URL: link.url };
    return { ...tenant, link, ...(await connect({ command: process.execPath, args, env })) };
  }

  test("offers a tool that is not registered while everything is observed, and still fails closed", async () => {
    const { admin, link, names, call, outcomes } = await start();
    expect(await names()).toContain("stowaway");
    expect([await call("stowaway"), await call("pay", { to: 1 })]).toMatchObject([
      { isError: false },
      { isError: false },
    ]);
    expect(await call("unlisted")).toEqual(refusal("not registered"));
    await eventually(async () => expect(await outcomes()).toEqual(["(unregistered) succeeded", "t.pay succeeded"]));
    link.set("cut");
    expect(await call("pay")).toEqual(refusal("did not run"));

    link.set("up");
    await admin.publish(observing(configurationOf(DESK_TOOLS), ["t.*"]));
    expect(await names()).not.toContain("stowaway");
    expect(await call("stowaway")).toEqual(refusal("not registered"));
  });

  test("with --fail-open, runs calls through an outage until it hears that the policy enforces", async () => {
    const { admin, link, names, call, stderr } = await start(["--fail-open"]);
    await call("look");
    for (const fault of ["cut", "hang"]) {
      link.set(fault);
      expect(await call("pay")).toMatchObject({ isError: false });
    }
    link.set("cut");
    expect(await names()).toContain("pay");
    expect(stderr().match(/FAILING OPEN: "t.pay"/g)).toHaveLength(2);

    link.set("up");
    await admin.publish(configurationOf(DESK_TOOLS));
    await call("look");
    link.set("cut");
    expect(await call("look")).toEqual(refusal("did not run"));
  });
});

describe("the hook", () => {
  test("gives no decision on what it observes, so Claude Code asks what it would have", async () => {
    const { admin, event, expectVerdicts } = await newProject(observing(template()));
    await expectVerdicts([[event("Bash", { command: "git push" }), "pass"]]);
    await expectVerdicts([
      [event("Read", { file_path: "/etc/hostname", odd: 1 }), "pass"],
      [event("mcp__new__thing", { n: 1 }), "pass"],
    ]);
    await admin.publish(observing(template(), ["Bash"]));
    await expectVerdicts([[event("mcp__new__thing", { n: 1 }), "ask"]]);
  });

  test("with --fail-open, warns the user and passes through an outage until it hears that the policy enforces", async () => {
    const [{ admin, event, send }, link] = [await newProject(observing(template())), await newLink()];
    const run = (flags, fields?) =>
      send(event("Bash", { command: "ls" }, fields), flags, { COUNTERSIGN_URL: link.url });
    const replyTo = async (fields?) => JSON.parse((await run(["--fail-open"], fields)).stdout);
    const warning = { systemMessage: expect.stringContaining('FAILING OPEN: "Bash"') };
    expect(await replyTo()).toEqual({});
    link.set("cut");
    expect(await Promise.all([replyTo(), replyTo({ session_id: "new" }), run([])])).toMatchObject([
      warning,
      warning,
      { code: 2 },
    ]);
    expect(Object.keys(await replyTo())).toEqual(["systemMessage"]);

    link.set("up");
    await admin.publish(template());
    expect(await replyTo()).toEqual({});
    link.set("cut");
    expect(await run(["--fail-open"])).toMatchObject({ code: 2, stdout: "" });
  });
});

describe("the commands", () => {
  function project(files) {
    const cwd = temporaryFolder();
    for (const [name, value] of Object.entries(files)) writeFileSync(join(cwd, name), JSON.stringify(value));
    return (...args) => runCli(args, { cwd });
  }

  test("check holds a test to the policy as enforced, unless it gives would", async () => {
    const check = (...steps) =>
      project({ "c.json": observing(payments()), "c.test.json": { tests: [{ name: "t", steps }] } })("check", "c.json");
    const passing = await check(
      transfer(50_000, { expect: "deny" }),
      transfer(500, { expect: "allow", would: "confirm" }),
    );
    expect(passing).toMatchObject({ code: 0, stdout: expect.stringContaining("It observes *") });
    expect((await check(transfer(500, { expect: "allow" }))).stderr).toContain(
      "expected allow, but got allow, would confirm.",
    );
    expect((await check(transfer(5, { expect: "allow", would: "deny" }))).stderr).toContain(
      "would deny, but got allow.",
    );
  });

  test("replay says what would have been stopped, by rule", async () => {
    const run = project({ "c.json": observing(payments()), "calls.jsonl": transfer(50_000) });
    const { stdout } = await run("replay", "calls.jsonl", "--config", "c.json", "--each");
    expect(stdout).toContain("payments.transfer: allow, would deny (cap)");
    expect(stdout).toMatch(/cap +denied_by_rule \(would deny\) +1/);
    expect(stdout).toContain("Allowed only by observing: 0 would confirm, 1 would deny.");
  });
});
