import type { DecisionReason } from "../../schemas/calls.ts";
import type { RuleTrace } from "../../schemas/evaluation.ts";
import type { Grant } from "../../schemas/grants.ts";
import { ADDRESS_LENGTH, type DecisionID, type SessionID } from "../../schemas/ids.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import type { Resource } from "../../schemas/resources.ts";
import type { Scenario } from "../../schemas/scenario.ts";
import { EVERYTHING } from "../../schemas/scope.ts";
import type { InfluenceLabel, Outcome, Would } from "../../schemas/vocabulary.ts";
import { restoreChallenge } from "./approval/challenge.ts";
import { type Demand, demandsOf } from "./approval/demands.ts";
import { type Assessment, assess, type CallClaim } from "./assess.ts";
import { FROZEN, pinTools, type SessionClaim, validateSession } from "./authority/claims.ts";
import { accumulate, influenceOn } from "./authority/influence.ts";
import type { HostCapabilityBoundary } from "./boundary.ts";
import { isDenial } from "./denial.ts";
import { type Meter, toMillionths } from "./policy/counters.ts";
import { decide } from "./policy/decision.ts";
import { explain } from "./policy/explain.ts";
import { admitResidual } from "./policy/residual.ts";
import type { ActiveRelease } from "./release/release.ts";
import { showResources } from "./resources/resource.ts";
import { settle } from "./settle.ts";
import { receiptIdOf } from "./state/consume.ts";
import { MemoryState, type Tallies } from "./state/memory.ts";
import { reportOutcome } from "./state/report.ts";
import type { Context, Session, Settlement } from "./state/view.ts";

/** A session that exists only in a rehearsal. */
export interface RehearsedSession {
  readonly claim: SessionClaim;
  readonly priorTotals: Readonly<Record<string, number>>;
  /** Its subject's. */
  readonly state: MemoryState;
}

/** What the service would decide, before any person has a say. */
export interface Rehearsed {
  readonly outcome: Outcome;
  /** What an observed call would have got. */
  readonly would?: Would | undefined;
  readonly reasons: readonly DecisionReason[];
  /** The shadow rules that would have had a say. */
  readonly shadow: readonly string[];
  /** Who must approve a call that asks, or would if it were not observed. */
  readonly demands: readonly Demand[];
  readonly requestDigest: string | undefined;
  readonly resources: Resource[];
  readonly assessment: Assessment;
  /** Each rule's value. Ask before `run`, which changes the state. */
  explain(): RuleTrace[];
  /** Lets an allowed or approved call happen: it moves the counters, and labels the session. A denied one does nothing. */
  run(outcome: CallOutcome): void;
}

export function outcomeText({ outcome, would }: Pick<Rehearsed, "outcome" | "would">): string {
  return would ? `${outcome}, would ${would}` : outcome;
}

const ADDRESS = "0".repeat(ADDRESS_LENGTH);
const DECISION = "dec_0" as DecisionID;

