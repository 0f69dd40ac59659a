/** The verifier against the real service: whatever that decides must be derived again, and nothing else. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { attachRecords } from "../../src/audit/attachments.ts";
import { BOUNDS } from "../../src/audit/bounds.ts";
import { verifyExport } from "../../src/audit/index.ts";
import { balance, EVERYTHING, library, payments, shell, transfer } from "../fixtures.ts";
import * as random from "../random-policies.ts";
import { editing, FINANCE, MANAGER } from "./editing.ts";
import { advance, HOUR, MINUTE, newTenant, ok, restoreAfterEach } from "./harness.ts";
import { quietly } from "./logs.ts";

restoreAfterEach();

const recording = ({ policy, ...rest }, more = {}) => ({
  ...rest,
  policy: { ...policy, record: { tools: "*", keep: "30d" }, ...more },
});

/** The lines of an export with records. */
async function exportOf(tenant) {
  await tenant.events();
  const { key } = await tenant.newKey({ roles: ["records"] });
  const source = {
    records: ({ log, cursor }) =>
      ok(tenant.send("GET", `/v1/audit/record-texts?log=${log}&limit=40${cursor ? `&cursor=${cursor}` : ""}`, key)),
    release: async (number) => (await tenant.audit(`releases/${number}`)).text,
  };
  return Array.fromAsync(attachRecords((await tenant.audit("export")).text.trim().split("\n"), source));
}

async function verify(tenant, lines, options = {}) {
  const { key: keys } = await ok(tenant.audit("key"));
  return verifyExport([new TextEncoder().encode(lines.join("\r\n"))], { keys, decisions: true, ...options });
}

/** Answers with the codes of the reasons, and what observed calls would have got. */
async function expectAllDerived(tenant) {
  const { faults, decisions } = await verify(tenant, await exportOf(tenant));
  const logged = await tenant.events("category=decision");
  expect({ faults, decisions }).toEqual({
    faults: [],
    decisions: { checked: logged.length, unchecked: 0, causes: {} },
  });
  return new Set(logged.flatMap(({ reasons, would }) => [...reasons, would && `would ${would}`]));
}

test("every way to a decision is derived again", async () => {
  const rules = [
    { id: "budget", effect: "deny", tools: ["payments.transfer"], when: { counter: { id: "spent", above: 5000 } } },
    { id: "two", effect: "confirm", when: { expr: "has(facts.risky)" }, approval: { count: 2 } },
    { id: "tainted", effect: "deny", tools: ["payments.balance"], when: { influence: ["untrusted"] } },
    { id: "watch", effect: "deny", shadow: true, tools: ["payments.balance"] },
  ];
  const counters = [{ id: "spent", tools: ["payments.transfer"], per: "subject", amount: "args.amount", window: "1h" }];
  const tenant = await newTenant(recording(payments({ rules, policy: { counters }, transfer: { secret: undefined } })));
  const session = await tenant.open();
  const twice = async (call, by = session, headers?) =>
    [await by.authorize(call, headers), await by.authorize(call, headers)][1];

  await twice(transfer(1, { call_id: "handed-out" }));
  await session.batch([transfer(2, { call_id: "handed-out" })]);
  const { receipt } = await session.authorize(balance({ call_id: "spent", consume: true }));
  await session.authorize(balance({ call_id: "spent", consume: true }));
  await twice(transfer(3, { parent: receipt.id }));
  await twice(balance({ parent: receipt.id }));
  await session.authorize(balance({ consume: true }), { "Idempotency-Key": "a" });
  advance(MINUTE);
  await session.authorize(balance({ consume: true }), { "Idempotency-Key": "a" });
  await session.batch([
    { tool: "nope", arguments: {} },
    { tool: "payments.transfer", arguments_json: "{" },
    transfer(-1),
  ]);
  await session.authorize(transfer(1, { facts: { risky: 18446744073709551615n } }));
  for (const [amount, verdict] of [
    [200, "approve"],
    [300, "reject"],
  ]) {
    await ok(tenant.answer((await twice(transfer(amount, { call_id: verdict }))).challenge, verdict));
    await twice(transfer(amount, { call_id: verdict }));
  }

  await ok(tenant.grant({ ttl: "1m" }));
  await twice(transfer(400, { call_id: "granted" }));
  await session.batch([transfer(4000, { consume: true }), transfer(4000, { consume: true })]);
  advance(2 * MINUTE);
  await session.authorize(transfer(401));
  const forbidding = await ok(tenant.grant({ effect: "deny", subject: undefined }, tenant.keys.admin));
  await session.authorize(transfer(1));
  await ok(tenant.revoke(forbidding));

  const delegation = await session.delegate({ ...EVERYTHING, tools: ["payments.balance"] });
  await delegation.batch([balance({ call_id: "spent" }), transfer(1)]);
  await ok(tenant.send("DELETE", `/v1/delegations/${delegation.id}`, tenant.keys.host));
  await delegation.authorize(balance());
  await ok(session.influence({ labels: ["untrusted"] }));
  await session.authorize(balance());
  await session.authorize(transfer(5, { call_id: "frozen" }));
  await tenant.freeze(true);
  await session.authorize(balance());
  await tenant.freeze(false);
  await session.authorize(transfer(5, { call_id: "frozen" }));
  await session.renew();
  await session.authorize(balance());

  const capped = await tenant.newKey({ roles: ["host"], ceiling: { ...EVERYTHING, tools: ["payments.balance"] } });
  const other = await tenant.open({ interactive: false }, capped.key);
  await other.authorize(transfer(1));
  await ok(tenant.send("DELETE", `/v1/keys/${capped.id}`, tenant.keys.admin));
  await other.authorize(balance());

  await tenant.publish(recording(payments({ transfer: { secret: undefined } }), { observe: "*" }));
  const observed = await tenant.open();
  for (const amount of [500, 50_000, -1]) await twice(transfer(amount, { call_id: `c${amount}` }), observed);
  await observed.authorize({ tool: "nope", arguments: { a: 1 }, consume: true });

  expect([...(await expectAllDerived(tenant))]).toEqual(
    expect.arrayContaining([
      ...["allowed_by_rule", "approved", "allowed_by_grant", "confirmation_required", "quorum_not_met", "ttl_expired"],
      ...["denied_by_rule", "denied_by_grant", "rejected_by_approver", "already_consumed", "call_id_conflict"],
      ...["unknown_tool", "invalid_arguments", "capability_escalation", "outside_scope", "session_ended", "frozen"],
      ...["would confirm", "would deny"],
    ]),
  );
});

