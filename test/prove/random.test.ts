/** Seeded random policies, against trying every call of a small world on the real evaluator. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { weakenings } from "../../src/core/approval/demands.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { findIdleRules } from "../../src/prove/review.ts";
import { one, PATIENCE, runs } from "../fuzzing.ts";
import { callsOf, FEATURES } from "./features.ts";
import { compare, policyOf, prove, replayed, solver } from "./proving.ts";

const exactly = (fields) => fc.record(fields, { noNullPrototype: true });
const seldom = (other) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 6 }, { arbitrary: other, weight: 1 });

const EFFECTS = [
  { effect: "allow" },
  { effect: "deny" },
  { effect: "deny", on_opaque: "deny" },
  { effect: "confirm" },
  { effect: "confirm", approval: { count: 2, from: { groups: ["a"] } } },
  { effect: "confirm", approval: { from: "subject", signed: true } },
];

function worldOf(features) {
  const leaf = fc.oneof(...features.map(({ leaves }) => one(...leaves)));
  const literal = fc.oneof(leaf, leaf, exactly({ not: leaf }));
  const pair = fc.tuple(literal, literal);
  const condition = fc.oneof(literal, literal, exactly({ all: pair }), exactly({ any: pair }));
  const rule = fc.tuple(one(...EFFECTS), condition).map(([effect, when]) => ({ ...effect, when }));
  const each = (part) =>
    fc.tuple(...features.filter((feature) => feature[part]).map((feature) => one(...feature[part])));
  const schemas = Object.assign({}, ...features.map(({ schema }) => schema));
  const parts = exactly({
    properties: exactly(Object.fromEntries(Object.entries(schemas).map(([name, options]) => [name, one(...options)]))),
    required: fc.subarray(Object.keys(schemas)),
    resources: each("resources"),
    counters: each("counters"),
    effect: one("read", "write", "write", "destructive"),
    base: one([{ effect: "allow", tools: "*" }], [{ effect: "allow", tools: "*" }], []),
    first: rule,
    rules: fc.array(rule, { maxLength: 2 }),
    observe: seldom(one(["act"])),
    resourcesAllowed: seldom(one("*", ...features.flatMap(({ scopes = [] }) => scopes))),
  });
  return exactly({
    features: fc.constant(features),
    parts,
    others: parts,
    changed: one(
      "first",
      "first",
      "rules",
      "properties",
      "required",
      "resources",
      "counters",
      "effect",
      "resourcesAllowed",
    ),
    claims: fc.array(exactly({ when: condition, never: one(["allow"], ["allow", "confirm"], ["confirm"], ["deny"]) }), {
      minLength: 2,
      maxLength: 2,
    }),
  });
}

function configurationOf({
  properties,
  required,
  resources,
  counters,
  effect,
  base,
  first,
  rules,
  observe,
  resourcesAllowed,
}) {
  const inputSchema = { type: "object", properties, required };
  return {
    tools: [{ name: "act", inputSchema, capabilities: ["fs.write"], effect, resources: resources.flat() }],
    policy: {
      constants: { limits: { usd: 2, eur: 1 } },
      modes: ["prompt", "read-only", "workspace-write", "danger-full-access"],
      counters,
      rules: [...base, first, ...rules].map((rule, at) => ({ id: `r${at}`, ...rule })),
      ...(observe && { observe }),
      ...(resourcesAllowed && { ceiling: { tools: "*", capabilities: "*", resources: resourcesAllowed } }),
    },
  };
}

/** The same tool under a policy that shows whether a condition is true, whatever else it decides. */
function watching({ tools, policy }, when) {
  return { tools, policy: { ...policy, rules: [{ id: "watched", effect: "allow", tools: "*", when }] } };
}
const isTrue = (decided) => decided.explain()[0]?.value === true;

const ORDER = ["allow", "confirm", "deny"];
const isLooser = (was, is) =>
  ORDER.indexOf(is.outcome) < ORDER.indexOf(was.outcome) ||
  (is.outcome === "confirm" && was.outcome === "confirm" && weakenings(was.demands, is.demands).length > 0);

const all = Object.values(FEATURES);
const world = fc
  .oneof(fc.subarray(all, { minLength: 1, maxLength: 1 }), fc.subarray(all, { minLength: 2, maxLength: 2 }))
  .chain(worldOf)
  .map(({ parts, others, changed, ...rest }) => ({
    ...rest,
    before: configurationOf(parts),
    after: configurationOf({ ...parts, [changed]: others[changed] }),
  }))
  .filter(({ before, after, claims }) =>
    [before, after, ...claims.map(({ when }) => watching(before, when))].every((each) => checkConfiguration(each).ok),
  );

test("what is proved holds of every call, and every counter-example replays", PATIENCE, async () => {
  const tally = { proved: 0, refuted: 0, unknown: 0 };
  for (const { features, before, after, claims } of fc.sample(world, runs(40))) {
    const calls = callsOf(features);
    const policy = policyOf(before);
    const decisions = calls.map((call) => policy.decide(call));

    for (const claim of claims) {
      const verdict = await prove(before, claim);
      const context = writeJson({ before, claim, verdict });
      tally[verdict.status]++;
      if (verdict.status === "proved") {
        const watcher = policyOf(watching(before, claim.when));
        expect(
          calls.find((call, at) => claim.never.includes(decisions[at].outcome) && isTrue(watcher.decide(call))),
          context,
        ).toBeUndefined();
      } else if (verdict.status === "refuted") {
        const { outcome, assessment } = await replayed(before, verdict.call);
        expect(claim.never, context).toContain(outcome);
        // `explain` is silent on an observed call that does not fit its schema.
        const watcher = policyOf(watching(before, claim.when));
        expect(isTrue(watcher.decide(verdict.call)) || assessment.input.objection !== undefined, context).toBe(true);
      }
    }

    const verdict = await compare(before, after, "act");
    const context = writeJson({ before, after, verdict });
    tally[verdict.status]++;
    if (verdict.status === "proved") {
      const changed = policyOf(after);
      expect(
        calls.find((call, at) => isLooser(decisions[at], changed.decide(call))),
        context,
      ).toBeUndefined();
    } else if (verdict.status === "refuted") {
      expect(isLooser(await replayed(before, verdict.call), await replayed(after, verdict.call)), context).toBe(true);
    }

    const [idle] = before.policy.observe ? [] : await findIdleRules(solver, policy, policy.draft.policy.rules);
    if (idle) {
      const without = policyOf({
        ...before,
        policy: { ...before.policy, rules: before.policy.rules.filter(({ id }) => id !== idle.rule) },
      });
      const differs = (was, is) => isLooser(was, is) || isLooser(is, was);
      expect(
        calls.find((call, at) => differs(decisions[at], without.decide(call))),
        writeJson({ before, idle }),
      ).toBeUndefined();
    }
  }

  console.log("Questions about random policies:", tally);
  // A prover that always said "unknown" would pass all of the above.
  expect(tally.unknown).toBeLessThan(Math.min(tally.proved, tally.refuted) / 3);
});
