/** Whether a new policy treats any call to a tool more loosely than an old one did. */
import { liesWithin } from "../core/approval/changes.ts";
import { admitsRelayed, type Demand, WEAKENING_TEXT, weakenings } from "../core/approval/demands.ts";
import { coversName } from "../core/authority/scope.ts";
import { UNREGISTERED } from "../core/registry/unregistered.ts";
import { outcomeText, type Rehearsed } from "../core/rehearsal.ts";
import { canonicalJson } from "../lang/json/write.ts";
import { UnknownCall } from "./call/call.ts";
import { type Decision, decide } from "./decision.ts";
import { doubtsAbout } from "./doubts.ts";
import { unregisteredName } from "./invariants.ts";
import { leavesOf, type Policy } from "./policy.ts";
import { OUT_OF_TIME, PROVED, search, type Verdict } from "./search.ts";
import { Model } from "./smt/model.ts";
import type { Solver } from "./smt/solver.ts";
import { and, not, or, type Term } from "./smt/terms.ts";

const STRICTNESS = { allow: 0, confirm: 1, deny: 2 } as const;
const BY_RELAY = "A group's members need no approver key: a relay or a webhook may answer for them.";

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
  const doubts = doubtsAbout(call.tool, [before, was], [after, is]).map(({ when, reason }) => ({
    when: call.formula.watch(and(when, not(is.deny))),
    reason,
  }));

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
  if (ways.length === 0) return undefined;
  // Naming a group looks stricter than asking any approver, so say why it is not.
  const isByRelay = ways.includes("other_audience") && was.demands.every(({ from }) => !from);
  const why = isByRelay && is.demands.some(admitsRelayed) ? ` ${BY_RELAY}` : "";
  return `This call's approval is weaker: ${ways.map((way) => WEAKENING_TEXT[way]).join(", ")}.${why}`;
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
    isLocal: policy.isLocal(tool),
  });
}
