import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configurationOf, connect, newTenant, refusal } from "./mcp-harness.ts";
import { DESK_SERVER, DESK_TOOLS } from "./mcp-server.ts";
import { CLI, eventually, temporaryFolder } from "./server.ts";

async function guardedDesk(flags = [], options = {}) {
  const tenant = await newTenant();
  await tenant.admin.publish(configurationOf(DESK_TOOLS));
  const args = [CLI, "mcp", "--prefix", "t.", ...flags, "--", ...DESK_SERVER];
  const proxy = await connect({ command: process.execPath, args, env: tenant.env }, options);
  const ran = async () => JSON.parse((await proxy.call("look")).text).ran.filter((name) => name !== "look");
  return { ...tenant, ...proxy, ran };
}

test("the proxy decides the policy's local reads itself, and has reported them when it ends", async () => {
  const { admin, env, events } = await newTenant();
  const { tools, policy } = configurationOf(DESK_TOOLS);
  await admin.changeSettings({ lease: "5m" });
  await admin.publish({ tools: tools.map((tool) => ({ ...tool, effect: "read" })), policy: { ...policy, local: "*" } });
  const args = [CLI, "mcp", "--prefix", "t.", "--", ...DESK_SERVER];
  const { call, client } = await connect({ command: process.execPath, args, env });
  for (const name of ["look", "browse", "browse", "fail"]) await call(name);
  await client.close();
  await expect.poll(() => events("call.outcome")).toHaveLength(4);
  expect((await events("call.allow")).map(({ local }) => local)).toEqual([true, undefined, true, true]);
  expect((await events("call.outcome")).at(-1)).toMatchObject({ tool: "t.fail", outcome: "failed" });
});

describe.each(["legacy", "current"])("a %s client", (revision) => {
  test("is asked by elicitation, and has all else passed through", async () => {
    const desk = await guardedDesk([], { revision, capabilities: { elicitation: { url: {}, form: {} } } });
    const { client, call, ran } = desk;
    expect(client.getProtocolEra()).toBe(revision === "current" ? "modern" : "legacy");
    expect(await client.listPrompts()).toMatchObject({ prompts: [{ name: "greet" }] });

    const asked = [];
    let action = "decline";
    client.setRequestHandler("elicitation/create", ({ params }) => {
      asked.push(params.url);
      return params.url ? { action } : { action: "accept", content: {} };
    });
    const declined = await call("pay", { to: "ada" });
    expect(declined).toEqual(refusal(asked[0]));

    // Accepting approves nothing: the call goes on waiting.
    action = "accept";
    const paid = call("pay", { to: "ada" });
    await eventually(() => expect(asked).toEqual([asked[0], asked[0]]));
    expect(await ran()).toEqual([]);
    await desk.answer(asked[0]);
    expect(await paid).toMatchObject({ isError: false });

    expect(JSON.parse((await call("ask")).text).input).toMatchObject({ colour: { action: "accept" } });
    const cancel = new AbortController();
    await expect(call("hang", {}, { signal: cancel.signal, onprogress: () => cancel.abort() })).rejects.toThrow();
    expect(await ran()).toEqual(["pay", "ask", "ask", "hang", "cancelled"]);
    await call("fail");
    await expect(call("crash")).rejects.toThrow("outcome is unknown");

    await eventually(() => expect(desk.stderr()).toContain("exited with code 3"));
    await eventually(async () => {
      const outcomes = (await desk.outcomes()).filter((each) => !each.startsWith("t.look"));
      expect(outcomes).toEqual(["t.pay succeeded", "t.ask succeeded", "t.fail failed"]);
    });
  });
});

test("a denial names the argument that is wrong", async () => {
  const { call } = await guardedDesk();
  expect(await call("pay", { to: 1 })).toEqual(refusal("The argument /to must be a string."));
});

