/** How a call goes on after an edit: its id moves to the edited arguments, and the editor's yes counts there once. */
import type { Decision } from "../../../schemas/calls.ts";
import { EDIT_USED } from "../../../schemas/edit-used.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import {
  type ApprovalChallenge,
  answerEvent,
  ballotOf,
  belongsTo,
  type ChallengeRecord,
  expiryOf,
  showEdit,
} from "../approval/challenge.ts";
import { openTo } from "../approval/quorum.ts";
import { withResponse } from "../approval/response.ts";
import { type Denial, deny } from "../denial.ts";
import { answerDigestOf, type BoundCall } from "../policy/residual.ts";
import type { CallOrder, Finding } from "../settle.ts";
import type { CallRecord, Draft, View } from "./view.ts";

/** The edits, live or not, that lead to exactly this call in its own delegation and parent. */
export function editsTo(view: View, { pass, parts, about }: CallOrder): ApprovalChallenge[] {
  const found = parts ? view.editsTo(pass.id, parts) : [];
  return found.filter(({ terms }) => terms.delegation_id === pass.delegation && terms.parent === about.parent);
}

/** Which of the edits that lead to a call's new arguments was made to the call as it is stored. */
export function editMadeTo({ fingerprint, request }: CallRecord, edits: readonly ChallengeRecord[]) {
  return edits.findLast((each) => each.fingerprint === fingerprint || each.terms.request_digest === request?.digest);
}

/**
 * The call under the order's arguments, if an edit of it leads to those.
 * Identical calls share a challenge, so only the first to take its edit moves on. One answer must not run them all.
 */
export function movedOn(stored: CallRecord, order: CallOrder, edits: readonly ChallengeRecord[], now: number) {
  const { edits: taken = [], fingerprint: from } = stored;
  const edit = editMadeTo(stored, edits);
  if (!edit || stored.consumed || taken.length >= LIMITS.edits) return undefined;
  if (!yesOf(edit, now)) return EDIT_ENDED;
  return { ...stored, fingerprint: order.fingerprint, edits: [...taken, { challenge: edit.terms.id, from }] };
}

/** The edit whose yes a call may take. One that has an edit of its own leaves the others for their calls. */
export function editFor(earlier: CallRecord | undefined, edits: readonly ApprovalChallenge[], now: number) {
  const own = earlier?.edits?.at(-1)?.challenge;
  return edits.find((each) => (own ? each.terms.id === own : yesOf(each, now)));
}

function yesOf(edited: ChallengeRecord, now: number) {
  return now < expiryOf(edited) ? edited.edit?.yes : undefined;
}

export interface Rejection {
  readonly denial: Denial;
  readonly edit?: Decision["edit"];
}

const EDIT_ENDED = deny("rejected_by_approver", EDIT_USED);

/** What a call is told of the challenge that rejected it. The edit is offered only to the call's own agent. */
export function rejectionBy(challenge: ChallengeRecord | undefined, isOwn: boolean, now: number): Rejection {
  const edit = challenge && showEdit(challenge, now);
  if (!challenge || (challenge.edit && !edit)) return { denial: EDIT_ENDED };
  const denial = deny("rejected_by_approver", challenge.responses.at(-1)?.message ?? "A person rejected this call.");
  return { denial, edit: edit && isOwn ? { challenge_id: challenge.terms.id, ...edit } : undefined };
}

/** What an approver changed of this very call, while that can be used. */
export function editOf({ view, now }: Draft, call: BoundCall): Rejection["edit"] {
  const own = view.challenges(call.session, answerDigestOf(call)).filter(({ terms }) => belongsTo(terms, call));
  return rejectionBy(
    own.find(({ status }) => status === "rejected"),
    true,
    now,
  ).edit;
}

/**
 * The edited call's challenge with the editor's yes on it, if that advances any requirement. It meets none that shows
 * other values than the editor saw, and none at all once the tool or what the call may do has changed.
 */
export function carryYes(draft: Draft, edited: ChallengeRecord, challenge: ApprovalChallenge) {
  const yes = yesOf(edited, draft.now);
  const { terms, definition } = challenge;
  const isSameTool = definition === edited.definition && same(terms.capabilities, edited.terms.capabilities);
  if (!yes || !isSameTool) return undefined;

  const meets = openTo(yes.by, ballotOf(challenge)).filter((index) => {
    const { rule, show, signed } = terms.requirements[index] ?? {};
    const wasSeen = !show || edited.terms.requirements.some((old) => old.rule === rule && same(old.show, show));
    return wasSeen && (yes.isSigned || !signed);
  });
  if (meets.length === 0) return undefined;
  const answered = withResponse(draft.boundary, challenge, {
    approver: yes.by.id,
    verdict: "approve",
    meets,
    public_key: yes.by.publicKey,
    edit: edited.responses.at(-1)?.edit,
    carried_from: edited.terms.id,
    time: timestamp(draft.now),
  });
  draft.writes.push({ type: "spendEdit", challenge: edited.terms.id });
  draft.events.push(answerEvent(answered));
  return answered;
}

function same(a: unknown, b: unknown): boolean {
  return canonicalJson(a ?? null) === canonicalJson(b ?? null);
}

/**
 * The edits of a call that has been decided. They are kept while it waits or is authorized, for whoever has only
 * the first arguments. A yes that an allowed call did not need is spent too, or it would be left for another.
 */
export function followEdits(
  { writes, now }: Draft,
  earlier: CallRecord | undefined,
  edited: ChallengeRecord | undefined,
  finding: Finding,
): CallRecord["edits"] {
  const edits = earlier?.edits ?? (edited && [{ challenge: edited.terms.id }]);
  if (!edits || finding.outcome === "deny") return earlier?.edits;
  const isAllowed = finding.outcome === "allow";
  if (isAllowed && edited && yesOf(edited, now)) writes.push({ type: "spendEdit", challenge: edited.terms.id });
  const until = isAllowed ? finding.binding.authorization.expiresAt : Date.parse(finding.challenge.expires_at);
  for (const { challenge } of edits) writes.push({ type: "keepEdit", challenge, until });
  return edits;
}
