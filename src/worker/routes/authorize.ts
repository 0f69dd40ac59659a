import type { Context } from "hono";
import type { CallOrders, Ruling } from "../../../durable-objects/ledger/authorize.ts";
import { Attested, Batch, Call, Decision, Decisions, SingleCall, UnreadBatch } from "../../../schemas/calls.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { linkTemplate } from "../../core/approval/link.ts";
import type { Assessment } from "../../core/assess.ts";
import { scopeOf } from "../../core/authority/input.ts";
import { readFormat } from "../../core/format.ts";
import { type PreparedCalls, prepareCalls } from "../calls.ts";
import { signAuthorization } from "../credentials/authorization-token.ts";
import { type Caller, sessionFor } from "../credentials/caller.ts";
import { checkExecutes } from "../credentials/executor.ts";
import { idempotencyKeyOf, malformed } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { jsonResponse, route } from "../http/route.ts";
import { askLedger } from "../objects.ts";
import type { Service } from "../service.ts";
import { noteReasons, type Trace } from "../telemetry/trace.ts";

interface Request {
  readonly c: Context;
  readonly service: Service;
  readonly caller: Caller;
}

/** Decides a session's calls with one round trip to its ledger. Denials go there too, to be recorded. */
async function authorize(
  request: Request,
  token: string | undefined,
  calls: readonly (Call | Refusal)[],
): Promise<Decision[]> {
  const { c, service, caller } = request;
  const session = sessionFor(service, caller, token);
  const prepared = await prepareCalls(service, caller, session, calls, idempotencyKeyOf(c));
  const { address, orders, assessments } = prepared;
  const rulings = await askLedger(
    service,
    caller,
    address,
    (ledger, visit) => ledger.authorize(visit, orders),
    orders.calls.map(({ about }) => about.tool),
  );
  if (service.trace) noteRulings(service.trace, rulings, orders);
  if (rulings.some(({ authorization }) => authorization)) service.trace?.enter("sign");
  return Promise.all(rulings.map((ruling, index) => decisionOf(request, prepared, ruling, assessments[index])));
}

function noteRulings(trace: Trace, rulings: readonly Ruling[], { calls }: CallOrders): void {
  for (const [index, { outcome, reasons, release, decision, authorization, receipt }] of rulings.entries()) {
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

async function decisionOf(
  { service, caller }: Request,
  { keys, release: { policy } }: PreparedCalls,
  { outcome, decision, release, reasons, authorization, receipt, labels, challenge }: Ruling,
  { request, input }: Partial<Assessment> = {},
): Promise<Decision> {
  return {
    outcome,
    decision_id: decision,
    request_digest: request?.digest,
    release,
    reasons: [...reasons],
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
  };
}

/** A decision holds none of a call's values, so no number in it needs `writeJson`, which is slower. */
function answer({ c }: Request, body: Decision | { decisions: Decision[] }): Response {
  return jsonResponse(c, JSON.stringify(body));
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
  route(
    {
      method: "POST",
      path: "/v1/authorize",
      operation: "authorize",
      summary: "Decide one call. A denial is a decision, and so a 200",
      allow: ["session", "host"],
      body: SingleCall,
      bodyLimit: "call_body_bytes",
      headers: IDEMPOTENCY_HEADER,
      response: Decision,
    },
    async (request) => {
      const { caller, body } = request;
      const forbidden = checkPermitted(caller, body);
      if (forbidden) throw new Refused(forbidden);

      const [decision] = (await authorize(request, body.session_token, [body])) as [Decision];
      const conflict = decision.reasons.find(({ code }) => code === "call_id_conflict");
      if (conflict) throw new Refused(refusal("call_id_conflict", conflict.message, { path: "/call_id" }));
      return answer(request, decision);
    },
  ),

  route(
    {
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
    },
    async (request) => {
      const calls = request.body.calls.map((item) => {
        const read = readFormat(Call, item);
        return read.ok
          ? (checkPermitted(request.caller, read.value) ?? read.value)
          : malformed(read.errors[0], "The call");
      });
      return answer(request, { decisions: await authorize(request, request.body.session_token, calls) });
    },
  ),
];
