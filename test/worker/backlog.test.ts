/** Outcomes and local reads that reach the service later, over HTTP. */
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { EVERYTHING, library, payments, transfer } from "../fixtures.ts";
import { advance, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, SECOND, verdict } from "./harness.ts";
import { expectLimit, times } from "./limits/boundary.ts";
import { trusted } from "./people.ts";

restoreAfterEach();

const UNKNOWN = (receipt) => receipt.id.replace(/.{8}$/, "00000000");
const outcomeOf = ({ id }, status = "succeeded") => ({ receipt: id, status });
const consumed = async (session, amount = 1) => (await session.authorize(transfer(amount, { consume: true }))).receipt;
const batch = (tenant, outcomes, key = tenant.keys.host) =>
  tenant.send("POST", "/v1/outcomes/batch", key, { outcomes });

function capped(counter) {
  const counters = [{ id: "spent", tools: ["payments.transfer"], amount: "args.amount", ...counter }];
  const rules = [
    { id: "budget", effect: "deny", tools: ["payments.transfer"], when: { counter: { id: "spent", above: 50 } } },
  ];
  return payments({ rules, policy: { counters } });
}

describe("outcomes that ride on a call", () => {
  test.each(["subject", "tenant"])("give a %s's budget back before it is decided", async (per) => {
    const session = await (await newTenant(capped({ per, release_on_failure: true }))).open();
    const failed = outcomeOf(await consumed(session, 40), "failed");
    expect(await session.decide(transfer(40))).toMatch(/^deny/);
    const decision = await session.authorize(transfer(40, { consume: true, outcomes: [failed] }));
    expect(decision).toMatchObject({ outcome: "allow", outcomes: [failed] });
    expect(verdict(await session.authorize(transfer(40, { outcomes: [failed] })))).toMatch(/^deny/);
  });

  test("are each answered, whoever's they are, and none fails the calls", async () => {
    const tenant = await newTenant();
    const [ada, bob] = [await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    const [own, other] = [await consumed(ada), await consumed(bob)];
    const outcomes = [
      outcomeOf(other),
      { receipt: UNKNOWN(own), status: "failed" },
      outcomeOf(own),
      outcomeOf(own, "failed"),
    ];
    const body = { session_token: ada.token, calls: [transfer(1)], outcomes };
    expect(await ok(tenant.send("POST", "/v1/authorize/batch", tenant.keys.host, body))).toMatchObject({
      decisions: [{ outcome: "allow" }],
      outcomes: [outcomeOf(other), { problem: { code: "not_found" } }, outcomeOf(own), outcomeOf(own)],
    });
    expect(await tenant.events("type=call.outcome")).toHaveLength(2);
  });

  test("are recorded once the session has ended", async () => {
    const session = await (await newTenant()).open();
    const outcomes = [outcomeOf(await consumed(session))];
    await session.close();
    expect(await session.authorize(transfer(1, { outcomes }))).toMatchObject({ outcome: "deny", outcomes });
  });

  test("may wait only briefly if a counter waits for them", async () => {
    const waitOf = async (counter) =>
      (await consumed(await (await newTenant(capped(counter))).open())).report_within_ms;
    const counters = [{}, { counts: "successes" }, { release_on_failure: true }];
    expect(await Promise.all(counters.map((kind) => waitOf({ per: "session", ...kind })))).toEqual([5000, 10, 10]);
  });
});

describe.each([
  ["in a batch", (tenant, _session, key, outcomes) => batch(tenant, outcomes, key)],
  [
    "on a call",
    (tenant, own, key, outcomes) =>
      tenant.send(
        "POST",
        "/v1/authorize",
        key,
        transfer(1, { outcomes, session_token: key === own.token ? undefined : own.token }),
      ),
  ],
])("%s, an outcome is refused", (_, send) => {
  test("to whoever could not report it alone", async () => {
    const tenant = await newTenant();
    const [ada, bob] = [await tenant.open(), await tenant.open({ subject: { id: "bob" } })];
    const [hers, his] = [outcomeOf(await consumed(ada), "failed"), outcomeOf(await consumed(bob), "failed")];
    const codes = async (session, key) =>
      (await ok(send(tenant, session, key, [hers, his]))).outcomes.map(({ problem }) => problem?.code);

    expect(await codes(ada, ada.token)).toEqual(["forbidden", "not_found"]);
    const sibling = await tenant.open({ executes: "*" });
    expect(await codes(sibling, sibling.token)).toEqual(["not_found", "not_found"]);
    const { credential } = await (await trusted(tenant)).login();
    expect(await codes(await tenant.open({}, credential), credential)).toEqual(["forbidden", "forbidden"]);
    expect(await tenant.events("type=call.outcome")).toEqual([]);

    const { key } = await tenant.newKey({ roles: ["host", "executor"], subject: "ada" });
    expect(await codes(ada, key)).toEqual([undefined, "forbidden"]);
  });

  test("past batch_outcomes", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const outcome = outcomeOf(await consumed(session));
    await expectLimit("batch_outcomes", "413 too_large", (n) =>
      send(
        tenant,
        session,
        tenant.keys.host,
        times(n, () => outcome),
      ),
    );
  });
});

