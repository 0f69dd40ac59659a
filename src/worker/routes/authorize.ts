import type { CallOrders } from "../../../durable-objects/contract.ts";
import type { IdempotencyKey, ReasonCode } from "../../../schemas/calls.ts";
import { Attested, Batch, Call, Decision, Decisions, SingleCall, UnreadBatch } from "../../../schemas/calls.ts";
import type { DecisionID } from "../../../schemas/ids.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { isRefusal, overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import { linkTemplate } from "../../core/approval/challenge.ts";
import type { Assessment } from "../../core/assess.ts";
import { assess } from "../../core/assess.ts";
import { type Circumstances, validateCircumstances } from "../../core/authority/claims.ts";
import { scopeOf } from "../../core/authority/input.ts";
import type { Denial } from "../../core/denial.ts";
import { deny, isDenial } from "../../core/denial.ts";
import { readFormat } from "../../core/format.ts";
import { orderFor } from "../../core/order.ts";
import type { Meter } from "../../core/policy/counters.ts";
import { observingUntil } from "../../core/policy/observing.ts";
import { orderRecord } from "../../core/records/capture.ts";
import type { ActiveRelease } from "../../core/release/release.ts";
import { withoutOperands } from "../../core/resources/resource.ts";
import type { CallDecision } from "../../core/settle.ts";
import { jsonBytes, writeJson } from "../../lang/json/write.ts";
import { signAuthorization } from "../credentials/authorization-token.ts";
import type { SessionCredential } from "../credentials/bearer.ts";
import { areLive, attemptOf, type Caller, checkExecutes, passFor, sessionFor } from "../credentials/caller.ts";
import { idempotencyKeyOf, malformed } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { jsonResponse, route } from "../http/route.ts";
import { ledgerAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { noteReasons, type Trace } from "../telemetry/trace.ts";

/** Decides a session's calls with one round trip to its ledger. Denials go there too, to be recorded. */
export async function decideCalls(
  service: Service,
  caller: Caller,
  session: SessionCredential,
  calls: readonly (Call | Refusal)[],
  idempotencyKey?: IdempotencyKey,
): Promise<Decision[]> {
  const prepared = await prepareCalls(service, caller, session, calls, idempotencyKey);
  const { address, orders, assessments } = prepared;
  const tools = assessments.map((each) => each?.request?.tool.definition.name);
  const records = recordsOf(prepared, calls);
  const ledger = ledgerAt(service, caller, address, tools);
  const decided = await (prepared.release.policy.hasTenantCounter
    ? ledger.authorizeTenantWide(orders, records)
    : records.some(Boolean)
      ? ledger.authorizeAndRecord(orders, records)
      : ledger.authorize(orders));
  if (service.trace) noteDecisions(service.trace, decided, orders);
  if (decided.some(({ authorization }) => authorization)) service.trace?.enter("sign");
  return Promise.all(decided.map((each, index) => decisionOf({ service, caller }, prepared, each, assessments[index])));
}

function authorize({ c, service, caller }: Exchange, token: string | undefined, calls: readonly (Call | Refusal)[]) {
  return decideCalls(service, caller, sessionFor(service, caller, token), calls, idempotencyKeyOf(c));
}

function noteDecisions(trace: Trace, decided: readonly CallDecision[], { calls }: CallOrders): void {
  for (const [index, { outcome, reasons, release, decision, authorization, receipt }] of decided.entries()) {
    trace.decided({
      tool: calls[index]?.about.tool,
      outcome,
      ...noteReasons(reasons),
      release,
      decision_id: decision,
      authorization_id: authorization?.id ?? receipt?.authorization_id,
      receipt_id: receipt?.id,
    });
  }
}

interface PreparedCalls {
  readonly address: string;
  readonly orders: CallOrders;
  readonly release: ActiveRelease;
  readonly circumstances: Circumstances;
  /** One for each call. Absent for a call that was malformed. */
  readonly assessments: readonly (Assessment | undefined)[];
  /** The API keys through which the calls are made. */
  readonly keys: readonly string[];
  /** A decision's `observing_until`, unless the ledger knows better. */
  readonly observing: string | undefined;
}

/** Takes calls through `assess`, to the orders for `settle`. A call that is already a refusal is denied for it. */
export async function prepareCalls(
  service: Service,
  caller: Caller,
  session: SessionCredential,
  calls: readonly (Call | Refusal)[],
  idempotencyKey?: IdempotencyKey,
): Promise<PreparedCalls> {
  service.trace?.enter("release");
  const release = await service.releases.of(service, caller.head);
  service.trace?.enter("assess");
  const address = addressOf(session.id);
  const keys = caller.key && !session.keys.includes(caller.key.id) ? [...session.keys, caller.key.id] : session.keys;
  const circumstances = circumstancesOf(caller, session, keys);
  const validated = validateCircumstances(service.boundary, circumstances);
  const pass = passFor(session, areLive(caller, keys));

  const assessments: (Assessment | undefined)[] = [];
  let resourcesBytes = 0;
  const orders = calls.map((call, index): CallOrders["calls"][number] => {
    const decision = `dec_${address}${service.random(20)}` as DecisionID;
    if (isRefusal(call)) return { decision, fingerprint: "", about: {}, consume: false, result: denialFor(call) };

    const assessment = assess(service.boundary, release, validated, decision, call, circumstances.now);
    assessments[index] = assessment;
    const { request } = assessment;
    if (request?.resources.length && calls.length > 1) resourcesBytes += jsonBytes(withoutOperands(request.resources));
    if (resourcesBytes > LIMITS.batch_resources_bytes) {
      throw new Refused(overLimit("too_large", "What the calls of this batch touch", "batch_resources_bytes"));
    }
    const attempt = attemptOf(caller, idempotencyKey, calls, index);
    const commitment = request && caller.keyring.commitment(request.digest);
    return orderFor(release, call, assessment, { decision, delegation: pass.delegation, attempt, commitment });
  });
  return {
    address,
    orders: { pass, release: caller.head.release?.number ?? 0, calls: orders },
    release,
    circumstances,
    assessments,
    keys,
    observing: isDenial(validated) ? undefined : observingUntil(release.policy, session.expiresAt, circumstances.now),
  };
}

/** Has the ledger decide a prepared call, and apply nothing. */
export function dryRun(service: Service, caller: Caller, prepared: PreparedCalls, meters: readonly Meter[] = []) {
  const { address, orders, release, assessments } = prepared;
  const ledger = ledgerAt(service, caller, address, [assessments[0]?.proposal?.tool]);
  return release.policy.hasTenantCounter ? ledger.evaluateTenantWide(orders, meters) : ledger.evaluate(orders, meters);
}

function circumstancesOf(caller: Caller, session: SessionCredential, keys: readonly string[]): Circumstances {
  const ceilings = keys.flatMap((id) => caller.head.keys.get(id)?.ceiling ?? []);
  const stopped = caller.head.frozen ? "frozen" : areLive(caller, keys) ? undefined : "revoked";
  return { session, ceilings, stopped, now: Date.now() };
}

/** The Worker's half of each call's record, where the release asks for one. */
function recordsOf({ release, circumstances, assessments }: PreparedCalls, calls: readonly (Call | Refusal)[]) {
  return calls.map((call, index) => {
    const assessment = assessments[index];
    return assessment && !isRefusal(call) ? orderRecord(release, circumstances, call, assessment) : undefined;
  });
}

function denialFor({ refused, detail, path, limit }: Refusal): Denial {
  return deny(refused === "forbidden" ? refused : "invalid_request", detail, { path, limit });
}

/** The denials that leave it open, at best, whether the session is live. */
const SESSION_STOPS: readonly ReasonCode[] = ["session_ended", "already_consumed", "call_id_conflict"];

async function decisionOf(
  { service, caller }: Omit<Exchange, "c">,
  { keys, release: { policy }, observing }: PreparedCalls,
  { outcome, would, decision, release, reasons, shadow, authorization, receipt, labels, challenge, edit }: CallDecision,
  { request, input }: Partial<Assessment> = {},
): Promise<Decision> {
  return {
    outcome,
    would,
    decision_id: decision,
    request_digest: request?.digest,
    release,
    reasons: [...reasons],
    shadow: shadow?.length ? [...shadow] : undefined,
    authorization: authorization && {
      id: authorization.id,
      token: await signAuthorization(caller, authorization, keys),
      expires_at: timestamp(authorization.expiresAt),
    },
    receipt: receipt && {
      ...receipt,
      scope: input && labels && { ...scopeOf(input, policy.ceiling), labels: [...labels] },
    },
    challenge: challenge && {
      id: challenge.id,
      url: linkTemplate(caller.head.approvalUrl, service.baseUrl()).replaceAll("{id}", challenge.id),
      expires_at: challenge.expires_at,
    },
    edit,
    observing_until: reasons.some(({ code }) => SESSION_STOPS.includes(code)) ? undefined : observing,
  };
}

/** Only an edit holds a call's values, so no other number needs `writeJson`, which is slower. */
function answer({ c }: Exchange, body: Decision | { decisions: Decision[] }): Response {
  const hasEdit = "decisions" in body ? body.decisions.some(({ edit }) => edit) : body.edit;
  return jsonResponse(c, hasEdit ? writeJson(body) : JSON.stringify(body));
}

const ATTESTED = Object.keys(Attested.entries) as (keyof typeof Attested.entries)[];

/** A proposal carries no authority: what the agent's own credential sends can attest nothing and consume little. */
function checkPermitted(caller: Caller, call: Call): Refusal | undefined {
  const attested = caller.session && ATTESTED.find((field) => call[field] !== undefined);
  if (attested) return refusal("forbidden", `Only a host key may send ${attested}.`, { path: `/${attested}` });
  return call.consume ? checkExecutes(caller, call.tool) : undefined;
}

export const IDEMPOTENCY_HEADER = {
  "Idempotency-Key": "Names one attempt to execute. For 30 seconds, repeating it yields a receipt that was lost.",
};

export const authorizeRoutes = [
  route({
    method: "POST",
    path: "/v1/authorize",
    operation: "authorize",
    summary: "Decide one call. A denial is a decision, and so a 200",
    allow: ["session", "host"],
    body: SingleCall,
    bodyLimit: "call_body_bytes",
    headers: IDEMPOTENCY_HEADER,
    response: Decision,
    async handle(request) {
      const { caller, body } = request;
      const forbidden = checkPermitted(caller, body);
      if (forbidden) throw new Refused(forbidden);

      const [decision] = (await authorize(request, body.session_token, [body])) as [Decision];
      const conflict = decision.reasons.find(({ code }) => code === "call_id_conflict");
      if (conflict) throw new Refused(refusal("call_id_conflict", conflict.message, { path: "/call_id" }));
      return answer(request, decision);
    },
  }),

  route({
    method: "POST",
    path: "/v1/authorize/batch",
    operation: "authorizeBatch",
    summary: "Decide several calls, in order and in one transaction. A call's own problem is its own denial",
    allow: ["session", "host"],
    body: UnreadBatch,
    documentedBody: Batch,
    bodyLimit: "call_body_bytes",
    headers: IDEMPOTENCY_HEADER,
    response: Decisions,
    async handle(request) {
      const calls = request.body.calls.map((item) => {
        const read = readFormat(Call, item);
        return read.ok
          ? (checkPermitted(request.caller, read.value) ?? read.value)
          : malformed(read.errors[0], "The call");
      });
      return answer(request, { decisions: await authorize(request, request.body.session_token, calls) });
    },
  }),
];
