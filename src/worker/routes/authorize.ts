import type { Context } from "hono";
import * as v from "valibot";
import type { CallOrder, Ruling } from "../../../durable-objects/ledger/authorize.ts";
import { randomHex } from "../../../durable-objects/random.ts";
import { Attested, Batch, Call, Decision, Decisions, SingleCall, UnreadBatch } from "../../../schemas/calls.ts";
import { addressOf, type DecisionID } from "../../../schemas/ids.ts";
import { timestamp } from "../../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
import { ToolID } from "../../../schemas/vocabulary.ts";
import { type Assessment, assess } from "../../core/assess.ts";
import { deny } from "../../core/denial.ts";
import { digestJson, shortDigest } from "../../core/digest.ts";
import { readFormat } from "../../core/format.ts";
import { signAuthorization } from "../credentials/authorization-token.ts";
import { type Caller, sessionFor } from "../credentials/caller.ts";
import { attemptOf, checkExecutes } from "../credentials/executor.ts";
import { idempotencyKeyOf, malformed } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { askLedger, HeadOutdated } from "../objects.ts";
import type { Service } from "../service.ts";
import { standingOf } from "../standing.ts";

interface Request {
  readonly c: Context;
  readonly service: Service;
  readonly caller: Caller;
}

/** Decides a session's calls with one round trip to its ledger. A call that is already a refusal is denied for it. */
async function authorize(
  request: Request,
  token: string | undefined,
  calls: readonly (Call | Refusal)[],
): Promise<Decision[]> {
  const { c, service, caller } = request;
  const { head, keyring } = caller;
  const session = sessionFor(service, caller, token);
  if (session.revision > head.revision) throw new HeadOutdated();
  const idempotencyKey = idempotencyKeyOf(c);
  const address = addressOf(session.id);
  const keys = [...new Set([...session.keys, ...(caller.key ? [caller.key.id] : [])])];

  // Steps 1 to 6, as far as they need no state.
  const release = await service.releases.of(service, head);
  const now = Date.now();
  const standing = standingOf(service.boundary, head, session, keys, now);
  const digests: (string | undefined)[] = [];
  const orders = calls.map((call, index): CallOrder => {
    const decision = `dec_${address}${randomHex(20)}` as DecisionID;
    if (isRefusal(call)) return orderToRefuse(decision, call);
    const assessment = assess(service.boundary, release, standing, decision, call, now);
    digests[index] = assessment.request?.digest;
    const commitment = assessment.request && keyring.commitment(assessment.request.digest);
    return { ...orderFor(call, assessment, attemptOf(caller, idempotencyKey, index)), decision, commitment };
  });

  // Steps 6 to 9, in one transaction. Denials go too, to be recorded.
  const pass = { id: session.id, generation: session.generation };
  const rulings = await askLedger(service, caller, address, (ledger, visit) =>
    ledger.authorize(visit, { pass, release: head.release?.number ?? 0, calls: orders }),
  );
  return Promise.all(rulings.map((ruling, index) => decisionOf(request, ruling, digests[index], keys)));
}

function orderFor(call: Call, { proposal, request, result }: Assessment, attempt: string | undefined) {
  const { call_id: callId, tool, consume = false } = call;
  return {
    callId,
    // A consumption with no call id is named by its attempt, so that a retry of it does not consume a second call.
    name: callId !== undefined ? shortDigest(`call/${callId}`) : consume ? attempt : undefined,
    fingerprint: proposal?.digestWith({ v: 1, tool }) ?? digestJson([tool, call.arguments_json ?? [call.arguments]]),
    tool: request || v.is(ToolID, tool) ? tool : undefined,
    toolVersion: request?.tool.definition.version,
    consume,
    attempt,
    result,
  };
}

function orderToRefuse(decision: DecisionID, { refused, detail, path, limit }: Refusal): CallOrder {
  const code = refused === "forbidden" ? refused : "invalid_request";
  return { decision, fingerprint: "", consume: false, result: deny(code, detail, { path, limit }) };
}

async function decisionOf(
  { c, caller }: Request,
  { outcome, decision, release, reasons, authorization, receipt, challenge }: Ruling,
  digest: string | undefined,
  keys: readonly string[],
): Promise<Decision> {
  return {
    outcome,
    decision_id: decision,
    request_digest: digest,
    release,
    reasons: [...reasons],
    authorization: authorization && {
      id: authorization.id,
      token: await signAuthorization(caller, authorization, keys),
      expires_at: timestamp(authorization.expiresAt),
    },
    receipt,
    challenge: challenge && {
      id: challenge.id,
      url: (caller.head.approvalUrl ?? `${new URL(c.req.url).origin}/v1/challenges/{id}`).replaceAll(
        "{id}",
        challenge.id,
      ),
      expires_at: challenge.expires_at,
    },
  };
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
      return decision;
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
      return { decisions: await authorize(request, request.body.session_token, calls) };
    },
  ),
];
