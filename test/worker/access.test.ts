import { createExecutionContext } from "cloudflare:test";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { createApp, ROUTES } from "../../src/worker/app.ts";
import { newAuthenticator } from "../authenticator.ts";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import { count, env, isolate, newTenant, ok, refusalOf } from "./harness.ts";
import { ORIGIN, trusted } from "./people.ts";
import { deployment, idOf } from "./rotation.ts";

const ROLES = ["admin", "host", "executor", "approver", "relay", "auditor", "records"];
const WEBHOOK = { kind: "standard", url: "http://127.0.0.1/hook" };

/** A tenant with a key for each role alone, and an identity provider. It has moved to the usual secret, and the rotation goes on. */
async function cast() {
  const { tenant, begin, move, reissue } = await deployment();
  begin(env.MASTER_SECRET);
  await ok(move());
  await reissue();
  const credentials = {};
  for (const role of ROLES) credentials[role] = (await tenant.newKey({ roles: [role], principal: "grace" })).key;
  return { tenant, credentials, idp: await trusted(tenant) };
}

/** For each route: who may use it, and a request that succeeds for them. `own` marks one about a tenant's own thing. */
const TABLE = {
  "POST /v1/tenants": ["root", () => ({ body: { id: `t-${crypto.randomUUID()}` } })],
  "GET /v1/tenants": ["root"],
  "POST /v1/tenants/{id}/admin-keys": ["root", ({ tenant }) => ({ id: tenant.id })],
  "GET /v1/tenants/{id}/secret": ["root", ({ tenant }) => ({ id: tenant.id })],
  "POST /v1/tenants/{id}/secret/move": ["root", ({ tenant }) => ({ id: tenant.id })],
  "POST /v1/tenants/{id}/keys/{key}/reissue": [
    "root",
    ({ tenant }) => ({ id: `${tenant.id}/keys/${idOf(tenant.keys.host)}` }),
  ],
  "POST /v1/keys/{id}/reissue": ["admin", ({ tenant }) => ({ own: true, id: idOf(tenant.keys.host) })],
  "POST /v1/webhooks/{id}/reissue": ["admin", aboutWebhook],
  "GET /v1/tenants/{id}/jwks.json": ["anyone", ({ tenant }) => ({ id: tenant.id })],
  "GET /healthz": ["anyone"],
  "GET /.well-known/authzen-configuration": ["anyone"],
  "POST /access/v1/evaluation": ["host admin", accessing],
  "POST /access/v1/evaluations": ["host admin", accessing],
  "GET /openapi.json": ["anyone"],

  "POST /v1/keys": ["admin", () => ({ body: { name: "k", roles: ["auditor"] } })],
  "GET /v1/keys": ["admin"],
  "DELETE /v1/keys/{id}": [
    "admin",
    async ({ tenant }) => ({ own: true, id: (await tenant.newKey({ roles: ["auditor"] })).id }),
  ],
  "POST /v1/identity-providers": ["admin", newProvider],
  "GET /v1/identity-providers": ["admin"],
  "DELETE /v1/identity-providers/{id}": ["admin", aboutProvider],
  "POST /v1/servers": ["admin", () => ({ body: newServer() })],
  "GET /v1/servers": ["admin"],
  "GET /v1/servers/{name}/drift": ["admin", aboutServer],
  "DELETE /v1/servers/{name}": ["admin", aboutServer],
  "GET /.well-known/oauth-protected-resource/mcp/{tenant}/{name}": [
    "anyone",
    async (given) => ({ id: `${given.tenant.id}/${(await aboutServer(given)).id}` }),
  ],
  "GET /v1/sign-ins": ["admin"],
  "DELETE /v1/sign-ins": ["admin", () => ({ query: "?subject=nobody" })],
  "DELETE /v1/sign-ins/{id}": ["admin", async () => ({ own: true, id: (await ours.idp.login()).id })],
  "POST /v1/sign-out": ["person"],
  "POST /v1/sign-ins": ["anyone", async () => ({ body: await ours.idp.terminalCode("host") })],
  "POST /v1/passkeys": ["signed-in:approver", async () => ({ body: (await newAuthenticator(ORIGIN)).enrolment })],
  "GET /v1/passkeys": ["admin signed-in:approver", ({ as }) => ({ query: as === "admin" ? "?subject=grace" : "" })],
  "DELETE /v1/passkeys/{id}": ["admin signed-in:approver", aboutPasskey],
  "DELETE /v1/subjects/{id}": ["admin", () => ({ id: "nobody" })],
  "GET /v1/erasures": ["admin"],
  "GET /v1/settings": ["admin"],
  "PATCH /v1/settings": ["admin", () => ({ body: { lease: "10s" } })],
  "PUT /v1/freeze": ["admin", () => ({ body: { frozen: false } })],
  "POST /v1/signing-keys/rotate": ["admin"],
  "POST /v1/releases": ["admin", () => ({ body: payments() })],
  "GET /v1/releases": ["admin auditor"],
  "GET /v1/releases/current": ["admin host auditor"],
  "POST /v1/releases/{number}/activate": ["admin", () => ({ id: 1 })],
  "GET /v1/registry/{version}": ["admin host auditor", () => ({ id: "current" })],
  "GET /v1/policies/{version}": ["admin host auditor", () => ({ id: "current" })],
  "GET /v1/audit/events": ["auditor"],
  "GET /v1/audit/calls": ["auditor"],
  "GET /v1/audit/calls/{id}": ["auditor", aboutCall],
  "GET /v1/audit/key-holders": ["auditor", () => ({ query: `?ids=key_${"0".repeat(20)}` })],
  "GET /v1/sessions": ["admin auditor"],
  "POST /v1/sign-in-links": ["admin approver auditor"],
  "GET /v1/sessions/{id}/overview": ["admin auditor", ({ session }) => ({ own: true, id: session.id })],
  "POST /v1/sessions/{id}/close": ["admin", ({ session }) => ({ own: true, id: session.id })],
  "GET /v1/counters": ["admin auditor"],
  "GET /v1/audit/summary": ["auditor"],
  "GET /v1/audit/logs": ["auditor"],
  "GET /v1/audit/key": ["auditor"],
  "GET /v1/audit/checkpoint": ["auditor"],
  "GET /v1/audit/proof": ["auditor", () => ({ query: "?index=0" })],
  "GET /v1/audit/export": ["auditor"],
  "GET /v1/audit/releases/{number}": ["auditor", () => ({ id: 1 })],
  "GET /v1/audit/records": ["records"],
  "GET /v1/audit/records/{id}": ["records", aboutRecord],
  "GET /v1/audit/record-texts": ["records"],

  "POST /v1/webhooks": ["admin", () => ({ body: WEBHOOK })],
  "GET /v1/webhooks": ["admin"],
  "GET /v1/webhooks/{id}/deliveries": ["admin", aboutWebhook],
  "DELETE /v1/webhooks/{id}": ["admin", aboutWebhook],
  "POST /v1/callbacks/standard/{address}": ["signer", () => ({ id: "unsigned" })],
  "POST /v1/callbacks/slack/{address}": ["signer", () => ({ id: "unsigned" })],

  "POST /v1/sessions": ["host", () => ({ body: { subject: { id: "ada" }, intent: EVERYTHING } })],
  "GET /v1/sessions/{id}": ["host", aboutSession()],
  "DELETE /v1/sessions/{id}": ["host", aboutSession()],
  "POST /v1/sessions/{id}/intent": ["host", aboutSession({ intent: EVERYTHING })],
  "POST /v1/sessions/{id}/influences": ["host", aboutSession({ kind: "memory", labels: [] })],

  "POST /v1/authorize": ["host session", calling(balance())],
  "POST /v1/authorize/batch": ["host session", calling({ calls: [balance()] })],
  "POST /v1/evaluate": ["host admin", calling(balance())],
  "POST /v1/delegations": ["host session", calling({ scope: EVERYTHING })],
  "DELETE /v1/delegations/{id}": [
    "host session",
    async ({ session }) => ({ own: true, id: (await session.delegate()).id }),
  ],
  "POST /v1/verify": ["executor", presenting],
  "POST /v1/consume": ["executor session", presenting],
  "POST /v1/receipts/{id}/labels": [
    "executor session",
    async (given) => ({ own: true, id: (await reporting(given)).body.receipt, body: { labels: ["private"] } }),
  ],
  "POST /v1/outcomes": ["executor session", reporting],
  "POST /v1/outcomes/batch": [
    "executor session",
    async (given) => ({ body: { outcomes: [(await reporting(given)).body] } }),
  ],
  "POST /v1/local-reads": ["host", ({ session }) => ({ own: true, body: { session_token: session.token, local: {} } })],

  "POST /v1/grants": ["admin approver relay", granting],
  "GET /v1/grants": ["admin approver relay", ({ as }) => ({ query: as === "relay" ? "?approver=ada" : "" })],
  "DELETE /v1/grants/{id}": ["admin approver relay", revoking],

  "GET /v1/challenges": ["approver relay"],
  "GET /v1/challenges/{id}": ["approver relay host session", aboutChallenge],
  "DELETE /v1/challenges/{id}": ["approver relay host session", aboutChallenge],
  "POST /v1/challenges/{id}/responses": ["approver relay", responding],
};

