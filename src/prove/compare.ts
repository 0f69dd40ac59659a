/** Whether a new policy treats any call to a tool more loosely than an old one did. */
import type { PolicyCondition } from "../../schemas/policy.ts";
import { milliseconds } from "../../schemas/primitives.ts";
import { OutputLabel } from "../../schemas/vocabulary.ts";
import { liesWithin } from "../core/approval/changes.ts";
import { type Demand, WEAKENING_TEXT, weakenings } from "../core/approval/demands.ts";
import { coversName } from "../core/authority/scope.ts";
import { UNREGISTERED } from "../core/registry/unregistered.ts";
import { outcomeText, type Rehearsed } from "../core/rehearsal.ts";
import { canonicalJson } from "../lang/json/write.ts";
import { UnknownCall } from "./call/call.ts";
import { type Decision, decide } from "./decision.ts";
import { unregisteredName } from "./invariants.ts";
import { leavesOf, type Policy } from "./policy.ts";
import { OUT_OF_TIME, PROVED, search, type Verdict } from "./search.ts";
import { Model } from "./smt/model.ts";
import type { Solver } from "./smt/solver.ts";
import { and, FALSE, not, or, type Term } from "./smt/terms.ts";

const STRICTNESS = { allow: 0, confirm: 1, deny: 2 } as const;

/** The tools of either policy. If the new one lets through names that are not registered, one more stands for those. */
export function toolsToCompare(before: Policy, after: Policy): string[] {
  const names = [...new Set([before, after].flatMap(({ draft }) => draft.tools.map(({ name }) => name)))].sort();
  return after.release.policy.observesAll ? [...names, UNREGISTERED] : names;
}

/** Whether nothing that bears on a tool's calls differs. That takes no solver. */
export function isUnchanged(before: Policy, after: Policy, tool: string): boolean {
  return bearingOn(before, tool) === bearingOn(after, tool);
}

export async function compareTool(solver: Solver, before: Policy, after: Policy, tool: string): Promise<Verdict> {
  if (isUnchanged(before, after, tool) || !after.definition(tool)) return PROVED;
  const call =
    tool === UNREGISTERED ? new UnknownCall(unregisteredName("*", before, after), false) : new UnknownCall(tool);
  const [was, is] = [decide(call, before), decide(call, after)];
  const goal = or(
    and(was.deny, not(is.deny)),
    and(was.confirm, is.allow),
    and(was.confirm, is.confirm, demandsLess(was, is)),
  );
  const doubts = [...labelDoubts(call.tool, [before, was], [after, is]), intentDoubt(was, is)].map(
    ({ when, reason }) => ({ when: call.formula.watch(and(when, not(is.deny))), reason }),
  );

  const ask = solver.about(call.formula);
  const verdict = await search(
    solver,
    { call, goal, confirm: (line) => loosening(before.decide(line), after.decide(line)) },
    ask,
  );
  if (verdict !== PROVED) return verdict;
  const model = await ask(or(...doubts.map(({ when }) => when)));
  if (!(model instanceof Model)) return model === "impossible" ? PROVED : OUT_OF_TIME;
  return {
    status: "unknown",
    reason: doubts.flatMap(({ when, reason }) => (model.holds(when) ? reason : [])).join(" "),
  };
}

function loosening(was: Rehearsed, is: Rehearsed): string | undefined {
  if (STRICTNESS[is.outcome] < STRICTNESS[was.outcome])
    return `This call got ${outcomeText(was)}, and now gets ${outcomeText(is)}.`;
  const ways = was.outcome === "confirm" && is.outcome === "confirm" ? weakenings(was.demands, is.demands) : [];
  return ways.length > 0
    ? `This call's approval is weaker: ${ways.map((way) => WEAKENING_TEXT[way]).join(", ")}.`
    : undefined;
}

/** Whether one demand is all that another is, as to who approves and how. */
export function isAsStrong(demand: Demand, other: Demand): boolean {
  const terms = (each: Demand) => [{ ...each, show: undefined, editable: undefined }];
  return weakenings(terms(other), terms(demand)).length === 0;
}

/** Where `weakenings` finds something. What is shown and what is editable are of all the demands together. */
function demandsLess(was: Decision, is: Decision): Term {
  const some = ({ demands }: Decision, test: (demand: Demand) => boolean | undefined) =>
    or(...demands.filter(({ demand }) => test(demand)).map(({ when }) => when));
  const unmet = was.demands.map(({ demand: old, when }) => {
    const unshown = (old.show ?? []).map((label) => not(some(is, ({ show }) => show?.includes(label))));
    return and(when, or(not(some(is, (demand) => isAsStrong(demand, old))), ...unshown));
  });
  const opened = is.demands.flatMap(({ demand, when }) =>
    (demand.editable ?? []).map((pointer) =>
      and(when, not(some(was, ({ editable }) => editable?.some((old) => liesWithin(pointer, old))))),
    ),
  );
  return or(...unmet, ...opened);
}

/** A way in which a call that runs may be looser, and that no single call can show. */
interface Doubt {
  readonly when: Term;
  readonly reason: string;
}

/** A session that lacks a label escapes the rules that restrict it, and one that gains a label meets those that trust it. */
function labelDoubts(tool: string, ...sides: [[Policy, Decision], [Policy, Decision]]): Doubt[] {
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

/** All that the decision on a call to a tool depends on, with the values of the constants that it reads. */
function bearingOn(policy: Policy, tool: string): string {
  const definition = policy.definition(tool);
  if (!definition) return "";
  const { version: _, digest, title, description, display, secret, lifecycle, ...deciding } = definition;
  const { ceiling, modes, observed } = policy.release.policy;
  const rules = policy.rulesAbout(tool).map(({ tools, message, ...rule }) => rule);
  const conditions = [...rules, ...(definition.output ?? [])].map((each) =>
    typeof each === "object" ? each.when : undefined,
  );
  const leaves = conditions.flatMap((when) => leavesOf(when)).map(({ leaf }) => leaf);
  const counters = policy.counters.filter(
    ({ id, tools }) => coversName(tools, tool) || leaves.some(({ counter }) => counter?.id === id),
  );
  const sources = [
    ...leaves.flatMap(({ expr, counter }) => [expr, counter?.key]),
    ...counters.flatMap(({ amount, key }) => [amount, key]),
    ...rules.flatMap(({ approval }) => Object.values(approval?.show ?? {})),
  ];
  const expressions = sources.flatMap((source) => (typeof source === "string" ? policy.expressions.keyOf(source) : []));
  return canonicalJson({
    deciding,
    rules,
    counters,
    expressions,
    ceiling,
    modes,
    isObserved: coversName(observed, tool),
  });
}
