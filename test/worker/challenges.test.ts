import { describe, expect, test } from "vitest";
import { digestJson } from "../../src/core/digest.ts";
import { payments, transfer } from "../fixtures.ts";
import { advance, count, evict, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, verdict } from "./harness.ts";

restoreAfterEach();

const call = transfer(500);

async function pending(claims = {}, settings = {}) {
  const tenant = await newTenant(payments(), settings);
  const session = await tenant.open(claims);
  const { challenge } = await session.authorize(call);
  return { tenant, session, challenge, status: async () => (await session.challenge(challenge)).status };
}

test("a challenge shows the call with its secrets masked, under a digest of what it shows", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const decision = await session.authorize({ ...call, arguments: { ...call.arguments, memo: "rent" } });
  const { status, digest, responses, requirements, offers, influence, ...terms } = await session.challenge(
    decision.challenge,
  );

  expect(terms).toMatchObject({
    subject: "ada",
    tool: call.tool,
    risk: "medium",
    request_digest: decision.request_digest,
  });
  expect(terms.arguments).toEqual({ to: "acct_1", amount: 500, memo: "[secret]" });
  expect([status, responses, requirements]).toEqual([
    "pending",
    [],
    [{ rule: "large", message: "Over 100.", need: 1, have: 0 }],
  ]);
  expect(digest).toBe(digestJson({ ...terms, requirements: requirements.map(({ have, ...asked }) => asked) }));
});

test("its link is the application's own page, if the tenant names one", async () => {
  const { challenge } = await pending({}, { approval_url: "https://app.example/approve/{id}" });
  expect(challenge.url).toBe(`https://app.example/approve/${challenge.id}`);
});

test("an approval is spent once, and the arguments are then erased", async () => {
  const { tenant, session, challenge } = await pending();
  expect(await ok(tenant.answer(challenge))).toMatchObject({
    status: "approved",
    requirements: [{ have: 1, need: 1 }],
  });

  const decisions = await Promise.all(Array.from({ length: 20 }, () => session.authorize({ ...call, consume: true })));
  expect(decisions.map(verdict).sort()).toEqual([
    "allow: approved(large)",
    ...Array(19).fill("confirm: confirmation_required(large)"),
  ]);
  const used = await session.challenge(challenge);
  expect([used.status, used.arguments, used.nonce]).toEqual(["used", undefined, undefined]);
  expect(await count(session.ledger, `blobs WHERE name LIKE '${challenge.id}%'`)).toBe(0);
});

test("a pending approval survives an eviction, and a retry joins it", async () => {
  const { session, challenge, status } = await pending();
  await evict(session.ledger);
  expect(await status()).toBe("pending");
  expect((await session.authorize({ ...call, call_id: "retry" })).challenge).toEqual(challenge);
});

test("any change of value needs a new approval, but key order and 500.0 are no change", async () => {
  const { tenant, session, challenge } = await pending();
  await ok(tenant.answer(challenge));
  expect(await session.decide(transfer(501))).toBe("confirm: confirmation_required(large)");
  expect(await (await tenant.open()).decide(call)).toBe("confirm: confirmation_required(large)");
  expect(await session.decide({ tool: call.tool, arguments_json: '{"amount":500.0,"to":"acct_1"}' })).toBe(
    "allow: approved(large)",
  );
});

describe("when the policy tightens during the pause", () => {
  const tighten = (effect) => payments({ rules: [{ id: "new", effect, tools: ["payments.transfer"] }] });

  test("a new deny stands over the approval", async () => {
    const { tenant, session, challenge } = await pending();
    await ok(tenant.answer(challenge));
    await tenant.publish(tighten("deny"));
    expect(await session.decide(call)).toBe("deny: denied_by_rule(new)");
  });

  test("a new requirement supersedes the challenge", async () => {
    const { tenant, session, challenge, status } = await pending();
    await ok(tenant.answer(challenge));
    await tenant.publish(tighten("confirm"));
    const next = await session.authorize(call);
    expect(verdict(next)).toBe("confirm: confirmation_required(large), confirmation_required(new)");
    expect(next.challenge.id).not.toBe(challenge.id);
    expect(await status()).toBe("cancelled");
  });
});

test("a yes is not left over for another call when its own has run without it", async () => {
  const tenant = await newTenant(
    payments({ rules: [{ id: "risky", effect: "confirm", when: { expr: "facts.risky" } }] }),
  );
  const session = await tenant.open();
  const propose = (call_id, risky) => session.authorize(transfer(1, { call_id, facts: { risky }, consume: true }));
  await ok(tenant.answer((await propose("c1", true)).challenge));
  expect([(await propose("c1", false)).outcome, (await propose("c2", true)).outcome]).toEqual(["allow", "confirm"]);
});

test("a retry under a changed definition supersedes its challenge", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const { challenge } = await session.authorize({ ...call, call_id: "c1" });
  await tenant.publish(payments({ transfer: { description: "New." } }));
  await session.authorize({ ...call, call_id: "c1" });
  expect((await session.challenge(challenge)).status).toBe("cancelled");
});

