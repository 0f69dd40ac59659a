import type { Classification, Phase } from "../../schemas/actions.ts";
import type { Workspace } from "../../schemas/resources.ts";
import { patternFault } from "../core/resources/patterns.ts";
import type { Action } from "./action.ts";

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
