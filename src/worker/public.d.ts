/** The types of `countersign/worker`. They are written out, so that using it needs none of the libraries that it bundles. */

/** The bindings that the service and its objects read. */
export interface CountersignEnv {
  readonly TENANT: unknown;
  readonly LEDGER: unknown;
  readonly AUDIT_LOG: unknown;
  readonly INBOX: unknown;
  /** Only a policy with a tenant-wide counter needs it. */
  readonly COUNTER?: unknown;
  readonly SNAPSHOTS: unknown;
}

export interface App {
  fetch(
    request: Request,
    env: CountersignEnv,
    context: { waitUntil(work: Promise<unknown>): void },
  ): Response | Promise<Response>;
}

/**
 * The whole API, with caches of its own. Make it once, and not for each request.
 *
 * @param options.basePath Where it is mounted, such as `/countersign`. The links that it gives out start there too.
 */
export function createApp(options?: { basePath?: string }): App;

/** A Durable Object's class. Export each from your Worker's main module, and call none yourself. */
type ObjectClass = new (state: never, env: never) => object;

export const Tenant: ObjectClass;
export const Ledger: ObjectClass;
export const AuditLog: ObjectClass;
export const Inbox: ObjectClass;
export const Counter: ObjectClass;

declare const app: App;
export default app;