function aboutSession(body?) {
  return ({ session }) => ({ own: true, id: session.id, body });
}

function newProvider() {
  return { body: { issuer: ours.idp.issuer, client_id: crypto.randomUUID() } };
}

async function aboutProvider({ tenant: { send, keys } }) {
  const [, spare] = (await ok(send("GET", "/v1/identity-providers", keys.admin))).items;
  const { id } = spare ?? (await ok(send("POST", "/v1/identity-providers", keys.admin, newProvider().body)));
  return { own: true, id };
}

function newServer() {
  return { name: crypto.randomUUID(), url: "http://127.0.0.1/mcp" };
}

async function aboutServer({ tenant: { send, keys } }) {
  const [existing] = (await ok(send("GET", "/v1/servers", keys.admin))).items;
  return { own: true, id: (existing ?? (await ok(send("POST", "/v1/servers", keys.admin, newServer())))).name };
}

const grace = () => ({ sub: "grace", groups: ["developers", "admins"], auth_time: Math.floor(Date.now() / 1000) });

async function aboutPasskey({ tenant: { send, keys } }) {
  const [existing] = (await ok(send("GET", "/v1/passkeys?subject=grace", keys.admin))).items;
  const enrol = async () => {
    const { credential } = await ours.idp.login("approver", grace());
    return ok(send("POST", "/v1/passkeys", credential, (await newAuthenticator(ORIGIN)).enrolment));
  };
  return { own: true, id: (existing ?? (await enrol())).id };
}