test("a rejected call is denied with the person's message, and nobody is asked again until it expires", async () => {
  const { tenant, session, challenge } = await pending();
  await ok(tenant.answer(challenge, "reject", { message: "Use the other account." }));
  const repeated = await session.authorize({ ...call, call_id: "again" });
  expect(repeated.reasons).toEqual([{ code: "rejected_by_approver", message: "Use the other account." }]);
  expect(await refusalOf(tenant.answer(challenge))).toBe("409 challenge_closed");
  advance(15 * MINUTE);
  expect(await session.decide(call)).toBe("confirm: confirmation_required(large)");
});

test("parallel calls each get a challenge and a result, answered in any order", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const calls = Array.from({ length: 14 }, (_, n) => transfer(101 + n, { call_id: `c${n}` }));
  const decisions = await Promise.all(calls.map((each) => session.authorize(each)));
  for (const [n, { challenge }] of [...decisions.entries()].reverse())
    await ok(tenant.answer(challenge, n % 2 ? "reject" : "approve"));
  expect((await session.batch(calls)).map(({ outcome }) => outcome)).toEqual(
    calls.map((_, n) => (n % 2 ? "deny" : "allow")),
  );
});

describe("expiry", () => {
  test("is seen on read, and refuses a late answer", async () => {
    const { tenant, challenge, status } = await pending();
    advance(15 * MINUTE);
    expect(await status()).toBe("expired");
    expect(await refusalOf(tenant.answer(challenge))).toBe("410 expired");
  });

  test("ends an approval that was never spent", async () => {
    const { tenant, session, challenge } = await pending();
    await ok(tenant.answer(challenge));
    advance(15 * MINUTE);
    expect(await session.decide(call)).toBe("confirm: confirmation_required(large)");
  });

  test("is never past the session's", async () => {
    const { session, challenge } = await pending({ ttl: "1m" });
    expect(challenge.expires_at).toBe(session.expires_at);
  });
});

describe("a response", () => {
  test("must quote the challenge's digest", async () => {
    const { tenant, challenge, status } = await pending();
    expect(await refusalOf(tenant.answer(challenge, "approve", { digest: "A".repeat(43) }))).toBe(
      "422 digest_mismatch",
    );
    expect(await status()).toBe("pending");
  });

  test("can be sent again without counting again, also once the call has used it", async () => {
    const { tenant, session, challenge } = await pending();
    expect(await ok(tenant.answer(challenge))).toEqual(await ok(tenant.answer(challenge)));
    await session.authorize(call);
    expect(await ok(tenant.answer(challenge))).toMatchObject({ status: "used", responses: [{ approver: "grace" }] });
  });

  test("through a relay is the subject's alone, whatever other groups are named", async () => {
    const { tenant, challenge } = await pending();
    const { key } = await tenant.newKey({ roles: ["relay"], groups: ["staff"] });
    const relay = (approver) => refusalOf(tenant.answer(challenge, "approve", { approver }, key));
    expect(await relay(undefined)).toBe("400 invalid_request");
    expect(await relay({ id: "eve" })).toBe("403 not_eligible");
    expect(await refusalOf(tenant.answer(challenge, "approve", { approver: { id: "ada" } }))).toBe("403 forbidden");
    expect(await relay({ id: "ada", groups: ["staff", "finance"] })).toBe("200");
  });
});

describe("a long poll", () => {
  test("ends with the answer", async () => {
    const { tenant, session, challenge } = await pending();
    const waiting = session.challenge(challenge, "?wait=50");
    await ok(tenant.answer(challenge));
    expect((await waiting).status).toBe("approved");
  });

  test("ends still pending when its time is up", async () => {
    const { session, challenge } = await pending();
    expect((await session.challenge(challenge, "?wait=1")).status).toBe("pending");
  });

  test("ends when the challenge expires", async () => {
    const { session, challenge } = await pending({ ttl: "1s" });
    expect((await session.challenge(challenge, "?wait=50")).status).toBe("expired");
  });

  test("ends when the session is closed", async () => {
    const { session, challenge } = await pending();
    const waiting = session.challenge(challenge, "?wait=50");
    await session.close();
    expect((await waiting).status).toBe("cancelled");
  });
});

test("a session reads and cancels its own challenges, and no other's", async () => {
  const { tenant, session, challenge } = await pending();
  const other = await tenant.open();
  const path = `/v1/challenges/${challenge.id}`;
  expect(await refusalOf(tenant.send("GET", path, other.token))).toBe("404 not_found");
  expect(await refusalOf(tenant.send("DELETE", path, other.token))).toBe("404 not_found");
  expect((await ok(tenant.send("DELETE", path, session.token))).status).toBe("cancelled");
  expect(await refusalOf(tenant.answer(challenge))).toBe("409 challenge_closed");
});

test("a session with nobody to ask is denied", async () => {
  const session = await (await newTenant()).open({ interactive: false });
  expect(await session.decide(call)).toBe("deny: no_grant_found(large)");
});

test("arguments of megabytes are shown whole, in rows that Cloudflare accepts", async () => {
  const session = await (await newTenant()).open();
  const to = "€".repeat(1_300_000);
  const { challenge } = await session.authorize({ tool: call.tool, arguments: { to, amount: 500 } });
  expect((await session.challenge(challenge)).arguments.to === to).toBe(true);
  expect(await count(session.ledger, "blobs WHERE length(bytes) > 2000000")).toBe(0);
});