test("edited calls are derived again, and each of an edit's two calls is one line for `suggest`", async () => {
  const more = { transfer: { secret: undefined }, policy: { record: { tools: "*", keep: "30d" } } };
  const { tenant, session, call, ask, person, lowered, decide } = await editing([MANAGER, FINANCE], more);
  await lowered(900, 400);
  for (const amount of [900, 400, 900, 400]) await decide(amount);
  await tenant.events();
  const { key } = await tenant.newKey({ roles: ["records"] });
  expect((await ok(tenant.send("GET", "/v1/audit/records", key))).items).toMatchObject([
    { arguments: { amount: 900 }, answer: "rejected" },
    { arguments: { amount: 400 }, answer: "approved" },
  ]);

  await lowered(5000, 4000, "b");
  await ok((await person("alan", ["finance"])).edit(await ask(4000, "b"), { amount: 20_000 }));
  await session.batch([5000, 4000, 1, 20_000, 5000].map((amount) => call(amount, "b")));
  await ask(300, "open");
  await lowered(800, 300, "c");
  await session.batch([call(300, "new"), call(300, "c"), call(800, "c")]);
  await expectAllDerived(tenant);
});

test("a line that several grants cover is derived from those alone", async () => {
  const tenant = await newTenant(recording(shell()));
  const session = await tenant.open({ workspace: { root: "/work" } });
  for (const program of ["alpha", "unused", "beta"]) {
    const { challenge } = await session.authorize({ tool: "Bash", arguments: { command: program } });
    const remember = { lifetime: "session", resources: { command: [program] } };
    await ok(tenant.answer(challenge, "approve", { remember }));
  }
  const call = { tool: "Bash", arguments: { command: "beta && alpha > out" }, cwd: "/work/src", roots: ["/more"] };
  expect(await session.decide(call)).toBe("allow: allowed_by_grant(unknown)");
  await expectAllDerived(tenant);
  expect((await exportOf(tenant)).findLast((line) => line.startsWith('{"record"'))).not.toContain("unused");
});

