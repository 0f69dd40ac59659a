/** The failures that lost-answers.json, which every client must pass, has no words for. */
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, it } from "vitest";
import { Countersign, Session } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { emptyTenant } from "../tenant.ts";
import { proxyTo } from "./faulty-proxy.ts";
import TABLE from "./lost-answers.json";
import { url } from "./service.ts";

const SMALL = { amount: 40 };

it("gives an executor its receipt on the retry, when the first answer is lost", async () => {
  const { as, admin, hostKey } = await emptyTenant();
  await admin.publish(TABLE.configuration);
  const session = await as(hostKey).openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const { authorization } = await session.authorize("pay", SMALL);
  let requests = 0;
  const lossy = await proxyTo(url, async (_, pass) => {
    const answer = await pass();
    if (++requests === 1) throw new Error("The connection drops.");
    return answer;
  });
  const call = { token: authorization.token, subject: "ada", tool: "pay", arguments: SMALL };
  expect(await as(hostKey, { url: lossy }).consume(call)).toMatchObject({ authorization_id: authorization.id });
  expect(requests).toBe(2);
});

it("does not take another server's 200 for a consumption", async () => {
  const foreign = await proxyTo(url, () => ({ status: 200, body: '{"ok":true}' }));
  const call = { token: "t", subject: "ada", tool: "pay", arguments: {} };
  await expect(new Countersign({ url: foreign, key: "k" }).consume(call)).rejects.toMatchObject({
    code: "unexpected_response",
  });
});

it("runs no tool while the service is down", async () => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const session = new Session({ url: `http://127.0.0.1:${server.address().port}`, token: "t", retries: 1 });
  await once(server.close(), "close");
  await expect(session.run("pay", SMALL, {}, expect.unreachable)).rejects.toMatchObject({ code: "unreachable" });
});

it("runs no tool with a wrong credential", async () => {
  const running = new Session({ url, token: "cs1s.local.wrong.wrong" }).run("pay", SMALL, {}, expect.unreachable);
  await expect(running).rejects.toMatchObject({ code: "unauthenticated", status: 401 });
});

it("refuses a missing key or a bare host name before any request", () => {
  expect(() => new Countersign({ url, key: "" })).toThrow(/key or token is missing/);
  expect(() => new Countersign({ url: "localhost:8787", key: "k" })).toThrow(/must start with http/);
});
