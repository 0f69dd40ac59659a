import {
  createExecutionContext,
  runDurableObjectAlarm,
  runInDurableObject,
  waitOnExecutionContext,
} from "cloudflare:test";
import { env } from "cloudflare:workers";
import * as v from "valibot";
import { afterEach, expect, vi } from "vitest";
import { addressOf } from "../../schemas/ids.ts";
import { Problem } from "../../schemas/problems.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { createApp, ROUTES } from "../../src/worker/app.ts";
import { EVERYTHING, payments, verdict } from "../fixtures.ts";

export { env, verdict };

/**
 * A Worker isolate with caches of its own, on the real objects and KV. Every answer is checked against the format that
 * OpenAPI gives for it.
 */
export function isolate(bindings = env) {
  const app = createApp();
  return async (method, path, credential?, body?, headers = {}) => {
    const context = createExecutionContext();
    const raw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
    const request = new Request(`https://countersign.test${path}`, {
      method,
      headers: {
        ...(credential && { Authorization: `Bearer ${credential}` }),
        ...(!raw && body !== undefined && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: raw || body === undefined ? body : writeJson(body),
    });
    const response = await app.fetch(request, bindings, context);
    const text = new TextDecoder().decode(await response.arrayBuffer());
    await waitOnExecutionContext(context);

    const isJson = response.headers.get("Content-Type")?.endsWith("json");
    const answer = isJson && text ? parseStored(text) : text || undefined;
    if (text) v.assert(response.ok ? routeFor(method, path).response : Problem, answer);
    return { status: response.status, body: answer, text, headers: response.headers };
  };
}

function routeFor(method, path) {
  const fits = (route) => new RegExp(`^${route.path.replace(/\{\w+\}/g, "[^/]+")}(\\?|$)`).test(path);
  return ROUTES.find((route) => route.method === method && fits(route));
}

/** The body of an answer that must be a success. */
export async function ok(pending) {
  const { status, body, text } = await pending;
  expect(status, text).toBeLessThan(300);
  return body;
}

/** An answer as `409 already_consumed`, or as its bare status. */
export async function refusalOf(pending) {
  const { status, body } = await pending;
  return status < 300 ? String(status) : `${status} ${body.code}`;
}

const KEYS = {
  host: { roles: ["host", "executor"] },
  approver: { roles: ["approver"], principal: "grace" },
  auditor: { roles: ["auditor"] },
};

/** A new tenant with a published configuration and the usual keys. */
export async function newTenant(configuration = payments(), settings = {}, send = isolate()) {
  const id = `t-${crypto.randomUUID()}`;
  const { admin_key: admin } = await ok(send("POST", "/v1/tenants", env.ROOT_KEY, { id, ...settings }));
  const newKey = (fields) => ok(send("POST", "/v1/keys", keys.admin, { name: "test", ...fields }));
  const keys = { admin };
  for (const [name, fields] of Object.entries(KEYS)) keys[name] = (await newKey(fields)).key;
  const publish = (document) => ok(send("POST", "/v1/releases", admin, document));
  if (configuration) await publish(configuration);
  const ledgers = new Map();

  const tenant = {
    id,
    keys,
    send,
    newKey,
    publish,
    object: () => env.TENANT.getByName(id),
    /** A grant by the approver, about Ada's transfers unless told otherwise. */
    grant: (fields, key = keys.approver) => {
      const whose = fields.session_id ? {} : { subject: "ada" };
      return send("POST", "/v1/grants", key, {
        effect: "allow",
        lifetime: "permanent",
        tool: "payments.transfer",
        ...whose,
        ...fields,
      });
    },
    grants: async (query = "", key = keys.admin) => (await ok(send("GET", `/v1/grants?${query}`, key))).items,
    revoke: ({ id }, key = keys.admin, query = "") => send("DELETE", `/v1/grants/${id}?${query}`, key),
    freeze: (frozen) => ok(send("PUT", "/v1/freeze", admin, { frozen })),

    async open(claims = {}, key = keys.host) {
      const body = { subject: { id: "ada" }, intent: EVERYTHING, ...claims };
      const session = sessionOf(tenant, await ok(send("POST", "/v1/sessions", key, body)));
      ledgers.set(addressOf(session.id), session.ledger);
      return session;
    },

    async answer(challenge, answer = "approve", more = {}, key = keys.approver) {
      const { digest } = await ok(send("GET", `/v1/challenges/${challenge.id}`, keys.host));
      return send("POST", `/v1/challenges/${challenge.id}/responses`, key, { verdict: answer, digest, ...more });
    },

    /** Drains every chain, and reads the whole log. */
    async events(query = "") {
      for (const object of [tenant.object, ...ledgers.values()]) await drain(object);
      return (await tenant.pages(`limit=1000&${query}`)).flatMap(({ items }) => items);
    },

    audit: (path) => send("GET", `/v1/audit/${path}`, keys.auditor),
    log:
      (log = "0.0") =>
      () =>
        env.AUDIT_LOG.getByName(`${id}/${log}`),

    /** Every page of a query. */
    async pages(query, cursor?) {
      const page = await ok(tenant.audit(`events?${query}${cursor ? `&cursor=${cursor}` : ""}`));
      return page.cursor ? [page, ...(await tenant.pages(query, page.cursor))] : [page];
    },
  };
  return tenant;
}

function sessionOf({ id: tenant, send, keys }, state) {
  const session = {
    ...state,
    ledger: () => env.LEDGER.getByName(`${tenant}/${addressOf(state.id)}`),
    /** A call as the agent makes it. */
    propose: (call, headers?) => send("POST", "/v1/authorize", session.token, call, headers),
    /** A call as the host makes it. */
    post: (call, headers?) =>
      send("POST", "/v1/authorize", keys.host, { session_token: session.token, ...call }, headers),
    authorize: (call, headers?) => ok(session.post(call, headers)),
    decide: async (call) => verdict(await session.authorize(call)),
    batch: async (calls, headers?) =>
      (await ok(send("POST", "/v1/authorize/batch", keys.host, { session_token: session.token, calls }, headers)))
        .decisions,
    presentation: ({ authorization }, { tool, arguments: args }) => ({
      token: authorization.token,
      subject: state.subject.id,
      tool,
      arguments: args,
    }),
    consume: (decision, call, more = {}, headers?) =>
      send("POST", "/v1/consume", keys.host, { ...session.presentation(decision, call), ...more }, headers),
    report: ({ id }, status = "succeeded") => ok(send("POST", "/v1/outcomes", keys.host, { receipt: id, status })),
    /** The delegation, with the same ways to make calls. */
    async delegate(scope = EVERYTHING, more = {}) {
      const { id, token } = await ok(send("POST", "/v1/delegations", session.token, { scope, ...more }));
      return { ...sessionOf({ id: tenant, send, keys }, { ...state, token }), id };
    },
    evaluate: (call) => ok(send("POST", "/v1/evaluate", keys.host, { session_token: session.token, ...call })),
    read: () => ok(send("GET", `/v1/sessions/${state.id}`, keys.host)),
    close: () => ok(send("DELETE", `/v1/sessions/${state.id}`, keys.host)),
    renew: (intent = EVERYTHING) => ok(send("POST", `/v1/sessions/${state.id}/intent`, keys.host, { intent })),
    influence: (body) => send("POST", `/v1/sessions/${state.id}/influences`, keys.host, { kind: "retrieval", ...body }),
    challenge: ({ id }, query = "") => ok(send("GET", `/v1/challenges/${id}${query}`, session.token)),
  };
  return session;
}

export function query(object, sql, ...bindings) {
  return runInDurableObject(object(), (_, { storage }) => storage.sql.exec(sql, ...bindings).toArray());
}

export async function count(object, table) {
  return (await query(object, `SELECT count(*) AS rows FROM ${table}`))[0].rows;
}

export const tablesOf = async (object) =>
  (await query(object, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*'")).map(
    ({ name }) => name,
  );

export async function contentsOf(object) {
  const rows = await Promise.all((await tablesOf(object)).map((table) => query(object, `SELECT * FROM ${table}`)));
  return JSON.stringify(rows, (_, value) => (value instanceof ArrayBuffer ? new TextDecoder().decode(value) : value));
}

/** Runs an object's alarm until the log has all of its events. */
export async function drain(object) {
  while ((await tablesOf(object)).length > 0 && (await count(object, "outbox")) > 0)
    await runDurableObjectAlarm(object());
}

/** Throws away an object's memory, as an eviction does. */
export async function evict(object) {
  await runInDurableObject(object(), (_, state) => state.abort("evicted")).catch(() => {});
}

/** Stops the clock of the Worker and of every object, which share this isolate, at a time. */
export function setClock(now) {
  vi.useFakeTimers({ toFake: ["Date"], now });
}

export function advance(ms) {
  setClock(Date.now() + ms);
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** Call at the top of a file that moves the clock or spies on anything. */
export function restoreAfterEach() {
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}
