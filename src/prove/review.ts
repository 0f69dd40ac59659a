/** What a policy's author probably did not mean: rules that change no decision, and calls that end in an error. */
import type { Invariant } from "../../schemas/invariants.ts";
import type { PolicyRule } from "../../schemas/policy.ts";
import { coversName } from "../core/authority/scope.ts";
import { type Line, UnknownCall } from "./call/call.ts";
import { isAsStrong } from "./compare.ts";
import { type Decision, decide, type Say } from "./decision.ts";
import { callsUnder } from "./invariants.ts";
import type { Policy } from "./policy.ts";
import { search } from "./search.ts";
import { Model } from "./smt/model.ts";
import type { Solver } from "./smt/solver.ts";
import { and, count, equal, FALSE, not, or, type Term, TRUE } from "./smt/terms.ts";

/** A warning is worth less waiting than a proof. One that takes longer is not given. */
const SHARE_OF_LIMIT = 0.2;

export interface Remark {
  readonly code: "never_decides" | "ends_in_error" | "empty_invariant";
  readonly message: string;
  readonly rule?: string | undefined;
  readonly invariant?: string;
  readonly call?: Line;
}

/** Those of `rules` that could each be removed with no change to any decision. One that is in doubt is not named. */
export async function findIdleRules(solver: Solver, policy: Policy, rules: readonly PolicyRule[]): Promise<Remark[]> {
  const idle = new Set(rules.filter(({ shadow }) => !shadow));
  for (const { name } of policy.draft.tools) {
    if (![...idle].some(({ tools = "*" }) => coversName(tools, name))) continue;
    const call = new UnknownCall(name);
    const decision = decide(call, policy);
    const decides = decidingIn(call, decision);
    let open = decision.says
      .filter(({ rule }) => idle.has(rule))
      .map((say) => ({ rule: say.rule, when: call.formula.watch(decides(say)) }));
    const ask = solver.about(call.formula, SHARE_OF_LIMIT);
    while (open.length > 0) {
      const model = await ask(or(...open.map(({ when }) => when)));
      if (model === "impossible") break;
      for (const { rule, when } of open) if (!(model instanceof Model) || model.holds(when)) idle.delete(rule);
      open = open.filter(({ rule }) => idle.has(rule));
    }
  }
  return Array.from(idle, ({ id }) => ({
    code: "never_decides",
    rule: id,
    message: `The rule ${id} can never decide: without it, every call would be decided as it is.`,
  }));
}

/** Gives the test of whether a call would be decided otherwise without a rule, were the policy enforced. */
function decidingIn({ formula }: UnknownCall, { says, demands, reachesRules }: Decision): (say: Say) => Term {
  const [allowing, denying] = (["allow", "deny"] as const).map((outcome) =>
    formula.define(count(says.map((say) => say[outcome])), "Int"),
  ) as [Term, Term];
  const isAllowed = and(not(equal(allowing, 0)), equal(denying, 0));
  return ({ rule, allow, confirm, deny }) => {
    const { max_intent_age, approval: { ttl, show, editable } = {} } = rule;
    const own = demands.find(({ demand }) => demand.rule === rule.id);
    const stronger = demands.filter((other) => own && other !== own && isAsStrong(other.demand, own.demand));
    const isNeeded = ttl || show || editable ? TRUE : not(or(...stronger.map(({ when }) => when)));
    return and(
      reachesRules,
      or(
        and(deny, equal(denying, 1), not(equal(allowing, 0))),
        and(isAllowed, allow, equal(allowing, 1)),
        and(isAllowed, own?.when ?? FALSE, isNeeded),
        and(isAllowed, max_intent_age ? or(allow, confirm) : FALSE),
      ),
    );
  };
}

/** For each rule and counter that fails on a well-formed call to one of these tools, one such call. */
export async function findErrors(solver: Solver, policy: Policy, tools: readonly string[]): Promise<Remark[]> {
  const remarks: Remark[] = [];
  for (const tool of tools) {
    for (let isDone = false; !isDone; ) {
      const call = new UnknownCall(tool);
      const { says, reachesRules, cannotCharge } = decide(call, policy);
      // What is said of a counter names no rule, so it is said once for each tool.
      const isNew = (rule: string | undefined) =>
        !remarks.some((each) => each.rule === rule && (rule || each.call?.tool === tool));
      const fails = or(...says.filter(({ rule }) => isNew(rule.id)).map((say) => say.fails));
      const isDenied = or(not(or(...says.map(({ allow }) => allow))), ...says.map((say) => and(say.fails, say.deny)));
      const errorOf = (line: Line) =>
        policy.decide(line).reasons.find(({ code, rule }) => isNew(rule) && isError(code, rule));
      const verdict = await search(
        solver,
        {
          call,
          goal: or(and(reachesRules, fails, isDenied), isNew(undefined) ? cannotCharge : FALSE),
          confirm: (line) => errorOf(line)?.message,
        },
        solver.about(call.formula, SHARE_OF_LIMIT),
      );
      if (verdict.status !== "refuted") isDone = true;
      else
        remarks.push({
          code: "ends_in_error",
          rule: errorOf(verdict.call)?.rule,
          message: `A call to ${tool} ends in an error. ${verdict.reason}`,
          call: verdict.call,
        });
    }
  }
  return remarks;
}

/** With no rule, `facts_required` is mostly what a `factsSchema` says, and is meant. */
function isError(code: string, rule: string | undefined): boolean {
  return code === "evaluation_error" || (code === "facts_required" && rule !== undefined);
}

/** An invariant is proved of no call as easily as of all. */
export async function findEmptiness(solver: Solver, policy: Policy, invariant: Invariant): Promise<Remark[]> {
  for (const call of invariant.when ? callsUnder(policy, invariant) : []) {
    const { isWellFormed, truthOf } = decide(call, policy.definition(call.tool) ? policy : policy.unretired);
    const goal = and(isWellFormed, truthOf(invariant.when).yes);
    if ((await solver.about(call.formula, SHARE_OF_LIMIT)(goal)) !== "impossible") return [];
  }
  const message = `The invariant ${invariant.id} is about no call: its condition is never true of one that fits the tool's schemas.`;
  return invariant.when ? [{ code: "empty_invariant", invariant: invariant.id, message }] : [];
}
