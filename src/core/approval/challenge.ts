import type {
  Challenge,
  ChallengeStatus,
  ChallengeTerms,
  Offer,
  RecordedResponse,
} from "../../../schemas/challenges.ts";
import type { DisplayHint } from "../../../schemas/display.ts";
import type { Edit } from "../../../schemas/edits.ts";
import type { ChallengeID, GrantID } from "../../../schemas/ids.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { parseStored } from "../../lang/json/parse.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { BoundaryError, type HostCapabilityBoundary, type Sealed, stage } from "../boundary.ts";
import { digestJson } from "../digest.ts";
import { expectDecision, type PolicyDecision } from "../policy/decision.ts";
import { answerDigestOf, type BoundCall } from "../policy/residual.ts";
import { logResources, showResources } from "../resources/resource.ts";
import type { Uncovered } from "./coverage.ts";
import type { EditableCall, StoredEdit } from "./edit.ts";
import { type Offered, offeredFor } from "./offers.ts";
import { type Ballot, countFor } from "./quorum.ts";

/** The part of a challenge that is erased when it ends. Its resources then fall back to what the log has of them. */
export type ErasableTerms = Pick<ChallengeTerms, "arguments" | "nonce" | "resources">;

/** Erasable terms with the arguments as their text, which takes a fraction of the memory. */
export type ErasableText = Omit<ErasableTerms, "arguments"> & { readonly argumentsJson: string };

/** The part that stays, as plain data. */
export interface ChallengeRecord extends Offered {
  readonly terms: Omit<ChallengeTerms, "arguments" | "nonce">;
  readonly digest: string;
  readonly status: ChallengeStatus;
  readonly responses: readonly RecordedResponse[];
  readonly incidental?: readonly string[] | undefined;
  readonly display?: readonly DisplayHint[] | undefined;
  /** For a grant that remembers the answer: what it is bound to. Then the grant itself. */
  readonly definition: string;
  readonly fingerprint: string;
  readonly grant?: GrantID | undefined;
  /** Present if a rule lets calls to its tool be edited. Then the edit itself, if that is how it was rejected. */
  readonly editable?: EditableCall | undefined;
  readonly edit?: StoredEdit | undefined;
}

/** An expiring request for a person's yes to one exact call. */
export type ApprovalChallenge = Sealed<"ApprovalChallenge", ChallengeRecord>;

const challenges = stage<ApprovalChallenge>("ApprovalChallenge");
export const expectChallenge = challenges.expect;

export type ChallengeEnd = Extract<ChallengeStatus, "used" | "expired" | "cancelled">;
export type CancelReason = "superseded" | "session_ended" | "restored";

interface ChallengeOpening {
  readonly id: ChallengeID;
  readonly tenant: string;
  readonly nonce: string;
  readonly fingerprint: string;
  readonly editable?: EditableCall | undefined;
  readonly uncovered?: Uncovered;
  readonly now: number;
}

export function openChallenge(
  boundary: HostCapabilityBoundary,
  decision: PolicyDecision,
  { id, tenant, nonce, fingerprint, editable, uncovered = { asked: [], all: [] }, now }: ChallengeOpening,
): { challenge: ApprovalChallenge; erasable: ErasableText } {
  expectDecision(boundary, decision);
  const { call, display } = decision.residual;
  if (!decision.requirements || !display) throw new BoundaryError("This decision asks nobody for confirmation.");

  const { argumentsJson } = display;
  const resources = showResources(call.resources);
  const terms: ChallengeRecord["terms"] = {
    v: 1,
    id,
    tenant,
    subject: call.subject,
    session_id: call.session,
    delegation_id: call.delegation,
    parent: call.parent,
    tool: call.tool,
    cwd: call.cwd,
    resources: logResources(call.resources),
    capabilities: [...call.capabilities],
    risk: display.risk,
    requirements: [...decision.requirements],
    request_digest: answerDigestOf(call),
    created_at: timestamp(now),
    expires_at: timestamp(Math.min(now + (decision.challengeTtlMs ?? 0), latestEnd(decision))),
  };
  const whole = { ...terms, arguments: parseStored(argumentsJson), nonce, resources };
  const digest = digestJson(whole);
  return {
    challenge: challenges.seal(boundary, {
      terms,
      digest,
      status: "pending",
      responses: [],
      incidental: display.incidental,
      display: display.hints,
      definition: call.definition,
      fingerprint,
      editable,
      ...offeredFor(call, uncovered),
    }),
    erasable: { argumentsJson, nonce, resources },
  };
}

/** A challenge is long if its rules give it more than the default time. */
function isLong({ challengeTtlMs = 0 }: PolicyDecision): boolean {
  return challengeTtlMs > milliseconds(DEFAULTS.challenge_ttl);
}

function latestEnd(decision: PolicyDecision): number {
  const { notAfter, extendsUntil = notAfter } = decision.residual;
  return isLong(decision) ? extendsUntil : notAfter;
}

