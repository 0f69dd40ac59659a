/** The steps of a call that need state. They follow those of `assess`, and docs/architecture.md has the same numbers. */

import { type EventOf, isInCategory } from "../../schemas/audit.ts";
import type { Decision, DecisionReason, Receipt } from "../../schemas/calls.ts";
import { type AuthorizationID, addressOf, type ChallengeID, type DecisionID } from "../../schemas/ids.ts";
import { LIMITS, limit, pastLimit } from "../../schemas/limits.ts";
import { isRefusal, refusal } from "../../schemas/problems.ts";
import type { InfluenceLabel, Would } from "../../schemas/vocabulary.ts";
import { type ApprovalChallenge, isCutShort } from "./approval/challenge.ts";
import type { CallParts } from "./approval/edit.ts";
import { deniedBy, findDenyGrant } from "./approval/grants.ts";
import { FROZEN, SESSION_ENDED } from "./authority/claims.ts";
import { accumulate, influenceOn } from "./authority/influence.ts";
import {
  type Approval,
  type Authorization,
  type AuthorizationRecord,
  answersDecision,
  checkIntentAge,
  issueAuthorization,
  restoreAuthorization,
} from "./authorization/issue.ts";
import { type AuthorizationConsumptionBinding, validateAuthorization } from "./authorization/validate.ts";
import { type Denial, deny, isDenial } from "./denial.ts";
import type { Charge, Meter } from "./policy/counters.ts";
import { decide, type LedgerState, lift, type PolicyDecision } from "./policy/decision.ts";
import { admitResidual, answerDigestOf, type BoundCall, type ResidualClaim } from "./policy/residual.ts";
import { confirm, spendApproval } from "./state/confirm.ts";
import { aboutAuthorization, lostReceipt, reserve, spend, voidCall, whyVoid } from "./state/consume.ts";
import { editFor, editOf, editsTo, followEdits, movedOn, rejectionBy } from "./state/edits.ts";
import {
  admitted,
  type CallRecord,
  type Context,
  callKey,
  type Draft,
  keyWithin,
  type Session,
  type SessionPass,
  type Settlement,
  settlement,
  type View,
} from "./state/view.ts";

export type DecisionEvent = EventOf<"call.allow">;

export function isDecisionEvent<Event extends { type: string }>(event: Event): event is Event & DecisionEvent {
  return isInCategory(event, "decision");
}

/** One call, as far as `assess` could take it. */
export interface CallOrder {
  readonly pass: SessionPass;
  readonly release: number;
  readonly decision: DecisionID;
  /** Present if the call can be retried: 24 hex digits made from its call id, or else from its idempotency key. */
  readonly name?: string | undefined;
  readonly fingerprint: string;
  /** Present if a rule lets calls to the tool be edited. A ledger that does not know this field takes no edit. */
  readonly parts?: CallParts | undefined;
  /** What the log may know of the call. */
  readonly about: Pick<DecisionEvent, "call_id" | "parent" | "tool" | "tool_version" | "commitment" | "resources">;
  readonly consume: boolean;
  readonly attempt?: string | undefined;
  /** A local read. Nobody is asked about it, and its host knows its authorization's id beforehand. */
  readonly isLocal?: true | undefined;
  readonly result: ResidualClaim | Denial;
}

/** A decision, before the Worker signs its authorization. An allow has that, or else a receipt once it is applied. */
export interface CallDecision {
  readonly outcome: Finding["outcome"];
  /** On an allow that only observing gave: what the call would have got. The reasons are for that. */
  readonly would?: Would | undefined;
  readonly decision: DecisionID;
  readonly release: number;
  readonly reasons: readonly DecisionReason[];
  /** The shadow rules that would have had a say. */
  readonly shadow?: readonly string[] | undefined;
  readonly challenge?: { readonly id: ChallengeID; readonly expires_at: string };
  readonly edit?: Decision["edit"];
  readonly authorization?: AuthorizationRecord;
  readonly receipt?: Receipt | undefined;
  /** With a receipt: those that the session now carries. */
  readonly labels?: readonly InfluenceLabel[];
}

/** What steps 8 to 12 find. `links` are the ids by which its event names what it rests on. */
export type Finding = Pick<CallDecision, "would" | "reasons" | "shadow" | "edit"> & {
  readonly links?: Pick<DecisionEvent, "challenge_id" | "grant_id" | "grant_ids" | "authorization_id">;
} & (
    | { readonly outcome: "deny" }
    | { readonly outcome: "confirm"; readonly challenge: NonNullable<CallDecision["challenge"]> }
    | {
        readonly outcome: "allow";
        readonly binding: AuthorizationConsumptionBinding;
        readonly charges: readonly Charge[];
        readonly depth: number | undefined;
      }
  );

