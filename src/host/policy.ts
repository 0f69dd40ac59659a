/** Policies, the pipeline that asks them, and the inbound ones that hold each of a call's actions to what it may do. */
import type { Classification, Phase } from "../../schemas/actions.ts";
import type { ReceiptScope } from "../../schemas/calls.ts";
import { isSlug } from "../../schemas/primitives.ts";
import type { Workspace } from "../../schemas/resources.ts";
import { readResource } from "../core/resources/derive.ts";
import { rootOf, type Style, styleOf } from "../core/resources/kinds/path.ts";
import { compileScope } from "../core/resources/match.ts";
import { patternFault } from "../core/resources/patterns.ts";
import { type DerivedResource, withoutOperands } from "../core/resources/resource.ts";
import { type Action, exceeds, highest } from "./action.ts";

/** What a policy may know about the call that an action is part of. */
export interface PolicyContext {
  readonly tool: string;
  readonly subject: string;
  /** The host's root, in its canonical form, and how its paths are spelt. */
  readonly workspace: Workspace;
  /** The call's envelope. */
  readonly capabilities: readonly string[];
  /** The most that the call has met so far. */
  readonly classification: Classification;
}

/** One policy's answer. */
export interface PolicyGrant {
  readonly decision: "allow" | "deny" | "abstain";
  /** For people, and for the model if it denies. It must not quote the resource, which can be a link's target. */
  readonly reason: string;
  /** What was tested, for the debug log: `path within root`. */
  readonly predicate: string;
  /** Raises the classification of what the action yields, whoever allows it. */
  readonly classification?: Classification | undefined;
}

/**
 * Decides side effects. An `inbound` policy comes first and can only deny, the first `typed` one that allows or denies is
 * final, and an `outbound` one is asked only if none did.
 *
 * @example
 * const officeHours: Policy = {
 *   name: "office-hours",
 *   phase: "inbound",
 *   evaluate: () => (isOpen() ? abstain("It is open.", "isOpen()") : deny("The office is closed.", "isOpen()")),
 * };
 */
export interface Policy<A extends Action = Action> {
  /** Letters, digits, dots, dashes and underscores. The audit log keeps it. */
  readonly name: string;
  /** `typed`, if absent. */
  readonly phase?: Exclude<Phase, "default">;
  /** The actions that it is asked about. A typed policy must name them. Any other is otherwise asked about all. */
  readonly actions?: readonly A["name"][];
  /** A throw, or anything but an answer, denies. */
  evaluate(action: A, context: PolicyContext): PolicyGrant | PromiseLike<PolicyGrant>;
}

export function allow(reason: string, predicate: string): PolicyGrant {
  return { decision: "allow", reason, predicate };
}

export function deny(reason: string, predicate: string): PolicyGrant {
  return { decision: "deny", reason, predicate };
}

export function abstain(reason: string, predicate: string): PolicyGrant {
  return { decision: "abstain", reason, predicate };
}

/** A malformed pattern would silently match nothing, so a policy refuses it when it is made. */
export function expectPatterns(kind: string, patterns: readonly string[]): void {
  for (const pattern of patterns) {
    const fault = patternFault(kind, pattern);
    if (fault) throw new TypeError(`The pattern ${JSON.stringify(pattern)} ${fault}.`);
  }
}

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

/** The capabilities that a call gets, or those that it asked for and why it gets none. */
export type Narrowed = { readonly capabilities: readonly string[] } & (
  | { readonly outcome: "allow" }
  | { readonly outcome: "deny"; readonly reason: string }
);

/** The parent's ∩ the definition's ∩ the override. An override beyond the parent's is refused, and not trimmed. */
export function narrow(
  declared: readonly string[],
  parent: readonly string[] | undefined,
  override: readonly string[] | undefined,
): Narrowed {
  const beyond = override?.find((capability) => parent?.includes(capability) === false);
  if (override && beyond !== undefined) {
    const reason = `The enclosing call does not have the capability ${beyond}.`;
    return { outcome: "deny", capabilities: override, reason };
  }
  const capabilities = declared.filter((each) => [parent, override].every((bound) => bound?.includes(each) ?? true));
  if (capabilities.length > 0) return { outcome: "allow", capabilities };
  const reason = `This call would have none of its tool's capabilities: ${declared.join(", ")}.`;
  return { outcome: "deny", capabilities: declared, reason };
}

const IN_ENVELOPE = abstain("The call has its capabilities.", "capabilities within the envelope");

export const capabilityEnvelope: Policy = {
  name: "capability-envelope",
  phase: "inbound",
  evaluate({ capabilities: needed }, { capabilities: held }) {
    const missing = needed.find((capability) => !held.includes(capability));
    if (missing === undefined) return IN_ENVELOPE;
    return deny(`This call does not have the capability ${missing}.`, IN_ENVELOPE.predicate);
  },
};

const IN_SCOPE = abstain("The session's scope covers it.", "resource within each scope");

/** The intent, the delegations and the ceilings, with the matchers that the service uses on a call's own resources. */
export function sessionScope({ resources: scopes, workspace }: ReceiptScope): Policy {
  const tests = scopes.map((scope) => compileScope(scope, workspace));
  const [root, style] = [rootOf(workspace), styleOf(workspace)];
  return {
    name: "session-scope",
    phase: "inbound",
    evaluate({ resource }) {
      if (tests.length === 0) return IN_SCOPE;
      const outside = derive(resource, root, style).find((each) => !tests.every((covers) => covers(each)));
      if (!outside) return IN_SCOPE;
      return deny(`The ${outside.kind} that it touches is outside the session's scope.`, IN_SCOPE.predicate);
    },
  };
}

const WITHIN_LIMIT = abstain("The call's result may leave.", "classification within the caller's limit");
const PAST_LIMIT = deny("This call has met data that may not leave it.", WITHIN_LIMIT.predicate);

/** A call whose result will be withheld must not get that data out by a file or a request instead. */
export function classificationLimit(limit: Classification): Policy[] {
  const evaluate: Policy["evaluate"] = (_, { classification }) =>
    exceeds(classification, limit) ? PAST_LIMIT : WITHIN_LIMIT;
  return limit === "sensitive" ? [] : [{ name: "classification-limit", phase: "inbound", evaluate }];
}

/** An action's resource as the service would read it from an argument. What cannot be read is opaque. */
export function derive({ kind, value }: Action["resource"], root?: string, style: Style = "posix"): DerivedResource[] {
  const read = [...readResource({ kind }, value, root, style)];
  return kind === "command" ? withoutOperands(read) : read;
}
