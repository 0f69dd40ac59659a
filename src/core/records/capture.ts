/** Makes a record: first what `assess` read, in the Worker, and then what `settle` read, in the ledger. */
import type { Call } from "../../../schemas/calls.ts";
import type { Grant } from "../../../schemas/grants.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Withheld } from "../../../schemas/records.ts";
import { writeLongJson } from "../../lang/json/pieces.ts";
import { writeJson } from "../../lang/json/write.ts";
import { isAbout } from "../approval/grants.ts";
import type { Assessment } from "../assess.ts";
import { type Circumstances, claimOf } from "../authority/claims.ts";
import { influenceOn } from "../authority/influence.ts";
import { coversName } from "../authority/scope.ts";
import { isDenial } from "../denial.ts";
import { digestText } from "../digest.ts";
import type { OrderedCall } from "../order.ts";
import { maskSecrets } from "../registry/pointers.ts";
import type { ActiveRelease } from "../release/release.ts";
import { type CallDecision, type CallOrder, type DecisionEvent, isDecisionEvent, settle } from "../settle.ts";
import { editMadeTo, editsTo } from "../state/edits.ts";
import { type CallRecord, type Context, callKey, type Settlement, type View, type Write } from "../state/view.ts";
import type { DecisionRecord, RecordedState, RecordOrder } from "./record.ts";

/** Room for all of a record but its inputs and its state. */
const FRAME_BYTES = 256;

/** How long a release keeps the records of a tool's calls, if it records them. */
export function keepOf({ policy }: ActiveRelease, tool: string): number | undefined {
  const { record } = policy.document;
  return record && coversName(record.tools, tool) ? milliseconds(record.keep) : undefined;
}

/** The Worker's half of a call's record, if the release records it. */
export function orderRecord(
  release: ActiveRelease,
  { session: token, ...circumstances }: Circumstances,
  sent: OrderedCall,
  assessment: Assessment,
): RecordOrder | undefined {
  const { tool, version, call_id, consume, facts, capabilities, provenance, cwd, roots, parent, nonce } = sent;
  const keepMs = keepOf(release, tool);
  if (keepMs === undefined) return undefined;

  const session = claimOf(token);
  const write = (call: object) => writeLongJson({ call, session, ...circumstances });
  const { withheld, ...proposed } = withoutSecrets(sent, assessment, release.registry.definition(tool)?.secret ?? []);
  const brief = { version, call_id, consume, capabilities, cwd, parent, nonce };

  const inputs = write({ tool, ...proposed, ...brief, facts, provenance, roots });
  if (fits(inputs, LIMITS.record_bytes - FRAME_BYTES)) return { inputs, withheld, keepMs };
  const name = tool.slice(0, LIMITS.name_length).toWellFormed();
  return { inputs: write({ tool: name, ...brief }), withheld: "size", keepMs };
}

/** In arguments that did not pass their schema a secret may stand anywhere, so none of them is kept. */
function withoutSecrets(
  sent: Call,
  { proposal, request }: Assessment,
  pointers: readonly string[],
): Pick<Call, "arguments" | "arguments_json"> & { withheld?: Withheld | undefined } {
  if (pointers.length === 0)
    return proposal
      ? { arguments: proposal.arguments }
      : { arguments: sent.arguments, arguments_json: sent.arguments_json };
  if (!request || request.objection) return { withheld: "secret" };
  const masked = maskSecrets(request.arguments, pointers);
  const hadSecret = writeLongJson(masked) !== writeLongJson(request.arguments);
  return { arguments: masked, withheld: hadSecret ? "secret" : undefined };
}

/** `settle`, with the record among its writes and the record's digest in its decision's event. */
export function settleAndRecord(
  order: CallOrder,
  { inputs, withheld, keepMs }: RecordOrder,
  view: View,
  context: Context,
): Settlement<CallDecision> {
  const read: RecordedState = { unfrozenAt: context.unfrozenAt || undefined };
  const grants = new Set<Grant>();
  const settled = settle(order, watching(view, order, read, grants), context);
  const event = settled.events.find(isDecisionEvent);
  // A receipt that is given again is no new decision.
  if (!event) return settled;

  const session = view.session(order.pass.id);
  const opened = settled.writes.find((write) => write.type === "openChallenge")?.challenge;
  const frame = {
    v: 1,
    salt: context.random(32),
    influence: session ? influenceOn(context.boundary, session).labels : [],
    repeat: !opened && isRepeat(event, settled.writes) ? true : undefined,
  } as const;
  const write = (rest: Pick<DecisionRecord, "withheld" | "state">) =>
    `${writeJson({ ...frame, ...rest }).slice(0, -1)},"inputs":${inputs}}`;

  const hadTry = read.calls?.some(({ key }) => key === callKey(order.pass.id, order.name ?? ""));
  const state = { ...read, name: hadTry ? order.name : undefined, grants: bearingOn(event, order, grants, read) };
  // The state has digests of the arguments, by which a masked secret could be guessed.
  const whole = write(withheld ? { withheld } : { state });
  const text = fits(whole, LIMITS.record_bytes) ? whole : write({ withheld: "size" });

  const stored: Write = { type: "storeRecord", decision: order.decision, challenge: opened?.terms.id, keepMs, text };
  return {
    decision: settled.decision,
    writes: [...settled.writes, stored],
    events: settled.events.map((each) => (each === event ? { ...event, record: digestText(text) } : each)),
  };
}

