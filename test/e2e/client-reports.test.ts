import { execFile } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { Miniflare } from "miniflare";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Session } from "../../src/client/index.ts";
import { REPOSITORY } from "../repository.ts";
import { bundledWorker } from "./bundled-worker.ts";
import { attempt, holding, newClaims, OUTCOMES, open, SINGLE, server, times, useServer } from "./watched-client.ts";

useServer();

describe("an outcome's report", () => {
  it("holds up neither run nor other subjects, but is known to the subject's next call", async () => {
    const { network, release } = holding(OUTCOMES);
    const claims = newClaims();
    const { client, session, paths } = await open(network, claims);
    const [sibling, stranger] = [await client.openSession(claims), await client.openSession(newClaims())];

    expect(await attempt(session, "look")).toBe("ran");
    const following = [attempt(sibling, "pay"), session.isAllowed("pay", {})];
    expect(await attempt(stranger, "note")).toBe("ran");
    expect(paths()).toEqual([SINGLE, SINGLE]);
    release();
    expect(await Promise.all(following)).toEqual(["ran", true]);
  });

  it("rides on the session's next call, or on each that is under way if a counter waits for it", async () => {
    const { client, session, asked } = await open(holding(OUTCOMES).network);
    const resumed = await client.session(session.id);
    await attempt(session, "note");
    await attempt(session, "look");
    const calls = [
      attempt(session, "pay"),
      attempt(resumed, "pay"),
      session.authorizeBatch([{ tool: "pay", arguments: {} }]),
    ];
    expect(await Promise.all(calls)).toMatchObject(["ran", "ran", [{ outcome: "allow" }]]);
    expect(asked().map(({ init }) => JSON.parse(init.body as string).outcomes?.length)).toEqual([
      undefined,
      1,
      1,
      1,
      1,
    ]);
  });

  it("is sent again if the call that it rode on failed", async () => {
    let isDown = false;
    const network = (path, pass) => (isDown && path === SINGLE ? Promise.reject() : pass());
    const { session } = await open(network, {}, { retries: 0 });
    await attempt(session, "look");
    isDown = true;
    expect(await attempt(session, "note")).toBe("unreachable");
    const other = await server.as("host").session(session.id);
    await expect.poll(() => other.isAllowed("pay", {})).toBe(true);
  });

  it("goes by itself in time, in a batch with the others", async () => {
    const paths: string[] = [];
    const { session } = await open((path, pass) => pass().finally(() => paths.push(path)));
    await Promise.all(times(3, (n) => attempt(session, "note", { callId: `c${n}` })));
    await expect.poll(() => paths.at(-1)).toBe(`${OUTCOMES}/batch`);
    const other = await server.as("host").session(session.id);
    expect((await other.evaluate("note", {}, { callId: "c2" })).reasons).toMatchObject([{ outcome: "succeeded" }]);
  });

  it("of every session is known to other clients after the client's flush", async () => {
    const { client, session } = await open();
    await attempt(session, "note", { callId: "c" });
    await client.flush();
    const other = await server.as("host").session(session.id);
    expect((await other.evaluate("note", {}, { callId: "c" })).reasons).toMatchObject([{ outcome: "succeeded" }]);
  });

  it("does not keep a session from closing, and is still recorded", async () => {
    const { network, release } = holding(OUTCOMES);
    const { session } = await open(network);
    await attempt(session, "look", { callId: "last" });
    const onlooker = await server.as("host").session(session.id);
    const closed = vi.fn();
    const closing = session.close().then(closed);

    await vi.waitFor(async () => expect(await onlooker.state()).toMatchObject({ status: "closed" }), {
      timeout: 30_000,
    });
    expect(closed).not.toHaveBeenCalled();
    release();
    await closing;
    expect((await onlooker.authorize("look", {}, { callId: "last" })).reasons).toMatchObject([
      { outcome: "succeeded" },
    ]);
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
    await promisify(execFile)(process.execPath, args, { cwd: REPOSITORY });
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
    const bindings = { url: server.url, key: server.credentials.keys.host, id: session.id };
    const worker = new Miniflare(await bundledWorker("app", contents, { bindings, compatibilityFlags, cf: false }));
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
