/**
 * All that the Worker and the objects say to each other. Old and new code meet here during every deploy and rollback.
 * A field may be added if the other side can safely ignore it. Any other change raises `CONTRACT_VERSION`.
 */

import { type LogPlace, logId } from "../src/core/audit/logs.ts";
import type { Env } from "../src/platform/env.ts";
import type { AuditLogApi } from "./contract/audit-log.ts";
import type { CounterApi } from "./contract/counter.ts";
import type { Home } from "./contract/home.ts";
import type { InboxApi } from "./contract/inbox.ts";
import type { LedgerApi } from "./contract/ledger.ts";
import type { TenantApi } from "./contract/tenant.ts";

export * from "./contract/audit-log.ts";
export * from "./contract/counter.ts";
export * from "./contract/feeds.ts";
export * from "./contract/home.ts";
export * from "./contract/inbox.ts";
export * from "./contract/ledger.ts";
export * from "./contract/tenant.ts";

/** Every call ends with `{contract}`, after its own arguments. One that does not is of version 1. */
export const CONTRACT_VERSION = 1;

/** An object's methods, called over RPC. The runtime's own stub type cannot follow recursive JSON. */
export type Remote<T> = {
  [Method in keyof T]: T[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** A tenant's object is found before its jurisdiction is known, so it has none. Of subjects it holds only ids and groups. */
export function tenantOf(env: Env, tenant: string): Remote<TenantApi> {
  return stub(env.TENANT, {}, tenant);
}

export function ledgerOf(env: Env, home: Home, address: string): Remote<LedgerApi> {
  return stub(env.LEDGER, home, `${home.tenant}/${address}`);
}

export function logOf(env: Env, home: Home, place: LogPlace): Remote<AuditLogApi> {
  return stub(env.AUDIT_LOG, home, `${home.tenant}/${logId(place)}`);
}

export function counterOf(env: Env, home: Home, counter: string): Remote<CounterApi> {
  if (!env.COUNTER) throw new Error("The binding COUNTER is missing.");
  return stub(env.COUNTER, home, `${home.tenant}/${counter}`);
}

export function inboxOf(env: Env, home: Home): Remote<InboxApi> {
  return stub(env.INBOX, home, home.tenant);
}

export type Methods = Record<string, (...args: unknown[]) => unknown>;

/** An object whose every method is `call`. */
export function forwarding<Api>(call: (method: string, args: unknown[]) => unknown): Api {
  const get =
    (_: object, method: string) =>
    (...args: unknown[]) =>
      call(method, args);
  return new Proxy({}, { get }) as Api;
}

/** A stub that has thrown is broken, so each call makes its own. */
function stub<Api>(namespace: DurableObjectNamespace, { jurisdiction }: Partial<Home>, name: string): Api {
  return forwarding((method, args) => {
    const object = (jurisdiction ? namespace.jurisdiction(jurisdiction) : namespace).getByName(name);
    return (object as unknown as Methods)[method]?.(...args, { contract: CONTRACT_VERSION });
  });
}

class UnknownContract extends Error {
  override readonly name = "UnknownContract";
}

/** Throws for a caller of a later version, which answers 503 and is tried again once this side has been deployed too. */
export function expectContract(stamp: unknown): void {
  if (Object(stamp).contract > CONTRACT_VERSION) throw new UnknownContract();
}

/** Has every method of an object's class check its caller's version first, so that none can forget to. */
export function enforceContract({ prototype }: { prototype: object }): void {
  const methods = prototype as Methods;
  for (const name of Object.getOwnPropertyNames(methods).filter((each) => each !== "constructor")) {
    const method = methods[name];
    methods[name] = function (this: object, ...args) {
      expectContract(args.at(-1));
      return method?.apply(this, args);
    };
  }
}