const CONFLICT = deny("call_id_conflict", "This call_id was used for another tool, arguments or directory.");
const CUT_SHORT: DecisionReason = {
  code: "ttl_shortened",
  message: "The request for approval ends with its session, sooner than the rule's ttl.",
};
const WITHDRAWN = refusal("revoked", "The call was proposed again, and was not allowed as before.");

/** Decides one call against its subject's state, and says what must be written and logged for that to take effect. */
export function settle(order: CallOrder, view: View, context: Context): Settlement<CallDecision> {
  return settlement(view, context, (draft): CallDecision => {
    const { pass, name, fingerprint, about, result, attempt } = order;
    const session = admitted(view, pass);

    // 7. Recognise a retry. It learns what became of its call before any other verdict, whatever was published since.
    const key = callKey(pass.id, name ?? draft.random(24));
    const stored = name === undefined ? undefined : view.call(key);
    // A call id names one request, until an approver edits that. It then moves on to the edited one.
    const editedAway = stored?.edits?.find(({ from }) => from === fingerprint);
    if (stored && editedAway) return answerEdited(draft, order, stored, editedAway.challenge, session);
    const edits = editsTo(view, order);
    const earlier = stored && stored.fingerprint !== fingerprint ? movedOn(stored, order, edits, draft.now) : stored;
    if (earlier && isDenial(earlier)) return recordDecision(draft, order, denial(earlier));
    if (stored && !earlier) return recordDecision(draft, order, denial(CONFLICT));
    if (earlier?.consumed) return answerConsumed(draft, order, earlier, session);
    if (!session) return recordDecision(draft, order, denial(SESSION_ENDED));

    // 8 to 12. Any other retry is decided afresh, so that an earlier yes cannot outvote the facts of this try.
    const edited = editFor(earlier, edits, draft.now);
    const finding = isDenial(result) ? denial(result) : judge(draft, order, result, session, { key, earlier, edited });
    const decision = recordDecision(draft, order, finding);
    const request = isDenial(result)
      ? earlier?.request
      : { tool: result.call.tool, digest: answerDigestOf(result.call) };
    const taken = followEdits(draft, earlier, edited, finding);
    const call = { key, callId: about.call_id, fingerprint, commitment: about.commitment, edits: taken };

    const isReused = finding.outcome === "allow" && finding.binding.authorization.id === earlier?.authorization?.id;
    if (earlier?.authorization && !isReused) voidCall(draft, { ...earlier, request }, earlier.voided ?? WITHDRAWN);
    if (finding.outcome !== "allow") {
      const hasChanged =
        earlier !== stored || earlier?.request?.digest !== request?.digest || earlier?.edits !== call.edits;
      const isNews = !earlier || (!earlier.authorization && hasChanged);
      if (isNews && call.callId !== undefined) draft.writes.push({ type: "storeCall", call: { ...call, request } });
      return finding.outcome === "confirm" ? { ...decision, challenge: finding.challenge } : decision;
    }

    // 13. Reserve the counters, and consume the authorization or hand it out. One that is handed out counts from its
    // expiry, or an agent could gather several windows' worth and spend them together.
    const { binding, charges, depth } = finding;
    const { authorization } = binding;
    if (isReused) draft.writes.push({ type: "refund", call: earlier });
    // A repeat is answered as the first try was.
    const { release = order.release } = isReused ? earlier : order;
    // `decision` and `call` are extended in place, to spare a copy of each. Nothing else refers to them yet.
    const allowed = Object.assign(decision, { decision: authorization.assessment, release });
    const { held, onSuccess } = reserve(draft, charges, order.consume ? draft.now : authorization.expiresAt);
    const issued = Object.assign(call, { held, onSuccess, depth, release, authorization });
    if (!isReused)
      draft.events.push({ type: "authorization.issued", ...aboutAuthorization(issued), decision_id: order.decision });
    if (order.consume) {
      spend(draft, issued, session, binding, attempt);
      return Object.assign(allowed, { labels: accumulate(session.labels, authorization.labels) });
    }
    draft.writes.push({ type: "storeCall", call: { ...issued, chain: draft.chain } });
    return { ...allowed, authorization };
  });
}

