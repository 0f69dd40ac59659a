import { execFile } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import {
  type Configuration,
  type ConnectionOptions,
  type NewSession,
  type RunOptions,
  Session,
} from "../../src/client/index.ts";
import { EVERYTHING, Server } from "./server.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const [SINGLE, BATCH, OUTCOMES] = ["/v1/authorize", "/v1/authorize/batch", "/v1/outcomes"];

const CONFIGURATION: Configuration = {
  tools: ["note", "look", "pay", "scarce", "ask"].map((name) => ({
    name,
    inputSchema: { type: "object" },
    capabilities: ["data.write"],
    effect: "write",
  })),
  policy: {
    counters: [
      { id: "looked", tools: ["look"], per: "subject", counts: "successes" },
      { id: "taken", tools: ["scarce"], per: "session" },
    ],
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "ask", effect: "confirm", tools: ["ask"] },
      { id: "look-first", effect: "deny", tools: ["pay"], when: { counter: { id: "looked", below: 1 } } },
      { id: "seventy", effect: "deny", tools: ["scarce"], when: { counter: { id: "taken", above: 70 } } },
    ],
  },
};

let server: Server;
beforeAll(async () => {
  server = await Server.start();
  await server.as("admin").publish(CONFIGURATION);
});
afterAll(() => server.stop());

const newClaims = () => ({ subject: { id: crypto.randomUUID() }, intent: EVERYTHING });
const times = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, n) => make(n));

/** Stands between the client and the server. `pass` sends the request on. */
type Network = (path: string, pass: () => Promise<Response>) => Promise<Response>;

/** A session of a new subject, and the requests that its client makes from then on. */
async function open(network?: Network, claims?: Partial<NewSession>, options?: Partial<ConnectionOptions>) {
  const sent: { path: string; init: RequestInit }[] = [];
  const through = (url: string, init: RequestInit) => {
    const path = new URL(url).pathname;
    sent.push({ path, init });
    return network ? network(path, () => fetch(url, init)) : fetch(url, init);
  };
  const client = server.as("host", { ...options, fetch: through });
  const session = await client.openSession({ ...newClaims(), ...claims });
  const asked = () => sent.filter(({ path }) => path.startsWith(SINGLE));
  return { client, session, asked, paths: () => asked().map(({ path }) => path) };
}

/** Holds back the requests to one path until `release`. */
function holding(held: string) {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const network: Network = (path, pass) => (path === held ? released.then(pass) : pass());
  onTestFinished(release);
  return { network, release };
}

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

