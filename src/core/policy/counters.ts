import { localPart } from "../../../schemas/ids.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { CounterDeclaration, type PolicyDefinition } from "../../../schemas/policy.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import { shortDigest } from "../digest.ts";
import { expectUnderstood } from "../format.ts";
import { maskSecrets } from "../registry/pointers.ts";
import { compileFormula, excess, failure, type Situation } from "./formula.ts";
import type { Evaluated } from "./truth.ts";

/** One running total: a counter, for one session, a subject or the whole tenant, under one key. */
export interface Meter {
  readonly counter: string;
  /** Its name within the subject's ledger. A session's totals all start with `seriesOf(session)`. */
  readonly series: string;
  readonly windowMs?: number | undefined;
  /** Its total is in an object of its own. The ledger holds only its subject's share. */
  readonly isTenantWide?: true;
  /** Of a tenant-wide total, for people to know it by. Absent if it comes from a secret argument. */
  readonly key?: string | undefined;
}

/** What one call adds to a meter. It is fixed when the call is authorized. */
export interface Charge {
  readonly meter: Meter;
  /** In millionths, as digits, so that it is exact in JSON too. */
  readonly amount: string;
  /** Which calls keep it: every attempt, every attempt that did not fail, or only a success. */
  readonly keptBy: "attempt" | "non-failure" | "success";
}

/** A charge that was added, and to which bucket, so that it can be taken back from the same one. */
export type PostedCharge = Charge & { readonly bucket: number };

export const MILLION = 1_000_000n;

/** Rounds to six decimals, which undoes the error of binary fractions. Only zero comes out as zero. */
export function toMillionths(value: number): bigint {
  if (Number.isInteger(value)) return BigInt(value) * MILLION;
  return BigInt(value.toFixed(6).replace(".", "")) || BigInt(Math.sign(value));
}

export function fromMillionths(total: bigint): number {
  return Number(total) / Number(MILLION);
}

export function seriesOf(session: string): string {
  return `${localPart(session)}/`;
}

/**
 * The start and length of the stretch of time whose charges share a row. A row leaves the window with its last charge,
 * so an amount counts for at most a thousandth of the window too long, and a total sums a thousand rows at most.
 */
export function bucketOf({ windowMs }: Meter, now: number): { start: number; keepUntil: number | undefined } {
  if (windowMs === undefined) return { start: 0, keepUntil: undefined };
  const length = Math.ceil(windowMs / 1000);
  const start = now - (now % length);
  return { start, keepUntil: start + length + windowMs };
}

/** A counter's meter in a session, before any key. */
export function plainMeter({ id, per, window }: CounterDeclaration, session: string): Meter {
  const windowMs = window === undefined ? undefined : milliseconds(window);
  if (per === "tenant") return { counter: id, series: `*/${id}/`, windowMs, isTenantWide: true };
  return { counter: id, series: `${per === "session" ? seriesOf(session) : "-/"}${id}/`, windowMs };
}

export function keyedMeter(plain: Meter, key: string): Meter {
  return { ...plain, series: plain.series + shortDigest(key) };
}

export function hasTenantCounter({ counters = [] }: Pick<PolicyDefinition, "counters">): boolean {
  return counters.some(({ per }) => per === "tenant");
}

/** Compiles the way from a call to a counter's meter. A rule may ask under another `key` than the counter's own. */
export function compileMeter(
  counter: CounterDeclaration,
  key = counter.key,
): (situation: Situation) => Evaluated<{ meter: Meter }> {
  expectUnderstood(CounterDeclaration, counter, `The counter ${counter.id}`);
  const keyOf = key === undefined ? undefined : compileFormula(key);
  const readsSecret = ({ input, bindings }: Situation, value: string) => {
    const { significant, tool } = input.request;
    if (!tool.definition.secret) return false;
    const masked = keyOf?.({
      input,
      bindings: { ...bindings, args: maskSecrets(significant, tool.definition.secret) },
    });
    return masked?.is === "error" || String(masked?.value) !== value;
  };

  return (situation) => {
    const read = keyOf?.(situation);
    if (read?.is === "error") return read;
    if (read && !["string", "number", "bigint"].includes(typeof read.value)) {
      return failure("A counter's key must be a string or a number.");
    }
    const plain = plainMeter(counter, situation.input.context.session);
    if (!read) return { meter: plain };
    // 7 and "7" are one key, so that a tool which takes either cannot be counted twice over.
    const value = String(read.value);
    const meter = keyedMeter(plain, value);
    const isNamed = meter.isTenantWide && !readsSecret(situation, value);
    return { meter: isNamed ? { ...meter, key: value.slice(0, LIMITS.name_length).toWellFormed() } : meter };
  };
}

export function compileCharge(counter: CounterDeclaration): (situation: Situation) => Evaluated<{ charge: Charge }> {
  const meterOf = compileMeter(counter);
  const amountOf = compileFormula(String(counter.amount ?? 1));
  const keptBy = counter.counts === "successes" ? "success" : counter.release_on_failure ? "non-failure" : "attempt";

  return (situation) => {
    const [metered, read] = [meterOf(situation), amountOf(situation)];
    if (metered.is === "error") return metered;
    if (read.is === "error") return read;
    const { value } = read;
    if ((typeof value !== "number" && typeof value !== "bigint") || value < 0) {
      return failure("Its amount must be a number, and not a negative one.");
    }
    if (value > LIMITS.counter_amount) return excess("Its amount", "counter_amount");
    return { charge: { meter: metered.meter, amount: String(toMillionths(Number(value))), keptBy } };
  };
}
