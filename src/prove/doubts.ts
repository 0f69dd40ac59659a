/** Changes that may loosen a policy although each call, taken alone, is decided as before. They leave a tool unknown. */
import type { PolicyCondition } from "../../schemas/policy.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import type { ResourceDeclaration } from "../../schemas/resources.ts";
import { OutputLabel } from "../../schemas/vocabulary.ts";
import { liesWithin } from "../core/approval/changes.ts";
import { canonicalJson } from "../lang/json/write.ts";
import type { Decision } from "./decision.ts";
import { leavesOf, type Policy } from "./policy.ts";
import { and, FALSE, not, or, type Term, TRUE } from "./smt/terms.ts";

/** A way in which a call that runs may be looser, and that no single call can show. */
interface Doubt {
  readonly when: Term;
  readonly reason: string;
}

type Side = readonly [Policy, Decision];

export function doubtsAbout(tool: string, before: Side, after: Side): Doubt[] {
  return [...labelDoubts(tool, before, after), intentDoubt(before[1], after[1]), ...toolDoubts(tool, before[0], after)];
}

/** Calls are compared in a session that intends everything, with no grant or earlier answer. These tell in other sessions. */
function toolDoubts(tool: string, before: Policy, [after, { allow, confirm }]: Side): Doubt[] {
  const [was, is] = [before.definition(tool), after.definition(tool)];
  if (!was || !is) return [];
  const readingOf = ({ rewrite: _, ...reading }: ResourceDeclaration) => canonicalJson(reading);
  const undeclared = (was.resources ?? []).filter((each) => !is.resources?.map(readingOf).includes(readingOf(each)));
  const unneeded = was.capabilities.filter((capability) => !is.capabilities.includes(capability));
  const unmatched = (is.incidental ?? []).filter((each) => !was.incidental?.some((old) => liesWithin(each, old)));
  return [
    ...undeclared.map(({ kind, from }) => ({
      when: TRUE,
      reason: `It no longer reads the ${kind} in ${from} as it did, so it may pass an intent or a grant that held it back.`,
    })),
    ...unneeded.map((capability) => ({
      when: TRUE,
      reason: `It no longer needs ${capability}, so it may pass an intent that held it back.`,
    })),
    ...unmatched.map((pointer) => ({
      when: confirm,
      reason: `${pointer} is now incidental, so a yes to one call also covers calls that differ there.`,
    })),
    {
      when: after.isLocal(tool) && !before.isLocal(tool) ? allow : FALSE,
      reason: "A host may now decide it locally, where a close or a deny grant takes up to a lease to stop it.",
    },
  ];
}

/** A session that lacks a label escapes the rules that restrict it, and one that gains a label meets those that trust it. */
function labelDoubts(tool: string, ...sides: [Side, Side]): Doubt[] {
  const [after] = sides[1];
  return OutputLabel.options.flatMap((label) => {
    const [had = FALSE, has = FALSE] = sides.map(([policy, { truthOf }]) => {
      const outputs = (policy.definition(tool)?.output ?? []).map((output) =>
        typeof output === "string" ? { label: output, when: undefined } : output,
      );
      // A label whose condition is in doubt applies.
      return or(...outputs.filter((output) => output.label === label).map(({ when }) => not(truthOf(when).no)));
    });
    if (had === has) return [];
    const { restricts, permits } = usesOf(label, after);
    return [
      ...(restricts
        ? [
            {
              when: and(had, not(has)),
              reason: `It may no longer label its session ${label}, which rules read in later calls.`,
            },
          ]
        : []),
      ...(permits
        ? [{ when: and(has, not(had)), reason: `It may now label its session ${label}, which can loosen later calls.` }]
        : []),
    ];
  });
}

/** Whether a session's label can make a policy stricter, and whether it can make it looser. */
function usesOf(label: OutputLabel, { draft }: Policy): { restricts: boolean; permits: boolean } {
  const reading = (when: PolicyCondition | undefined) =>
    leavesOf(when).filter(({ leaf }) => leaf.influence?.includes(label));
  const rules = draft.policy.rules.filter(({ shadow }) => !shadow);
  const loosens = rules.flatMap(({ effect, when }) =>
    reading(when).map(({ isNegated }) => (effect === "allow") !== isNegated),
  );
  const leadsToLabels = draft.tools.some(({ output }) =>
    output?.some((each) => typeof each === "object" && reading(each.when).length > 0),
  );
  return {
    restricts: leadsToLabels || loosens.includes(false) || rules.some(({ approval }) => approval?.per_influence),
    permits: leadsToLabels || loosens.includes(true),
  };
}

function intentDoubt(was: Decision, is: Decision): Doubt {
  const ages = ({ says, isObserved }: Decision) =>
    says.flatMap(({ rule: { max_intent_age: age }, allow, confirm }) =>
      age && !isObserved ? { ms: milliseconds(age), when: or(allow, confirm) } : [],
    );
  const lifted = ages(was).map((old) =>
    and(
      old.when,
      not(
        or(
          ...ages(is)
            .filter(({ ms }) => ms <= old.ms)
            .map(({ when }) => when),
        ),
      ),
    ),
  );
  return { when: or(...lifted), reason: "It may now run under an older intent than max_intent_age allowed." };
}
