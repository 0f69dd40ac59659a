/** The Worker's half of a call: from what was sent to the order for its ledger. */
import { type CallOrders, releaseNumberOf } from "../../../durable-objects/contract.ts";
import type { IdempotencyKey } from "../../../schemas/calls.ts";
import type { DecisionID } from "../../../schemas/ids.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal } from "../../../schemas/problems.ts";
import type { Assessment } from "../../core/assess.ts";
import { assess } from "../../core/assess.ts";
import { type Circumstances, validateCircumstances } from "../../core/authority/claims.ts";
import type { Denial } from "../../core/denial.ts";
import { deny, isDenial } from "../../core/denial.ts";
import { idsOfRead } from "../../core/local.ts";
import { type OrderedCall, orderFor } from "../../core/order.ts";
import type { Meter } from "../../core/policy/counters.ts";
import { observingUntil } from "../../core/policy/observing.ts";
import { orderRecord } from "../../core/records/capture.ts";
import type { ActiveRelease } from "../../core/release/release.ts";
import { withoutOperands } from "../../core/resources/resource.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import type { SessionCredential } from "../credentials/bearer.ts";
import { areLive, attemptOf, type Caller, circumstancesOf, keysOf, passFor } from "../credentials/caller.ts";
import { Refused } from "../http/problem.ts";
import { ledgerAt } from "../objects.ts";
import type { Service } from "../service.ts";

export interface PreparedCalls {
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
  calls: readonly (OrderedCall | Refusal)[],
  idempotencyKey?: IdempotencyKey,
): Promise<PreparedCalls> {
  service.trace?.enter("release");
  const release = await service.releases.of(service, caller.head);
  service.trace?.enter("assess");
  const address = addressOf(session.id);
  const keys = keysOf(caller, session);
  const circumstances = circumstancesOf(caller, session, keys);
  const validated = validateCircumstances(service.boundary, circumstances);
  const pass = passFor(session, areLive(caller, keys));

  const assessments: (Assessment | undefined)[] = [];
  let resourcesBytes = 0;
  const orders = calls.map((call, index): CallOrders["calls"][number] => {
    const local = isRefusal(call) || call.nonce === undefined ? undefined : idsOfRead(session.id, call.nonce);
    const decision = local?.decision ?? (`dec_${address}${service.random(20)}` as DecisionID);
    if (isRefusal(call)) return { decision, fingerprint: "", about: {}, consume: false, result: denialFor(call) };

    const assessment = assess(service.boundary, release, validated, decision, call, circumstances.now);
    assessments[index] = assessment;
    const { request } = assessment;
    if (request?.resources.length && calls.length > 1) resourcesBytes += jsonBytes(withoutOperands(request.resources));
    if (resourcesBytes > LIMITS.batch_resources_bytes) {
      throw new Refused(overLimit("too_large", "What the calls of this batch touch", "batch_resources_bytes"));
    }
    const attempt = local?.attempt ?? attemptOf(caller, idempotencyKey, calls, index);
    const commitment = request && caller.keyring.commitment(request.digest);
    return orderFor(release, call, assessment, { decision, delegation: pass.delegation, attempt, commitment });
  });
  return {
    address,
    orders: { pass, release: releaseNumberOf(caller.head), calls: orders },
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

/** The Worker's half of each call's record, where the release asks for one. */
export function recordsOf(
  { release, circumstances, assessments }: PreparedCalls,
  calls: readonly (OrderedCall | Refusal)[],
) {
  return calls.map((call, index) => {
    const assessment = assessments[index];
    return assessment && !isRefusal(call) ? orderRecord(release, circumstances, call, assessment) : undefined;
  });
}

function denialFor({ refused, detail, path, limit }: Refusal): Denial {
  return deny(refused === "forbidden" ? refused : "invalid_request", detail, { path, limit });
}
