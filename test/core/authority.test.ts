import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { validateContext } from "../../src/core/authority/claims.ts";
import { validateInfluence } from "../../src/core/authority/influence.ts";
import { trustOf, validateProvenance } from "../../src/core/authority/provenance.ts";
import { matchesName } from "../../src/core/authority/scope.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { balance, EVERYTHING, payments, transfer } from "../fixtures.ts";
import { contextClaim, court, NOW } from "./court.ts";

const ALLOWED = "allow: allowed_by_rule(payments)";

test("a name pattern agrees with the regular expression that it stands for", () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
  fc.assert(
    fc.property(text("a", "b", "*"), text("a", "b"), (pattern, name) => {
      expect(matchesName(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("a context holds from its start, inclusive, to its expiry, exclusive", () => {
  const claim = contextClaim({ window: { notBefore: 10, expiresAt: 20 } });
  const holds = (now) => !validateContext(new HostCapabilityBoundary(), claim, now).denied;
  expect([9, 10, 19, 20, Number.NaN, undefined].map(holds)).toEqual([false, true, true, false, false, false]);
  expect(court().verdict(balance(), NOW + 3_600_000)).toBe("deny: session_ended");
});

describe.each([
  ["the intent", (scope) => court(payments(), { intent: scope })],
  ["a host key's ceiling", (scope) => court(payments(), { ceilings: [EVERYTHING, scope] })],
  ["the policy's ceiling", (scope) => court(payments({ policy: { ceiling: scope } }))],
])("%s", (_, within) => {
  test.each([
    [{ tools: ["payments.*"], capabilities: ["data.*"] }, ALLOWED],
    [{ tools: ["payments.transfer"] }, "deny: outside_scope"],
    [{ tools: [] }, "deny: outside_scope"],
    [{ capabilities: [] }, "deny: outside_scope"],
    [{ resources: {} }, ALLOWED],
  ])("with %j gives %s", (narrowing, expected) => {
    expect(within({ ...EVERYTHING, ...narrowing }).verdict(balance())).toBe(expected);
  });

  test("trims nothing: one capability short is a denial", () => {
    expect(
      within({ ...EVERYTHING, capabilities: ["data.read"] }).verdict({ tool: "payments.close_account", arguments: {} }),
    ).toBe("deny: outside_scope");
  });
});

test("an intent can name exact requests", () => {
  const { digest } = court().assess(transfer(1)).request;
  const { verdict } = court(payments(), { intent: { ...EVERYTHING, request_digests: [digest] } });
  expect([verdict(transfer(1)), verdict(transfer(2))]).toEqual([ALLOWED, "deny: outside_scope"]);
  expect(court(payments(), { intent: { ...EVERYTHING, request_digests: [] } }).verdict(transfer(1))).toBe(
    "deny: outside_scope",
  );
});

test("a host may narrow a call's capabilities, and never widen them", () => {
  const { decide, verdict } = court(payments(), {
    mode: "allow",
    intent: { ...EVERYTHING, capabilities: ["data.read", "fs.*"] },
  });
  const close = (capabilities) => ({ tool: "payments.close_account", arguments: {}, capabilities });
  expect(decide(close(["data.read"])).residual.call.capabilities).toEqual(["data.read"]);
  expect(verdict(close(["data.read", "fs.read"]))).toBe("deny: capability_escalation");
  expect(verdict(close([]))).toBe("deny: capability_escalation");
});

test("facts must fit the tool's schema for them", () => {
  const factsSchema = { type: "object", required: ["balance"], properties: { balance: { type: "number" } } };
  const { verdict } = court(payments({ transfer: { factsSchema } }));
  expect(
    [undefined, { balance: "9" }, { balance: 9, more: 1 }].map((facts) => verdict(transfer(1, { facts }))),
  ).toEqual(["deny: facts_required", "deny: invalid_facts", ALLOWED]);
});

describe("an argument's trust", () => {
  const from = (argument, source, more = {}) => ({ argument, source, verified: true, ...more });
  test.each([
    ["no record", [], "untrusted"],
    ["a record of another argument", [from("/total", "user")], "untrusted"],
    ["the user", [from("/to", "user")], "user"],
    ["the host, trimmed", [from("/to", "host", { transformations: ["trim"] })], "host"],
    ["an unverified record", [from("/to", "host", { verified: false })], "untrusted"],
    ["an unsupported transformation", [from("/to", "user", { transformations: ["trim", "summarize"] })], "untrusted"],
    ["a verified tool output", [from("/to", "tool_output")], "untrusted"],
    ["records that disagree", [from("/to", "host"), from("/to", "model")], "untrusted"],
    ["an untrusted part", [from("/to", "user"), from("/to/0", "retrieval")], "untrusted"],
    ["a record of only a part", [from("/to/0", "user")], "untrusted"],
  ])("with %s", (_, claims, trust) => {
    const { boundary, assess } = court();
    expect(trustOf(validateProvenance(boundary, assess(balance()).request, claims), "/to")).toBe(trust);
  });
});

test("influence is unknown unless the host attests that it is complete", () => {
  const labels = (complete) =>
    validateInfluence(new HostCapabilityBoundary(), { session: "s", labels: ["private"], complete }).labels;
  expect([labels(true), labels(false)]).toEqual([["private"], ["private", "unknown"]]);
});
