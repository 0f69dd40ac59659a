import fc from "fast-check";
import { expect, test } from "vitest";
import type { JsonObject } from "../../../schemas/json.ts";
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import { runTests } from "../../../src/cli/configuration/test-files.ts";
import { isDenial } from "../../../src/core/denial.ts";
import type { Rehearsed } from "../../../src/core/rehearsal.ts";
import { ALLOW, configured, decider, type Line, suggested } from "./recordings.ts";

const of = fc.constantFrom;
const callOf = (
  tool: string,
  args: Record<string, fc.Arbitrary<unknown>>,
  requiredKeys = Object.keys(args).slice(0, 2),
) => fc.record(args, { requiredKeys, noNullPrototype: true }).map((value) => [tool, value as JsonObject] as const);

const command = of(
  "pytest a",
  "pytest b",
  "python a",
  "rm a",
  "pytest a && rm a",
  "grep -r x src",
  "rg -u x lib",
  "git push",
  "cat $X",
);
const path = of("src/a", "src/b", "/tmp/x/a", "/tmp/x/b", ".env", "~/a");
const CALLS = [
  callOf("sh", { command }),
  callOf("plain_sh", { command }),
  callOf("read", { path }),
  callOf("write", { path }),
  callOf("fetch", { url: of("https://a.test/1", "https://a.test/2", "https://b.test") }),
  callOf("mail", { to: of("a@x.test", "b@x.test", "c@x.test", "d@y.test") }),
  callOf("pay", { amount: of(-5, 20, 100, 141, 145, 900), currency: of("EUR", "USD"), urgent: fc.boolean() }),
  callOf("wipe", {}),
];

const ofResources = of<PolicyCondition[]>(
  { resource: { kind: "command", any: ["**"], access: "unknown" } },
  { resource: { kind: "command", any: ["rm", "git push"] } },
  { resource: { kind: "path", any: ["/**"] } },
  { resource: { kind: "path", any: ["**/.env"] } },
  { resource: { kind: "url", any: ["**"] } },
  { resource: { kind: "email", any: ["*@*"] } },
  { effect: ["write"] },
);
/** The last two are in error for some calls, which is a denial. */
const ofPayments = of(
  "args.amount > 100",
  "args.amount >= 20",
  'args.currency != "EUR"',
  "args.urgent",
  "facts.late",
).map((expr) => ({ expr }));
const joined = (leaf: fc.Arbitrary<PolicyCondition>) =>
  fc.oneof(
    leaf,
    fc.tuple(leaf, leaf).chain((pair) => of<PolicyCondition[]>({ any: pair }, { all: pair })),
  );

const reach = fc.oneof(
  joined(ofResources).map((when) => ({ when })),
  joined(ofPayments).map((when) => ({ tools: ["pay"], when })),
  of({ tools: ["pay", "mail", "sh"] }, { tools: ["*"] }),
);
const terms = fc.oneof(
  { weight: 4, arbitrary: fc.constant({ effect: "confirm" }) },
  of(
    { effect: "deny" },
    { effect: "allow" },
    { effect: "confirm", approval: { each_time: true } },
    { effect: "confirm", approval: { count: 2 } },
  ),
);
const policy = fc
  .array(fc.tuple(reach, terms), { maxLength: 4 })
  .map((parts) => parts.map(([where, what], at) => ({ id: `r${at}`, ...where, ...what }) as PolicyRule))
  .map((rules) => (rules.length > 0 ? [ALLOW, ...rules] : []));

const answer = fc.oneof(
  { weight: 12, arbitrary: of("approved" as const) },
  of("rejected" as const),
  of("none" as const),
);
/** Few tools at a time, so that the evidence adds up. */
const lines = fc
  .subarray(CALLS, { minLength: 1, maxLength: 3 })
  .chain((calls) => fc.array(fc.tuple(fc.nat(5), fc.oneof(...calls), answer), { minLength: 30, maxLength: 60 }))
  .map((all) => all.map(([session, call, said]): Line => [session, ...call, said]));

test("no choice of proposals lets a rejected call pass, lifts a denial or loses a firm requirement", () => {
  const seen = { proposals: 0, rejected: 0, denied: 0, firm: 0 };
  const unseen = fc.array(fc.oneof(...CALLS), { minLength: 15, maxLength: 15 });
  fc.assert(
    fc.property(policy, lines, unseen, fc.boolean(), (rules, recorded, others, assumeApproved) => {
      const { proposals, withheld, rules: together } = suggested(rules, recorded, { assumeApproved });
      expect(withheld).toEqual([]);
      seen.proposals += proposals.length;
      const isFirm = ({ effect, approval }: PolicyRule) => effect === "deny" || approval !== undefined;
      const firmOf = ({ assessment: { result } }: Rehearsed) =>
        isDenial(result)
          ? []
          : result.rules.filter(({ rule }) => isFirm(rule)).map(({ rule, when }) => [rule.id, when]);
      const before = decider(rules);

      const alone = proposals.map(({ rules: changed, removed }) => [
        ...rules.filter(({ id }) => !removed.includes(id) && !changed.some((rule) => rule.id === id)),
        ...changed,
      ]);
      for (const [at, edited] of (proposals.length > 0 ? [...alone, together] : []).entries()) {
        const after = decider(edited);
        for (const [, tool, args] of recorded.filter((line) => line[3] === "rejected")) {
          if (before(tool, args).outcome === "allow") continue;
          seen.rejected++;
          expect(after(tool, args).outcome).not.toBe("allow");
        }
        const tests = (proposals[at] ? [proposals[at]] : proposals).flatMap((proposal) => proposal.tests);
        expect(runTests({ tests }, configured(edited).draft)).toEqual([]);
        // With no rules all is denied, and a draft is there to change that.
        if (rules.length === 0) continue;

        expect(edited.filter(isFirm).toSorted((a, b) => a.id.localeCompare(b.id))).toEqual(rules.filter(isFirm));
        for (const [tool, args] of [...recorded.map(([, name, given]) => [name, given] as const), ...others]) {
          const [was, is] = [before(tool, args), after(tool, args)];
          if (was.outcome === "deny") seen.denied++;
          if (was.outcome === "deny") expect(is.outcome).toBe("deny");
          if (firmOf(was).length > 0) seen.firm++;
          expect(firmOf(is)).toEqual(firmOf(was));
        }
      }
    }),
    { seed: 15, numRuns: 60, endOnFailure: true },
  );
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(10);
}, 600_000);
