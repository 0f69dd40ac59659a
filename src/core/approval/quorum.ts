/** Whose answer counts toward which requirement. */
import type { RecordedResponse, Requirement } from "../../../schemas/challenges.ts";
import type { PasskeyEnvelope } from "../../../schemas/passkeys.ts";

/** A person who answers, as their credential establishes them. */
export interface Responder {
  readonly id: string;
  readonly groups: readonly string[];
  /** A relay or a webhook only vouches for the person. They hold no approver key of their own. */
  readonly relayed: boolean;
  /** Their approver key's registered public key, or that of the passkey with which they sign this answer. */
  readonly publicKey?: string | undefined;
  readonly passkey?: PasskeyEnvelope | undefined;
  /** They signed in at a provider, and so can enrol a passkey if they have none. */
  readonly isSignedIn?: boolean | undefined;
}

/** The part of a challenge that says who may answer it. */
export interface Ballot {
  readonly subject: string;
  readonly requirements: readonly Requirement[];
  readonly responses: readonly RecordedResponse[];
}

/** Whether a requirement is one that its subject cannot meet for themselves. */
export function isQuorum({ need, from }: Pick<Requirement, "need" | "from">): boolean {
  return need > 1 || typeof from === "object";
}

function qualifies(responder: Responder, requirement: Requirement, subject: string): boolean {
  const { from, signed } = requirement;
  const isSubject = responder.id === subject;
  if (signed && responder.publicKey === undefined && !responder.isSignedIn) return false;
  if (from === "subject") return isSubject;
  if (!isQuorum(requirement)) return isSubject || !responder.relayed;
  return !isSubject && (from ? from.groups.some((group) => responder.groups.includes(group)) : !responder.relayed);
}

/** The indexes of the requirements that a person qualifies for, given a signature where one is needed. */
export function qualifiedFor(responder: Responder, { requirements, subject }: Ballot): number[] {
  return requirements.flatMap((requirement, index) => (qualifies(responder, requirement, subject) ? index : []));
}

function approvalsOf({ responses }: Pick<Ballot, "responses">, requirement: number): RecordedResponse[] {
  return responses.filter(({ verdict, meets }) => verdict === "approve" && meets.includes(requirement));
}

export function countFor(ballot: Pick<Ballot, "responses">, requirement: number): number {
  return approvalsOf(ballot, requirement).length;
}

/** The requirements that this person's yes would still advance. One person, or one public key, counts once. */
export function openTo(responder: Responder, ballot: Ballot): number[] {
  const isSame = ({ approver, public_key: key }: RecordedResponse) =>
    approver === responder.id || (key !== undefined && key === responder.publicKey);
  return qualifiedFor(responder, ballot).filter((index) => {
    const approvals = approvalsOf(ballot, index);
    return approvals.length < (ballot.requirements[index]?.need ?? 0) && !approvals.some(isSame);
  });
}

export function isMet(ballot: Ballot): boolean {
  return ballot.requirements.every(({ need }, index) => countFor(ballot, index) >= need);
}
