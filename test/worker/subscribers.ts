import { runDurableObjectAlarm } from "cloudflare:test";
import { onTestFinished, vi } from "vitest";
import { advance, env, ok } from "./harness.ts";

/** What answers the Worker's requests, by URL. No request leaves the runtime. */
const receivers = new Map();

export const inboxOf = (tenant) => () => env.INBOX.getByName(tenant.id);

/** Moves the clock, and has the tenant's inbox look at what is due. */
export function later(tenant, ms) {
  advance(ms);
  return runDurableObjectAlarm(inboxOf(tenant)());
}

/**
 * A webhook that lasts for the test. Its receiver's `answer` gives each request's status, and may be replaced. `requests`
 * has them all, and `accepted` the messages that got a 2xx.
 */
export async function subscribe(tenant, fields, answer = (_request) => 204) {
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => receivers.get(url)(init));
  const admin = (method, path = "", body?) => ok(tenant.send(method, `/v1/webhooks${path}`, tenant.keys.admin, body));
  const url = `http://127.0.0.1/${crypto.randomUUID()}`;
  const receiver = { url, answer, requests: [], accepted: [] };
  receivers.set(url, async ({ body, headers }) => {
    receiver.requests.push({ body, headers });
    const status = await receiver.answer({ body, headers });
    if (status < 300) receiver.accepted.push(JSON.parse(body));
    return new Response(null, { status });
  });
  const webhook = await admin("POST", "", { kind: "standard", url, ...fields });
  const remove = () => tenant.send("DELETE", `/v1/webhooks/${webhook.id}`, tenant.keys.admin);
  onTestFinished(remove);
  return Object.assign(receiver, {
    webhook,
    remove,
    listed: async () => (await admin("GET")).items.find(({ id }) => id === webhook.id),
    deliveries: async () => (await admin("GET", `/${webhook.id}/deliveries`)).items,
  });
}
