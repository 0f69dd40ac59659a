import { describe, expect, it, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { type RunOptions, Session } from "../../src/client/index.ts";
import { attempt, BATCH, holding, type Network, open, SINGLE, server, times, useServer } from "./watched-client.ts";

useServer();

/** Lets a batch take effect, and loses its first answers. */
function losing(answers: number): Network {
  let lost = 0;
  return async (path, pass) => {
    const response = await pass();
    if (path !== BATCH || lost++ >= answers) return response;
    await response.text();
    throw new TypeError("fetch failed");
  };
}

describe("calls made in one tick", () => {
  it("share a request, in which each gets its own decision", async () => {
    const { session, paths } = await open();
    const results = await Promise.all([
      session.run("note", { n: 1 }, {}, (approved) => approved),
      session.run("note", { n: 2 }, { facts: async () => ({}) }, (approved) => approved),
      session.authorize("note", {}),
      attempt(session, "pay"),
      attempt(session, "ask", { wait: 0 }),
    ]);
    expect(results).toMatchObject([{ n: 1 }, { n: 2 }, { authorization: {} }, "denied_by_rule", "approval_pending"]);
    expect(paths()).toEqual([BATCH]);
  });

  it("leave a lone call to the single route, with no timer before it", async () => {
    const { session, paths } = await open();
    const decided = session.authorize("note", {});
    for (let turn = 0; turn < 100; turn++) await undefined;
    expect(paths()).toEqual([SINGLE]);
    await decided;
  });

  it("keep their order across batches", async () => {
    const { session, asked } = await open();
    const decisions = await Promise.all(times(2 * LIMITS.batch_calls + 1, () => session.authorize("scarce", {})));
    expect(decisions.map(({ outcome }) => outcome)).toEqual(times(129, (n) => (n < 70 ? "allow" : "deny")));
    expect(asked().map(({ init }) => JSON.parse(`${init.body}`).calls?.length)).toEqual([64, 64, undefined]);
  });

  it("are sent as they were when made", async () => {
    const { session, asked } = await open();
    const facts = { n: 0 };
    await Promise.all(times(2, (n) => session.authorize("note", {}, { facts: Object.assign(facts, { n }) })));
    expect(JSON.parse(`${asked()[0]?.init.body}`).calls).toMatchObject([{ facts: { n: 0 } }, { facts: { n: 1 } }]);
  });

  it("go apart if their trace contexts differ", async () => {
    const { session, asked } = await open();
    const [a, b] = ["a", "b"].map((digit) => `00-${digit.repeat(32)}-${digit.repeat(16)}-01`);
    await Promise.all([a, b, a].map((traceparent) => session.authorize("note", {}, { traceparent })));
    expect(asked()).toMatchObject([
      { path: BATCH, init: { headers: { traceparent: a } } },
      { path: SINGLE, init: { headers: { traceparent: b } } },
    ]);
  });

  it("run once under one id", async () => {
    const { session } = await open(losing(1));
    const results = [{}, {}, { other: true }].map((args) => attempt(session, "note", { callId: "c1" }, args));
    expect(await Promise.all(results)).toEqual(["ran", "already_consumed", "call_id_conflict"]);
  });

  it("fit in the limit on a body", async () => {
    const { session, asked } = await open();
    const results = times(6, () => attempt(session, "note", {}, { text: "€".repeat(300_000) }));
    expect(await Promise.all(results)).toEqual(times(6, () => "ran"));
    expect(asked().map(({ init }) => Buffer.byteLength(`${init.body}`) < LIMITS.call_body_bytes)).toEqual([true, true]);
  });

  it("get as far as the rate limit lets them", async () => {
    const { session } = await open(undefined, { calls_per_minute: 3 });
    const results = await Promise.all(times(5, () => attempt(session, "note")));
    expect(results).toEqual(["ran", "ran", "ran", "rate_limited", "rate_limited"]);
  });

  it("go alone past a gateway that refuses the batch", async () => {
    const { session } = await open(async (path, pass) => (path === BATCH ? new Response("", { status: 413 }) : pass()));
    expect(await Promise.all(times(2, () => attempt(session, "note")))).toEqual(["ran", "ran"]);
  });
});

describe("a call's own problem is the error that it is alone, and spares the others", () => {
  const nested = (depth: number): object => (depth > 1 ? { in: nested(depth - 1) } : {});
  const errorOf = (running: Promise<unknown>) =>
    running.then(
      () => expect.unreachable(),
      ({ name, message, code, status, problem }) => ({ name, message, code, status, problem }),
    );

  it.each<[string, string | undefined, RunOptions, object]>([
    ["a reused id", "call_id_conflict", { callId: "used" }, { other: true }],
    ["a malformed field", "invalid_request", { version: -1 }, {}],
    ["too long a field", "too_large", { cwd: "/".repeat(100_000) }, {}],
    ["too large a body", "too_large", {}, { text: "x".repeat(LIMITS.call_body_bytes) }],
    ["facts that are too deep", "invalid_json", { facts: nested(LIMITS.json_depth) }, {}],
    ["facts that are not JSON", undefined, { facts: { at: new Date() } }, {}],
  ])("%s", async (_, code, options, args) => {
    const [{ session }, tool] = [await open(), vi.fn()];
    await attempt(session, "note", { callId: "used" });
    const faulty = () => errorOf(session.run("note", args, options, tool));
    const alone = await faulty();
    expect(alone.code).toBe(code);
    const joined = await Promise.all([attempt(session, "note"), faulty(), attempt(session, "note")]);
    expect(joined).toEqual(["ran", alone, "ran"]);
    expect(tool).not.toHaveBeenCalled();
  });

  it("a tool that the token may not consume", async () => {
    const { token } = (await open(undefined, { executes: ["note"] })).session;
    const session = new Session({ url: server.url, token });
    const faulty = () => errorOf(session.run("look", {}, {}, () => {}));
    const alone = await faulty();
    expect(alone).toMatchObject({ name: "Refused", code: "forbidden", status: 403 });
    expect(await Promise.all([faulty(), attempt(session, "note")])).toEqual([alone, "ran"]);
  });

  it("and facts that are too deep only within a batch are no problem", async () => {
    const { session } = await open();
    const deep = () => attempt(session, "note", { facts: nested(LIMITS.json_depth - 1) });
    expect(await Promise.all([deep(), attempt(session, "note")])).toEqual([await deep(), "ran"]);
  });
});

describe("an abort", () => {
  const abortable = (session: Session, callId: string) => {
    const controller = new AbortController();
    const result = attempt(session, "note", { callId, signal: controller.signal });
    return { result, abort: () => controller.abort({ code: "aborted" }) };
  };

  it("before the batch leaves takes the call out of it", async () => {
    const { session, paths } = await open();
    const [first, second] = [abortable(session, "c1"), abortable(session, "c2")];
    first.abort();
    expect([await first.result, await second.result, paths()]).toEqual(["aborted", "ran", [SINGLE]]);
    expect(await attempt(session, "note", { callId: "c1" })).toBe("ran");
  });

  it("ends only its own caller's wait, and the retry keeps every call in its place", async () => {
    const [{ network, release }, lose] = [holding(BATCH), losing(1)];
    const { session, asked } = await open((path, pass) => network(path, () => lose(path, pass)));
    const [first, second] = [abortable(session, "c1"), abortable(session, "c2")];
    await vi.waitUntil(() => asked().length, { timeout: 30_000 });
    first.abort();
    expect(await first.result).toBe("aborted");
    release();
    expect(await second.result).toBe("ran");
  });

  it("of the last caller abandons the request", async () => {
    const { session, asked } = await open(holding(BATCH).network);
    const calls = [abortable(session, "c1"), abortable(session, "c2")];
    const { init } = await vi.waitUntil(() => asked()[0], { timeout: 30_000 });
    const abandoned = calls.map(({ abort }) => {
      abort();
      return init.signal?.aborted;
    });
    expect(abandoned).toEqual([false, true]);
  });
});

describe("when a batch's answer is lost", () => {
  it("the same batch is sent under the same key, and each tool runs once", async () => {
    const [{ session, asked }, tool] = [await open(losing(2)), vi.fn()];
    await Promise.all(times(3, (n) => session.run("note", { n }, {}, ({ n }) => tool(n))));
    expect(tool.mock.calls).toEqual([[0], [1], [2]]);
    const [first, ...retries] = asked().map(({ init: { body, headers } }) => ({ body, headers }));
    expect(first?.headers).toHaveProperty("idempotency-key");
    expect(retries).toEqual([first, first]);
  });

  it("for good, no tool runs", async () => {
    const { session } = await open(losing(Number.POSITIVE_INFINITY), {}, { retries: 1 });
    expect(await Promise.all(times(130, () => attempt(session, "note")))).toEqual(times(130, () => "unreachable"));
  });

  it("and its retry is refused, the calls are not sent again under new keys", async () => {
    const { session, paths } = await open(losing(1), { calls_per_minute: 3 });
    expect(await Promise.all(times(2, () => attempt(session, "note")))).toEqual(["rate_limited", "rate_limited"]);
    expect(paths()).toEqual([BATCH, BATCH]);
  });

  it("to another server's 200, no tool runs", async () => {
    const forged = Response.json({ decisions: times(2, () => ({ outcome: "allow" })) });
    const { session } = await open(async (path, pass) => (path === BATCH ? forged : pass()));
    expect(await Promise.all(times(2, () => attempt(session, "note")))).toEqual(times(2, () => "unexpected_response"));
  });
});
