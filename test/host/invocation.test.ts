import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { ApprovalPending, Denied, Session } from "../../src/client/index.ts";
import { defineTool, readFile, ToolHost } from "../../src/host/index.ts";
import { failureOf, newHost, newTenant, script, TOOLS } from "./harness.ts";

const note = { path: "new.txt", content: "hi" };
const asking = () => newTenant({ rules: [{ id: "ask", effect: "confirm", tools: ["write_file"] }] });

describe("defineTool", () => {
  const greet = defineTool({
    name: "greet",
    input: z.object({
      name: z.string().refine((name) => name !== "root", "is reserved"),
      times: z.number().default(2),
    }),
    capabilities: ["time.read"],
    effect: "read",
    run: ({ name, times }) => `${name} `.repeat(times),
  });

  test("publishes its schema, and runs on what that parses", async () => {
    const { host } = await newHost({ tenant: await newTenant({ tools: [greet] }) });
    const { output } = await host.invoke(greet, { name: "ada" });
    expect([output, host.definitions]).toMatchObject([
      "ada ada ",
      [{ name: "greet", inputSchema: { required: ["name"] } }],
    ]);
    expect((await host.invoke("greet", '{"name": "bo", "times": 1}')).output).toBe("bo ");
    expect(await failureOf(host.invoke("greet", { name: 1 }))).toBeInstanceOf(Denied);
    expect((await failureOf(host.invoke("greet", { name: "root" }))).message).toContain("/name: is reserved");
    expect(() => host.register(greet)).toThrow("already registered");
  });

  test.each([
    [{ input: { type: "object" } }, "must be a Standard Schema"],
    [{ capabilities: [] }, "/capabilities must not be empty"],
    [{ name: "a b" }, "/name must be"],
  ])("refuses %j", (fields, message) => {
    expect(() =>
      defineTool({ name: "a", input: z.object({}), capabilities: ["fs.read"], effect: "read", ...fields }),
    ).toThrow(message);
  });
});

describe("no tool runs", () => {
  test.each([
    ["the service is down", () => Promise.reject(new TypeError("fetch failed")), "unreachable"],
    ["the session is closed", (session) => session.close(), "session_ended"],
  ])("when %s", async (_, fault, code) => {
    const made = await newHost({ before: ({ path }) => path === "/v1/authorize" && fault(made.session) });
    const tool = vi.fn();
    expect((await failureOf(made.run(tool))).code).toBe(code);
    expect(tool).not.toHaveBeenCalled();
  });

  test("when it is registered but not published", async () => {
    const { run } = await newHost({ tenant: await newTenant({ tools: [readFile] }), tools: TOOLS });
    expect((await failureOf(run(() => "ran"))).code).toBe("unknown_tool");
  });

  test("within another, once the service has gone down", async () => {
    const { run, fs } = await newHost({
      before: ({ body }) => body?.parent && Promise.reject(new TypeError("fetch failed")),
    });
    expect((await failureOf(run(({ invoke }) => invoke("write_file", note)))).code).toBe("unreachable");
    expect(fs.entries.has("/work/new.txt")).toBe(false);
  });

  test("with an option that is misspelt, or as another tool of its name", async () => {
    const { host, requests } = await newHost();
    for (const options of [{ maxClassification: "private" }, { capabilities: "fs.read" }]) {
      expect((await failureOf(host.invoke("write_file", note, options))).message).toContain(
        `${Object.keys(options)} must be`,
      );
    }
    expect((await failureOf(host.invoke({ ...readFile }, { path: "notes.txt" }))).code).toBe("unknown_tool");
    expect(requests).toHaveLength(1);
  });

  test("in another directory than the service judged", async () => {
    const { settings, connection, session, fs } = await newHost({ claims: { executes: "*" } });
    const host = new ToolHost({
      ...settings,
      root: "/work/sub",
      session: new Session({ ...connection, token: session.token }),
    });
    expect((await failureOf(host.invoke("write_file", note))).message).toContain("must be that session's workspace");
    expect(fs.entries.size).toBe(1);
  });

  test("a second time under one call id", async () => {
    const { host } = await newHost();
    await host.invoke("write_file", note, { callId: "c1" });
    expect((await failureOf(host.invoke("write_file", note, { callId: "c1" }))).code).toBe("already_consumed");
  });
});

describe("a person", () => {
  test("can approve a call later, and a nested one while it waits", async () => {
    const tenant = await asking();
    const { host, fs } = await newHost({ tenant });
    const pending = await failureOf(host.invoke("write_file", note, { wait: 0 }));
    expect([pending instanceof ApprovalPending, fs.entries.size]).toEqual([true, 1]);
    await tenant.answer(pending.challenge);
    await host.invoke("write_file", note, { callId: pending.callId });
    expect(fs.entries.size).toBe(2);

    const onChallenge = vi.fn(tenant.answer);
    await host.invoke("double", { tool: "write_file", arguments: note }, { onChallenge });
    expect(onChallenge).toHaveBeenCalledTimes(2);
  });

  test("is no longer asked about a nested call whose wait is over", async () => {
    const { host, overseer } = await newHost({ tenant: await asking() });
    const onChallenge = vi.fn();
    const call = host.invoke("double", { tool: "write_file", arguments: note }, { wait: 0, onChallenge });
    expect((await failureOf(call)).code).toBe("challenge_cancelled");
    expect((await overseer.getChallenge(onChallenge.mock.calls[0][0].id)).status).toBe("cancelled");
  });
});

describe("a call's context", () => {
  test("does nothing once the call has ended", async () => {
    const { run, fs } = await newHost();
    const [context, files] = await run((given) => [given, given.fs]);
    const late = [files.writeText("a", ""), context.invoke("write_file", note)];
    expect((await Promise.all(late.map(failureOf))).map(({ code }) => code)).toEqual(["call_ended", "call_ended"]);
    expect(fs.entries.size).toBe(1);
  });

  test("does nothing once the caller has given up", async () => {
    const events = [];
    const { run, fs } = await newHost({ log: { write: (record) => events.push(record) } });
    const stop = new AbortController();
    const work = ({ fs }) => stop.abort("enough") ?? fs.writeText("a", "");
    expect(await failureOf(run(work, { signal: stop.signal }))).toBe("enough");
    await expect.poll(() => events.at(-1)).toMatchObject({ event: "tool.outcome", outcome: "unknown" });
    expect(fs.entries.size).toBe(1);
  });

  test("frees a caller who gives up on a tool that never ends", async () => {
    const stop = new AbortController();
    const work = () => stop.abort("enough") ?? new Promise(() => {});
    expect(await failureOf((await newHost()).run(work, { signal: stop.signal }))).toBe("enough");
  });

  test("has an effect that the tool did not wait for recorded with its result", async () => {
    let begin;
    const begun = new Promise((resolve) => (begin = resolve));
    const write = () => begin() ?? new Promise((resolve) => setTimeout(resolve, 20));
    const { run, outcomes } = await newHost({ backends: { fs: { readLink: () => undefined, write } } });
    await run(({ fs }) => fs.writeText("a", "") && begun);
    expect(outcomes()[0].actions).toMatchObject([{ action: "fs.write", outcome: "succeeded" }]);
  });

  test("cannot be widened", async () => {
    const { host } = await newHost();
    const widen = script(({ capabilities }) => capabilities.push("fs.write"));
    expect(await failureOf(host.invoke("script", widen, { capabilities: ["fs.read"] }))).toBeInstanceOf(TypeError);
  });
});
