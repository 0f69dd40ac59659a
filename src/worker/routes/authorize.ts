import type { CallOrders } from "../../../durable-objects/contract.ts";
import {
  AuthorizeAnswer,
  AuthorizeRequest,
  type Backlog,
  BacklogAnswer,
  Batch,
  BatchAnswer,
  LocalReadsRequest,
  UnreadBatch,
} from "../../../schemas/backlog.ts";
import type { IdempotencyKey, ReasonCode } from "../../../schemas/calls.ts";
import { Attested, Call, type Decision, type Decisions } from "../../../schemas/calls.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { linkTemplate } from "../../core/approval/challenge.ts";
import type { Assessment } from "../../core/assess.ts";
import { scopeOf } from "../../core/authority/input.ts";
import { readFormat } from "../../core/format.ts";
import type { CallDecision } from "../../core/settle.ts";
import { reportWithinMs } from "../../core/state/report.ts";
import { writeJson } from "../../lang/json/write.ts";
import { signAuthorization } from "../credentials/authorization-token.ts";
import type { SessionCredential } from "../credentials/bearer.ts";
import { type Caller, checkExecutes, sessionFor } from "../credentials/caller.ts";
import { idempotencyKeyOf, malformed } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { jsonResponse, route } from "../http/route.ts";
import { ledgerAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { noteReasons, type Trace } from "../telemetry/trace.ts";
import { prepareBacklog } from "./backlog.ts";
import { type PreparedCalls, prepareCalls, recordsOf } from "./prepare.ts";

/** Decides a session's calls with one round trip to its ledger. Denials go there too, to be recorded. */
export async function decideCalls(
  service: Service,
  caller: Caller,
  session: SessionCredential,
  calls: readonly (Call | Refusal)[],
  idempotencyKey?: IdempotencyKey,
  sent: Backlog = {},
): Promise<Decisions & BacklogAnswer> {
  const prepared = await prepareCalls(service, caller, session, calls, idempotencyKey);
  const { address, orders, assessments, release } = prepared;
  const backlog = (sent.outcomes || sent.local) && (await prepareBacklog(service, caller, session, release, sent));
  const tools = assessments.map((each) => each?.request?.tool.definition.name);
  const records = recordsOf(prepared, calls);
  const ledger = ledgerAt(service, caller, address, backlog ? [...tools, ...backlog.tools] : tools);
  const caughtUp = backlog && (await ledger.authorizeAfter(backlog.orders, orders, records).catch(backlog.fallBack));
  const decided =
    caughtUp?.decisions ??
    (await (release.policy.hasTenantCounter
      ? ledger.authorizeTenantWide(orders, records)
      : records.some(Boolean)
        ? ledger.authorizeAndRecord(orders, records)
        : ledger.authorize(orders)));
  if (service.trace) noteDecisions(service.trace, decided, orders);
  if (decided.some(({ authorization }) => authorization)) service.trace?.enter("sign");
  const decisions = await Promise.all(
    decided.map((each, index) => decisionOf({ service, caller }, prepared, each, assessments[index])),
  );
  return backlog ? { decisions, ...(await backlog.answer(caughtUp)) } : { decisions };
}

type Asking = Exchange & { readonly body: Backlog & { readonly session_token?: string | undefined } };

function authorize({ c, service, caller, body }: Asking, calls: readonly (Call | Refusal)[]) {
  return decideCalls(
    service,
    caller,
    sessionFor(service, caller, body.session_token),
    calls,
    idempotencyKeyOf(c),
    body,
  );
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

/** After one of these denials the session has ended, or is not known to be live. */
const SESSION_STOPS: readonly ReasonCode[] = ["session_ended", "already_consumed", "call_id_conflict"];

async function decisionOf(
  { service, caller }: Omit<Exchange, "c">,
  { keys, release: { policy }, observing }: PreparedCalls,
  { outcome, would, decision, release, reasons, shadow, authorization, receipt, labels, challenge, edit }: CallDecision,
  { request, input, result }: Partial<Assessment> = {},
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
      report_within_ms: reportWithinMs(result),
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

/** Only an edit and a lease hold users' values, so no other number needs `writeJson`, which is slower. */
function answer({ c }: Exchange, body: BacklogAnswer & (Decision | Decisions)): Response {
  const hasEdit = "decisions" in body ? body.decisions.some(({ edit }) => edit) : body.edit;
  return jsonResponse(c, hasEdit || body.local?.lease ? writeJson(body) : JSON.stringify(body));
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
    body: AuthorizeRequest,
    bodyLimit: "call_body_bytes",
    headers: IDEMPOTENCY_HEADER,
    response: AuthorizeAnswer,
    async handle(request) {
      const { caller, body } = request;
      const forbidden = checkPermitted(caller, body);
      if (forbidden) throw new Refused(forbidden);

      const { decisions, outcomes, local } = await authorize(request, [body]);
      const [decision] = decisions as [Decision];
      const conflict = decision.reasons.find(({ code }) => code === "call_id_conflict");
      if (conflict) throw new Refused(refusal("call_id_conflict", conflict.message, { path: "/call_id" }));
      return answer(request, outcomes || local ? { ...decision, outcomes, local } : decision);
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
    response: BatchAnswer,
    async handle(request) {
      const calls = request.body.calls.map((item) => {
        const read = readFormat(Call, item);
        return read.ok
          ? (checkPermitted(request.caller, read.value) ?? read.value)
          : malformed(read.errors[0], "The call");
      });
      return answer(request, await authorize(request, calls));
    },
  }),

  route({
    method: "POST",
    path: "/v1/local-reads",
    operation: "reportLocalReads",
    summary: "Report the reads that a host has decided by itself, and renew its lease",
    allow: ["host"],
    body: LocalReadsRequest,
    bodyLimit: "call_body_bytes",
    response: BacklogAnswer,
    async handle(request) {
      const { outcomes, local } = await authorize(request, []);
      return { outcomes, local };
    },
  }),
];
