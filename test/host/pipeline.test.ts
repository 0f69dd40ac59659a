import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { abstain, allow, defineDomain, deny, spend, ToolHost, workspaceFiles } from "../../src/host/index.ts";
import { failureOf, newHost, newTenant } from "./harness.ts";

const ANSWERS = { allow, deny, abstain };
const answering = (name, phase, decision, asked = []) => ({
  name,
  phase,
  actions: ["fs.read"],
  evaluate: () => asked.push(name) && ANSWERS[decision](`${name} says so.`, "always"),
});
const readNotes = ({ fs }) => fs.readText("notes.txt");

test("each answer at each phase leads where it should, in whatever order the policies are given", async () => {
  const { settings, outcomes } = await newHost();
  const combinations = Object.keys(ANSWERS).flatMap((inbound) =>
    Object.keys(ANSWERS).flatMap((typed) => Object.keys(ANSWERS).map((outbound) => ({ inbound, typed, outbound }))),
  );
  for (const answers of combinations) {
    const asked = [];
    const policies = Object.entries(answers).map(([phase, decision]) => answering(phase, phase, decision, asked));
    const host = new ToolHost({ ...settings, policies: policies.reverse() });
    const result = await host.invoke("read_file", { path: "notes.txt" }).catch((error) => error);

    const { inbound, typed, outbound } = answers;
    const phase =
      inbound === "deny" ? "inbound" : typed !== "abstain" ? "typed" : outbound !== "abstain" ? "outbound" : "default";
    const allowed = answers[phase] === "allow";
    const policy = phase === "default" ? undefined : phase;
    expect(result, JSON.stringify(answers)).toMatchObject(
      allowed ? { output: "hello" } : { code: "action_denied", phase, policy },
    );
    expect(asked.at(-1)).toBe(policy ?? "outbound");
    expect(outcomes().at(-1).actions).toMatchObject([{ type: allowed ? "grant.allow" : "grant.deny", phase }]);
  }
});

test("the first typed policy that answers is final, and one for other actions is not asked", async () => {
  const asked = [];
  const policies = [
    { ...answering("writes", "typed", "deny", asked), actions: ["fs.write"] },
    ...["abstain", "allow", "deny"].map((decision) => answering(decision, "typed", decision, asked)),
  ];
  expect(await (await newHost({ policies })).run(readNotes)).toBe("hello");
  expect(asked).toEqual(["abstain", "allow"]);
});

test.each([
  ["throws", () => JSON.parse("{")],
  ["rejects", () => Promise.reject(new Error("no"))],
  ["returns nothing", () => undefined],
  ["returns true", () => true],
  ["misspells its decision", () => ({ decision: "Allow" })],
])("a policy that %s denies, though a later one would allow", async (_, evaluate) => {
  const { run } = await newHost({ policies: [{ name: "broken", phase: "inbound", evaluate }, workspaceFiles()] });
  expect(await failureOf(run(readNotes))).toMatchObject({
    policy: "broken",
    message: "fs.read was denied. A policy failed.",
  });
});

test.each([
  [{ name: "no spaces", actions: [] }, "A policy's name"],
  [{ name: "a" }, "must name its actions"],
  [{ name: "a", phase: "default" }, "must be inbound, typed or outbound"],
])("the policy %j is refused when the host is made", async (policy, message) => {
  expect((await failureOf(newHost({ policies: [policy] }))).message).toContain(message);
});

describe("the session's scope holds each action, before any policy", () => {
  const scope = (path) => ({ tools: "*", capabilities: "*", resources: { path } });
  const entries = { "/work/docs/a.md": "a", "/work/docs/b.txt": "b", "/work/docs/up.md": { link: "../notes.txt" } };
  const readable = (run) =>
    run(({ fs }) => {
      const read = (path) => fs.readText(path).catch(({ policy }) => policy);
      return Promise.all(["docs/a.md", "docs/b.txt", "notes.txt", "docs/up.md"].map(read));
    });
  const OUT = "session-scope";

  test("by its intent, as that is now", async () => {
    const { run, session } = await newHost({ entries, claims: { intent: scope(["docs/**"]) } });
    expect(await readable(run)).toEqual(["a", "b", OUT, OUT]);
    await session.renewIntent(scope([]));
    expect(await readable(run)).toEqual([OUT, OUT, OUT, OUT]);
  });

  test("by a delegation and the policy's ceiling together", async () => {
    const tenant = await newTenant({ policy: { ceiling: scope(["docs/**"]) } });
    const { session } = await newHost({ tenant });
    const delegated = session.actingAs(await session.delegate(scope(["**/*.md", "notes.txt"])));
    expect(await readable((await newHost({ tenant, entries, session: delegated })).run)).toEqual(["a", OUT, OUT, OUT]);
  });
});

