import { describe, expect, test } from "vitest";
import { openChallenge, restoreChallenge } from "../../src/core/approval/challenge.ts";
import { answerChallenge, validateResponse } from "../../src/core/approval/response.ts";
import { issueAuthorization, restoreAuthorization } from "../../src/core/authorization/issue.ts";
import { validateAuthorization } from "../../src/core/authorization/validate.ts";
import { BoundaryError } from "../../src/core/boundary.ts";
import { policySnapshot } from "../../src/core/policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../../src/core/registry/snapshot.ts";
import { payments, transfer } from "../fixtures.ts";
import { court, NOW } from "./court.ts";

const rules = [{ id: "recent", effect: "allow", when: { expr: "has(facts.strict)" }, max_intent_age: "1m" }];
const { boundary, decide } = court(payments({ rules }));
const issue = (decision, more = {}) => issueAuthorization(boundary, decision, { id: "aut_1", issuedAt: NOW, ...more });
const open = (decision, id = "chl_1") =>
  openChallenge(boundary, decision, { id, tenant: "acme", nonce: "n", now: NOW }).challenge;
const respond = (challenge, verdict, now = NOW) =>
  validateResponse(boundary, challenge, { verdict, digest: challenge.digest }, { id: "grace", groups: [] }, now);
const answered = (challenge, verdict) => answerChallenge(boundary, challenge, respond(challenge, verdict));

describe("issuance", () => {
  test("binds the subject, definition, request, capabilities, intent, policy and decision, for a bounded time", () => {
    const digest = expect.stringMatching(/^[\w-]{43}$/);
    expect(issue(decide(transfer(1)))).toMatchObject({
      v: 1,
      assessment: "dec_1",
      call: {
        subject: "ada",
        definition: digest,
        requestDigest: digest,
        policy: digest,
        intentGeneration: 1,
        capabilities: ["payment.send"],
      },
      issuedAt: NOW,
      expiresAt: NOW + 60_000,
    });
  });

  test("never follows a denial", () => {
    expect(() => issue(decide(transfer(50_000)))).toThrow(BoundaryError);
  });

  test("refuses an intent that has grown too old since the decision", () => {
    const decision = decide(transfer(1, { facts: { strict: true } }));
    expect(issue(decision, { issuedAt: NOW + 60_000 }).id).toBe("aut_1");
    expect(issue(decision, { issuedAt: NOW + 60_001 }).denied).toMatchObject({
      code: "intent_too_old",
      rule: "recent",
    });
  });

  const asking = decide(transfer(500));
  test.each([
    ["no challenge", {}],
    ["a pending challenge", { challenge: open(asking) }],
    ["a rejected one", { challenge: answered(open(asking), "reject") }],
    ["the approval of another request", { challenge: answered(open(decide(transfer(501))), "approve") }],
    ["an approval that has expired", { challenge: answered(open(asking), "approve"), issuedAt: NOW + 900_000 }],
  ])("refuses a confirmation with %s", (_, more) => {
    expect(issue(asking, more).denied.code).toBe("no_grant_found");
  });

  test("binds the approval that met a confirmation", () => {
    expect(issue(asking, { challenge: answered(open(asking), "approve") }).challenge).toBe("chl_1");
  });
});

test("a response is good for its own challenge alone, and only in time", () => {
  const decision = decide(transfer(500));
  const challenge = open(decision);
  expect(() => answerChallenge(boundary, open(decision, "chl_2"), respond(challenge, "approve"))).toThrow(
    BoundaryError,
  );
  expect(respond(challenge, "approve", NOW + 900_000).refused).toBe("expired");
});

describe("validation", () => {
  const authorization = issue(decide(transfer(1)));
  const expected = { ...authorization.call, authorizationId: "aut_1", now: NOW + 59_999 };

  test("consumes nothing, so it can be repeated", () => {
    for (const _ of [1, 2])
      expect(validateAuthorization(boundary, authorization, expected).authorization).toBe(authorization);
  });

  test.each([
    ["authorizationId", "binding_mismatch"],
    ["subject", "binding_mismatch"],
    ["tool", "binding_mismatch"],
    ["requestDigest", "binding_mismatch"],
    ["intentGeneration", "revoked"],
    ["definition", "definition_changed"],
    ["policy", "policy_changed"],
    ["now", "expired"],
  ])("refuses another or a missing %s as %s, without quoting it", (field, code) => {
    for (const value of [field === "now" ? NOW + 60_000 : "MARKER", undefined]) {
      const result = validateAuthorization(boundary, authorization, { ...expected, [field]: value });
      expect(result.refused).toBe(code);
      expect(JSON.stringify(result)).not.toContain("MARKER");
    }
  });
});

test("a format of a later version is refused, not guessed at", () => {
  const later = /cannot read/;
  expect(() => restoreAuthorization(boundary, { v: 2 })).toThrow(later);
  expect(() => restoreChallenge(boundary, { terms: { v: 2 } })).toThrow(later);
  expect(() => new ToolRegistrySnapshot(boundary, { v: 3, tools: [] })).toThrow(later);
  expect(() => policySnapshot(boundary, { v: 3, rules: [] }, "")).toThrow(later);
});
