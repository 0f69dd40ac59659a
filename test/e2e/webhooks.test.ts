import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { EVERYTHING } from "../fixtures.ts";
import { Server, STARTER_FILE } from "./server.ts";

let server: Server;
beforeAll(async () => {
  server = await Server.start({ config: STARTER_FILE });
});
afterAll(() => server.stop());

const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 20 });
const hang = () => {};

async function admin(method, path, body?) {
  const headers = { Authorization: `Bearer ${server.credentials.keys.admin}`, Connection: "close" };
  return (await fetch(`${server.url}/v1/webhooks${path}`, { method, headers, body: JSON.stringify(body) })).json();
}

/** A webhook to a receiver on loopback, which gives `replies` in turn and then 204. */
async function receiver(...replies) {
  const received = [];
  const http = createServer(async (request, response) => {
    const message = new Webhook(secret).verify(await text(request), request.headers);
    received.push({ ...message, id: request.headers["webhook-id"], path: request.url });
    (replies.shift() ?? (() => response.writeHead(204).end()))(response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${http.address().port}/hook`;
  const { id, secret, callback_url } = await admin("POST", "", { kind: "standard", url });
  onTestFinished(async () => {
    await admin("DELETE", `/${id}`);
    http.close().closeAllConnections();
  });

  return {
    received,
    log: async () => (await admin("GET", `/${id}/deliveries`)).items,
    /** Approves the challenge once it has been announced `times` times. Returns the way to send that callback again. */
    async approve(times = 1) {
      const opened = () => received.filter(({ type }) => type === "challenge.opened");
      await eventually(opened).toHaveLength(times);
      const [{ data: challenge }] = opened();
      const data = {
        challenge_id: challenge.id,
        digest: challenge.digest,
        verdict: "approve",
        approver: { id: "ada" },
      };
      const [now, body] = [new Date(), JSON.stringify({ type: "challenge.response", data })];
      const headers = {
        "webhook-id": "msg_1",
        "webhook-timestamp": `${Math.floor(now / 1000)}`,
        "webhook-signature": new Webhook(secret).sign("msg_1", now, body),
      };
      const send = async () => (await fetch(callback_url, { method: "POST", headers, body })).json();
      expect(await send()).toMatchObject({ status: "approved" });
      return send;
    },
  };
}

/** An agent that is waiting for a yes. */
async function agent() {
  const session = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const [args, tool] = [{ to: "acct_1", amount: 500 }, vi.fn()];
  const running = session.run("payments.transfer", args, {}, tool);
  return {
    async ranOnce() {
      await running;
      expect(tool).toHaveBeenCalledExactlyOnceWith(args, expect.anything());
    },
  };
}

test("a challenge goes out, and its callback lets the agent run once, however often it comes", async () => {
  const [{ received, approve }, { ranOnce }] = [await receiver(), await agent()];
  const again = await approve();
  await again();
  await ranOnce();
  expect(await again()).toMatchObject({ status: "used", responses: [{ approver: "ada" }] });

  await eventually(() => received.map(({ type }) => type)).toEqual(["challenge.opened", "challenge.closed"]);
  const [{ data }] = received;
  expect(data).toMatchObject({ arguments: { amount: 500 }, url: `${server.url}/console/challenges/${data.id}` });
});

test("a receiver that fails or redirects at first gets the same message again, at the same URL", async () => {
  const { received, approve, log } = await receiver(
    (response) => response.writeHead(500).end(),
    (response) => response.writeHead(307, { Location: "/elsewhere" }).end(),
  );
  const { ranOnce } = await agent();
  await approve(3);
  await ranOnce();
  const [{ id }] = received;
  expect(received.slice(0, 3)).toMatchObject(Array(3).fill({ id, path: "/hook" }));
  await eventually(async () => (await log()).at(-1)).toMatchObject({ id, status: "delivered", attempts: 3 });
});

test("an endpoint that hangs holds up neither the agent nor another endpoint", async () => {
  const [hanging, healthy, { ranOnce }] = [await receiver(hang), await receiver(), await agent()];
  await healthy.approve();
  await ranOnce();
  await eventually(() => healthy.received).toHaveLength(2);
  expect(hanging.received).toHaveLength(1);
  expect(await hanging.log()).toMatchObject([{ attempts: 0 }, { attempts: 0 }]);
});

test("a delivery that kill -9 cut short is made after the restart", async () => {
  const [{ received, approve }, { ranOnce }] = [await receiver(hang), await agent()];
  await eventually(() => received).toHaveLength(1);
  await server.restart();
  await approve(2);
  await ranOnce();
  expect(received[1].id).toBe(received[0].id);
});