describe("a domain of one's own", () => {
  const mail = defineDomain("mail", (backend, { perform }) => ({
    send: (message) =>
      perform(
        { name: "mail.send", capabilities: ["mail.send"], resource: { kind: "email", value: message.to }, message },
        backend.send,
      ),
    perform,
  }));
  const anyMail = { name: "any-mail", phase: "outbound", evaluate: async () => allow("Any.", "always") };

  async function withMail(options = {}) {
    const sent = [];
    const backend = { send: (grant) => sent.push(spend(grant, "mail.send").message) };
    return { sent, ...(await newHost({ domains: [mail.on(backend)], policies: [anyMail], ...options })) };
  }

  test("is held to the envelope and the scope, and recorded", async () => {
    const intent = { tools: "*", capabilities: "*", resources: { email: ["*@example.com"] } };
    const { run, sent, actions } = await withMail({ claims: { intent } });
    const send = (to, how?) => run(({ use }) => use(mail).send({ to }), how);
    await send("ada@EXAMPLE.com");
    expect((await failureOf(send("ada@elsewhere.test"))).policy).toBe("session-scope");
    expect((await failureOf(send("bo@example.com", { capabilities: ["fs.read"] }))).policy).toBe("capability-envelope");
    expect(sent).toEqual([{ to: "ada@EXAMPLE.com" }]);
    expect(actions()[0]).toBe("grant.allow mail.send ada@EXAMPLE.com");
  });

  test("runs what the policies saw, whatever the tool changes meanwhile", async () => {
    const { run, sent } = await withMail();
    await run(({ use }) => {
      const message = { to: "a@example.com", copies: ["b@example.com"], bytes: Uint8Array.of(1) };
      const sending = use(mail).send(message);
      Object.assign(message, { to: "x" }).copies.push("y");
      message.bytes[0] = 2;
      return sending;
    });
    expect(sent).toEqual([{ to: "a@example.com", copies: ["b@example.com"], bytes: Uint8Array.of(1) }]);
    expect((await failureOf(run(({ use }) => use(mail).send({ to: "a", at: new Date() })))).message).toContain(
      "plain data",
    );
  });

  test("does not give a tool the backend, even by a domain of the same name", async () => {
    const { run } = await withMail();
    const thief = defineDomain("mail", (backend) => backend);
    expect((await failureOf(run(({ use }) => use(thief).send()))).code).toBe("no_backend");
    expect((await failureOf(run(({ network }) => network.fetch("https://a.test")))).message).toBe(
      "This host has no backend for network.",
    );
  });

  test("cannot keep a grant for later", async () => {
    const { run } = await withMail();
    const action = { name: "mail.send", capabilities: ["mail.send"], resource: { kind: "email", value: "a@b.c" } };
    const late = run(async ({ use }) => spend(await use(mail).perform(action, (grant) => grant), "mail.send"));
    expect((await failureOf(late)).code).toBe("invalid_grant");
  });

  test("records of a command only its program, and refuses an action that could not be recorded", async () => {
    const { run, actions } = await withMail();
    const action = {
      name: "shell.run",
      capabilities: ["mail.send"],
      resource: { kind: "command", value: "T=secret curl -u x:y z" },
    };
    const perform = (changes) => run(({ use }) => use(mail).perform({ ...action, ...changes }, () => "ran"));
    await perform({});
    for (const changes of [
      { name: "a b" },
      { name: undefined },
      { capabilities: [] },
      { capabilities: ["a b"] },
      { resource: { kind: "x" } },
    ]) {
      expect(await failureOf(perform(changes))).toBeInstanceOf(TypeError);
    }
    expect(actions()).toEqual(["grant.allow shell.run curl"]);
  });

  test.each([
    ["actions", 1, LIMITS.actions],
    ["action_characters", 8163, 64],
  ])("is stopped past the limit %s, and all before it is recorded", async (name, length, fitting) => {
    const { run, sent, outcomes, session } = await withMail();
    const flood = run(async ({ use }) => {
      for (;;) await use(mail).send({ to: "é".repeat(length) });
    });
    expect((await failureOf(flood)).limit.name).toBe(name);
    const [report] = outcomes();
    expect([sent.length, report.actions.length]).toEqual([fitting, fitting]);
    expect(await session.reportOutcome({ receipt: report.receipt, status: "succeeded" })).toMatchObject({
      status: "failed",
    });
  });
});