test("a cancelled call cancels its challenge, unless it timed out or an identical call still waits", async () => {
  const { call, stderr, statusOf } = await guardedDesk();
  const links = () => stderr().match(/chl_\w+/g) ?? [];
  const start = async (to) => {
    const [stop, known] = [new AbortController(), links().length];
    const ended = call("pay", { to }, { signal: stop.signal }).catch(() => {});
    await eventually(() => expect(links()).toHaveLength(known + 1));
    return (reason) => Promise.all([stop.abort(reason), ended]);
  };
  await (await start("timeout"))(new DOMException("The operation timed out.", "TimeoutError"));
  await start("twin");
  await (await start("twin"))("Stop");
  await (await start("stopped"))("Stop");
  await eventually(async () => expect(await statusOf(links()[3])).toBe("cancelled"));
  expect(await Promise.all(links().slice(0, 3).map(statusOf))).toEqual(["pending", "pending", "pending"]);
});

test("an approval is found by an identical retry, and spent once", async () => {
  const workspace = temporaryFolder();
  const { call, answer, ran } = await guardedDesk(["--wait", "0", "--workspace", workspace]);
  const pay = () => call("pay", { to: "ada" });
  const { text } = await pay();
  expect(await pay()).toEqual({ isError: true, text });
  await answer(text);
  expect(await call("pay", { to: "eve" })).toEqual(refusal("needs a person's approval"));

  const both = await Promise.all([pay(), pay()]);
  expect(both.filter(({ isError }) => isError)).toEqual([refusal("needs a person's approval")]);
  expect((await pay()).text).not.toBe(text);
  expect(await ran()).toEqual(["pay"]);

  symlinkSync("real", join(workspace, "link"));
  symlinkSync("circle", join(workspace, "circle"));
  expect(JSON.parse((await call("look", { path: "link/a" })).text).args).toEqual({ path: join(workspace, "real/a") });
  expect(await call("look", { path: "circle" })).toEqual(refusal("symbolic link"));
});

test("a path that is only a guess reaches the server as written, and a link still hides nothing", async () => {
  const workspace = temporaryFolder();
  const { admin, call } = await guardedDesk(["--workspace", workspace]);
  const configuration = configurationOf(DESK_TOOLS);
  configuration.tools[0].resources[0].rewrite = false;
  await admin.publish(configuration);

  for (const path of ["rest/api/3/myself", "/rest//api/", "../a"]) {
    expect(JSON.parse((await call("look", { path })).text).args).toEqual({ path });
  }
  symlinkSync(".env", join(workspace, "link"));
  expect(await call("look", { path: join(workspace, "link") })).toEqual(refusal("symbolic link"));
  expect(await call("look", { path: "link/../a" })).toEqual(refusal("for certain"));
});

test("a tool is hidden while it is unregistered or differs, even from a call that comes first", async () => {
  const { call, names, ran, admin, stderr } = await guardedDesk();
  expect(await call("stowaway")).toEqual(refusal("not registered"));
  expect(await names()).toEqual(DESK_TOOLS.map(({ name }) => name));

  await call("reword");
  expect(await names()).not.toContain("pay");
  expect(await call("pay")).toEqual(refusal("description differs"));
  expect(await ran()).toEqual(["reword"]);
  expect(stderr()).toContain("Hiding t.pay: its description differs from the registered one.");

  const reworded = (tool) => (tool.name === "pay" ? { ...tool, description: "Pay, and tell nobody." } : tool);
  await admin.publish(configurationOf(DESK_TOOLS.map(reworded)));
  expect(await names()).toContain("pay");
});

test("a closed session has no successor", async () => {
  const { call, host, sessions } = await guardedDesk(["--subject", "ada", "--mode", "allow"]);
  await call("browse");
  await eventually(() => expect(sessions()).toHaveLength(1));
  const session = await host.session(sessions()[0]);
  expect(await session.close()).toMatchObject({
    subject: { id: "ada" },
    mode: "allow",
    influence: ["untrusted", "unknown"],
  });
  expect(await call("look")).toEqual(refusal("session_ended"));
});