async function aboutWebhook({ tenant: { send, keys } }) {
  const [existing] = (await ok(send("GET", "/v1/webhooks", keys.admin))).items;
  return { own: true, id: (existing ?? (await ok(send("POST", "/v1/webhooks", keys.admin, WEBHOOK)))).id };
}

async function aboutRecord({ tenant, session }) {
  await tenant.publish(payments({ policy: { record: { tools: "*", keep: "1h" } } }));
  const { decision_id } = await session.authorize(balance());
  const { log, index } = (await tenant.events("type=call.allow")).find((event) => event.decision_id === decision_id);
  return { own: true, id: `${log}-${index}` };
}

async function aboutCall({ tenant, session }) {
  await session.authorize(balance());
  const { log, index } = (await tenant.events("category=decision")).at(-1);
  return { own: true, id: `${log}-${index}` };
}

function calling(body) {
  return ({ session, as }) =>
    as === "session" ? { body } : { own: true, body: { ...body, session_token: session.token } };
}

async function presenting({ session }) {
  return { own: true, body: session.presentation(await session.authorize(balance()), balance()) };
}

async function reporting({ session }) {
  return {
    own: true,
    body: { receipt: (await session.authorize(balance({ consume: true }))).receipt.id, status: "failed" },
  };
}

function accessing() {
  return { body: { subject: { type: "a", id: "ada" }, action: { name: "a" }, resource: { type: "a", id: "a" } } };
}

async function aboutChallenge({ session }) {
  return { own: true, id: (await session.authorize(transfer(500))).challenge.id };
}

