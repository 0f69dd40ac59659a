import { describe, expect, test } from "vitest";
import { openChallenge } from "../../src/core/approval/challenge.ts";
import { answerChallenge, validateResponse } from "../../src/core/approval/response.ts";
import { validateContext, validateIntent } from "../../src/core/authority/claims.ts";
import { validateInfluence } from "../../src/core/authority/influence.ts";
import { evaluationInput } from "../../src/core/authority/input.ts";
import { validateProvenance } from "../../src/core/authority/provenance.ts";
import { issueAuthorization } from "../../src/core/authorization/issue.ts";
import { consumptionReceipt, validateAuthorization } from "../../src/core/authorization/validate.ts";
import { BoundaryError, HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { decide } from "../../src/core/policy/decision.ts";
import { reducePolicy } from "../../src/core/policy/residual.ts";
import { canonicalRequest, propose } from "../../src/core/registry/proposal.ts";
import { balance, transfer } from "../fixtures.ts";
import { contextClaim, court, NOW } from "./court.ts";

/** Takes one confirmed call through every stage. `hand` can swap any value on its way to the next. */
function walk(hand = (_name, value) => value) {
  const { boundary, release, standing, state } = court();
  const made = {};
  const pass = (name, value) => {
    made[name] = value;
    return hand(name, value);
  };

  const proposal = pass("ToolProposal", propose(boundary, "dec_1", transfer(500)));
  const tool = pass("ToolLookupResult", release.registry.lookup("payments.transfer"));
  const request = pass("CanonicalRequest", canonicalRequest(boundary, tool, proposal, {}));
  const input = evaluationInput(boundary, {
    request,
    authority: pass("HostAuthority", standing.authority),
    context: pass("SecurityContext", standing.context),
    intent: pass("UserIntentEnvelope", standing.intent),
    provenance: pass("Provenance", validateProvenance(boundary, request, [])),
    now: NOW,
  });
  const residual = pass(
    "Residual",
    reducePolicy(boundary, pass("PolicySnapshot", release.policy), pass("EvaluationInput", input)),
  );
  const decision = pass(
    "PolicyDecision",
    decide(boundary, residual, { ...state, influence: pass("Influence", state.influence) }),
  );
  const { challenge } = openChallenge(boundary, decision, {
    id: "chl_1",
    tenant: "acme",
    nonce: "n",
    now: NOW,
  });
  const response = validateResponse(
    boundary,
    challenge,
    { verdict: "approve", digest: challenge.digest },
    { id: "grace", groups: [] },
    NOW,
  );
  const approval = pass(
    "ApprovalChallenge",
    answerChallenge(boundary, challenge, pass("ConfirmationResponse", response)),
  );
  const issued = issueAuthorization(boundary, decision, { id: "aut_1", issuedAt: NOW, challenge: approval });
  const binding = validateAuthorization(boundary, pass("Authorization", issued), {
    ...issued.call,
    authorizationId: "aut_1",
    now: NOW,
  });
  const receipt = consumptionReceipt(boundary, pass("AuthorizationConsumptionBinding", binding), "rcp_1", {
    chain: "c",
    seq: 1,
    hash: "h",
  });
  return { boundary, made, receipt };
}

function reachable(value, seen = new Set()) {
  if (typeof value !== "object" || value === null || seen.has(value)) return seen;
  seen.add(value);
  for (const key of Reflect.ownKeys(value)) reachable(value[key], seen);
  return seen;
}

const { made: foreign, boundary: foreignBoundary } = walk();

test("the stages lead from a proposal to a receipt", () => {
  expect(walk().receipt).toMatchObject({ id: "rcp_1", authorization_id: "aut_1", capabilities: ["payment.send"] });
});

describe.each(Object.keys(foreign))("a %s", (name) => {
  const swap = (replace) => () => walk((each, value) => (each === name ? replace(value) : value));

  test("cannot be forged by copying its fields", () => {
    expect(swap((value) => ({ ...value }))).toThrow(BoundaryError);
    expect(swap((value) => Object.create(value))).toThrow(BoundaryError);
  });

  test("is refused under another boundary", () => {
    expect(swap(() => foreign[name])).toThrow(BoundaryError);
  });

  test("is immutable throughout, and does not give its boundary away", () => {
    const parts = [...reachable(foreign[name])];
    expect(parts.filter((part) => !Object.isFrozen(part))).toEqual([]);
    expect(parts).not.toContain(foreignBoundary);
  });
});

test("nothing is made without a boundary", () => {
  for (const boundary of [undefined, {}]) expect(() => propose(boundary, "dec_1", balance())).toThrow(BoundaryError);
});

test("a proposal keeps nothing but the tool and its arguments", () => {
  const proposal = propose(
    new HostCapabilityBoundary(),
    "dec_1",
    balance({ subject: "root", approved: true, capabilities: ["*"] }),
  );
  expect(Object.keys(proposal).sort()).toEqual(["arguments", "assessment", "digestWith", "tool", "version"]);
});

describe("values of one boundary do not mix", () => {
  const { boundary, release, standing, state, assess } = court();
  const { request, result } = assess(balance());
  const elsewhere = validateContext(boundary, contextClaim({ session: "ses_2" }), NOW);
  const parts = { ...standing, request, provenance: validateProvenance(boundary, request, []), now: NOW };

  test("across proposals", () => {
    const other = assess(balance(), NOW, "dec_2").request;
    expect(() => evaluationInput(boundary, { ...parts, request: other })).toThrow(BoundaryError);
  });

  test("across tools or versions", () => {
    const tool = release.registry.lookup("payments.balance");
    for (const claim of [transfer(1), balance({ version: 2 })]) {
      expect(() => canonicalRequest(boundary, tool, propose(boundary, "dec_1", claim), {})).toThrow(BoundaryError);
    }
  });

  test("across sessions", () => {
    expect(validateIntent(boundary, elsewhere, standing.intent).denied.code).toBe("outside_scope");
    expect(() => evaluationInput(boundary, { ...parts, context: elsewhere })).toThrow(BoundaryError);
    const influence = validateInfluence(boundary, { session: "ses_2", labels: [], complete: true });
    expect(() => decide(boundary, result, { ...state, influence })).toThrow(BoundaryError);
  });
});