const read = (tool, more = {}) => ({
  tool,
  arguments_json: "{}",
  call_id: crypto.randomUUID(),
  nonce: crypto.randomUUID().replaceAll("-", ""),
  ...more,
});

async function reading(configuration = library(), claims = {}) {
  const tenant = await newTenant(configuration);
  const session = await tenant.open(claims);
  const post = (local, key = tenant.keys.host) =>
    tenant.send("POST", "/v1/local-reads", key, { session_token: session.token, local });
  const report = async (...reads) => (await ok(post({ reads }))).local;
  const decisions = async () => (await tenant.events("category=decision")).filter(({ local }) => local);
  return { tenant, session, post, report, decisions };
}

describe("a lease", () => {
  test("has the release only for a host that lacks it, and only the reads of its registry", async () => {
    const { post, report } = await reading();
    const { lease } = await report();
    expect(lease.documents.registry.tools.map(({ name }) => name)).toEqual(["look", "mail"]);
    expect((await ok(post({ holds: lease.digest }))).local.lease).not.toHaveProperty("documents");
  });

  test("ends with the head, the session or a key, whichever is first", async () => {
    advance(0);
    const { tenant, post, report } = await reading();
    expect((await report()).lease.lasts_ms).toBe(10 * SECOND);
    advance(3 * SECOND);
    expect((await report()).lease.lasts_ms).toBe(7 * SECOND);
    const { key } = await tenant.newKey({ roles: ["host", "executor"], ttl: "4s" });
    expect((await ok(post({}, key))).local.lease.lasts_ms).toBe(4 * SECOND);
    expect((await tenant.open({ ttl: "5s", local: {} })).local.lease.lasts_ms).toBe(3 * SECOND);
  });

  test("names the tools that a live deny grant is about", async () => {
    advance(0);
    const { tenant, report } = await reading();
    const deny = (tool, more) => ok(tenant.grant({ effect: "deny", tool, ...more }, tenant.keys.admin));
    await deny("look", { ttl: "1m" });
    await deny("mail", { subject: undefined });
    await deny("pay", { lifetime: "session", session_id: (await tenant.open()).id });
    expect((await report()).lease.denied_tools).toEqual(["look", "mail"]);
    advance(MINUTE);
    expect((await report()).lease.denied_tools).toEqual(["mail"]);
  });

  test.each([
    ["the policy lists nothing", ({ tenant }) => tenant.publish(library({ local: undefined }))],
    ["the tenant is frozen", ({ tenant }) => tenant.freeze(true)],
    ["the session is closed", ({ session }) => session.close()],
    [
      "the intent is renewed",
      async ({ tenant, session }) =>
        tenant.send("POST", `/v1/sessions/${session.id}/intent`, tenant.keys.host, { intent: EVERYTHING }),
    ],
  ])("is not given once %s", async (_, change) => {
    const given = await reading();
    await change(given);
    expect(await given.report()).toEqual({});
  });

  test("is for a host that may consume, and so is a report", async () => {
    const { tenant, session, post } = await reading();
    const { key } = await tenant.newKey({ roles: ["host"] });
    expect((await ok(post({}, key))).local).toEqual({});
    expect(await refusalOf(post({ reads: [read("look")] }, key))).toBe("403 forbidden");
    expect(await refusalOf(session.propose({ tool: "look", arguments: {}, local: {} }))).toBe("403 forbidden");
  });

  test("does not let a person's login vouch for facts", async () => {
    const tenant = await newTenant(library());
    const { credential } = await (await trusted(tenant)).login();
    const { token, local } = await tenant.open({ local: {} }, credential);
    expect(local.lease.attests_facts).toBe(false);
    const body = { session_token: token, local: { reads: [read("look", { facts: {} })] } };
    expect((await tenant.send("POST", "/v1/local-reads", credential, body)).body.path).toBe("/local/reads/0/facts");
  });
});