/** "ran", or the code of what was thrown. */
const attempt = (session: Session, tool: string, options: RunOptions = {}, args: object = {}) =>
  session.run(tool, args, options, () => "ran").catch((error) => error.code);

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
    await vi.waitUntil(() => asked().length);
    first.abort();
    expect(await first.result).toBe("aborted");
    release();
    expect(await second.result).toBe("ran");
  });

  it("of the last caller abandons the request", async () => {
    const { session, asked } = await open(holding(BATCH).network);
    const calls = [abortable(session, "c1"), abortable(session, "c2")];
    const { init } = await vi.waitUntil(() => asked()[0]);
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

describe("an outcome's report", () => {
  it("holds up neither run nor other subjects, but is known to the subject's next call", async () => {
    const { network, release } = holding(OUTCOMES);
    const claims = newClaims();
    const { client, session, paths } = await open(network, claims);
    const [sibling, stranger] = [await client.openSession(claims), await client.openSession(newClaims())];

    expect(await attempt(session, "look")).toBe("ran");
    const following = [attempt(session, "pay"), attempt(sibling, "pay"), session.isAllowed("pay", {})];
    expect(await attempt(stranger, "note")).toBe("ran");
    expect(paths()).toEqual([SINGLE, SINGLE]);
    release();
    expect(await Promise.all(following)).toEqual(["ran", "ran", true]);
  });

  it("does not keep a waiting call from being aborted", async () => {
    const { session } = await open(holding(OUTCOMES).network);
    await attempt(session, "look");
    const controller = new AbortController();
    const { signal } = controller;
    const waiting = [
      attempt(session, "pay", { signal }),
      session.authorizeBatch([{ tool: "pay", arguments: {} }], { signal }).catch((error) => error.code),
    ];
    controller.abort({ code: "aborted" });
    expect(await Promise.all(waiting)).toEqual(["aborted", "aborted"]);
  });

  it("is known to other clients after flush, or once what waitUntil was given has ended", async () => {
    const reports: Promise<void>[] = [];
    for (const wait of [(session: Session) => session.flush(), () => reports.at(-1)]) {
      const { session } = await open(undefined, {}, { waitUntil: (report) => reports.push(report) });
      const other = await server.as("host").session(session.id);
      await attempt(session, "look");
      await wait(session);
      expect(await other.isAllowed("pay", {})).toBe(true);
    }
  });

  it("is waited for if waitUntil throws", async () => {
    const { session } = await open(undefined, {}, { waitUntil: () => expect.unreachable() });
    expect(await attempt(session, "look")).toBe("ran");
    expect(await (await server.as("host").session(session.id)).isAllowed("pay", {})).toBe(true);
  });

  it("outlives the last line of a Node program, retries included", async () => {
    const { session } = await open(undefined, { executes: ["look"] });
    const program = `
      import { Session } from "countersign";
      const [url, token] = process.argv.slice(1);
      let failures = 2;
      const flaky = (to, init) => (to.endsWith("${OUTCOMES}") && failures-- > 0 ? Promise.reject() : fetch(to, init));
      await new Session({ url, token, fetch: flaky }).run("look", {}, { callId: "c1" }, () => {});`;
    const args = ["--input-type=module", "-e", program, server.url, session.token];
    await promisify(execFile)(process.execPath, args, { cwd: ROOT });
    const { reasons } = await session.authorize("look", {}, { callId: "c1" });
    expect(reasons).toMatchObject([{ outcome: "succeeded" }]);
  });
});

describe("in a Worker whose requests share one session", () => {
  /** Each request runs the tools in its path, all in one tick. Reports are slow, so that they outlast a response. */
  async function startWorker(waitUntil: string, compatibilityFlags: string[] = []) {
    const { session } = await open();
    const contents = `
      import { waitUntil } from "cloudflare:workers";
      import { Countersign } from "countersign";
      async function slow(url, init) {
        if (url.endsWith("${OUTCOMES}")) await scheduler.wait(100);
        return fetch(url, init);
      }
      let session;
      export default {
        async fetch(request, { url, key, id }) {
          session ??= await new Countersign({ url, key, fetch: slow, waitUntil: ${waitUntil} }).session(id);
          const tools = new URL(request.url).pathname.slice(1).split("/");
          const run = (tool) => session.run(tool, {}, {}, () => "ran").catch((error) => error.code ?? error.message);
          return Response.json(await Promise.all(tools.map(run)));
        },
      };`;
    const { outputFiles } = await build({
      stdin: { contents, resolveDir: ROOT },
      bundle: true,
      format: "esm",
      external: ["cloudflare:*"],
      write: false,
    });
    const worker = new Miniflare({
      modules: [{ type: "ESModule", path: "worker.js", contents: outputFiles[0]?.text }],
      bindings: { url: server.url, key: server.credentials.keys.host, id: session.id },
      compatibilityDate: "2026-04-26",
      compatibilityFlags,
      cf: false,
    });
    onTestFinished(() => worker.dispose());
    const address = await worker.ready;
    const call = async (path: string) => (await fetch(new URL(path, address))).json();
    await call("note");
    return { session, call };
  }

  it.each<[string, string, string[]]>([
    ["with waitUntil", "waitUntil", []],
    ["without it", "undefined", []],
    ["with one that lets reports die", "() => {}", []],
    ["where promises cannot cross requests", "undefined", ["no_handle_cross_request_promise_resolution"]],
  ])("%s, every call is answered and sees the outcomes before it", async (_, waitUntil, flags) => {
    const { call } = await startWorker(waitUntil, flags);
    const answers = await Promise.all(times(12, (n) => setTimeout(n * 20, "note/note/pay").then(call)));
    expect(answers).toEqual(times(12, () => ["ran", "ran", "denied_by_rule"]));
    expect(await call("look")).toEqual(["ran"]);
    expect(await Promise.all(times(4, () => call("pay")))).toEqual(times(4, () => ["ran"]));
  });

  it.each(["waitUntil", "undefined"])("the last report arrives where waitUntil is %s", async (waitUntil) => {
    const { session, call } = await startWorker(waitUntil);
    await call("look");
    await vi.waitUntil(() => session.isAllowed("pay", {}), { timeout: 20_000 });
  });
});
