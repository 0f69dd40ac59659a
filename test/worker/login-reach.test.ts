/** A person's login, against the sessions that others opened for the same person. */
import { expect, test } from "vitest";
import { EVERYTHING, payments, transfer } from "../fixtures.ts";
import { newTenant, ok, query, refusalOf, restoreAfterEach } from "./harness.ts";
import { trusted } from "./people.ts";

restoreAfterEach();

async function company() {
  const counters = [
    { id: "spent", tools: ["payments.transfer"], amount: "args.amount", per: "tenant", release_on_failure: true },
  ];
  const tenant = await newTenant(payments({ policy: { counters } }));
  const idp = await trusted(tenant);
  return { tenant, idp, login: (await idp.login()).credential };
}

/** Gives a session one of everything, and answers with each request that acts on those by an id alone. */
async function requestsAbout(session) {
  const { receipt } = await session.authorize(transfer(40, { consume: true }));
  const { challenge } = await session.authorize(transfer(500));
  const delegation = await session.delegate();
  return [
    ["POST", `/v1/receipts/${receipt.id}/labels`, { labels: ["private"] }],
    ["POST", "/v1/outcomes", { receipt: receipt.id, status: "unknown" }],
    ["POST", "/v1/outcomes", { receipt: receipt.id, status: "failed" }],
    ["GET", `/v1/challenges/${challenge.id}`],
    ["DELETE", `/v1/challenges/${challenge.id}`],
    ["DELETE", `/v1/delegations/${delegation.id}`],
    ["GET", `/v1/sessions/${session.id}`],
    ["POST", `/v1/sessions/${session.id}/influences`, { kind: "retrieval", labels: ["untrusted"] }],
    ["POST", `/v1/sessions/${session.id}/intent`, { intent: EVERYTHING }],
    ["DELETE", `/v1/sessions/${session.id}`],
  ];
}

test.each(["a host key", "a provider"])("a login reaches nothing of a session that %s opened", async (opener) => {
  const { tenant, idp, login } = await company();
  const session = await tenant.open({ subject_token: await idp.token() });
  const requests = await requestsAbout(session);
  if (opener === "a provider")
    await query(session.ledger, "UPDATE sessions SET record = json_set(record, '$.keys[0]', ?)", idp.id);
  const before = await tenant.events();

  for (const [method, path, body] of requests)
    expect(await refusalOf(tenant.send(method, path, login, body)), `${method} ${path}`).toBe("403 forbidden");
  const [, challenge] = requests[3];
  expect(await refusalOf(tenant.send("GET", challenge, login, undefined, { Upgrade: "websocket" }))).toBe(
    "403 forbidden",
  );
  expect(await tenant.events()).toEqual(before);
  expect((await ok(tenant.send("GET", "/v1/counters", tenant.keys.admin))).items).toMatchObject([{ total: 40 }]);

  const approver = (await idp.login("approver")).credential;
  const { digest } = await ok(tenant.send("GET", challenge, approver));
  const answered = await ok(tenant.send("POST", `${challenge}/responses`, approver, { verdict: "approve", digest }));
  expect(answered.status).toBe("approved");
});

test("a login reaches all of a session that an earlier login opened", async () => {
  const { tenant, idp, login } = await company();
  const requests = await requestsAbout(await tenant.open({}, login));
  const { credential } = await idp.login();
  for (const [method, path, body] of requests)
    expect(await refusalOf(tenant.send(method, path, credential, body)), `${method} ${path}`).toMatch(/^20\d$/);
});

test("a login and a host key do not find each other's session by its external id", async () => {
  const { tenant, idp, login } = await company();
  const open = (key, claims) => refusalOf(tenant.send("POST", "/v1/sessions", key, { intent: EVERYTHING, ...claims }));
  const asHost = async (external_id) => open(tenant.keys.host, { external_id, subject_token: await idp.token() });
  const asLogin = (external_id) => open(login, { external_id });
  expect([await asHost("a"), await asLogin("a"), await asHost("a")]).toEqual(["201", "409 session_conflict", "201"]);
  expect([await asLogin("b"), await asHost("b"), await asLogin("b")]).toEqual(["201", "409 session_conflict", "201"]);
});
