import { runDurableObjectAlarm } from "cloudflare:test";
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { Webhook } from "standardwebhooks";
import { expect, vi } from "vitest";
import { payments, transfer } from "../fixtures.ts";
import { advance, env, newTenant, ok } from "./harness.ts";

/** What answers the Worker's requests, by URL. No request leaves the runtime. */
const endpoints = new Map();

const FINANCE = {
  id: "finance",
  effect: "confirm",
  tools: ["payments.transfer"],
  when: { expr: "args.amount > 1000" },
  approval: { count: 2, from: { groups: ["finance"] } },
};

export const reply = (status, headers?) => () => new Response(null, { status, headers });
export const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 10 });

/** A tenant with one webhook, whose endpoint gives `replies` in turn and then 204. */
export async function hooked({ replies = [], settings = {}, transfer: declared = {}, ...fields } = {}) {
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => endpoints.get(url)(init));
  const tenant = await newTenant(payments({ rules: [FINANCE], transfer: declared }), settings);
  const admin = (method, path = "", body?) => tenant.send(method, `/v1/webhooks${path}`, tenant.keys.admin, body);
  const [url, received] = [`http://127.0.0.1/${tenant.id}`, []];
  endpoints.set(url, ({ body, headers, signal }) => {
    received.push({ body, headers, ...JSON.parse(body) });
    return (replies.shift() ?? reply(204))(signal);
  });
  const webhook = await ok(admin("POST", "", { kind: "standard", url, ...fields }));
  const session = await tenant.open();
  const inbox = () => env.INBOX.getByName(tenant.id);
  const log = async (search = "") => (await ok(admin("GET", `/${webhook.id}/deliveries${search}`))).items;

  return {
    ...{ tenant, admin, url, received, webhook, session, inbox, log },
    ask: async (amount = 500, call = transfer(amount)) => session.challenge((await session.authorize(call)).challenge),
    /** Waits until the log, oldest first, reads like `["pending 1"]`: each status and its attempts. */
    logged: (...lines) =>
      eventually(async () => (await log()).map((each) => `${each.status} ${each.attempts}`).reverse()).toEqual(lines),
    later: (ms) => {
      advance(ms);
      return runDurableObjectAlarm(inbox());
    },
    call: (body, headers, send = tenant.send) =>
      send("POST", new URL(webhook.callback_url).pathname, undefined, body, headers),
  };
}

/** The body and headers of a callback that approves as the subject. */
export function signed(secret, { id, digest }, more = {}, time = new Date()) {
  const data = { challenge_id: id, digest, verdict: "approve", approver: { id: "ada" }, ...more };
  const body = JSON.stringify({ type: "challenge.response", timestamp: time.toISOString(), data }, null, 1);
  const signature = `v1,b2xk ${new Webhook(secret).sign("msg_1", time, body)}`;
  return [
    body,
    { "webhook-id": "msg_1", "webhook-timestamp": `${Math.floor(time / 1000)}`, "webhook-signature": signature },
  ];
}

/** A form's body, with the headers that Slack would sign it with. */
export function signedBySlack(secret, body, time = Date.now()) {
  const [utf8, seconds] = [new TextEncoder(), `${Math.floor(time / 1000)}`];
  const mac = hmac(sha256, utf8.encode(secret), utf8.encode(`v0:${seconds}:${body}`));
  return [body, { "X-Slack-Request-Timestamp": seconds, "X-Slack-Signature": `v0=${mac.toHex()}` }];
}