function judge(
  draft: Draft,
  { decision: decisionId, about, fingerprint, parts, isLocal }: CallOrder,
  residual: ResidualClaim,
  session: Session,
  { key, earlier, edited }: { key: string; earlier: CallRecord | undefined; edited: ApprovalChallenge | undefined },
): Finding {
  const { boundary, view, now } = draft;
  const { call, charges } = residual;
  const named = { call, callId: about.call_id, fingerprint };

  // 8. Hold a nested call to the call that encloses it: the one scope that `assess` cannot know.
  const nesting = holdToParent(draft, call);
  if (isDenial(nesting)) return denial(nesting);

  // 9. Finish the policy with the counters and the session's influence. What an earlier try holds is not counted twice.
  const total = (meter: Meter) => view.total(meter) - heldBy(earlier, meter);
  const influence = influenceOn(boundary, session);
  const state: LedgerState = { influence, total, compared: (leaf, sum) => view.compared?.(leaf, sum) };
  const enforced = decide(boundary, admitResidual(boundary, residual), state);
  const { shadow } = enforced;
  const tooOld = checkIntentAge(enforced, now);
  const objections = enforced.outcome === "deny" ? enforced.reasons : tooOld && [tooOld.denied];
  if (objections && !residual.observed) {
    // The edited call may still pass, such as with an amount that fits what is left of a budget.
    const edit = parts && earlier?.request && editOf(draft, call);
    return { outcome: "deny", reasons: objections, shadow, edit };
  }
  const decision = objections ? lift(boundary, enforced, "deny", objections) : enforced;

  // 10. Apply the deny grants.
  const forbidding = findDenyGrant(view.grants("deny", call), named, now);
  if (forbidding)
    return { outcome: "deny", reasons: [deniedBy(forbidding)], shadow, links: { grant_id: forbidding.id } };

  const allow = (binding: AuthorizationConsumptionBinding, authorization_id?: string): Finding => {
    const { would, reasons, challenge, grants = [] } = binding.authorization;
    const grant_ids = grants.length > 1 ? [...grants] : undefined;
    const links = { challenge_id: challenge, grant_id: grants[0], grant_ids, authorization_id };
    return { outcome: "allow", would, reasons, shadow, links, binding, charges, depth: nesting.depth };
  };
  const reuse = (due: PolicyDecision) => {
    const live = earlier && stillLive(draft, earlier, due);
    return live && allow(live, live.authorization.id);
  };
  const reused = reuse(decision);
  if (reused) return reused;

  // 11. Confirm, if that is due: by a remembered rejection, an approval or a grant, or else by asking.
  const aboutCall = { decision_id: decisionId, commitment: about.commitment, call_id: about.call_id };
  const asked = earlier?.request?.digest;
  const confirmation = confirm(draft, decision, aboutCall, { fingerprint, parts, influence, asked, edited, isLocal });
  if (confirmation.type === "rejected") return { ...denial(confirmation.denial, shadow), edit: confirmation.edit };
  if (confirmation.type === "denied" && !residual.observed) return denial(confirmation.denial, shadow);
  if (confirmation.type === "pending") {
    const { id, expires_at } = confirmation.challenge.terms;
    const reasons = [...decision.reasons, ...confirmation.reasons];
    if (isCutShort(confirmation.challenge, decision)) reasons.push(CUT_SHORT);
    return { outcome: "confirm", reasons, shadow, links: { challenge_id: id }, challenge: { id, expires_at } };
  }

  // 12. Issue, and spend the approval. Whatever this ledger's clock says, it is issued after the last freeze.
  const issue = (due: PolicyDecision, approval: Approval = {}): Finding => {
    const id = `aut_${draft.address}${key}${isLocal ? decisionId.slice(-12) : draft.random(12)}` as AuthorizationID;
    const issuedAt = Math.max(now, draft.unfrozenAt + 1);
    const authorization = issueAuthorization(boundary, due, { id, issuedAt, ...approval });
    if (isDenial(authorization)) return denial(authorization, shadow);
    const binding = bind(draft, authorization, call);
    // The token ran out on its way here.
    if (isRefusal(binding)) return denial(SESSION_ENDED, shadow);
    spendApproval(draft, approval);
    return allow(binding);
  };
  if (confirmation.type === "met") return issue(decision, confirmation.approval);
  const lifted =
    confirmation.type === "unasked"
      ? lift(boundary, decision, "confirm", decision.reasons)
      : lift(boundary, decision, "deny", [confirmation.denial.denied]);
  return reuse(lifted) ?? issue(lifted);
}

/** A lost receipt is permission to run, so it is not given again once the tenant is frozen or a key is revoked. */
function answerConsumed(draft: Draft, order: CallOrder, call: CallRecord, session: Session | undefined): CallDecision {
  const { result } = order;
  const isStopped = isDenial(result) && [FROZEN, SESSION_ENDED].some((end) => end.denied.code === result.denied.code);
  const receipt = order.consume && !isStopped ? lostReceipt(draft, call, order.attempt) : undefined;
  if (session && receipt && call.authorization) {
    const { assessment, would, reasons } = call.authorization;
    const { release = 0 } = call;
    return { outcome: "allow", would, decision: assessment, release, reasons, receipt, labels: session.labels };
  }
  const outcome = call.outcome ?? "unknown";
  const message = `This call was consumed, and its outcome is ${outcome}.`;
  return recordDecision(draft, order, denial(deny("already_consumed", message, { outcome })));
}

