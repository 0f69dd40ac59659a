import type { Workspace } from "../../schemas/resources.ts";
import type { Action, Exposure, Granted } from "./action.ts";

/** What a facade has of the call that it serves. */
export interface Mediator {
  readonly subject: string;
  readonly workspace: Workspace;
  /** Aborted when the caller gives up, and when the tool has returned. */
  readonly signal: AbortSignal;
  /**
   * Puts an action to the policies and, if they allow it, lends `execute` its grant. Either way it is recorded.
   *
   * @throws {ActionDenied}
   */
  perform<A extends Action, Result>(
    action: A,
    execute: (grant: Granted<A>) => Result | PromiseLike<Result>,
  ): Promise<Result>;
  /** What the call's data counts as so far, to be stored beside whatever outlives it. */
  exposure(): Exposure;
  /** Adds to that, for data whose classification is known only once it has been read. */
  expose(to: Partial<Exposure>): void;
}

/** A kind of side effect. A tool names it to get its facade, and the host is given it joined to a backend. */
export interface Domain<Facade, Backend = never> {
  readonly name: string;
  on(backend: Backend): MountedDomain<Facade>;
}

export interface MountedDomain<Facade = unknown> {
  readonly domain: Domain<Facade>;
  open(mediator: Mediator): Facade;
}

/**
 * Defines a kind of side effect by its facade, which turns each request into an action and hands the grant to a backend.
 *
 * @example
 * const mail = defineDomain("mail", (backend: MailBackend, { perform }) => ({
 *   send: (to: string, text: string) =>
 *     perform({ name: "mail.send", capabilities: ["mail.send"], resource: { kind: "email", value: to }, text }, backend.send),
 * }));
 * const host = new ToolHost({ session, root, tools, domains: [mail.on(smtp)], policies });
 * // In a tool: await context.use(mail).send(to, text);
 */
export function defineDomain<Facade, Backend>(
  name: string,
  facade: (backend: Backend, mediator: Mediator) => Facade,
): Domain<Facade, Backend> {
  const domain: Domain<Facade, Backend> = {
    name,
    on: (backend) => ({ domain, open: (mediator) => facade(backend, mediator) }),
  };
  return domain;
}
