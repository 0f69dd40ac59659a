import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { type ConnectionOptions, Countersign, Session } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { Server, STARTER_FILE } from "./server.ts";

const TOOL = "payments.transfer";
const SMALL = { to: "acct_1", amount: 40 };
const LARGE = { to: "acct_1", amount: 500 };

let server: Server;
beforeAll(async () => {
  server = await Server.start({ config: STARTER_FILE });
});
afterAll(() => server.stop());

/** What a proxy does in place of passing on the service's answer, which it is given. */
type Fault = (response: ServerResponse, answer: string) => void;

const drop: Fault = (response) => response.destroy();
const reply =
  (status: number, body: string, headers = {}): Fault =>
  (response) =>
    response.writeHead(status, headers).end(body);
const edit =
  (change: (answer: Record<string, unknown>) => object): Fault =>
  (response, answer) =>
    response.end(JSON.stringify(change(JSON.parse(answer))));

/** A proxy that lets every request take effect, and spoils the first `times` answers from `path`. */
async function lossyProxy(path: string, fault: Fault, times = Number.POSITIVE_INFINITY) {
  const seen: IncomingMessage[] = [];
  const proxy = createServer(async (request, response) => {
    const { authorization = "", "idempotency-key": attempt } = request.headers;
    const answer = await fetch(server.url + request.url, {
      method: request.method,
      headers: {
        authorization,
        "content-type": "application/json",
        ...(attempt && { "idempotency-key": `${attempt}` }),
      },
      body: (await text(request)) || undefined,
    });
    const body = await answer.text();
    if (request.url?.startsWith(path) && seen.push(request) <= times) fault(response, body);
    else response.writeHead(answer.status).end(body);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const close = () => void proxy.close().closeAllConnections();
  onTestFinished(close);

  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const open = async (options?: Partial<ConnectionOptions>) => {
    const { id } = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
    return server.as("host", { url, ...options }).session(id);
  };
  return { url, open, close, attempts: () => seen.map(({ headers }) => headers["idempotency-key"]) };
}

describe("when the answer to a consuming request is lost", () => {
  const unavailable = JSON.stringify({ status: 503, code: "unavailable", detail: "Try again." });

  it.each([
    ["the connection drops", drop],
    ["the service says 503", reply(503, unavailable)],
    ["a gateway says 502", reply(502, "<h1>Bad gateway</h1>")],
  ])("and %s, the same attempt is repeated and the tool runs once", async (_, fault) => {
    const [proxy, tool] = [await lossyProxy("/v1/authorize", fault, 2), vi.fn(() => "done")];
    expect(await (await proxy.open()).run(TOOL, SMALL, {}, tool)).toBe("done");
    expect(tool).toHaveBeenCalledOnce();
    const [key] = proxy.attempts();
    expect(proxy.attempts()).toEqual([expect.any(String), key, key]);
  });

  it("for good, the tool does not run, and no later attempt can claim the receipt", async () => {
    const [proxy, tool] = [await lossyProxy("/v1/authorize", drop, 2), vi.fn()];
    const session = await proxy.open({ retries: 1 });
    await expect(session.run(TOOL, SMALL, { callId: "c1" }, tool)).rejects.toMatchObject({ code: "unreachable" });
    await expect(session.run(TOOL, SMALL, { callId: "c1" }, tool)).rejects.toMatchObject({
      reasons: [{ code: "already_consumed", outcome: "unknown" }],
    });
    expect(tool).not.toHaveBeenCalled();
  });

  it.each([
    ["an object is overloaded", reply(503, JSON.stringify({ ...JSON.parse(unavailable), retry_after: 30 }))],
    ["a gateway asks for half a minute", reply(503, "<h1>Busy</h1>", { "Retry-After": "30" })],
  ])("and %s, nothing is sent again", async (_, fault) => {
    const proxy = await lossyProxy("/v1/authorize", fault, 2);
    await expect((await proxy.open()).run(TOOL, SMALL, {}, expect.unreachable)).rejects.toMatchObject({
      retryAfter: 30,
    });
    expect(proxy.attempts()).toHaveLength(1);
  });

  it("an executor gets its receipt on the retry", async () => {
    const proxy = await lossyProxy("/v1/consume", drop, 1);
    const { authorization = expect.unreachable() } = await (await proxy.open()).authorize(TOOL, SMALL);
    const call = { token: authorization.token, subject: "ada", tool: TOOL, arguments: SMALL };
    expect(await server.as("host", { url: proxy.url }).consume(call)).toMatchObject({
      authorization_id: authorization.id,
    });
    expect(proxy.attempts()).toHaveLength(2);
  });
});

describe("the tool never runs", () => {
  it.each<[string, Fault]>([
    ["a page of HTML", reply(200, "<h1>Sign in to this network</h1>")],
    ["an empty body", reply(200, "")],
    ["null", reply(200, "null")],
    ["another service's JSON", reply(200, '{"ok":true}')],
    ["a bare allow", reply(200, '{"outcome":"allow"}')],
    ["an allow without its receipt", edit((decision) => ({ ...decision, receipt: undefined }))],
    ["an allow with an empty receipt", edit((decision) => ({ ...decision, receipt: {} }))],
    ["an outcome that it does not know", edit((decision) => ({ ...decision, outcome: "maybe" }))],
    ["a real allow under an error status", (response, answer) => response.writeHead(500).end(answer)],
    ["half of a real allow", (response, answer) => response.end(answer.slice(0, -20))],
    ["a redirect", reply(307, "", { location: "/v1/authorize" })],
  ])("on %s", async (_, fault) => {
    const [proxy, tool] = [await lossyProxy("/v1/authorize", fault, 1), vi.fn()];
    await expect((await proxy.open()).run(TOOL, SMALL, {}, tool)).rejects.toMatchObject({
      code: "unexpected_response",
    });
    expect(tool).not.toHaveBeenCalled();
    expect(proxy.attempts()).toHaveLength(1);
  });

  it.each<[string, Fault]>([
    ["never starts", () => {}],
    ["stalls after its headers", (response) => response.write("{")],
  ])("on an answer that %s", async (_, fault) => {
    const [proxy, tool] = [await lossyProxy("/v1/authorize", fault), vi.fn()];
    const { token } = await proxy.open();
    const session = new Session({ url: proxy.url, token, timeout: 200, retries: 0 });
    await expect(session.run(TOOL, SMALL, {}, tool)).rejects.toMatchObject({ code: "timeout" });
    expect(tool).not.toHaveBeenCalled();
  });

  it("while the service is down", async () => {
    const [proxy, tool] = [await lossyProxy("/none", drop), vi.fn()];
    const session = await proxy.open({ retries: 1 });
    proxy.close();
    await expect(session.run(TOOL, SMALL, {}, tool)).rejects.toMatchObject({ code: "unreachable" });
    expect(tool).not.toHaveBeenCalled();
  });

  it("with a wrong credential", async () => {
    const [session, tool] = [new Session({ url: server.url, token: "cs1s.local.wrong.wrong" }), vi.fn()];
    await expect(session.run(TOOL, SMALL, {}, tool)).rejects.toMatchObject({ code: "unauthenticated", status: 401 });
    expect(tool).not.toHaveBeenCalled();
  });

  it("on the word of a poll alone: an approval only earns a fresh decision", async () => {
    const forged = edit((challenge) => ({ ...challenge, status: "approved" }));
    const [proxy, tool] = [await lossyProxy("/v1/challenges", forged, 1), vi.fn()];
    await expect((await proxy.open()).run(TOOL, LARGE, { wait: 0 }, tool)).rejects.toMatchObject({
      code: "approval_pending",
    });
    expect(tool).not.toHaveBeenCalled();
  });
});

it("does not take another server's 200 for a consumption", async () => {
  const proxy = await lossyProxy("/v1/consume", reply(200, '{"ok":true}'));
  const consuming = server
    .as("host", { url: proxy.url })
    .consume({ token: "t", subject: "ada", tool: TOOL, arguments: {} });
  await expect(consuming).rejects.toMatchObject({ code: "unexpected_response" });
});

it("leaves a call resumable when its wait ends during an outage", async () => {
  const session = await (await lossyProxy("/v1/challenges", drop)).open();
  await expect(session.run(TOOL, LARGE, { callId: "c1", wait: 100 }, vi.fn())).rejects.toMatchObject({
    name: "ApprovalPending",
    sessionId: session.id,
    callId: "c1",
  });
});

it("keeps the tool's result, and its error, when the outcome cannot be reported", async () => {
  const session = await (await lossyProxy("/v1/outcomes", drop)).open({ retries: 1 });
  const failure = new Error("The bank is closed.");
  const tool = vi.fn().mockResolvedValueOnce("done").mockRejectedValueOnce(failure);
  expect(await session.run(TOOL, SMALL, {}, tool)).toBe("done");
  await expect(session.run(TOOL, SMALL, {}, tool)).rejects.toBe(failure);
  expect(tool).toHaveBeenCalledTimes(2);
});

it("refuses a missing key or a bare host name before any request", () => {
  expect(() => new Countersign({ url: server.url, key: "" })).toThrow(/key or token is missing/);
  expect(() => new Countersign({ url: "localhost:8787", key: "k" })).toThrow(/must start with http/);
});