/** Answers arguments that a call had before an edit. They never get a receipt, which would be for other arguments. */
function answerEdited(draft: Draft, order: CallOrder, call: CallRecord, id: ChallengeID, session: Session | undefined) {
  if (call.consumed) return answerConsumed(draft, { ...order, consume: false }, call, session);
  if (!session) return recordDecision(draft, order, denial(SESSION_ENDED));
  if (isDenial(order.result)) return recordDecision(draft, order, denial(order.result));
  const rejection = rejectionBy(draft.view.edited(id), true, draft.now);
  return recordDecision(draft, order, { ...denial(rejection.denial), edit: rejection.edit });
}

function holdToParent({ view, address }: Draft, call: BoundCall): { depth: number | undefined } | Denial {
  if (call.parent === undefined) return { depth: undefined };
  const parent = addressOf(call.parent) === address ? view.call(keyWithin(call.parent)) : undefined;
  const above = parent?.consumed && !parent.outcome ? parent.authorization?.call : undefined;
  if (above?.session !== call.session || above.delegation !== call.delegation) {
    return deny("invalid_parent", "The parent is not a running call of this session and delegation.");
  }

  const depth = (parent?.depth ?? 0) + 1;
  if (depth > LIMITS.nesting_depth) {
    const message = `The depth of nested calls ${pastLimit("nesting_depth")}.`;
    return deny("invalid_parent", message, { limit: limit("nesting_depth") });
  }
  const beyond = call.capabilities.find((capability) => !above.capabilities.includes(capability));
  return beyond === undefined
    ? { depth }
    : deny("capability_escalation", `The enclosing call does not have the capability ${beyond}.`);
}

function heldBy(call: CallRecord | undefined, { series }: Meter): bigint {
  return BigInt(call?.held?.find(({ meter }) => meter.series === series)?.amount ?? 0);
}

/** The authorization that an earlier try of this call got, if it can still be consumed and is all that this try needs. */
function stillLive(draft: Draft, earlier: CallRecord, decision: PolicyDecision) {
  const { authorization, held = [], onSuccess = [] } = earlier;
  if (!authorization || whyVoid(draft, { ...earlier, authorization })) return undefined;
  const { call, charges } = decision.residual;
  const summaryOf = (list: readonly Charge[]) => String(list.map((each) => [each.meter.series, each.amount]).sort());
  if (!answersDecision(authorization, decision) || summaryOf([...held, ...onSuccess]) !== summaryOf(charges))
    return undefined;
  const binding = bind(draft, restoreAuthorization(draft.boundary, authorization), call);
  return isRefusal(binding) ? undefined : binding;
}

function bind({ boundary, now }: Draft, authorization: Authorization, call: BoundCall) {
  const { subject, tool, requestDigest, definition, policy, intentGeneration } = call;
  const expected = {
    authorizationId: authorization.id,
    subject,
    tool,
    requestDigest,
    definition,
    policy,
    intentGeneration,
    now,
  };
  return validateAuthorization(boundary, authorization, expected);
}

/** The decision for a token that has outlived its ledger. There is no chain to record it in. */
export function withoutLedger({ decision, release }: CallOrder): CallDecision {
  return { outcome: "deny", decision, release, reasons: [SESSION_ENDED.denied] };
}

function denial({ denied }: Denial, shadow?: readonly string[]): Finding {
  return { outcome: "deny", reasons: [denied], shadow };
}

/** Messages stay out of the log: an approver's can hold anything. */
function recordDecision({ events }: Draft, order: CallOrder, finding: Finding): CallDecision {
  const { pass, release, decision, result } = order;
  const { outcome, would, reasons, shadow, edit } = finding;
  events.push({
    type: `call.${outcome}`,
    outcome,
    would,
    session: pass.id,
    delegation: pass.delegation,
    release,
    decision_id: decision,
    ...finding.links,
    capabilities: isDenial(result) ? undefined : [...result.call.capabilities],
    reasons: [...new Set(reasons.map(({ code }) => code))],
    rules: [...new Set(reasons.map(({ rule }) => rule).filter((rule) => rule !== undefined))],
    shadow: shadow?.length ? [...shadow] : undefined,
    ...order.about,
  });
  return { outcome, would, decision, release, reasons, shadow, edit };
}
