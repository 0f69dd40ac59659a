/**
 * A model of what may be allowed. It reads each subject's chain in order, and asks of every authorization and every
 * consumption whether it had the right. So it also judges those whose answers were lost.
 */
import { chainsOf } from "./log.ts";
import { TenantModel } from "./tenant.ts";

export function* checkAuthority(run) {
  const chains = chainsOf(run.log);
  const tenant = new TenantModel(run.terms, chains.find(([{ type }]) => type === "tenant.created") ?? []);
  for (const subject of run.terms.subjects) {
    const model = new SubjectModel(run, tenant);
    const own = chains.filter((events) => events.some((event) => event.subject === subject));
    if (own.length > 1) yield `whole chains: ${subject} has more than one`;
    for (const event of own.flat()) yield* model.read({ ...event, time: Date.parse(event.time) });
  }
}

class SubjectModel {
  readonly #run;
  readonly #tenant: TenantModel;
  /** The sessions and delegations that were closed or revoked. */
  readonly #ended = new Set();
  readonly #renewedAt = new Map();
  readonly #grants = new Map();
  readonly #challenges = new Map();
  /** Each call's latest authorization, and the grant that it used. */
  readonly #issued = new Map();
  readonly #consumed = new Map();

  constructor(run, tenant: TenantModel) {
    this.#run = run;
    this.#tenant = tenant;
  }

  *read(event) {
    const call = this.#run.calls.get(event.call_id);
    const challenge = this.#challenges.get(event.challenge_id);
    switch (event.type) {
      case "session.closed":
        return this.#ended.add(event.session);
      case "delegation.revoked":
        return this.#ended.add(event.delegation);
      case "session.renewed":
        return this.#renewedAt.set(event.session, event.time);
      case "standing_grant.created":
        return this.#grants.set(event.grant_id, { ...event, uses: 0 });
      case "standing_grant.revoked":
        return this.#grants.delete(event.grant_id);
      case "challenge.opened":
        return this.#challenges.set(event.challenge_id, { call, openedAt: event.time, approvers: new Set() });
      case "challenge.responded":
      case "challenge.approved":
        if (!this.#saidYes(event)) yield `approval: ${event.approver} never approved ${event.challenge_id}`;
        return challenge?.approvers.add(event.approver);
      case "challenge.rejected":
      case "challenge.cancelled":
      case "challenge.expired":
        return this.#challenges.delete(event.challenge_id);
      case "call.allow":
        yield* this.#checkStanding(call, event);
        yield* this.#checkConfirmation(call, event);
        return this.#issued.set(call.id, { time: event.time, grant: event.grant_id });
      case "authorization.consumed":
        yield* this.#checkStanding(call, event);
        yield* this.#checkConsumption(call, event);
    }
  }

  /** What must hold both when a call is allowed and when it is consumed. */
  *#checkStanding({ id, agent, tool, arguments: { to, amount }, malformed }, { time, subject, session }) {
    const pays = tool === "pay";
    if (subject !== agent.subject || session !== agent.session) yield `binding: ${id} is in another's session`;
    if (malformed || tool === "erase") yield `default deny: nothing allows ${id}`;
    if (to === "casino" || (pays && agent.mode === "read-only")) yield `deny stands: a rule or the mode denies ${id}`;
    if (!agent.scopes.every(({ tools, accounts }) => tools.includes(tool) && (!pays || accounts.includes(to)))) {
      yield `narrowing: ${id} is outside its intent or a delegation`;
    }

    const ended = [agent.session, ...agent.delegations].some((link) => this.#ended.has(link));
    if (ended || time >= agent.expiresAt || this.#renewedAt.get(agent.session) > agent.since) {
      yield `ended authority: ${id} was let through after its token had ended`;
    }
    const denies = (grant) => grant.effect === "deny" && grant.tool === tool;
    if ([...this.#grants.values()].some(denies)) yield `deny stands: a grant denies ${id}`;

    const permits = ({ frozen, strict, revokedKeys, denyGrants }) =>
      !frozen &&
      !revokedKeys.includes(agent.host.id) &&
      !denyGrants.some(denies) &&
      !(strict && amount > this.#run.terms.strictAbove);
    if (!this.#tenant.statesAt(time).some(permits)) {
      yield `ended authority: ${id} was let through past the effective_at of a change to the tenant`;
    }
  }

  *#checkConfirmation(call, { time, challenge_id, grant_id }) {
    const { confirmAbove, quorumAbove, challengeMs, grantUses, finance } = this.#run.terms;
    const { id, agent, arguments: args } = call;
    const needsQuorum = args.amount > quorumAbove;
    if (!(args.amount > confirmAbove) || (agent.mode === "danger-full-access" && !needsQuorum)) return;

    if (grant_id) {
      const grant = this.#grants.get(grant_id);
      if (needsQuorum) yield `quorum: a grant stood in for the quorum of ${id}`;
      if (grant?.effect !== "allow" || ++grant.uses > grantUses) yield `approval: ${id} used a grant that had ended`;
      return;
    }
    const challenge = this.#challenges.get(challenge_id);
    this.#challenges.delete(challenge_id);
    if (!challenge?.approvers.size || time >= challenge.openedAt + challengeMs) {
      return yield `approval: ${id} had none that was live and unspent`;
    }
    if (challenge.call.agent !== agent || challenge.call.arguments !== args) {
      yield `approval: ${id} used one that was given to another request`;
    }
    const qualified = [...challenge.approvers].filter((person) => finance.includes(person) && person !== agent.subject);
    if (needsQuorum && qualified.length < 2) yield `quorum: ${id} had ${qualified.length} of 2 approvals`;
  }

  *#checkConsumption({ id, arguments: { amount = 0 } }, { time }) {
    const { authorizationMs, budget, windowMs = Infinity } = this.#run.terms;
    const issued = this.#issued.get(id);
    if (!issued || time >= issued.time + authorizationMs) yield `ended authority: ${id} had no live authorization`;
    if (issued?.grant && !this.#grants.has(issued.grant)) yield `ended authority: the grant of ${id} was revoked`;
    if (this.#consumed.has(id)) return yield `at most once: ${id} was consumed twice`;

    this.#consumed.set(id, { time, amount });
    const counted = [...this.#consumed.values()].filter((earlier) => earlier.time > time - windowMs);
    const total = counted.reduce((sum, earlier) => sum + earlier.amount, 0);
    if (total > budget) yield `budget: ${id} took the total to ${total} of ${budget}`;
  }

  #saidYes({ challenge_id, approver }) {
    return this.#run.answers.some(
      ({ challenge, person, verdict, informed }) =>
        challenge === challenge_id && person === approver && verdict === "approve" && informed,
    );
  }
}
