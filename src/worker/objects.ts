/** How a route calls the Durable Objects, and what it makes of their answers. */
import type {
  AuditLogApi,
  CounterApi,
  Head,
  Home,
  InboxApi,
  LedgerOperations,
  LedgerRefusal,
  LogName,
  Methods,
  RequestContext,
  TenantApi,
  Watch,
} from "../../durable-objects/contract.ts";
import {
  alertsOf,
  CONTRACT_VERSION,
  counterOf,
  forwarding,
  inboxOf,
  leasesEndAt,
  ledgerOf,
  logOf,
  type Remote,
  tenantOf,
  wantsAlerts,
} from "../../durable-objects/contract.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { addressOf } from "../../schemas/ids.ts";
import type { SignIn } from "../../schemas/people.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import { reportFailure, unanswered } from "../platform/report.ts";
import type { Lease } from "./cache/heads.ts";
import { enterTenant } from "./directory.ts";
import { Refused } from "./http/problem.ts";
import type { Platform, Service } from "./service.ts";

/** The caller's head proved to be out of date before anything was done. The request starts again with a new one. */
export class HeadOutdated extends Error {
  override readonly name = "HeadOutdated";
}

/** The object is of an earlier version, which lacks the method. Nothing was done. */
export class UnknownMethod extends Refused {}

/** How often a request starts again because its head was out of date. Twice, since a tenant may change in between. */
const RESTARTS = 2;

const NEVER_CURRENT = refusal(
  "unavailable",
  "The tenant's current state could not be had. If this lasts, its lease is too short to be met from here.",
);

/** Runs `attempt`, and again after `renewHead` if its head proves to be out of date. */
export async function withCurrentHead<T>(attempt: () => Promise<T>, renewHead: () => Promise<unknown>): Promise<T> {
  for (let restarts = 0; ; restarts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HeadOutdated)) throw error;
    }
    if (restarts === RESTARTS) throw new Refused(NEVER_CURRENT);
    await renewHead();
  }
}

/** Whoever goes to a ledger: under which head, and for which key or webhook. */
export type Actor = Lease & {
  readonly key?: { readonly id: string } | undefined;
  /** The only ledger that a credential with one subject may reach. */
  readonly boundTo?: string | undefined;
  readonly signIn?: SignIn | undefined;
};

export const OTHER_SUBJECT = refusal("forbidden", "This credential acts for one subject only, and this is another's.");

/** Every session, challenge, receipt and grant of a subject is in their ledger, so this one check binds a credential. */
function reach(platform: Platform, { head, boundTo }: Actor, address: string) {
  if (boundTo !== undefined && boundTo !== address) throw new Refused(OTHER_SUBJECT);
  return ledgerOf(platform.env, head, address);
}

/** An object's methods as a route calls them. A refusal is thrown, and so is a failure to answer. */
export type Client<Api> = {
  [Method in keyof Api]: Api[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Exclude<Awaited<Result>, Refusal>>
    : never;
};

/** If the object fails, so does the request: the work may or may not have been done. */
async function ask<Answer>(
  { trace }: Platform,
  part: string,
  call: () => Answer,
): Promise<Exclude<Awaited<Answer>, Refusal>> {
  let answer: Awaited<Answer>;
  try {
    answer = await call();
  } catch (error) {
    reportFailure("object.failed", error, { part, trace_id: trace?.id });
    const isUnknown = error instanceof TypeError && error.message.includes("does not implement the method");
    throw new (isUnknown ? UnknownMethod : Refused)(unanswered(part, error));
  }
  if ((answer as LedgerRefusal | undefined)?.staleBefore !== undefined) throw new HeadOutdated();
  if (isRefusal(answer)) throw new Refused(answer);
  return answer as Exclude<Awaited<Answer>, Refusal>;
}

function clientOf<Api>(platform: Platform, part: string, object: Remote<Api>): Client<Api> {
  return forwarding((method, args) => ask(platform, part, () => (object as Methods)[method]?.(...args)));
}

export function tenantAt(platform: Platform, tenant: string): Client<TenantApi> {
  return clientOf<TenantApi>(platform, "tenant", tenantOf(platform.env, tenant));
}

export function inboxAt(platform: Platform, home: Home): Client<InboxApi> {
  return clientOf<InboxApi>(platform, "inbox", inboxOf(platform.env, home));
}

export function counterAt(platform: Platform, home: Home, counter: string): Client<CounterApi> {
  return clientOf<CounterApi>(platform, "counter", counterOf(platform.env, home, counter));
}

export function logAt(platform: Platform, { home, place }: LogName): Client<AuditLogApi> {
  return clientOf<AuditLogApi>(platform, "audit log", logOf(platform.env, home, place));
}

/** The ledger at `address`, within the actor's tenant. Each call takes along the tenant's grants about `tools`. */
export function ledgerAt(
  platform: Platform,
  actor: Actor,
  address: string,
  tools: readonly (string | undefined)[] = [],
): Client<LedgerOperations> {
  const ledger = clientOf(platform, "ledger", reach(platform, actor, address)) as unknown as Methods;
  return forwarding(async (method, args) => {
    platform.trace?.enter("ledger");
    const answer = await ledger[method]?.(contextOf(actor, tools), ...args);
    platform.trace?.leave();
    return answer;
  });
}

/** Opens a socket that is sent a challenge now and at each change. */
export async function watchChallenge(platform: Platform, actor: Actor, id: ChallengeID, reader: Watch["reader"]) {
  const watch: Watch = { contract: CONTRACT_VERSION, visit: contextOf(actor, []), id, reader };
  const url = `https://ledger/?${new URLSearchParams({ watch: JSON.stringify(watch) })}`;
  const ledger = reach(platform, actor, addressOf(id));
  return ask(platform, "ledger", async () => {
    const response = await ledger.fetch(new Request(url, { headers: { Upgrade: "websocket" } }));
    return response.webSocket ?? (await response.json<Refusal>());
  });
}

function contextOf({ head, endsAt, key, signIn }: Actor, tools: readonly (string | undefined)[]): RequestContext {
  const grants = head.grants.filter(({ tool }) => tools.includes(tool));
  const isLogin = signIn?.kind === "login" || undefined;
  const { revision, unfrozenAt, retention, webhooks } = head;
  const budgetPercent = webhooks.some(wantsAlerts) ? alertsOf(head).budget_percent : undefined;
  return { revision, leaseEndsAt: endsAt, key: key?.id, grants, unfrozenAt, retention, isLogin, budgetPercent };
}

/** Changes a tenant. The change takes effect at once in this isolate, and everywhere from `effectiveAt`. */
export async function changeTenant<T extends { head: Head }>(
  service: Service,
  tenant: string,
  change: (tenant: Client<TenantApi>) => Promise<T>,
): Promise<T & { effectiveAt: string }> {
  const askedAt = Date.now();
  const changed = await change(tenantAt(service, tenant));
  service.heads.install(changed.head, askedAt);
  service.waitUntil(enterTenant(service, changed.head));
  return { ...changed, effectiveAt: timestamp(leasesEndAt(changed.head, Date.now())) };
}