/** Whether the end of its session or delegation gave a long challenge less time than its rules do. */
export function isCutShort(challenge: ChallengeRecord, decision: PolicyDecision): boolean {
  const given = expiryOf(challenge) - Date.parse(challenge.terms.created_at);
  return isLong(decision) && given < (decision.challengeTtlMs ?? 0) && expiryOf(challenge) === latestEnd(decision);
}

/** Takes back a challenge from the ledger's own storage. */
export function restoreChallenge(boundary: HostCapabilityBoundary, record: ChallengeRecord): ApprovalChallenge {
  if (record.terms.v !== 1) throw new Error("This challenge was written in a format that this version cannot read.");
  return challenges.seal(boundary, { ...record });
}

/** Whether a challenge can still lead to a call: it awaits an answer, or has a yes that is not yet spent. */
export function isOpen({ status }: Pick<ChallengeRecord, "status">): boolean {
  return status === "pending" || status === "approved";
}

export function expiryOf({ terms }: ChallengeRecord): number {
  return Date.parse(terms.expires_at);
}

/** A challenge belongs to one session, delegation and parent. */
export function belongsTo(terms: ChallengeRecord["terms"], call: BoundCall): boolean {
  return terms.session_id === call.session && terms.delegation_id === call.delegation && terms.parent === call.parent;
}

/** Whether a challenge put to its approver the very question that this decision raises. */
export function asksTheSame({ terms }: ChallengeRecord, { residual: { call }, requirements }: PolicyDecision): boolean {
  return (
    belongsTo(terms, call) &&
    terms.request_digest === answerDigestOf(call) &&
    canonicalJson([terms.capabilities, terms.requirements]) === canonicalJson([call.capabilities, requirements ?? []])
  );
}

/** Whether a challenge holds an unspent, unexpired yes to this decision's question. */
export function approves(
  boundary: HostCapabilityBoundary,
  challenge: ApprovalChallenge,
  decision: PolicyDecision,
  now: number,
): boolean {
  challenges.expect(boundary, challenge);
  return challenge.status === "approved" && now < expiryOf(challenge) && asksTheSame(challenge, decision);
}

/** The fields by which every event about a challenge can be found. */
export function aboutChallenge({ terms }: ChallengeRecord) {
  return { session: terms.session_id, tool: terms.tool, challenge_id: terms.id };
}

/** Where a challenge is answered: the tenant's own page if it has one, with `{id}` standing for the challenge's id. */
export function linkTemplate(approvalUrl: string | undefined, baseUrl: string): string {
  return approvalUrl ?? `${baseUrl}/console/challenges/{id}`;
}

/** The event that records a challenge's end. */
export function endOf(challenge: ChallengeRecord, status: ChallengeEnd, why?: CancelReason) {
  return { type: `challenge.${status}` as const, ...aboutChallenge(challenge), reasons: why && [why] };
}

/** The event that records a challenge's latest response. */
export function answerEvent(answered: ChallengeRecord) {
  const { status, digest, responses } = answered;
  const { approver, verdict, signature, public_key, passkey, edit, carried_from } = responses.at(
    -1,
  ) as RecordedResponse;
  const type = status === "approved" || status === "rejected" ? status : "responded";
  const signed = { signature, public_key: signature && public_key, passkey };
  return {
    type: `challenge.${type}` as const,
    ...aboutChallenge(answered),
    approver,
    verdict,
    digest,
    ...signed,
    edit,
    carried_from,
  };
}

/** A challenge's edit, while it can be used. */
export function showEdit({ edit, responses }: ChallengeRecord, now: number): Edit | undefined {
  const approver = responses.at(-1)?.approver;
  return approver && edit?.changes && now < edit.until ? { approver, changes: [...edit.changes] } : undefined;
}

export function ballotOf({ terms: { subject, requirements }, responses }: ChallengeRecord): Ballot {
  return { subject, requirements, responses };
}

/** A challenge as the API shows it. */
export function showChallenge(challenge: ChallengeRecord, erasable: Partial<ErasableTerms> | undefined): Challenge {
  const { terms, digest, status } = challenge;
  return {
    ...terms,
    ...erasable,
    status,
    digest,
    requirements: terms.requirements.map((requirement, index) => ({
      ...requirement,
      have: countFor(challenge, index),
    })),
    responses: [...challenge.responses],
    offers: status === "pending" ? offersOf(challenge) : [],
    asking: status === "pending" ? challenge.asking : undefined,
    incidental: challenge.incidental && [...challenge.incidental],
    display: challenge.display && [...challenge.display],
    grant_id: challenge.grant,
  };
}

function offersOf({ terms, patterns: resources, readable, similar }: ChallengeRecord): Offer[] {
  if (terms.requirements.some(({ firm }) => firm)) return [];
  return [
    { scope: "request", request_digest: terms.request_digest },
    ...(resources ? [{ scope: "resources", resources, readable } as const] : []),
    ...(similar ? [{ scope: "similar", ...similar } as const] : []),
    { scope: "tool" },
  ];
}
