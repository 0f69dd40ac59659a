import { assess } from "../../src/core/assess.ts";
import { pinTools, validateAuthority, validateContext, validateIntent } from "../../src/core/authority/claims.ts";
import { validateInfluence } from "../../src/core/authority/influence.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { decide } from "../../src/core/policy/decision.ts";
import { admitResidual } from "../../src/core/policy/residual.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { openDraft } from "../../src/core/release/release.ts";
import { EVERYTHING, payments, verdict } from "../fixtures.ts";

export const NOW = Date.parse("2026-01-01T00:00:00Z");
const SESSION = "ses_1";

export function contextClaim(more = {}) {
  const window = { notBefore: NOW, expiresAt: NOW + 3_600_000 };
  return {
    tenant: "acme",
    session: SESSION,
    subject: { id: "ada" },
    mode: "prompt",
    interactive: true,
    authMethods: [],
    delegations: [],
    window,
    ...more,
  };
}

/** The core's stages for one configuration and one session, under a boundary of their own. */
export function court(configuration = payments(), { intent = EVERYTHING, ceilings = [], labels = [], ...claims } = {}) {
  const boundary = new HostCapabilityBoundary();
  const checked = checkConfiguration(configuration);
  if (!checked.ok) throw new Error(JSON.stringify(checked.errors));
  const release = openDraft(boundary, checked.draft);
  const context = validateContext(boundary, contextClaim(claims), NOW);
  const pins = pinTools(intent, release.registry);
  const standing = {
    context,
    authority: validateAuthority(boundary, ceilings),
    intent: validateIntent(boundary, context, {
      session: context.session,
      generation: 1,
      issuedAt: NOW,
      scope: intent,
      pins,
    }),
  };
  const state = {
    influence: validateInfluence(boundary, { session: context.session, labels, complete: true }),
    total: () => 0n,
  };

  const self = {
    boundary,
    release,
    standing,
    state,
    assess: (call, now = NOW, id = "dec_1") => assess(boundary, release, standing, id, call, now),
    /** Both halves, with the residual copied between them as RPC copies it. */
    decide(call, now = NOW) {
      const { result } = self.assess(call, now);
      if (result.denied) return { outcome: "deny", reasons: [result.denied] };
      return decide(boundary, admitResidual(boundary, structuredClone(result)), state);
    },
    verdict: (call, now = NOW) => verdict(self.decide(call, now)),
  };
  return self;
}
