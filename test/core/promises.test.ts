import fc from "fast-check";
import { expect, test } from "vitest";
import { widenedPart } from "../../src/core/authority/scope.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { Rehearsal } from "../../src/core/rehearsal.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { openDraft } from "../../src/core/release/release.ts";
import { EVERYTHING } from "../fixtures.ts";
import * as random from "../random-policies.ts";
import { referenceDecision } from "../reference.ts";
import { court, NOW } from "./court.ts";

const STRICTNESS = { allow: 0, confirm: 1, deny: 2 };
const check = (numRuns, ...args) => fc.assert(fc.property(...args), { seed: 3, numRuns });

const rehearse = (configuration) => rehearseDraft(checkConfiguration(configuration).draft);

function rehearseDraft(draft) {
  const boundary = new HostCapabilityBoundary();
  const rehearsal = new Rehearsal(boundary, openDraft(boundary, draft));
  const open = (claims) => rehearsal.open({ ...claims, influence: claims.influence_complete ? [] : ["unknown"] }, NOW);
  return { open, decide: (session, call, now = NOW) => rehearsal.decide(session, call, now) };
}

test("the core agrees with the reference evaluator, on every outcome", () => {
  const seen = { allow: 0, confirm: 0, deny: 0 };
  check(
    600,
    random.configuration,
    random.sessionClaims,
    random.sessionClaims,
    random.history,
    (configuration, first, second, history) => {
      const { open, decide } = rehearse(configuration);
      const claims = [first, { ...second }];
      const sessions = claims.map(open);
      const past = [];
      let now = NOW;
      for (const { by, call, outcome, minutes } of history) {
        now += minutes * 60_000;
        const decided = decide(sessions[by], call, now);
        expect(decided.outcome).toBe(referenceDecision(configuration, claims[by], call, past, now));
        seen[decided.outcome]++;
        decided.run(outcome);
        if (decided.outcome !== "deny") past.push({ ...call, session: claims[by], outcome, at: now });
      }
    },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(500);
});

test("nothing is allowed without an allow rule that is true", () => {
  check(300, random.configuration, random.sessionClaims, random.call, (configuration, claims, call) => {
    const { open, decide } = rehearse(configuration);
    const { outcome, explain } = decide(open(claims), call);
    const allowed = explain().some(({ effect, value, shadow }) => effect === "allow" && value === true && !shadow);
    expect(allowed || outcome === "deny").toBe(true);
  });
});

test("missing or unreadable input never loosens an outcome, beyond letting a person judge what no rule can", () => {
  const losses = [
    ({ facts, ...call }) => call,
    (call) => ({ ...call, facts: {} }),
    (call) => ({ ...call, facts: { flag: "yes" } }),
    ({ arguments: { account, ...args }, ...call }) => ({ ...call, arguments: args }),
    (call) => ({ ...call, arguments: { ...call.arguments, amount: "1" } }),
    (call) => ({ ...call, tool: call.tool.toUpperCase() }),
  ];
  check(400, random.configuration, random.sessionClaims, random.call, (configuration, claims, call) => {
    const { open, decide } = rehearse(configuration);
    const whole = decide(open(claims), call).outcome;
    for (const lose of losses) {
      const { outcome, explain } = decide(open(claims), lose(call));
      // A deny rule that cannot read a resource asks firmly, unless it says `on_opaque: deny`.
      const putToAPerson = explain().some(({ effect, value }) => effect === "deny" && value === "opaque");
      expect(STRICTNESS[outcome]).toBeGreaterThanOrEqual(
        putToAPerson ? Math.min(STRICTNESS[whole], STRICTNESS.confirm) : STRICTNESS[whole],
      );
    }
  });
});

test("the order of rules, and of operands, changes no decision", () => {
  const mirrored = ({ all, any, not, ...leaf }) =>
    all
      ? { all: all.map(mirrored).reverse() }
      : any
        ? { any: any.map(mirrored).reverse() }
        : not
          ? { not: mirrored(not) }
          : leaf;
  const backwards = (draft) => ({
    ...draft,
    policy: {
      ...draft.policy,
      rules: draft.policy.rules.map((rule) => ({ ...rule, when: rule.when && mirrored(rule.when) })).reverse(),
    },
  });
  check(300, random.configuration, random.sessionClaims, random.call, (configuration, claims, call) => {
    // The draft is reordered, since publication would sort the configuration.
    const { draft } = checkConfiguration(configuration);
    const [forth, again, back] = [draft, draft, backwards(draft)].map((arranged) => {
      const { open, decide } = rehearseDraft(arranged);
      return decide(open(claims), call);
    });
    const said = ({ outcome, reasons }) => [outcome, reasons.map(({ rule }) => rule).sort()];
    expect(again.reasons).toEqual(forth.reasons);
    expect(said(back)).toEqual(said(forth));
  });
});

test("authority only narrows along a chain of delegations, whatever scopes it holds", () => {
  check(
    300,
    random.configuration,
    fc.array(random.scope, { minLength: 1, maxLength: 4 }),
    random.call,
    (configuration, scopes, call) => {
      const strictness = (depth) => {
        const delegations = scopes.slice(0, depth).map((scope, n) => ({ id: `dlg_${n}`, scope }));
        return STRICTNESS[court(configuration, { delegations }).decide(call).outcome];
      };
      const chain = [0, ...scopes.keys()].map((_, depth) => strictness(depth));
      expect(chain).toEqual(chain.toSorted());
    },
  );
});

test("a scope that is accepted as narrower admits no call that its parent refuses", () => {
  const open = {
    tools: fc.sample(random.configuration, { seed: 1, numRuns: 1 })[0].tools,
    policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
  };
  const rehearsal = rehearse(open);
  const admits = (intent, call) =>
    rehearsal.decide(rehearsal.open({ intent, mode: "allow" }), call).outcome === "allow";
  check(2000, random.scope, random.scope, random.call, (child, parent, call) => {
    expect(widenedPart(child, EVERYTHING)).toBeUndefined();
    if (!widenedPart(child, parent) && admits(child, call)) expect(admits(parent, call)).toBe(true);
  });
});
