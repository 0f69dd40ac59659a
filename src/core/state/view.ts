/** A subject's state as the pure steps see it: what they read, and the changes that they ask for. */
import type { EventBody } from "../../../schemas/audit.ts";
import type { ChainLink } from "../../../schemas/calls.ts";
import type { Grant } from "../../../schemas/grants.ts";
import {
  type AuthorizationID,
  type ChallengeID,
  type DecisionID,
  type DelegationID,
  type GrantID,
  localPart,
  type ReceiptID,
  type SessionID,
} from "../../../schemas/ids.ts";
import type { CallOutcome, Refusal } from "../../../schemas/problems.ts";
import type { SessionState } from "../../../schemas/sessions.ts";
import type { InfluenceLabel } from "../../../schemas/vocabulary.ts";
import type { ApprovalChallenge, ChallengeEnd, ErasableText } from "../approval/challenge.ts";
import type { CallParts } from "../approval/edit.ts";
import type { AuthorizationRecord } from "../authorization/issue.ts";
import type { AuthorizationConsumptionBinding } from "../authorization/validate.ts";
import type { HostCapabilityBoundary } from "../boundary.ts";
import type { Charge, Meter, PostedCharge } from "../policy/counters.ts";
import type { BoundCall } from "../policy/residual.ts";
import type { CounterLeaf } from "../policy/truth.ts";
import type { DerivedResource } from "../resources/resource.ts";

/** What every call reads of its session. */
export interface Session {
  readonly id: SessionID;
  readonly status: SessionState["status"];
  readonly generation: number;
  readonly expiresAt: number;
  readonly labels: readonly InfluenceLabel[];
  readonly influenceComplete: boolean;
}

/** The session that a token names, the generation of the intent that it carries, and its delegation. */
export interface SessionPass {
  readonly id: SessionID;
  readonly generation: number;
  readonly delegation?: DelegationID | undefined;
  /** Set if a key behind the token has been revoked, which only the Worker can know. */
  readonly orphaned?: true | undefined;
}

/** A call that is named or authorized: its authorization, whether that was consumed, and how it ended. */
export interface CallRecord {
  readonly key: string;
  readonly callId?: string | undefined;
  /** A digest of the tool's name, the arguments and the directory, to tell a retry from another request under the same id. */
  readonly fingerprint: string;
  readonly commitment?: string | undefined;
  /** For a call that is not authorized: what a once grant that names its id is bound to. */
  readonly request?: { readonly tool: string; readonly digest: string } | undefined;
  /** The release that issued the authorization. */
  readonly release?: number | undefined;
  readonly authorization?: AuthorizationRecord | undefined;
  /** The ledger's chain when the authorization was handed out. */
  readonly chain?: string;
  /** Why the authorization can no longer be consumed, once that has been found. */
  readonly voided?: Refusal | undefined;
  /** How many calls enclose it. */
  readonly depth?: number | undefined;
  /** The counters' amounts that it may yet give back, and those that its success will add. */
  readonly held?: readonly PostedCharge[] | undefined;
  readonly onSuccess?: readonly Charge[] | undefined;
  /** `attempt` is a digest of the credential and the idempotency key that consumed it. */
  readonly consumed?: { readonly at: number; readonly audit: ChainLink; readonly attempt: string | undefined };
  readonly outcome?: CallOutcome;
  /** The edits that led to it, oldest first. `from` is the fingerprint that its id named before each. */
  readonly edits?: readonly { readonly challenge: ChallengeID; readonly from?: string }[] | undefined;
}

export type IssuedCall = CallRecord & { readonly authorization: AuthorizationRecord };

/** Reads one subject's state. There are two: over a ledger's SQL, and over memory. */
export interface View {
  session(id: SessionID): Session | undefined;
  isLive(delegation: DelegationID): boolean;
  call(key: string): CallRecord | undefined;
  /** In millionths. */
  total(meter: Meter): bigint;
  /** Is told the total that each leaf was compared with, which shows how far a total could move before a decision changed. */
  compared?(leaf: CounterLeaf, total: bigint): void;
  /** The subject's grants of one effect that may bear on a call or on what a rule `asked` about, and then the tenant's. */
  grants(effect: Grant["effect"], call: BoundCall, asked?: readonly DerivedResource[]): readonly Grant[];
  grant(id: GrantID): Grant | undefined;
  /** The open challenges about a request, and the rejected ones that have not expired, in all of a session's delegations. */
  challenges(session: SessionID, requestDigest: string): readonly ApprovalChallenge[];
  countOpenChallenges(session: SessionID): number;
  /** The challenges whose edits lead to a call, however old, in all of a session's delegations. */
  editsTo(session: SessionID, call: CallParts): readonly ApprovalChallenge[];
  edited(id: ChallengeID): ApprovalChallenge | undefined;
}

