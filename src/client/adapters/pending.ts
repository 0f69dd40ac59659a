/** What an application is told of a call that waits for a person. */
import type { DecisionReason } from "../../../schemas/calls.ts";
import type { Challenge } from "../../../schemas/challenges.ts";
import type { ChallengeLink } from "../errors.ts";

/** A call, as the application is told of it. */
export interface ToolCall {
  /** The tool's published name. */
  tool: string;
  /** The framework's id for the call. */
  toolCallId: string;
}

type Requirement = Omit<Challenge["requirements"][number], "show">;

/** A call that waits for a person. It holds none of the call's values, and is plain JSON. */
export interface PendingCall extends ToolCall {
  challenge: ChallengeLink;
  /** Why it waits. */
  reasons: DecisionReason[];
  /** Who must answer, and how many have. Empty if the challenge could not be read. */
  requirements: Requirement[];
  /** A yes from the session's subject would count. */
  needsSubject: boolean;
  /** The subject's yes would not be enough. */
  needsOthers: boolean;
}

/** @param reasons The decision's. Without them, each requirement gives one. */
export function pendingOf(
  call: ToolCall,
  challenge: ChallengeLink,
  reasons: DecisionReason[] | undefined,
  asked: Challenge["requirements"],
): PendingCall {
  const requirements = asked.map(({ show: _, ...requirement }) => requirement);
  const unmet = requirements.filter(({ have, need }) => have < need);
  return {
    ...call,
    challenge,
    reasons: reasons ?? asked.map(({ rule, message }) => ({ code: "confirmation_required", rule, message })),
    requirements,
    needsSubject: unmet.some(admitsSubject),
    needsOthers: !unmet.every(admitsSubject),
  };
}

function admitsSubject({ from, need }: Requirement): boolean {
  return from === "subject" || (from === undefined && need === 1);
}