describe("a reported read", () => {
  test("is logged as any call is, marked, and once", async () => {
    const { tenant, report } = await reading();
    const look = read("look");
    for (const reads of [[look, look], [look]]) expect(await report(...reads)).not.toHaveProperty("disputes");
    expect((await tenant.events("tool=look")).map(({ type, local, disputed }) => [type, local, disputed])).toEqual([
      ["call.allow", true, undefined],
      ["authorization.issued", undefined, undefined],
      ["authorization.consumed", undefined, undefined],
    ]);
  });

  const rule = (effect) => library({ rules: [{ id: "later", effect, tools: ["look"] }] });
  const counted = library({ counters: [{ id: "looks", tools: ["look"], per: "tenant" }] });
  test.each([
    ["a rule denies it", rule("deny"), "look", "deny denied_by_rule"],
    ["a rule asks", rule("confirm"), "look", "deny no_grant_found"],
    ["a counter counts it", counted, "look", "allow allowed_by_rule"],
    ["it brings a new label", library(), "mail", "allow allowed_by_rule"],
    ["it is a write", library(), "pay", "allow allowed_by_rule"],
    ["its tool is unknown", library(), "other", "deny unknown_tool"],
  ])("is disputed, once, if %s", async (_, configuration, tool, said) => {
    const { tenant, report, decisions } = await reading(configuration);
    const ran = read(tool);
    const { disputes } = await report(ran);
    expect(disputes.map(({ call_id, outcome, reasons }) => `${call_id} ${outcome} ${reasons[0].code}`)).toEqual([
      `${ran.call_id} ${said}`,
    ]);
    expect(await report(ran)).not.toHaveProperty("disputes");
    expect(await decisions()).toMatchObject([{ disputed: true, decision_id: disputes[0].decision_id }]);
    expect(await tenant.events("type=challenge.opened")).toEqual([]);
  });

  test("is disputed if it repeats a call id", async () => {
    const { report } = await reading();
    const { disputes } = await report(read("look", { call_id: "c" }), read("look", { call_id: "c" }));
    expect(disputes).toMatchObject([{ reasons: [{ code: "already_consumed" }] }]);
  });

  test("has a record that says so, which is listed even if it repeats a call id, since it has run", async () => {
    const { tenant, report, decisions } = await reading(library({ record: { tools: "*", keep: "1h" } }));
    const { key } = await tenant.newKey({ roles: ["records"] });
    await report(read("look", { call_id: "c" }), read("look", { call_id: "c" }));
    await decisions();
    const { items } = await ok(tenant.send("GET", "/v1/audit/records", key));
    expect(items.map(({ decision, local, disputed }) => [decision, local, disputed])).toEqual([
      ["allow", true, undefined],
      ["deny", true, true],
    ]);
  });

  test.each([
    ["allows", [], {}],
    ["denies", [{ id: "no", effect: "deny", tools: ["mail"] }], {}],
    ["finds malformed", [], { arguments_json: "[]" }],
  ])("that the service %s gives its labels to the call that it rides on", async (_, rules, more) => {
    const { session } = await reading(library({ rules }));
    const pay = { tool: "pay", arguments: {}, local: { reads: [read("mail", more)] } };
    expect(await session.authorize(pay)).toMatchObject({
      outcome: "deny",
      local: { lease: { labels: ["untrusted"] } },
    });
  });

  test("counts toward calls_per_minute, which it may pass by one lease's worth", async () => {
    advance(0);
    const { session, post, report } = await reading(library(), { calls_per_minute: 3 });
    expect((await report(read("look"))).lease.reads).toBe(2);
    expect((await report(...times(LIMITS.local_reads, () => read("look")))).lease.reads).toBe(0);
    expect(await refusalOf(session.post({ tool: "look", arguments: {} }))).toBe("429 rate_limited");
    expect(await refusalOf(post({ reads: times(3, () => read("look")) }))).toBe("429 rate_limited");
  });

  test("is one of at most local_reads", async () => {
    const { post } = await reading();
    const look = read("look");
    await expectLimit("local_reads", "413 too_large", (n) => post({ reads: times(n, () => look) }));
  });
});

test("a policy cannot list a write as local by its name", async () => {
  const tenant = await newTenant(null);
  const { body } = await tenant.send("POST", "/v1/releases", tenant.keys.admin, library({ local: ["look", "pay"] }));
  expect(body.errors).toMatchObject([{ path: "/policy/local/1", message: expect.stringContaining("Only a read") }]);
});