/** One change to that state. */
export type Write =
  | { readonly type: "storeCall"; readonly call: CallRecord }
  | {
      readonly type: "consumeCall";
      readonly call: IssuedCall;
      readonly binding: AuthorizationConsumptionBinding;
      readonly attempt: string | undefined;
    }
  /** The amount counts from `at`, for a window's length. */
  | { readonly type: "charge"; readonly charge: PostedCharge; readonly at: number }
  /** Gives back all that the call holds. */
  | { readonly type: "refund"; readonly call: CallRecord }
  | { readonly type: "addLabels"; readonly session: Session; readonly tool: string; readonly labels: InfluenceLabel[] }
  | { readonly type: "openChallenge"; readonly challenge: ApprovalChallenge; readonly erasable: ErasableText }
  | { readonly type: "endChallenge"; readonly challenge: ApprovalChallenge; readonly status: ChallengeEnd }
  | { readonly type: "answerChallenge"; readonly challenge: ApprovalChallenge; readonly answered: ApprovalChallenge }
  /** Spends an editor's yes, or ends the whole edit. */
  | { readonly type: "spendEdit" | "endEdit"; readonly challenge: ChallengeID }
  | { readonly type: "keepEdit"; readonly challenge: ChallengeID; readonly until: number }
  | { readonly type: "useGrant"; readonly grant: Grant }
  /** `challenge` is the one that the decision opened, whose answer is then noted beside the record. */
  | {
      readonly type: "storeRecord";
      readonly decision: DecisionID;
      readonly challenge: ChallengeID | undefined;
      readonly keepMs: number;
      readonly text: string;
    };

/** Where and when a step runs. Time and randomness are arguments, so the same ones give the same result. */
export interface Context {
  readonly boundary: HostCapabilityBoundary;
  readonly tenant: string;
  readonly address: string;
  /** The id of the ledger's hash chain. A ledger starts a new one when it learns that it was restored. */
  readonly chain: string;
  /** When the tenant's last freeze was lifted. Whatever was authorized by then is void. */
  readonly unfrozenAt: number;
  readonly now: number;
  /** Random hex digits. */
  readonly random: (digits: number) => string;
}

/** What a step decided. It takes effect only if its writes and events are applied together, which a dry run never does. */
export interface Settlement<Decision> {
  readonly decision: Decision;
  readonly writes: readonly Write[];
  readonly events: readonly EventBody[];
}

/** A settlement as it is put together. The view does not see its writes. */
export interface Draft extends Context {
  readonly view: View;
  readonly writes: Write[];
  readonly events: EventBody[];
}

export function settlement<Decision>(view: View, context: Context, step: (draft: Draft) => Decision) {
  const { boundary, tenant, address, chain, unfrozenAt, now, random } = context;
  const draft: Draft = { boundary, tenant, address, chain, unfrozenAt, now, random, view, writes: [], events: [] };
  return { decision: step(draft), writes: draft.writes, events: draft.events } as Settlement<Decision>;
}

/** The session, if it is open, and the pass carries its current intent and a delegation that is live. */
export function admitted(view: View, { id, generation, delegation }: SessionPass): Session | undefined {
  const session = view.session(id);
  const isCurrent = session?.status === "open" && session.generation === generation;
  return isCurrent && (delegation === undefined || view.isLive(delegation)) ? session : undefined;
}

/** Whether a call or a challenge is a token's own. A session's own token also reaches those of its delegations. */
export function reaches(pass: SessionPass, session: SessionID, delegation: DelegationID | undefined): boolean {
  return pass.id === session && (pass.delegation === undefined || pass.delegation === delegation);
}

/** `name` is 24 hex digits that name a call within its session. */
export function callKey(session: SessionID, name: string): string {
  return localPart(session) + name;
}

/** The key of the call that an authorization or a receipt is for. */
export function keyWithin(id: AuthorizationID | ReceiptID): string {
  return localPart(id).slice(0, 44);
}
