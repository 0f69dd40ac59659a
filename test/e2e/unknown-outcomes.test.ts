/** A tool that may have acted, and was then cut short, has the outcome `unknown` and gets no budget back. */
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { allow, webFetch } from "../../src/host/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { failureOf, newHost, newTenant, script } from "../host/harness.ts";
import { newBank, transfer } from "./adapters/bank.ts";
import { FRAMEWORKS } from "./adapters/frameworks.mjs";
import { newProject, PASSED, template } from "./hook.ts";
import { newPython } from "./python.ts";

/** One call of the tool, unless it has failed. */
const budgetFor = (tool) => ({
  counters: [{ id: "calls", tools: [tool], per: "session", release_on_failure: true }],
  rule: { id: "cap", effect: "deny", tools: [tool], when: { counter: { id: "calls", above: 1 } } },
});

function tenantWithBudget() {
  const { counters, rule } = budgetFor("script");
  return newTenant({ rules: [rule], policy: { counters } });
}

/** The address of a server that takes each request, and then does `next` in place of answering. */
async function bankThat(next) {
  const bank = createServer(({ socket }) => next(socket)).listen(0, "127.0.0.1");
  await once(bank, "listening");
  onTestFinished(() => bank.close().closeAllConnections());
  return `http://127.0.0.1:${bank.address().port}`;
}

const broken = () => Promise.reject(new Error("The bank is closed."));
const CUT_SHORT = [
  ["its caller aborts it", (stop) => stop.abort() ?? broken()],
  ["its own timeout ends it", async () => fetch(await bankThat(() => {}), { signal: AbortSignal.timeout(50) })],
  ["its connection is cut", async () => fetch(await bankThat((socket) => socket.destroy()))],
  ["it wraps an abort", () => Promise.reject(new Error("No transfer.", { cause: AbortSignal.abort().reason }))],
];

describe("Session.run", () => {
  async function outcomeAfter(tool) {
    const stop = new AbortController();
    const client = (await tenantWithBudget()).client();
    const session = await client.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    const run = (callId, execute, signal?) => session.run("script", { id: "" }, { callId, signal }, execute);
    await failureOf(run("c1", () => tool(stop), stop.signal));
    const { reasons } = await failureOf(run("c1", vi.fn()));
    return [reasons[0].outcome, await run("c2", () => "ran").catch(({ code }) => code)];
  }

  it.each(CUT_SHORT)("refunds nothing when %s", async (_, tool) => {
    expect(await outcomeAfter(tool)).toEqual(["unknown", "denied_by_rule"]);
  });

  it("refunds a tool that fails, even with an error that is its own cause", async () => {
    const error = new Error("The bank is closed.");
    error.cause = error;
    expect(await outcomeAfter(() => Promise.reject(error))).toEqual(["failed", "ran"]);
  });
});

describe("the tool host", () => {
  const anyUrl = { name: "any-url", actions: ["network.fetch"], evaluate: () => allow("Any URL.", "true") };

  /** The outcome of a call, and then what a second gets. */
  async function outcomeAfter(tool) {
    const [stop, events] = [new AbortController(), []];
    const log = { level: "info", write: (record) => events.push(record) };
    const settings = { backends: { network: webFetch() }, policies: [anyUrl], log };
    const { host, run } = await newHost({ tenant: await tenantWithBudget(), ...settings });
    const args = script((context) => tool(stop, context));
    await failureOf(host.invoke("script", args, { callId: "c1", signal: stop.signal }));
    await vi.waitUntil(() => events.some(({ event, tool }) => event === "tool.outcome" && tool === "script"), {
      timeout: 30_000,
    });
    const { reasons } = await failureOf(host.invoke("script", args, { callId: "c1" }));
    return [reasons[0].outcome, await run(() => "ran").catch(({ code }) => code)];
  }

  const cutting = () => bankThat((socket) => socket.destroy());
  it.each([
    ...CUT_SHORT,
    ["an action is cut", async (_, { network }) => network.fetch(await cutting()).catch(broken)],
    ["a nested call is cut", async (_, { invoke }) => invoke("fetch_url", { url: await cutting() }).catch(broken)],
    [
      "it fails with an action under way",
      (_, { network }) => new Promise((_, fail) => bankThat(fail).then((url) => network.fetch(url).catch(() => {}))),
    ],
  ])("refunds nothing when %s", async (_, tool) => {
    expect(await outcomeAfter(tool)).toEqual(["unknown", "denied_by_rule"]);
  });

  it.each([
    ["fails", broken],
    ["is denied an action", (_, { fs }) => fs.readText("notes.txt")],
  ])("refunds a tool that %s", async (_, tool) => {
    expect(await outcomeAfter(tool)).toEqual(["failed", "ran"]);
  });

  it("leaves unknown both Python and its nested call, when the caller aborts them", async () => {
    const [stop, events] = [new AbortController(), []];
    const log = { level: "info", write: (record) => events.push(record) };
    const { python, outcomes } = await newPython({ reply: () => stop.abort() ?? broken(), log });
    await failureOf(python("mail_send('ada')", {}, { signal: stop.signal }));
    const ended = () =>
      events.flatMap(({ event, tool, outcome }) => (event === "tool.outcome" ? [[tool, outcome]] : []));
    await vi.waitUntil(() => ended().length === 2, { timeout: 10_000 });
    expect(Object.fromEntries(ended())).toEqual({ monty: "unknown", "mail.send": "unknown" });
    expect(outcomes().filter(({ status }) => status !== "unknown")).toEqual([]);
  });
});

it.each(Object.keys(FRAMEWORKS))("%s reports nothing of a tool that its own timeout ends", async (name) => {
  const bank = await newBank(await FRAMEWORKS[name](), { execute: CUT_SHORT[1][1] });
  await bank.start([transfer(40)]);
  expect([bank.ran.length, bank.outcomes]).toEqual([1, []]);
});

it.each([
  [{ error: "Stopped.", is_interrupt: true }, "deny"],
  [{ error: "Command timed out after 2m 0s" }, "deny"],
  [{ error: "No such file", is_interrupt: false }, "pass"],
])("after a failure with %j, the hook answers the next call with %s", async (failure, next) => {
  const [configuration, { counters, rule }] = [template(), budgetFor("Read")];
  configuration.policy.counters = counters;
  configuration.policy.rules.push(rule);
  const { event, send, verdict } = await newProject(configuration);
  const first = event("Read", { file_path: "a" });
  expect(await send(first)).toEqual(PASSED);
  expect(await send({ ...first, hook_event_name: "PostToolUseFailure", ...failure })).toEqual(PASSED);
  expect(await verdict(event("Read", { file_path: "b" }))).toMatch(new RegExp(`^${next}`));
});
