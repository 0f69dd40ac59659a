import type { Phase } from "../../schemas/actions.ts";
import { type Limit, type LimitName, limit, pastLimit } from "../../schemas/limits.ts";
import { CountersignError } from "../client/errors.ts";
import type { PolicyReport } from "./policy.ts";

/** The host's pipeline refused a side effect. `message` is safe to give to the model: it never names the resource. */
export class ActionDenied extends CountersignError {
  override name = "ActionDenied";
  declare readonly code: "action_denied";
  readonly action: string;
  readonly phase: Phase;
  /** Absent if no policy answered. */
  readonly policy: string | undefined;

  constructor(action: string, { phase, policy, reason }: Pick<PolicyReport, "phase" | "policy" | "reason">) {
    super("action_denied", `${action} was denied. ${reason}`);
    this.action = action;
    this.phase = phase;
    this.policy = policy;
  }
}

/** A side effect was granted, and then did not work. */
export class ExecutionFailed extends CountersignError {
  override name = "ExecutionFailed";
  declare readonly code: "execution_failed";
  /** Why, as a code of the action's domain, such as `not_found`. */
  readonly reason: string;

  constructor(reason: string, message: string, options?: { cause?: unknown }) {
    super("execution_failed", message, options);
    this.reason = reason;
  }
}

export class LimitExceeded extends CountersignError {
  override name = "LimitExceeded";
  declare readonly code: "limit_exceeded";
  readonly limit: Limit;

  /** @param what The subject of a sentence, such as "The file". */
  constructor(what: string, name: LimitName) {
    super("limit_exceeded", `${what} ${pastLimit(name)}.`);
    this.limit = limit(name);
  }
}

/** A path or a URL leads to another, and the tool asked not to follow it. */
export class Linked extends ExecutionFailed {
  override name = "Linked";
  readonly target: string;

  constructor(target: string) {
    super("linked", "It leads elsewhere.");
    this.target = target;
  }
}
