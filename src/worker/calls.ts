/** The Worker's half of a call: from the request to the orders that its ledger settles. */
import type { CallOrder, CallOrders } from "../../durable-objects/ledger/authorize.ts";
import { nameOfCall } from "../../durable-objects/ledger/calls.ts";
import type { Call, IdempotencyKey } from "../../schemas/calls.ts";
import { addressOf, type DecisionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { isRefusal, overLimit, type Refusal } from "../../schemas/problems.ts";
import { type Assessment, assess } from "../core/assess.ts";
import { type Standing, validateStanding } from "../core/authority/standing.ts";
import { type Denial, deny } from "../core/denial.ts";
import { digestJson } from "../core/digest.ts";
import type { ActiveRelease } from "../core/release/release.ts";
import { logResources, withoutOperands } from "../core/resources/resource.ts";
import { jsonBytes } from "../lang/json/write.ts";
import type { SessionCredential } from "./credentials/bearer.ts";
import { areLive, type Caller, passFor } from "./credentials/caller.ts";
import { attemptOf } from "./credentials/executor.ts";
import { Refused } from "./http/problem.ts";
import type { Service } from "./service.ts";

export interface PreparedCalls {
  readonly address: string;
  readonly orders: CallOrders;
  readonly release: ActiveRelease;
  /** One for each call. Absent for a call that was malformed. */
  readonly assessments: readonly (Assessment | undefined)[];
  /** The API keys through which the calls are made. */
  readonly keys: readonly string[];
}

export const FROZEN = deny("frozen", "An administrator has stopped all calls.");

/** Takes calls through steps 1 to 6, as far as they need no state. A call that is already a refusal is denied for it. */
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
  const now = Date.now();
  const address = addressOf(session.id);
  const keys = caller.key && !session.keys.includes(caller.key.id) ? [...session.keys, caller.key.id] : session.keys;
  const standing = standingOf(service, caller, session, keys, now);
  const pass = passFor(session, areLive(caller, keys));

  const assessments: (Assessment | undefined)[] = [];
  let resourcesBytes = 0;
  const orders = calls.map((call, index): CallOrder => {
    const decision = `dec_${address}${service.random(20)}` as DecisionID;
    if (isRefusal(call)) return { decision, fingerprint: "", about: {}, consume: false, result: denialFor(call) };

    const assessment = assess(service.boundary, release, standing, decision, call, now);
    assessments[index] = assessment;
    const { proposal, request, result } = assessment;
    const { call_id, tool, cwd, parent, consume = false } = call;
    const attempt = attemptOf(caller, idempotencyKey, calls, index);
    const resources = request?.resources.length ? logResources(request.resources) : undefined;
    if (request && resources && calls.length > 1) resourcesBytes += jsonBytes(withoutOperands(request.resources));
    if (resourcesBytes > LIMITS.batch_resources_bytes) {
      throw new Refused(overLimit("too_large", "What the calls of this batch touch", "batch_resources_bytes"));
    }
    return {
      decision,
      // A consumption with no call id is named by its attempt, so that a retry of it does not consume a second call.
      name: call_id !== undefined ? nameOfCall(call_id, pass.delegation, parent) : consume ? attempt : undefined,
      fingerprint: (
        proposal?.digestWith({ v: 1, tool, cwd }) ?? digestJson([tool, call.arguments_json ?? [call.arguments]])
      ).slice(0, 22),
      about: {
        call_id,
        parent,
        // A name that is not in the registry is only the model's text, and stays out of the log.
        tool: release.registry.definition(tool)?.name,
        tool_version: request?.tool.definition.version,
        commitment: request && caller.keyring.commitment(request.digest),
        resources,
      },
      consume,
      attempt,
      result,
    };
  });
  return {
    address,
    orders: { pass, release: caller.head.release?.number ?? 0, calls: orders },
    release,
    assessments,
    keys,
  };
}

function standingOf(
  { boundary }: Service,
  caller: Caller,
  session: SessionCredential,
  keys: readonly string[],
  now: number,
): Standing | Denial {
  if (caller.head.frozen) return FROZEN;
  if (!areLive(caller, keys)) return deny("session_ended", "The key that opened this session has been revoked.");
  const ceilings = keys.flatMap((id) => caller.head.keys.get(id)?.ceiling ?? []);
  return validateStanding(boundary, session, ceilings, now);
}

function denialFor({ refused, detail, path, limit }: Refusal): Denial {
  return deny(refused === "forbidden" ? refused : "invalid_request", detail, { path, limit });
}