/**
 * Decides calls with no service, by `assess` and `settle` over state that is kept in memory.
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
  readonly #tenant: { readonly frozen: boolean; readonly grants: readonly Grant[] };
  readonly #subjects = new Map<string, MemoryState>();
  readonly #tallies: Tallies = new Map();
  #ids = 0;

  constructor(boundary: HostCapabilityBoundary, release: ActiveRelease, tenant = { frozen: false, grants: NO_GRANTS }) {
    this.#boundary = boundary;
    this.#release = release;
    this.#tenant = tenant;
  }

  /** Opens a session that never expires. Unless the scenario says otherwise, it intends everything and has no influence. */
  open(scenario: Scenario, now: number): RehearsedSession {
    const { subject = { id: "someone" }, intent = EVERYTHING, influence: labels = [], counters = {} } = scenario;
    const { mode, interactive, assurance, auth_methods, workspace } = scenario;
    const identity = { id: `ses_${ADDRESS}${this.#nextId(20)}` as SessionID, generation: 1, expiresAt: Infinity };
    const claim: SessionClaim = {
      ...identity,
      tenant: "rehearsal",
      claims: { subject, intent, mode, interactive, assurance, auth_methods, workspace },
      pins: pinTools(intent, this.#release.registry),
      createdAt: -Infinity,
      intentIssuedAt: now,
    };
    const state = this.#subjects.get(subject.id) ?? new MemoryState(this.#tenant.grants, this.#tallies);
    this.#subjects.set(subject.id, state);
    state.sessions.set(claim.id, { ...identity, status: "open", labels, influenceComplete: true });
    return { claim, priorTotals: counters, state };
  }

  /** Reports an influence on a session. */
  influence({ claim, state }: RehearsedSession, labels: readonly InfluenceLabel[]): void {
    const session = state.sessions.get(claim.id) as Session;
    state.sessions.set(claim.id, { ...session, labels: accumulate(session.labels, labels) });
  }

  /** The call stands alone: it has no id to be retried by, and no call encloses it. */
  decide({ claim, priorTotals, state }: RehearsedSession, call: CallClaim, now: number): Rehearsed {
    const boundary = this.#boundary;
    const session = this.#tenant.frozen ? FROZEN : validateSession(boundary, claim, [], now);
    const alone = { ...call, parent: undefined };
    const assessment = assess(boundary, this.#release, session, DECISION, alone, now);
    const { request, input, result } = assessment;

    const stored = state.viewAt(now);
    const prior = ({ counter }: Meter) => (Object.hasOwn(priorTotals, counter) && priorTotals[counter]) || 0;
    const view = { ...stored, total: (meter: Meter) => stored.total(meter) + toMillionths(prior(meter)) };
    const random = (digits: number) => this.#nextId(digits);
    const context: Context = { boundary, tenant: "", address: ADDRESS, chain: "", unfrozenAt: -Infinity, now, random };
    const order = { pass: claim, release: 0, decision: DECISION, fingerprint: "", about: {}, consume: true, result };
    const settled = settle(order, view, context);
    const { outcome, would, shadow = [] } = settled.decision;
    // Nobody is really asked, so how far a quorum has come says nothing.
    const reasons = settled.decision.reasons.filter(({ code }) => outcome !== "confirm" || code !== "quorum_not_met");

    const apply = ({ writes }: Settlement<unknown>) => writes.map((write) => state.apply(write));
    const run = (status: CallOutcome) => {
      const challenge = settled.writes.find((write) => write.type === "openChallenge")?.challenge;
      if (challenge) state.challenges.add(restoreChallenge(boundary, { ...challenge, status: "approved" }));
      apply(challenge ? settle(order, view, context) : settled);
      const [consumed] = state.calls.values();
      if (consumed && status !== "unknown") {
        const report = { receipt: receiptIdOf(context, consumed), status };
        apply(reportOutcome(report, { scope: EVERYTHING, pass: undefined }, view, context));
      }
      // Nothing can ask about the call again, and a recording may hold millions.
      state.calls.clear();
    };
    const ledger = () => ({ influence: influenceOn(boundary, view.session(claim.id) as Session), total: view.total });
    const explainCall = () => explain(this.#release.policy, input).finish(ledger());
    // An observed call opens no challenge, and the reasons may be cut short, so neither says all that is demanded.
    const asks = (would ?? outcome) === "confirm" && !isDenial(result);
    const demands = asks ? demandsOf(decide(boundary, admitResidual(boundary, result), ledger())) : [];
    const resources = showResources(request?.resources ?? []);
    return {
      outcome,
      would,
      reasons,
      shadow,
      demands,
      requestDigest: request?.digest,
      resources,
      assessment,
      explain: explainCall,
      run,
    };
  }

  #nextId(digits: number): string {
    return (++this.#ids).toString(16).padStart(digits, "0");
  }
}

const NO_GRANTS: readonly Grant[] = [];
