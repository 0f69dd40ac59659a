import type { DecisionReason } from "../../schemas/calls.ts";
import type { RuleTrace } from "../../schemas/evaluation.ts";
import { ADDRESS_LENGTH, type DecisionID, type SessionID } from "../../schemas/ids.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import type { Resource } from "../../schemas/resources.ts";
import type { Scenario } from "../../schemas/scenario.ts";
import { EVERYTHING } from "../../schemas/scope.ts";
import type { InfluenceLabel, Outcome } from "../../schemas/vocabulary.ts";
import { nobodyToAsk } from "./approval/challenge.ts";
import { assess, type CallClaim } from "./assess.ts";
import { pinTools } from "./authority/claims.ts";
import { accumulate, validateInfluence } from "./authority/influence.ts";
import { type SessionClaim, validateStanding } from "./authority/standing.ts";
import { checkIntentAge } from "./authorization/issue.ts";
import type { HostCapabilityBoundary } from "./boundary.ts";
import { isDenial } from "./denial.ts";
import { bucketOf, type Charge, type Meter, toMillionths } from "./policy/counters.ts";
import { decide } from "./policy/decision.ts";
import { explain } from "./policy/explain.ts";
import type { BoundCall } from "./policy/residual.ts";
import type { ActiveRelease } from "./release/release.ts";
import { showResources } from "./resources/resource.ts";

/** A session that exists only in a rehearsal. */
export interface RehearsedSession {
  readonly claim: SessionClaim;
  readonly priorTotals: Readonly<Record<string, number>>;
  /** Add to these to report an influence. */
  labels: readonly InfluenceLabel[];
}

/** What the service would decide, before any person or grant has a say. */
export interface Rehearsed {
  readonly outcome: Outcome;
  readonly reasons: readonly DecisionReason[];
  /** The shadow rules that would have had a say. */
  readonly shadow: readonly string[];
  readonly requestDigest: string | undefined;
  readonly resources: Resource[];
  /** Unless it is denied: what a grant would be held to. */
  readonly call?: BoundCall;
  /** Each rule's value. Ask before `run`, which changes the state. */
  explain(): RuleTrace[];
  /** Lets an allowed or approved call happen: it moves the counters, and labels the session. A denied one does nothing. */
  run(outcome: CallOutcome): void;
}

/**
 * Decides calls with no service, through the same stages. Counters and influence are kept in memory.
 *
 * @example
 * const rehearsal = new Rehearsal(boundary, openDraft(boundary, draft));
 * const session = rehearsal.open({ subject: { id: "ada" } }, now);
 * const decided = rehearsal.decide(session, { tool: "payments.transfer", arguments: args }, now);
 * decided.run("succeeded");
 */
export class Rehearsal {
  readonly #boundary: HostCapabilityBoundary;
  readonly #release: ActiveRelease;
  /** By subject and series, and then by the start of the bucket. */
  readonly #tallies = new Map<string, Map<number, { amount: bigint; lastAt: number }>>();
  #sessions = 0;

  constructor(boundary: HostCapabilityBoundary, release: ActiveRelease) {
    this.#boundary = boundary;
    this.#release = release;
  }

  /** Opens a session that never expires. Unless the scenario says otherwise, it intends everything and has no influence. */
  open(scenario: Scenario, now: number): RehearsedSession {
    const { subject = { id: "someone" }, intent = EVERYTHING, influence = [], counters = {} } = scenario;
    const { mode, interactive, assurance, auth_methods, workspace } = scenario;
    const claim: SessionClaim = {
      tenant: "rehearsal",
      id: `ses_${"0".repeat(ADDRESS_LENGTH)}${++this.#sessions}` as SessionID,
      claims: { subject, intent, mode, interactive, assurance, auth_methods, workspace },
      generation: 1,
      pins: pinTools(intent, this.#release.registry),
      createdAt: -Infinity,
      intentIssuedAt: now,
      expiresAt: Infinity,
    };
    return { claim, priorTotals: counters, labels: influence };
  }

  decide(session: RehearsedSession, call: CallClaim, now: number): Rehearsed {
    const boundary = this.#boundary;
    const standing = validateStanding(boundary, session.claim, [], now);
    const { request, input, result } = assess(boundary, this.#release, standing, "dec_0" as DecisionID, call, now);
    const state = {
      influence: validateInfluence(boundary, { session: session.claim.id, labels: session.labels, complete: true }),
      total: (meter: Meter) => this.#total(session, meter, now),
    };
    const common = {
      requestDigest: request?.digest,
      resources: showResources(request?.resources ?? []),
      explain: () => (input ? explain(this.#release.policy, input, state) : []),
    };
    const denied = (reasons: readonly DecisionReason[], shadow: readonly string[] = []): Rehearsed => ({
      ...common,
      outcome: "deny",
      reasons,
      shadow,
      run() {},
    });
    if (isDenial(result)) return denied([result.denied]);

    const decision = decide(boundary, result, state);
    const { outcome, reasons, shadow } = decision;
    if (outcome === "deny") return denied(reasons, shadow);
    const unmet = checkIntentAge(decision, now) ?? nobodyToAsk(decision);
    if (unmet) return denied([unmet.denied], shadow);

    const run = (ended: CallOutcome) => {
      session.labels = accumulate(session.labels, decision.labels);
      for (const charge of result.charges) if (isKept(charge, ended)) this.#add(session, charge, now);
    };
    return { ...common, outcome, reasons, shadow, call: result.call, run };
  }

  #buckets({ claim }: RehearsedSession, { series }: Meter) {
    const name = `${series} ${claim.claims.subject.id}`;
    const buckets = this.#tallies.get(name) ?? new Map<number, { amount: bigint; lastAt: number }>();
    this.#tallies.set(name, buckets);
    return buckets;
  }

  #total(session: RehearsedSession, meter: Meter, now: number): bigint {
    const { priorTotals } = session;
    let total = Object.hasOwn(priorTotals, meter.counter) ? toMillionths(priorTotals[meter.counter] ?? 0) : 0n;
    const buckets = this.#buckets(session, meter);
    for (const [start, { amount, lastAt }] of buckets) {
      if (lastAt > now - (meter.windowMs ?? Infinity)) total += amount;
      else buckets.delete(start);
    }
    return total;
  }

  #add(session: RehearsedSession, { meter, amount }: Charge, now: number): void {
    const buckets = this.#buckets(session, meter);
    const { start } = bucketOf(meter, now);
    buckets.set(start, { amount: (buckets.get(start)?.amount ?? 0n) + BigInt(amount), lastAt: now });
  }
}

function isKept({ keptBy }: Charge, outcome: CallOutcome): boolean {
  return keptBy === "attempt" || (keptBy === "success" ? outcome === "succeeded" : outcome !== "failed");
}
