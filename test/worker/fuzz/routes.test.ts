import { createExecutionContext, waitOnExecutionContext } from "cloudflare:test";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { writeJson } from "../../../src/lang/json/write.ts";
import { createApp, ROUTES } from "../../../src/worker/app.ts";
import { balance, payments, transfer } from "../../fixtures.ts";
import { one, PATIENCE, runs } from "../../fuzzing.ts";
import { env, newTenant, ok } from "../harness.ts";
import { textsLike, valuesOf } from "./requests.ts";

const ENDPOINT = "http://127.0.0.1/hook";

const collectionOf = ({ path }) => path.split("/")[2] ?? "meta";

/** A tenant that has one of everything: its credentials by role, its ids by collection, and real values by field. */
async function furnished() {
  const configuration = payments({ transfer: { resources: [{ kind: "command", from: "/to" }] } });
  const tenant = await newTenant(configuration);
  const session = await tenant.open({ executes: "*", calls_per_minute: 1_000_000 });
  const [{ authorization }, { receipt }, asked] = await session.batch([
    transfer(1),
    balance({ consume: true }),
    transfer(500, { call_id: "c1" }),
  ]);
  const { id, digest } = await session.challenge(asked.challenge);
  const [delegation, grant] = [await session.delegate(), await ok(tenant.grant({ uses: 1 }))];
  const relay = await tenant.newKey({ roles: ["relay"], groups: ["finance"] });
  const { keys } = tenant;
  const webhook = await ok(tenant.send("POST", "/v1/webhooks", keys.admin, { kind: "standard", url: ENDPOINT }));
  return {
    credentials: { ...keys, executor: keys.host, relay: relay.key, session: session.token, root: env.ROOT_KEY },
    ids: {
      tenants: tenant.id,
      sessions: session.id,
      challenges: id,
      delegations: delegation.id,
      grants: grant.id,
      keys: relay.id,
      webhooks: webhook.id,
    },
    real: {
      session_token: [session.token, delegation.token],
      token: [authorization.token],
      subject: ["ada"],
      tool: ["payments.transfer"],
      arguments: [transfer(1).arguments, transfer(600).arguments, { to: "cat $'\\ud800' >é", amount: 600 }],
      calls: [[transfer(1), transfer(600, { call_id: "c1" })]],
      digest: [digest],
      url: [ENDPOINT],
      issuer: ["http://127.0.0.1"],
      capabilities: [configuration.capabilities],
      tools: [configuration.tools, "*"],
      expr: ["args.amount > 1", "tool == '😀'"],
      anywhere: [session.id, receipt.id, id],
    },
  };
}

function requestsTo(route, { credentials, ids, real }) {
  const { path, allow, query, body, headers = {} } = route;
  const eachHeader = Object.fromEntries(Object.keys(headers).map((name) => [name, textsLike(["1", "*"])]));
  return fc
    .record({
      role: one(...allow),
      id: textsLike([ids[collectionOf(route)] ?? "1"]),
      // A poll that is held would only be slow.
      query: query ? valuesOf(query, real).map((fields) => ({ ...fields, wait: undefined })) : one({}),
      body: body ? valuesOf(body, real).map(writeJson) : one(undefined),
      headers: fc.record(eachHeader, { requiredKeys: [] }),
    })
    .map(({ role, id, query, body, headers }) => {
      const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
      const url = `https://countersign.test${path.replace(/\{\w+\}/g, id)}?${search}`;
      return { url, body, headers: { ...headers, Authorization: `Bearer ${credentials[role]}` } };
    });
}

// Each collection has a tenant of its own, and its deletions come last, so that the rest find something to work on.
const deletesLast = ROUTES.toSorted((a, b) => (a.method === "DELETE") - (b.method === "DELETE"));
const collections = Map.groupBy(deletesLast, collectionOf);

describe.each([...collections])("no generated request fails the service: %s", PATIENCE, (_, routes) => {
  const app = createApp();
  let world;
  beforeAll(async () => {
    world = await furnished();
  });

  test.each(routes)("$method $path", async (route) => {
    const isAnswered = async ({ url, ...init }) => {
      const context = createExecutionContext();
      const response = await app.fetch(new Request(url, { method: route.method, ...init }), env, context);
      const text = new TextDecoder().decode(await response.arrayBuffer());
      await waitOnExecutionContext(context);
      // An object that throws is answered for with a 503.
      expect(response.status, text).toBeLessThan(500);
    };
    await fc.assert(fc.asyncProperty(requestsTo(route, world), isAnswered), runs(route.body ? 20 : 5));
  });
});
