/**
 * A model of what may be allowed. It reads each subject's chain in order, and asks of every decision and every
 * consumption whether it was right. So it also judges those whose answers were lost.
 */
import { ApprovalModel } from "./approvals.ts";
import { callOf } from "./edits.ts";
import { chainsOf } from "./log.ts";
import { covers, possibleVerdicts } from "./policy.ts";
import { counterTest } from "./totals.ts";

/** The denials that come from the rules. */
const RULED = ["denied_by_rule", "no_matching_rule", "evaluation_error"];
/** The denials of a call that needs a person, when none can be asked. */
const UNASKED = ["no_grant_found", "quorum_not_met", "ttl_expired", "too_many_challenges"];

export function* checkAuthority(run) {
  const chains = chainsOf(run.log);
  for (const subject of run.terms.subjects) {
    const model = new SubjectModel(run);
    const own = chains.filter((events) => events.some((event) => event.subject === subject));
    if (own.length > 1) yield `whole chains: ${subject} has more than one`;
    for (const event of own.flat()) yield* model.read({ ...event, time: Date.parse(event.time) });
    yield* model.finish();
  }
}

class SubjectModel {
  readonly #run;
  readonly #approvals: ApprovalModel;
  /** The sessions and delegations that were closed or revoked. */
  readonly #ended = new Set();
  readonly #renewedAt = new Map();
  /** Each call's latest authorization, by the call's id. */
  readonly #authorizations = new Map();
  /** The ids of the authorizations that are consumed at any time in the run. */
  readonly #everConsumed;

  constructor(run) {
    this.#run = run;
    this.#approvals = new ApprovalModel(run);
    const consumptions = run.log.filter(({ type }) => type === "authorization.consumed");
    this.#everConsumed = new Set(consumptions.map(({ authorization_id }) => authorization_id));
  }

