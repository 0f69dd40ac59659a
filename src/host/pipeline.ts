import type { Classification, Phase } from "../../schemas/actions.ts";
import { isSlug } from "../../schemas/primitives.ts";
import type { Action } from "./action.ts";
import { highest } from "./classification.ts";
import { deny, type Policy, type PolicyContext, type PolicyGrant } from "./policy.ts";

/** What the pipeline made of an action. */
export interface PolicyReport {
  readonly allowed: boolean;
  readonly phase: Phase;
  readonly policy?: string | undefined;
  readonly reason: string;
  readonly classification: Classification;
}

/** Hears each answer on the way. `error` is what the policy threw. */
export type PolicyListener = (policy: Policy, answer: PolicyGrant, error?: unknown) => void;

const PHASES = ["inbound", "typed", "outbound"] as const;
const DECISIONS = ["allow", "deny", "abstain"];
const FAILED = deny("A policy failed.", "the policy answers");

export function phaseOf({ phase = "typed" }: Policy): Phase {
  return phase;
}

/** Puts policies in the order of their phases, and keeps the order within each. */
export function inOrder(policies: readonly Policy[]): Policy[] {
  for (const { name, phase = "typed", actions } of policies) {
    if (!isSlug(name)) throw new TypeError("A policy's name must be letters, digits, dots, dashes or underscores.");
    if (!PHASES.includes(phase)) throw new TypeError(`The phase of ${name} must be inbound, typed or outbound.`);
    if (phase === "typed" && !actions) throw new TypeError(`The typed policy ${name} must name its actions.`);
  }
  return PHASES.flatMap((phase) => policies.filter((policy) => phaseOf(policy) === phase));
}

/** Asks policies that are `inOrder` until one decides. If none does, the action is denied. */
export async function decide(
  policies: readonly Policy[],
  action: Action,
  context: PolicyContext,
  listener: PolicyListener | undefined,
): Promise<PolicyReport> {
  let classification = highest("public", action.classification);
  for (const policy of policies) {
    if (policy.actions && !policy.actions.includes(action.name)) continue;
    let answer = FAILED;
    let failure: unknown;
    try {
      const pending = policy.evaluate(action, context);
      // Most policies answer at once, and an await would cost more than their answer.
      const given = "then" in pending ? await pending : pending;
      if (DECISIONS.includes(given.decision)) answer = given;
    } catch (error) {
      failure = error;
    }
    listener?.(policy, answer, failure);
    classification = highest(classification, answer.classification);

    const phase = phaseOf(policy);
    const allowed = answer.decision === "allow" && phase !== "inbound";
    if (allowed || answer.decision === "deny") {
      return { allowed, phase, policy: policy.name, reason: answer.reason, classification };
    }
  }
  return { allowed: false, phase: "default", reason: "No policy allows it.", classification };
}