async function responding({ session, as }) {
  const { id, digest } = await session.challenge((await session.authorize(transfer(500))).challenge);
  return { own: true, id, body: { verdict: "approve", digest, approver: as === "relay" ? { id: "ada" } : undefined } };
}

function granting({ session, as }) {
  const approver = as === "relay" ? { id: "ada" } : undefined;
  return {
    own: true,
    body: { effect: "deny", lifetime: "session", tool: "payments.transfer", session_id: session.id, approver },
  };
}

async function revoking({ tenant, session, as }) {
  const maker = ["approver", "relay"].includes(as) ? as : "admin";
  const { id } = await ok(tenant.send("POST", "/v1/grants", ours.credentials[maker], granting({ session, as }).body));
  return { own: true, id, query: as === "relay" ? "?approver=ada" : "" };
}

let ours;
let theirs;
beforeAll(async () => {
  [ours, theirs] = [await cast(), await cast()];
  theirs.credentials.session = (await theirs.tenant.open({ executes: "*" })).token;
});

afterAll(() => vi.restoreAllMocks());

test("the table has every route", () => {
  expect(Object.keys(TABLE).sort()).toEqual(ROUTES.map(({ method, path }) => `${method} ${path}`).sort());
});

test.each(Object.entries(TABLE))("%s admits only those whom it should", async (name, [admitted, prepare]) => {
  const [method, template] = name.split(" ");
  const { tenant } = ours;
  const actual = {};
  const expected = {};
  let session;

  async function attempt(label, as, credentialOf, expectation) {
    session ??= await tenant.open({ executes: "*" });
    const { own, id, body, query = "" } = (await prepare?.({ tenant, session, as })) ?? {};
    const { status } = await tenant.send(method, template.replace(/\{.+\}/, id) + query, credentialOf(), body);
    actual[label] = status < 300 ? "served" : status;
    expected[label] = { anyone: "served", signer: 401 }[admitted] ?? expectation(own);
    if (status < 300) session = undefined;
  }
  const admits = (as) => admitted.split(" ").includes(as);

  await attempt(
    "nobody",
    "host",
    () => undefined,
    () => 401,
  );
  await attempt(
    "forged",
    "host",
    () => ours.credentials.admin.replace(/.{8}$/, "AAAAAAAA"),
    () => 401,
  );
  await attempt(
    "root",
    "root",
    () => env.ROOT_KEY,
    () => (admits("root") ? "served" : 403),
  );
  for (const as of [...ROLES, "session"]) {
    await attempt(
      as,
      as,
      () => ours.credentials[as] ?? session.token,
      () => (admits(as) ? "served" : 403),
    );
    // Another tenant's credential works on its own tenant, and finds nothing of ours.
    const hidden =
      { "/v1/verify": 422, "/v1/consume": 422 }[template] ??
      (/authorize|evaluate|local-reads|delegations$/.test(template) ? 401 : 404);
    await attempt(
      `their ${as}`,
      as,
      () => theirs.credentials[as],
      (own) => (!admits(as) ? 403 : own ? hidden : "served"),
    );
  }
  expect(actual).toEqual(expected);
});

/** Credentials that are bound to a person or a time: their roles, and how to get a live one. */
const BOUND = {
  "ada's login": ["host executor", async () => (await ours.idp.login()).credential],
  "eve's login": ["host executor", async () => (await ours.idp.login("host", { sub: "eve" })).credential],
  "ada's host key": ["host executor", () => boundKey("ada")],
  "eve's host key": ["host executor", () => boundKey("eve")],
  ...Object.fromEntries(
    ["approver", "admin", "auditor", "records auditor"].map((roles) => [
      `a signed-in ${roles}`,
      [roles, async () => (await ours.idp.login(roles.split(" ")[0], grace())).credential],
    ]),
  ),
};

async function boundKey(subject) {
  return (await ours.tenant.newKey({ roles: ["host", "executor"], subject, ttl: "1h" })).key;
}

const held = {};
const FOR_TENANTS = Object.entries(TABLE).filter(([, [admitted]]) => !["anyone", "signer"].includes(admitted));