/** A view that notes all that is read through it. */
function watching(view: View, order: CallOrder, read: RecordedState, grants: Set<Grant>): View {
  return {
    session(id) {
      const session = view.session(id);
      if (session) {
        const { status, generation, expiresAt, labels, influenceComplete } = session;
        read.session = { status, generation, expiresAt, labels, influenceComplete };
      }
      return session;
    },
    isLive(delegation) {
      const isLive = view.isLive(delegation);
      if (!isLive) read.revoked = true;
      return isLive;
    },
    call(key) {
      const call = view.call(key);
      if (call) read.calls = [...(read.calls ?? []), asRecorded(call, order, view)];
      return call;
    },
    total(meter) {
      const total = view.total(meter);
      if (total !== 0n) read.totals = { ...read.totals, [meter.series]: String(total) };
      return total;
    },
    compared: (leaf, total) => view.compared?.(leaf, total),
    grants(effect, call, asked) {
      const found = view.grants(effect, call, asked);
      for (const grant of found) if (grant.effect === effect) grants.add(grant);
      return found;
    },
    grant(id) {
      const grant = view.grant(id);
      if (grant) grants.add(grant);
      return grant;
    },
    challenges(session, requestDigest) {
      const found = view.challenges(session, requestDigest);
      if (found.length > 0) read.challenges = [...(read.challenges ?? []), ...found];
      return found;
    },
    countOpenChallenges(session) {
      const count = view.countOpenChallenges(session);
      read.openChallenges = count || undefined;
      return count;
    },
    editsTo(session, call) {
      const found = view.editsTo(session, call);
      if (found.length > 0) read.challenges = [...(read.challenges ?? []), ...found];
      return found;
    },
    // It gives a denial its words, and no decision turns on it.
    edited: (id) => view.edited(id),
  };
}

/**
 * No decision reads a stored call's resources, nor anything that tells of another request's arguments. That request may
 * have had a secret, which its digests would let a reader guess, or its tool may be one that is not recorded. An
 * edit changes neither the tool nor a secret, so the call that it was made to is kept whole.
 */
function asRecorded(stored: CallRecord, order: CallOrder, view: View): CallRecord {
  const { fingerprint } = order;
  const { key, depth, consumed, outcome } = stored;
  const authorization = stored.authorization && {
    ...stored.authorization,
    call: { ...stored.authorization.call, resources: [] },
  };
  const isSameCall =
    stored.fingerprint === fingerprint ||
    stored.edits?.some(({ from }) => from === fingerprint) ||
    (stored.key === callKey(order.pass.id, order.name ?? "") && editMadeTo(stored, editsTo(view, order)));
  if (isSameCall) return { ...stored, authorization };
  const blank = authorization && {
    ...authorization,
    call: { ...authorization.call, requestDigest: "", matchDigest: undefined },
    reasons: [],
    grants: undefined,
    met: undefined,
  };
  return {
    key,
    fingerprint: "",
    depth,
    authorization: blank,
    ...(consumed && { consumed }),
    ...(outcome && { outcome }),
  };
}

/**
 * A subject may have thousands of allow grants. The decision is the same without those that it does not rest on, and
 * without any grant about another request, which has that request's digest.
 */
function bearingOn(event: DecisionEvent, order: CallOrder, read: ReadonlySet<Grant>, { calls = [] }: RecordedState) {
  const earlier = calls.flatMap(({ authorization }) => authorization?.grants ?? []);
  const named = [event.grant_id, ...(event.grant_ids ?? []), ...earlier];
  const turnsOnAll = event.reasons.includes("ttl_expired");
  const { result, about, fingerprint } = order;
  const mayBear = (grant: Grant) =>
    (grant.effect === "deny" || turnsOnAll) &&
    !isDenial(result) &&
    isAbout(grant, { call: result.call, callId: about.call_id, fingerprint });
  const bearing = [...read].filter((grant) => named.includes(grant.id) || mayBear(grant));
  return bearing.length > 0 ? [...new Map(bearing.map((grant) => [grant.id, grant])).values()] : undefined;
}

/** Whether a decision that opens no challenge goes on from an earlier one about the same call. */
function isRepeat({ challenge_id, authorization_id, reasons }: DecisionEvent, writes: readonly Write[]): boolean {
  return (
    (challenge_id ?? authorization_id) !== undefined ||
    reasons.some((code) => code === "already_consumed" || code === "rejected_by_approver") ||
    writes.some((write) => write.type === "endChallenge" && write.status === "used")
  );
}

/** A UTF-16 code unit takes one to three bytes in UTF-8, so most texts need not be encoded to know. */
function fits(text: string, bytes: number): boolean {
  return text.length * 3 <= bytes || (text.length <= bytes && new TextEncoder().encode(text).length <= bytes);
}
