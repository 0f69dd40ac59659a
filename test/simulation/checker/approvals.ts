/** A model of one subject's challenges and grants: which yes was given, by whom, and whether it is still there to spend. */
import { callOf, EditModel, isSameRequest } from "./edits.ts";

export class ApprovalModel {
  readonly grants = new Map();
  readonly #challenges = new Map();
  readonly #edits: EditModel;
  readonly #run;

  constructor(run) {
    this.#run = run;
    this.#edits = new EditModel(run);
  }

  *read(event) {
    const { type, time, challenge_id: id } = event;
    const challenge = this.#challenges.get(id);
    switch (type) {
      case "standing_grant.created":
        return this.grants.set(event.grant_id, { ...event, uses: 0 });
      case "standing_grant.revoked":
        return this.grants.delete(event.grant_id);
      case "challenge.opened": {
        const call = callOf(this.#run, event);
        return this.#challenges.set(id, { call, openedAt: time, approvers: new Set(), pending: true });
      }
      case "call.confirm":
      case "call.allow": {
        const rules = this.#run.tenant.policyOf(event.release)?.rules.filter((rule) => event.rules.includes(rule.id));
        if (challenge) challenge.rules ??= rules;
        return yield* this.#edits.checkMove(callOf(this.#run, event));
      }
      case "challenge.responded":
      case "challenge.approved":
        if (event.carried_from) yield* this.#edits.carry(event, challenge.call);
        else if (!this.#saidYes(event)) yield `approval: ${event.approver} never approved ${id}`;
        challenge?.approvers.add(event.approver);
        return yield* this.#checkStillAsked(id, time, { pending: type === "challenge.responded" });
      case "challenge.used":
        return yield* this.#checkStillAsked(id, time, { pending: false });
      case "challenge.rejected":
      case "challenge.cancelled":
      case "challenge.expired":
        if (event.edit) yield* this.#edits.make(event, challenge, this.#editableBy(event.approver, challenge));
        yield* this.#checkStillAsked(id, time, { pending: false });
        return this.#challenges.delete(id);
      case "session.closed":
        return this.#orphan(time, (agent) => agent.session === event.session);
      case "session.renewed":
        return this.#orphan(time, (agent) => agent.session === event.session && agent.delegations.length > 0);
      case "delegation.revoked":
        return this.#orphan(time, (agent) => agent.delegations.includes(event.delegation));
    }
  }

  *finish() {
    for (const id of this.#challenges.keys()) yield* this.#checkStillAsked(id, Infinity, {});
  }

  /** Spends the approval or the grant that an allowing event names. Answers with what it lacks for a verdict. */
  spend(call, { time, challenge_id, grant_id }) {
    const [grant, challenge] = [this.grants.get(grant_id), this.#challenges.get(challenge_id)];
    this.#challenges.delete(challenge_id);
    if (grant) grant.uses++;

    return ({ outcome, requirements, challengeMs }): string | undefined => {
      if (outcome === "allow") return undefined;
      if (grant_id) {
        if (requirements.some(({ firm }) => firm)) return `quorum: a grant met a firm requirement of ${call.id}`;
        const stands = grant?.effect === "allow" && grant.tool === call.tool && grant.uses <= this.#run.terms.grantUses;
        return stands ? undefined : `approval: ${call.id} used a grant that had ended`;
      }
      if (!challenge?.approvers.size || time >= challenge.openedAt + challengeMs) {
        return `approval: ${call.id} had none that was live and unspent`;
      }
      if (!isSameRequest(challenge.call, call)) {
        return `approval: ${call.id} used one that was given to another request`;
      }
      const countFor = (requirement) =>
        [...challenge.approvers].filter((person) => this.#qualifies(person, requirement, call.agent.subject)).length;
      const unmet = requirements.find((requirement) => countFor(requirement) < requirement.count);
      return unmet && `quorum: ${call.id} had ${countFor(unmet)} of ${unmet.count} approvals`;
    };
  }

  #qualifies(person: string, { from }, subject: string): boolean {
    const { finance, outsider } = this.#run.terms;
    if (from?.groups) return finance.includes(person) && person !== subject;
    return person === subject || (from === undefined && person === outsider);
  }

  #editableBy(person: string, { call, rules = [] }): string[] {
    const own = rules.filter(({ approval }) => approval && this.#qualifies(person, approval, call.agent.subject));
    return own.flatMap(({ approval }) => approval.editable ?? []);
  }

  #orphan(time: number, hasEnded): void {
    for (const challenge of this.#challenges.values()) {
      if (challenge.pending && hasEnded(challenge.call.agent)) challenge.orphanedAt ??= time;
    }
  }

  /** Nobody is left asked about a call whose agent has ended. */
  *#checkStillAsked(id: string, time: number, change) {
    const challenge = this.#challenges.get(id);
    if (challenge?.pending && challenge.orphanedAt < time) yield `left pending: ${id} outlived the agent that asked`;
    Object.assign(challenge ?? {}, change);
  }

  #saidYes({ challenge_id, approver }) {
    return this.#run.answers.some(
      ({ challenge, person, verdict, informed }) =>
        challenge === challenge_id && person === approver && verdict === "approve" && informed,
    );
  }
}