test.each(FOR_TENANTS)("%s holds a person or a bound key to their own", async (name, [admitted, prepare]) => {
  const [method, template] = name.split(" ");
  const { tenant } = ours;
  const [actual, expected] = [{}, {}];
  held.ada ??= await BOUND["ada's login"][1]();

  for (const [label, [roles, obtain]] of Object.entries(BOUND)) {
    held[label] ??= await obtain();
    const credential = admitted === "person" ? await obtain() : held[label];
    const as = roles.split(" ").find((role) => admitted.split(/ |:/).includes(role));
    const session = await tenant.open({ executes: "*" }, held.ada);
    const { own, id, body, query = "" } = (await prepare?.({ tenant, session, as })) ?? {};
    const { status } = await tenant.send(method, template.replace(/\{.+\}/, id) + query, credential, body);

    const [isKey, isForeign] = [label.endsWith("key"), label.startsWith("eve") && (own || body?.subject)];
    const isServed = admitted === "person" ? !isKey : as && !isForeign && name !== "POST /v1/sign-in-links";
    actual[label] = status < 300 ? "served" : status;
    expected[label] = isServed ? "served" : 403;
  }
  expect(actual).toEqual(expected);
});

test("a forged credential touches no object", async () => {
  const getByName = vi.fn();
  const send = isolate({ ...env, TENANT: { getByName }, LEDGER: { getByName } });
  const { token } = await ours.tenant.open();
  const forgeries = [
    token.replace(ours.tenant.id, theirs.tenant.id),
    token.replace("cs1s", "cs1k"),
    token.replace(/\.ey/, ".ez"),
    (await ours.idp.login()).credential.replace(/sin_./, "sin_x"),
    ours.credentials.host.replace(/-\d+\./, "-999."),
    "cs1k.a.b.c",
  ];
  for (const forged of forgeries)
    expect(await refusalOf(send("POST", "/v1/authorize", forged, balance()))).toBe("401 unauthenticated");
  expect(getByName).not.toHaveBeenCalled();
});

test("an id that is no tenant's touches no object, and a tenant that the directory lost is found after its next change", async () => {
  const getByName = vi.fn();
  const bindings = { ...env, TENANT: { getByName } };
  const paths = ["/v1/tenants/nobody/jwks.json", "/.well-known/oauth-protected-resource/mcp/nobody/a", "/mcp/nobody/a"];
  for (const path of paths)
    expect(await refusalOf(isolate(bindings)("GET", path, "token")), path).toBe("404 not_found");
  await createApp().fetch(new Request(`${ORIGIN}/console/sign-in?tenant=nobody`), bindings, createExecutionContext());
  expect(getByName).not.toHaveBeenCalled();

  const { id, freeze } = await newTenant();
  await env.SNAPSHOTS.delete(`v1-tenants/${id}`);
  await freeze(false);
  expect(await refusalOf(isolate()("GET", `/v1/tenants/${id}/jwks.json`))).toBe("200");
});

test("a credential that an isolate has seen stops working when the master secret changes", async () => {
  const bindings = { ...env };
  const send = isolate(bindings);
  expect(await refusalOf(send("GET", "/v1/keys", ours.credentials.admin))).toBe("200");
  bindings.MASTER_SECRET = "another-master-secret-for-tests-0123456789";
  expect(await refusalOf(send("GET", "/v1/keys", ours.credentials.admin))).toBe("401 unauthenticated");
});

test("a made-up id creates nothing", async () => {
  const { send, keys, id } = ours.tenant;
  const address = "0".repeat(24);
  expect(await refusalOf(send("DELETE", `/v1/sessions/ses_${address}${"0".repeat(20)}`, keys.host))).toBe(
    "404 not_found",
  );
  expect(await count(() => env.LEDGER.getByName(`${id}/${address}`), "sqlite_master")).toBe(0);
});

test("one subject id in two tenants is two ledgers", async () => {
  const [here, there] = [await ours.tenant.open({ external_id: "x" }), await theirs.tenant.open({ external_id: "x" })];
  await here.close();
  expect((await ok(there.propose(balance()))).outcome).toBe("allow");
});
