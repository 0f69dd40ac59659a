/** How a route calls the Durable Objects, and what it makes of their answers. */
import { homeOf, ledgerOf, type Remote, tenantOf } from "../../durable-objects/bindings.ts";
import type { Owner, StaleHead, Visit } from "../../durable-objects/ledger/books.ts";
import type { Ledger } from "../../durable-objects/ledger/ledger.ts";
import type { Head } from "../../durable-objects/tenant/head.ts";
import type { Tenant } from "../../durable-objects/tenant/tenant.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import type { Lease } from "./cache/heads.ts";
import type { Caller } from "./credentials/caller.ts";
import { Refused, reach } from "./http/problem.ts";
import type { Service } from "./service.ts";

/** The caller's head proved to be out of date before anything was done. The request starts again with a new one. */
export class HeadOutdated extends Error {
  override readonly name = "HeadOutdated";
}

/** How often a request starts again because its head was out of date. Twice, since a tenant may change in between. */
const RESTARTS = 2;

/** Runs `attempt`, and again after `renewHead` if its head proves to be out of date. */
export async function withCurrentHead<T>(attempt: () => Promise<T>, renewHead: () => Promise<void>): Promise<T> {
  for (let restarts = 0; ; restarts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HeadOutdated)) throw error;
    }
    if (restarts === RESTARTS)
      throw new Refused(refusal("unavailable", "The tenant's current state could not be had."));
    await renewHead();
  }
}

export type Accepted<Answer> = Exclude<Answer, Refusal | StaleHead>;

/** Whoever goes to a ledger: under which head, and for which key or webhook. */
export type Visitor = Lease & { readonly key?: { readonly id: string } | undefined };

export function ownerOf({ head, keyring }: Caller, subject: string): Owner {
  return { ...homeOf(head), subject, address: keyring.addressOf(subject) };
}

/** One round trip to the ledger at `address`, within the caller's tenant. It takes along the grants about `tools`. */
export async function askLedger<Answer extends object>(
  { env, trace }: Service,
  { head, endsAt, key }: Visitor,
  address: string,
  ask: (ledger: Remote<Ledger>, visit: Visit) => Promise<Answer>,
  tools: readonly (string | undefined)[] = [],
): Promise<Accepted<Answer>> {
  const grants = head.grants.filter(({ tool }) => tools.includes(tool));
  const visit = { revision: head.revision, leaseEndsAt: endsAt, key: key?.id, grants };
  trace?.enter("ledger");
  const answer = await reach(trace, "ledger", () => ask(ledgerOf(env, head, address), visit));
  trace?.leave();
  if ("staleBefore" in answer) throw new HeadOutdated();
  if (isRefusal(answer)) throw new Refused(answer);
  return answer as Accepted<Answer>;
}

/** Changes a tenant. The change holds at once in this isolate, and everywhere from `effectiveAt`. */
export async function changeTenant<T extends { head: Head }>(
  { env, heads, trace }: Service,
  tenant: string,
  change: (tenant: Remote<Tenant>) => Promise<T | Refusal>,
): Promise<T & { effectiveAt: string }> {
  const askedAt = Date.now();
  const changed = await reach(trace, "tenant", () => change(tenantOf(env, tenant)));
  if (isRefusal(changed)) throw new Refused(changed);
  heads.install(changed.head, askedAt);
  return { ...changed, effectiveAt: timestamp(Date.now() + changed.head.leaseMs) };
}