test("calls under random policies are derived again, over more releases than a verifier holds", async () => {
  const tenant = await newTenant(null, { audit_shards: 2 });
  quietly();
  let subjects = 0;
  const run = async (configuration, claims, history) => {
    await tenant.publish(recording(configuration));
    const session = await tenant.open({ ...claims, subject: { ...claims.subject, id: `subject-${++subjects}` } });
    for (const { call, outcome, minutes } of history) {
      advance(minutes * MINUTE);
      let decision = await session.authorize({ ...call, consume: true });
      if (decision.challenge && (await ok(tenant.answer(decision.challenge))))
        decision = await session.authorize({ ...call, consume: true });
      if (decision.receipt && outcome !== "unknown") await session.report(decision.receipt, outcome);
    }
    return session;
  };
  const cases = fc.tuple(random.configuration, random.sessionClaims, random.history);
  const samples = fc.sample(cases, { seed: 15, numRuns: BOUNDS.releases + 4 });
  for (const sample of samples) await run(...sample);
  await ok(tenant.send("POST", "/v1/releases/1/activate", tenant.keys.admin));
  await (await tenant.open(samples[0][1])).authorize(samples[0][2][0].call);
  await expectAllDerived(tenant);
});

test("what cannot be checked is counted by its cause", async () => {
  const tenant = await newTenant(recording(payments(), { record: { tools: ["payments.transfer"], keep: "1h" } }));
  const session = await tenant.open();
  await session.authorize(transfer(1));
  advance(HOUR);
  const to = "x".repeat(LIMITS.record_bytes);
  const withArguments = (more) => ({ tool: "payments.transfer", arguments: { to: "a", amount: 1, ...more } });
  await session.batch([
    balance(),
    { tool: 1 },
    withArguments({ memo: "s" }),
    withArguments({ to }),
    transfer(2),
    transfer(3),
  ]);

  const lines = await exportOf(tenant);
  const lacking = lines.filter((line) => !line.includes('"amount":3'));
  expect(await verify(tenant, lacking)).toMatchObject({
    ok: true,
    decisions: { checked: 1, unchecked: 6, causes: { expired: 1, not_recorded: 2, secret: 1, size: 1, absent: 1 } },
  });
  const plain = (await tenant.audit("export")).text.split("\n");
  expect((await verify(tenant, plain)).decisions).toMatchObject({ checked: 0, causes: { release: 5 } });
  const unasked = await verify(tenant, lines, { decisions: false, since: lines.join("\n") });
  expect([unasked.ok, unasked.decisions]).toEqual([true, undefined]);
});

test("a record or a release that was changed is a fault that names its place", async () => {
  const tenant = await newTenant(recording(payments()));
  await (await tenant.open()).batch([transfer(1), transfer(2)]);
  const lines = await exportOf(tenant);
  const faultsOf = async (changed) => (await verify(tenant, changed)).faults;
  const edited = (from, to) => lines.map((line) => (line.startsWith('{"re') ? line.replace(from, to) : line));
  const [, second] = await tenant.events("type=call.allow");
  const at = lines.findIndex((line) => line.includes(`"hash":"${second.hash}"`));

  const named = { code: "wrong_record", log: "0.0", index: second.index };
  expect(await faultsOf(edited('"amount":2', '"amount":3'))).toMatchObject([{ ...named, line: at + 1 }]);
  expect(
    await faultsOf(
      lines.with(
        at - 1,
        lines.find((line) => line.startsWith('{"record"')),
      ),
    ),
  ).toMatchObject([named]);
  const line = 1 + lines.findIndex((each) => each.startsWith('{"release"'));
  expect(await faultsOf(edited("> 10000", "> 20000"))).toMatchObject([{ code: "wrong_release", line }]);
  expect(await faultsOf(edited('"policy":{', '"policy":{{'))).toMatchObject([{ code: "wrong_release", line }]);
});

test("local reads are derived again, also those that are disputed", async () => {
  const rules = [{ id: "ask", effect: "confirm", tools: ["pay"] }];
  const tenant = await newTenant(recording(library({ rules })));
  const session = await tenant.open();
  const report = (tool, call_id) => {
    const reads = [{ tool, call_id, arguments_json: "{}", nonce: crypto.randomUUID().replaceAll("-", "") }];
    return ok(
      tenant.send("POST", "/v1/local-reads", tenant.keys.host, { session_token: session.token, local: { reads } }),
    );
  };
  await session.authorize({ tool: "look", arguments: {}, call_id: "issued" });
  for (const [tool, id] of [
    ["look", "a"],
    ["look", "a"],
    ["look", "issued"],
    ["pay", "b"],
    ["mail", "c"],
    ["other", "d"],
  ])
    await report(tool, id);
  await ok(tenant.send("DELETE", `/v1/sessions/${session.id}`, tenant.keys.host));
  await report("look", "e");
  expect([...(await expectAllDerived(tenant))]).toEqual(
    expect.arrayContaining(["allowed_by_rule", "already_consumed", "no_grant_found", "unknown_tool", "session_ended"]),
  );
});
