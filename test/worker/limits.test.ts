import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { balance, EVERYTHING, payments, tool, transfer } from "../fixtures.ts";
import { drain, evict, newTenant, ok, query, refusalOf } from "./harness.ts";

/** Asks at the limit and one past it. The first must be served, and the second refused in the limit's name. */
async function expectLimit(name, status, ask) {
  const [within, past] = [await ask(LIMITS[name]), await ask(LIMITS[name] + 1)];
  expect(within.status, within.text.slice(0, 500)).toBeLessThan(300);
  expect([past.status, past.body.limit]).toEqual([status, { name, value: LIMITS[name] }]);
}

const padded = (value, bytes) => JSON.stringify(value).padEnd(bytes);
const times = (length, make) => Array.from({ length }, (_, n) => make(n));

describe("a call", () => {
  test("has a limit on its body, whether or not its length is announced", async () => {
    const session = await (await newTenant()).open();
    await expectLimit("call_body_bytes", 413, (n) =>
      session.propose(padded(balance(), n), { "Content-Length": `${n}` }),
    );
    await expectLimit("call_body_bytes", 413, (n) => session.propose(new Blob([padded(balance(), n)]).stream()));
  });

  test("has a limit on its depth", async () => {
    const session = await (await newTenant()).open();
    const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
    await expectLimit("json_depth", 400, (n) => session.propose(`{"tool":"a","arguments":${nested(n - 1)}}`));
    const { reasons } = await session.authorize({ tool: "a", arguments_json: nested(65) });
    expect(reasons).toMatchObject([{ code: "invalid_arguments", limit: { name: "json_depth" } }]);
  });

  test("has a limit on its number of values", async () => {
    const session = await (await newTenant()).open();
    await expectLimit("json_values", 400, (n) => session.propose(`{"tool":"a","arguments":[${Array(n - 3).fill(0)}]}`));
  });

  test("has a limit on its batch", async () => {
    const { send, open } = await newTenant();
    const { token } = await open();
    await expectLimit("batch_calls", 413, (n) =>
      send("POST", "/v1/authorize/batch", token, { calls: times(n, () => balance()) }),
    );
  });

  test.each([
    ["a duplicate key", '{"tool":"a","tool":"b","arguments":{}}', "400 invalid_json"],
    ["a lone surrogate", '{"tool":"\\ud800","arguments":{}}', "400 invalid_json"],
    ["bytes that are not UTF-8", new Uint8Array([0x22, 0xff, 0x22]), "400 invalid_json"],
    ["nothing", "", "400 invalid_json"],
    ["a list", "[]", "400 invalid_request"],
    ["no arguments", '{"tool":"a"}', "400 invalid_request"],
    ["both forms of arguments", '{"tool":"a","arguments":{},"arguments_json":"{}"}', "400 invalid_request"],
    ["a BOM and CRLF", '\ufeff{"tool":"a",\r\n"arguments":{}}\r\n', "200"],
  ])("whose body holds %s is answered as it should be", async (_, body, answer) => {
    expect(await refusalOf((await (await newTenant()).open()).propose(body))).toBe(answer);
  });

  test("with a misspelt field is told the right one", async () => {
    const { body } = await (await (await newTenant()).open()).propose(balance({ callId: "c" }));
    expect(body.detail).toBe('The body has an unknown field. Did you mean "call_id"?');
  });
});

describe("a configuration", () => {
  const allow = (n, when?) => ({ id: `r${n}`, effect: "allow", tools: "*", when });
  const negated = (depth) => (depth === 1 ? { effect: ["read"] } : { not: negated(depth - 1) });

  test.each([
    ["configuration_bytes", 413, (n) => padded(payments(), n)],
    ["tools", 422, (n) => ({ tools: times(n, (i) => tool(`t${i}`)), policy: { rules: [] } })],
    ["rules", 422, (n) => ({ tools: [], policy: { rules: times(n, allow) } })],
    ["condition_depth", 422, (n) => ({ tools: [], policy: { rules: [allow(0, negated(n))] } })],
    ["authorization_seconds", 422, (n) => payments({ policy: { authorization_ttl: `${n}s` } })],
  ])("is held to %s", async (name, status, make) => {
    const { send, keys } = await newTenant(null);
    await expectLimit(name, status, (n) => send("POST", "/v1/releases", keys.admin, make(n)));
  });
});

test("a configuration's faults are bounded too", async () => {
  const { send, keys } = await newTenant(null);
  const errorsOf = async (length) =>
    (await send("POST", "/v1/releases", keys.admin, { tools: times(length, () => ({})), policy: { rules: [] } })).body
      .errors;
  expect(await errorsOf(100_000)).toMatchObject([{ limit: { name: "tools" } }]);
  expect(await errorsOf(2000)).toHaveLength(LIMITS.findings);
});

describe("a session", () => {
  const claims = (pad) => ({ subject: { id: "ada", attributes: { pad } }, intent: EVERYTHING });

  test.each([
    ["session_claims_bytes", 413, (n) => claims("x".repeat(n - JSON.stringify(claims("")).length))],
    ["session_seconds", 400, (n) => ({ ...claims(""), ttl: `${n}s` })],
    ["calls_per_minute", 400, (n) => ({ ...claims(""), calls_per_minute: n })],
  ])("is held to %s", async (name, status, make) => {
    const { send, keys } = await newTenant();
    await expectLimit(name, status, (n) => send("POST", "/v1/sessions", keys.host, make(n)));
  });

  test("has a limit on its open challenges, which an answer makes room under", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const opened = [];
    for (const half of [0, 50]) opened.push(...(await session.batch(times(50, (n) => transfer(101 + half + n)))));
    expect(opened.filter(({ challenge }) => challenge)).toHaveLength(LIMITS.open_challenges);
    expect((await session.authorize(transfer(999))).reasons).toMatchObject([
      { code: "too_many_challenges", limit: { name: "open_challenges" } },
    ]);
    await ok(tenant.answer(opened[0].challenge, "reject"));
    expect((await session.authorize(transfer(999))).outcome).toBe("confirm");
  });
});

test("a ledger whose backlog is full refuses new calls, but never a revocation", async () => {
  const tenant = await newTenant();
  const session = await tenant.open();
  const decision = await session.authorize(balance());
  await query(session.ledger, "UPDATE chain SET count = ?", -LIMITS.audit_backlog);
  await evict(session.ledger);

  expect((await session.post(balance())).body).toMatchObject({ status: 503, limit: { name: "audit_backlog" } });
  expect(await refusalOf(session.consume(decision, balance()))).toBe("503 unavailable");
  expect((await session.close()).status).toBe("closed");
  await drain(session.ledger);
  expect((await (await tenant.open()).authorize(balance())).outcome).toBe("allow");
});
