import { Classification } from "../../schemas/actions.ts";
import { OutputLabel } from "../../schemas/vocabulary.ts";
import { CountersignError } from "../client/errors.ts";

/**
 * One side effect, as plain data. A domain's actions add whatever their backend needs, so that all which runs is what the
 * policies saw.
 */
export interface Action<Name extends string = string> {
  /** Such as `fs.read`. */
  readonly name: Name;
  /** The call's envelope must hold each of these. */
  readonly capabilities: readonly string[];
  /** What it touches. The session's scope must cover it, and the audit log keeps it. */
  readonly resource: { readonly kind: string; readonly value: string };
  /** How far what it yields may travel. `public`, if absent. */
  readonly classification?: Classification | undefined;
}

declare const granted: unique symbol;

/** The pipeline's yes to one action. It shows nothing: a backend gets the action from `spend`. */
export interface Granted<A extends Action> {
  readonly [granted]: A;
}

/** Only an object that is a key here is a grant, so no copy, proxy or cast can pass for one. */
const unspent = new WeakMap<object, Action>();

/**
 * Takes the action out of a grant, once. A backend calls this first, and then does what the action says and nothing else.
 *
 * @throws CountersignError `invalid_grant` if the pipeline did not make it, if it is spent or has lapsed, or if it is for
 * another kind of action.
 *
 * @example
 * const backend = { send: async (granted: Granted<SendMail>) => smtp.send(spend(granted, "mail.send").message) };
 */
export function spend<A extends Action>(grant: Granted<A>, name: A["name"]): A {
  const action = unspent.get(grant);
  unspent.delete(grant);
  if (action?.name === name && action !== undefined) return action as A;
  throw new CountersignError("invalid_grant", `This is not an unspent grant for ${name}.`);
}

/** Lends `execute` a grant, which lapses when that ends. Only an invocation calls this, and the package does not export it. */
export async function withGrant<A extends Action, Result>(
  action: A,
  execute: (grant: Granted<A>) => Result | PromiseLike<Result>,
): Promise<Result> {
  const grant = Object.freeze({}) as Granted<A>;
  unspent.set(grant, action);
  try {
    return await execute(grant);
  } finally {
    unspent.delete(grant);
  }
}

/** A frozen copy, which its maker can no longer change between the decision and the effect. */
export function frozenCopy<T>(value: T): T {
  if (typeof value !== "object" && typeof value !== "function") return value;
  if (value === null) return value;
  if (value instanceof Uint8Array) return new Uint8Array(value) as T;
  if (Array.isArray(value)) return Object.freeze(value.map(frozenCopy)) as T;
  if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    throw new TypeError("An action must be plain data: objects, arrays, bytes and primitive values.");
  }
  const copy: Record<string, unknown> = { ...(value as object) };
  for (const key in copy) copy[key] = frozenCopy(copy[key]);
  return Object.freeze(copy) as T;
}

/** All that a call has met. It only rises. */
export interface Exposure {
  readonly classification: Classification;
  /** The influence labels of the sessions that its data has passed through. */
  readonly labels: readonly OutputLabel[];
}

export function joined(exposure: Exposure, { classification: level, labels = [] }: Partial<Exposure>): Exposure {
  const classification = highest(exposure.classification, level);
  const all = [...exposure.labels, ...labels, ...(classification === "sensitive" ? ["private"] : [])];
  return { classification, labels: OutputLabel.options.filter((label) => all.includes(label)) };
}

/** A level that is not one of the three counts as above them all. */
export function exceeds(level: Classification, limit: Classification): boolean {
  const rank = Classification.options.indexOf(level);
  return rank < 0 || rank > Classification.options.indexOf(limit);
}

export function highest(level: Classification, other: Classification | undefined): Classification {
  if (other === undefined || !exceeds(other, level)) return level;
  return Classification.options.includes(other) ? other : "sensitive";
}
