/** What `suggest` keeps of recorded calls, and the interface of the parts that learn from them. */
import type { JsonObject } from "../../../schemas/json.ts";
import type { PolicyCondition } from "../../../schemas/policy.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { PastCall } from "../player.ts";
import type { DerivedResource } from "../resources/resource.ts";

/** A recorded call that fits its tool's schema, as rules see it. */
export interface ValidCall {
  readonly past: PastCall;
  /** The length of its arguments and facts as JSON. */
  readonly size: number;
  readonly args: JsonObject;
  readonly resources: readonly DerivedResource[];
  readonly workspace: Workspace | undefined;
}

/** A longer call makes a poor test, and one is kept for each candidate. */
export const MOST_EXAMPLE_SIZE = 1024;

/** The approved calls that speak for one candidate. */
export class Support {
  calls = 0;
  readonly sessions = new Set<PastCall["session"]>();
  /** The shortest of them. */
  example: Pick<ValidCall, "past" | "size"> | undefined;

  add({ past, size }: ValidCall): void {
    this.calls++;
    this.sessions.add(past.session);
    if (size < (this.example?.size ?? MOST_EXAMPLE_SIZE)) this.example = { past, size };
  }

  absorb({ calls, sessions, example }: Support): this {
    this.calls += calls;
    for (const session of sessions) this.sessions.add(session);
    if (example && example.size < (this.example?.size ?? MOST_EXAMPLE_SIZE)) this.example = example;
    return this;
  }
}

const MOST_CANDIDATES = 10_000;

/** Adds to a map of candidates. When it is full, the weaker half is forgotten, which can only lose a proposal. */
export function remember<Key, Candidate extends { support: Support }>(
  candidates: Map<Key, Candidate>,
  key: Key,
  make: () => Candidate,
): Candidate {
  const known = candidates.get(key);
  if (known) return known;
  if (candidates.size >= MOST_CANDIDATES) {
    const weakest = [...candidates].sort(([, a], [, b]) => a.support.sessions.size - b.support.sessions.size);
    for (const [weak] of weakest.slice(0, MOST_CANDIDATES / 2)) candidates.delete(weak);
  }
  const made = make();
  candidates.set(key, made);
  return made;
}

/** One thing that need no longer be asked about. */
export interface Exception {
  /** A pattern, or a test of an argument. */
  readonly text: string;
  readonly support: Support;
  /** What it lets through that its text does not show. */
  readonly caution?: string | undefined;
}

/** A test that asks, less its exceptions. */
export interface Narrowed {
  readonly condition: PolicyCondition;
  readonly exceptions: readonly Exception[];
  /** Brings the rule's message up to date. */
  readonly reword?: (message: string) => string;
  /** Whether `condition` is true of a call, or may be. */
  asks(call: ValidCall): boolean;
}

/** Learns exceptions to one test. */
export interface Learner {
  /** Takes in a call that a person approved. */
  learn(call: ValidCall): void;
  /**
   * Each exception was approved in at least `sessions` sessions, and none covers any part of a rejected call.
   * Undefined if the approved calls follow no pattern that this test could hold them to.
   */
  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed | undefined;
}
