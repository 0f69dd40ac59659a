import type { Decision, DecisionReason, ReasonCode } from "../../schemas/calls.ts";
import type { Edit } from "../../schemas/edits.ts";
import type { Problem, ProblemCode } from "../../schemas/problems.ts";

/** What only a tool host can see. */
type HostErrorCode =
  | "action_denied"
  | "invalid_grant" // A backend was given no valid grant.
  | "no_backend" // The host was given none for this facade.
  | "call_ended" // A facade was used after its tool had returned.
  | "withheld" // The tool ran, and its result may not leave.
  | "limit_exceeded"
  | "execution_failed"
  | "missing_dependency";

/** The service's own codes, and those for what only a client can see. */
export type ErrorCode =
  | ProblemCode
  | ReasonCode
  | HostErrorCode
  | "approval_pending"
  | "tools_removed"
  | "unreachable"
  | "timeout"
  | "unexpected_response";

/** How a decision names the challenge that it opened. The link grants nothing, so the model may see it. */
export type ChallengeLink = NonNullable<Decision["challenge"]>;

/** The base of every error that the client makes. Branch on `code`; `message` is for people. */
export class CountersignError extends Error {
  override name = "CountersignError";
  declare readonly code: ErrorCode;
  /** The HTTP status, if the error is a response. */
  declare readonly status: number | undefined;
  /** The seconds for which the response asks to be left alone. */
  declare readonly retryAfter: number | undefined;

  constructor(code: ErrorCode, message: string, options?: { status?: number; retryAfter?: number; cause?: unknown }) {
    super(message, options);
    this.code = code;
    this.status = options?.status;
    this.retryAfter = options?.retryAfter;
  }
}

/** The service refused a request, and said why in an RFC 9457 problem. */
export class Refused extends CountersignError {
  override name = "Refused";
  declare readonly code: ProblemCode;
  declare readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.code, problem.detail, { status: problem.status, retryAfter: problem.retry_after });
    this.problem = problem;
  }
}

/**
 * A call was denied, by the service or by a person. `code` is its first reason's, and `message` is safe to give to the
 * model as the tool's result.
 */
export class Denied extends CountersignError {
  override name = "Denied";
  declare readonly code: ReasonCode;
  declare readonly reasons: readonly DecisionReason[];
  /** The service's last decision on the call: a `confirm`, if its challenge ended without a yes. */
  declare readonly decision: Decision;
  /** What the person who rejected the call would let run instead. */
  declare readonly edit: Edit | undefined;

  constructor(
    decision: Decision,
    reasons: readonly DecisionReason[] = decision.reasons,
    edit: Edit | undefined = decision.edit,
  ) {
    super(
      reasons.find(({ code }) => code !== "tool_deprecated")?.code ?? "no_matching_rule",
      reasons.map(({ message }) => message).join(" "),
    );
    this.reasons = reasons;
    this.decision = decision;
    this.edit = edit;
  }
}

/**
 * The wait for a person ended before they answered. The challenge stays open, and any process can take the call up.
 *
 * @example
 * const session = await countersign.session(pending.sessionId);
 * await session.run(tool, args, { callId: pending.callId }, execute);
 */
export class ApprovalPending extends CountersignError {
  override name = "ApprovalPending";
  declare readonly code: "approval_pending";
  declare readonly sessionId: string;
  declare readonly callId: string;
  declare readonly challenge: ChallengeLink;

  constructor(sessionId: string, callId: string, challenge: ChallengeLink) {
    super("approval_pending", `The call is waiting for approval at ${challenge.url}`);
    this.sessionId = sessionId;
    this.callId = callId;
    this.challenge = challenge;
  }
}