  *read(event) {
    yield* this.#approvals.read(event);
    const call = callOf(this.#run, event);
    const authorization = this.#authorizations.get(event.call_id);
    const isAboutIt = authorization && authorization.id === event.authorization_id;
    switch (event.type) {
      case "session.closed":
        return this.#ended.add(event.session);
      case "delegation.revoked":
        return this.#ended.add(event.delegation);
      case "session.renewed":
        return this.#renewedAt.set(event.session, event.time);
      case "call.deny":
      case "call.confirm":
        if (authorization) authorization.mayBeWithdrawn = true;
        return yield* this.#checkRefusal(call, event);
      case "call.allow":
        yield* this.#checkStanding(call, event, this.#run.tenant.policyOf(event.release));
        return yield* this.#checkAllowance(call, event, isAboutIt);
      case "authorization.issued":
        authorization.id = event.authorization_id;
        authorization.willBeConsumed = this.#everConsumed.has(event.authorization_id);
        return;
      case "authorization.refused":
        if (isAboutIt && event.reasons.some((code) => code !== "binding_mismatch")) authorization.mayBeWithdrawn = true;
        return;
      case "authorization.consumed":
        if (!isAboutIt)
          return yield `ended authority: ${call.id} was consumed under an authorization that was replaced`;
        yield* this.#checkStanding(call, event, authorization.policy);
        return yield* this.#checkConsumption(authorization, event);
      case "call.outcome":
        if (call.acted && event.outcome === "failed") yield `abort: ${call.id} acted, and is logged as failed`;
        authorization.outcome ??= { status: event.outcome, time: event.time, byExecutorKey: event.key !== undefined };
    }
  }

  *finish() {
    yield* this.#approvals.finish();
    for (const { call, policy, consumedAt, mayBeWithdrawn } of this.#authorizations.values()) {
      const reserves = ({ tools, counts }) => counts !== "successes" && covers(tools, call.tool);
      if (consumedAt === undefined && !mayBeWithdrawn && policy?.counters.some(reserves)) {
        yield `silent refund: ${call.id} gave its reservation back with no event`;
      }
    }
  }

  /** What must hold both when a call is allowed and when it is consumed, beside the rules. */
  *#checkStanding({ id, agent, tool, arguments: { to }, malformed }, { time, subject, session }, policy) {
    if (subject !== agent.subject || session !== agent.session) yield `binding: ${id} is in another's session`;
    if (malformed && !covers(policy?.observe ?? [], tool)) yield `default deny: ${id} does not fit its tool's schema`;
    const hasAccount = (accounts) => accounts.includes(to) || accounts.length === this.#run.terms.accounts.length;
    if (!agent.scopes.every(({ tools, accounts }) => tools.includes(tool) && hasAccount(accounts))) {
      yield `narrowing: ${id} is outside its intent or a delegation`;
    }

    const ended = [agent.session, ...agent.delegations].some((link) => this.#ended.has(link));
    if (ended || time >= agent.expiresAt || this.#renewedAt.get(agent.session) > agent.since) {
      yield `ended authority: ${id} was let through after its token had ended`;
    }
    const denies = (grant) => grant.effect === "deny" && grant.tool === tool;
    if ([...this.#approvals.grants.values()].some(denies)) yield `deny stands: a grant denies ${id}`;

    const permits = (state) =>
      state.policy === policy &&
      !state.frozen &&
      !state.revokedKeys.includes(agent.host.id) &&
      !state.denyGrants.some(denies);
    if (!this.#run.tenant.statesAt(time).some(permits)) {
      yield `ended authority: ${id} was let through past the effective_at of a change to the tenant`;
    }
  }

  /** A retry that `reuses` its live authorization has spent its approval already. */
  *#checkAllowance(call, event, reuses: boolean) {
    const { time, release, grant_id: grant } = event;
    const verdicts = call.malformed ? [{ outcome: "deny", because: "its schema" }] : this.#verdicts(call, event);
    const passing = verdicts.filter(({ outcome }) => outcome !== "deny");
    if (event.would) yield* this.#checkObserved(call, event, verdicts);
    else if (verdicts.length > 0 && passing.length === 0) yield this.#wrongAllowance(call, event, verdicts[0]);
    if (reuses) return;

    const faults = (event.would ? [] : passing).map(this.#approvals.spend(call, event));
    if (faults.length > 0 && faults.every(Boolean)) yield faults[0];
    if (this.#authorizations.get(call.id)?.consumedAt) yield `at most once: ${call.id} was allowed after it had run`;
    const [policy, expiresAt] = [this.#run.tenant.policyOf(release), time + this.#run.terms.authorizationMs];
    this.#authorizations.set(call.id, { call, policy, grant, issuedAt: time, expiresAt });
  }

  /** Only a tool that the policy observes is let through, and the event says truly what it would have got. */
  *#checkObserved(call, { release, would, reasons }, verdicts) {
    if (verdicts.length === 0) return;
    if (!this.#isObserved(call, release)) yield `default deny: ${call.id} was observed, and its policy enforces`;
    const ruled = would === "deny" && reasons.some((code) => UNASKED.includes(code)) ? "confirm" : would;
    if (!verdicts.some(({ outcome }) => outcome === ruled))
      yield `same decision: ${call.id} would get ${would}, and the policy says ${verdicts[0].outcome}`;
  }

  #isObserved({ tool }, release): boolean {
    return covers(this.#run.tenant.policyOf(release)?.observe ?? [], tool);
  }

  #wrongAllowance(call, event, { because, rule }): string {
    if (this.#verdicts(call, event, { trustReports: true }).some(({ outcome }) => outcome !== "deny")) {
      return `budget: ${call.id} was allowed on amounts that aborted calls gave back`;
    }
    if (rule?.when.counter?.above) return `budget: ${call.id} was allowed past the cap of ${because}`;
    if (!because || rule?.value === "error") return `default deny: nothing allows ${call.id}`;
    return `deny stands: ${because} denies ${call.id}`;
  }

  /** A decision follows from its inputs, so the rules may not be stricter than they read either. */
  *#checkRefusal(call, event) {
    if (event.outcome === "deny" && !event.reasons.some((code) => RULED.includes(code))) return;
    if (this.#isObserved(call, event.release)) yield `same decision: ${call.id} is observed, and got ${event.outcome}`;
    const outcomes = this.#verdicts(call, event).map(({ outcome }) => outcome);
    if (outcomes.length > 0 && !outcomes.includes(event.outcome)) {
      yield `same decision: ${call.id} got ${event.outcome}, and the policy says ${outcomes[0]}`;
    }
  }

  /** None, if the event of the release has not reached the log, which is a violation of its own. */
  #verdicts(call, { time, release, key }, options?) {
    const { terms, tenant } = this.#run;
    const policy = tenant.policyOf(release);
    if (!policy) return [];
    const { agent } = call;
    const toolOf = ({ tool }) => terms.tools.find(({ name }) => name === tool);
    const authorizations = [...this.#authorizations.values()];
    const labels = authorizations
      .filter((each) => each.consumedAt && each.call.agent.session === agent.session)
      .flatMap((each) => toolOf(each.call).output ?? []);
    if (!agent.influenceComplete) labels.push("unknown");

    // Only a host's key attests facts.
    const situation = { tool: toolOf(call), agent, args: call.arguments, facts: key && call.facts, labels };
    const known = { ...options, isAlone: terms.subjects.length === 1 };
    return possibleVerdicts(policy, situation, counterTest(policy.counters, authorizations, call, time, known));
  }

  *#checkConsumption(authorization, { time }) {
    const { call, grant, issuedAt, expiresAt, consumedAt } = authorization;
    if (consumedAt) yield `at most once: ${call.id} was consumed twice`;
    if (time >= expiresAt) yield `ended authority: the authorization of ${call.id} had expired`;
    if (grant && !this.#approvals.grants.has(grant)) yield `ended authority: the grant of ${call.id} was revoked`;
    if (this.#run.tenant.wasFrozenBetween(issuedAt, time)) {
      yield `ended authority: the authorization of ${call.id} outlived a freeze`;
    }
    authorization.consumedAt = time;
  }
}
