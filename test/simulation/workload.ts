/** The agents, executors and approvers of a run. They know only the answers that reached them. */
import { Authorities } from "./authorities.ts";
import { runThroughClient } from "./client-runs.ts";
import { ACCOUNTS, AMOUNTS, HUGE_AMOUNT } from "./policies.ts";

const CLIENTS = 4;

/** How often a client takes each step. Most steps lead on to others. */
const STEPS = {
  propose: 24,
  runTools: 16,
  proposeAgain: 9,
  proposeBatch: 5,
  hoard: 2,
  forge: 3,
  consumeAgain: 8,
  repeatAttempt: 3,
  respondAgain: 4,
  endAuthority: 6,
  freeze: 2,
  changeAuthority: 20,
};

/** The steps of `Authorities` that lead on to no call. */
const CHANGES = { openSession: 4, delegate: 5, grant: 4, revokeGrant: 3, changeTenant: 4 };

const CALLED = { "pay.transfer": 15, "pay.hold": 2, read: 2, erase: 1 };

export class Workload {
  /** Every call that was proposed, by its `call_id`. An edit under the same id is the `next` of the form before. */
  readonly calls = new Map();
  readonly #world;
  readonly #random;
  readonly #terms;
  readonly #keys;
  readonly #authorities: Authorities;
  readonly #authorizations = [];
  readonly #challenges = [];
  /** The ids of the challenges that someone has tried to edit. One try each, so that the log tells which took. */
  readonly #edited = new Set();
  /** The way to repeat each attempt to execute, with its idempotency key. */
  readonly #attempts = [];

  constructor(world, terms, keys) {
    this.#world = world;
    this.#random = world.random;
    this.#terms = terms;
    this.#keys = keys;
    this.#authorities = new Authorities(world, terms, keys);
  }

  async run(stepsPerClient: number): Promise<void> {
    const client = async () => {
      for (let step = 0; step < stepsPerClient; step++) {
        await this[this.#random.weighted(STEPS)]();
        await this.#pause();
      }
    };
    while (this.#authorities.agentCount < 2) await Promise.all([this.#authorities.openSession(), this.#pause()]);
    await Promise.all([...Array.from({ length: CLIENTS }, client), this.#haggle(stepsPerClient / 2)]);
  }

  /** One more client, whose calls are large and then edited. Few of the others' come that far. */
  async #haggle(steps: number) {
    if (!this.#terms.policies[1].rules.some(({ approval }) => approval?.editable)) return;
    for (let step = 0; step < steps; step++) {
      const call = this.#newCall(await this.#authorities.agent(), "pay.transfer", this.#random.pick([101, 101, 301]));
      await this.#authorize(Object.assign(call, { isHaggled: true }));
      await this.#pause();
    }
  }

  changeAuthority() {
    return this.#authorities[this.#random.weighted(CHANGES)]();
  }

  async endAuthority() {
    await this.#authorities.endAuthority();
    await this.repeatAttempt();
  }

  /** An executor asks for a receipt again during the freeze, and a call from before it goes on afterwards. */
  async freeze() {
    const change = async (frozen) => {
      await this.#ask({ step: "freeze" }, this.#keys.admin, "PUT /v1/freeze", { frozen });
      await this.#world.clock.sleep(this.#random.between(0, 2 * this.#terms.leaseMs));
    };
    const call = this.#newCall(await this.#authorities.agent());
    const [before] = (await this.#authorizeBatch([call]))?.decisions ?? [];
    await change(true);
    await this.repeatAttempt();
    await change(false);
    if (before) await this.#follow(call, before);
  }

  async propose() {
    return this.#authorize(this.#newCall(await this.#authorities.agent()));
  }

  async proposeAgain() {
    const call = this.#random.recent([...this.calls.values()].filter(({ throughClient }) => !throughClient));
    if (!call) return;
    // A twin is the same request under a new call id. It joins the same challenge, and must not share its yes.
    await this.#authorize(this.#random.chance(0.3) ? this.#remember(call) : call);
  }

  async proposeBatch(size = 3, tool?: string, amount?: number) {
    const agent = await this.#authorities.agent();
    const calls = Array.from({ length: size }, () => this.#newCall(agent, tool, amount));
    const answer = await this.#authorizeBatch(calls);
    await Promise.all(answer?.decisions.map((decision, index) => this.#follow(calls[index], decision)) ?? []);
  }

  /** Reserves more than any total can hold, lets it lapse, and then spends past the smaller caps. */
  async hoard() {
    const agent = await this.#authorities.agent();
    await this.#authorizeBatch(this.#random.times(5, 6, () => this.#newCall(agent, "pay.hold", HUGE_AMOUNT)));
    await this.#world.clock.sleep(this.#terms.authorizationMs);
    await this.proposeBatch(6, "pay.transfer", 50);
  }

  /** Only the client knows these calls, so nothing but its own requests can consume them. */
  async runTools() {
    const agent = await this.#authorities.agent();
    const calls = this.#random.times(1, this.#random.pick([1, 2]), () => this.#newCall(agent));
    for (const call of calls) call.throughClient = true;
    const answering = [];
    const answer = async (call, challenge) => {
      const asked = await this.#read(call, challenge);
      if (asked) await this.#answer(asked);
    };
    await runThroughClient(this.#world, calls, (call, challenge) => answering.push(answer(call, challenge)));
    await Promise.all(answering);
  }

  /** An agent tries to attest, to consume or to approve with its own token. */
  async forge() {
    const random = this.#random;
    const asked = random.recent(this.#challenges);
    if (asked && random.chance(0.3)) {
      const response = { verdict: "approve", digest: asked.digest };
      const route = `POST /v1/challenges/${asked.id}/responses`;
      return this.#ask({ step: "respond", forged: "approved a call" }, asked.call.agent.token, route, response);
    }
    const call = this.#newCall(await this.#authorities.agent());
    const [forged, claim] =
      call.agent.executes || random.chance(0.5)
        ? ["attested facts", { facts: { flag: true } }]
        : ["consumed a call", { consume: true }];
    const step = { step: "authorize", call, calls: [call], forged };
    await this.#ask(step, call.agent.token, "POST /v1/authorize", { ...proposalOf(call), ...claim });
  }

  /** Asks for a receipt again, as an executor does that has not heard it. */
  async repeatAttempt() {
    await this.#random.recent(this.#attempts)?.();
  }

  async consumeAgain() {
    const held = this.#random.recent(this.#authorizations);
    if (held) await this.#consume(held);
  }

  async respondAgain() {
    const asked = this.#random.recent(this.#challenges);
    if (asked) await this.#confirm(asked);
  }

  async #authorize(call, { mayAsk = true } = {}) {
    const { host, token } = call.agent;
    const step = { step: "authorize", call, calls: [call] };
    const consuming = { ...proposalOf(call), session_token: token, facts: call.facts, consume: true };
    const decision = this.#random.chance(0.35)
      ? await this.#attempt(step, host.key, "POST /v1/authorize", consuming)
      : await this.#ask(step, token, "POST /v1/authorize", proposalOf(call));
    if (decision && (mayAsk || !decision.challenge)) await this.#follow(call, decision);
  }

  #authorizeBatch(calls) {
    const body = { calls: calls.map(proposalOf) };
    return this.#ask({ step: "authorize", calls }, calls[0].agent.token, "POST /v1/authorize/batch", body);
  }

  async #follow(call, { receipt, authorization, challenge }) {
    if (receipt) await this.#report(call, receipt);
    if (authorization) {
      const held = { call, token: authorization.token };
      this.#authorizations.push(held);
      await this.#pause();
      const executors = this.#random.pick([0, 1, 1, 2]);
      await Promise.all(Array.from({ length: executors }, () => this.#consume(held)));
    }
    const asked = challenge && (await this.#read(call, challenge));
    if (!asked) return;
    this.#challenges.push(asked);
    if (this.#random.chance(0.9)) await this.#confirm(asked);
  }

  async #read(call, { id }) {
    const shown = await this.#ask({ step: "readChallenge" }, this.#keys.approver, `GET /v1/challenges/${id}`);
    if (!shown) return undefined;
    const has = (test) => shown.requirements.some(test);
    const [isQuorum, isEditable] = [has(({ from }) => from?.groups), has(({ editable }) => editable)];
    return { call, id, digest: shown.digest, isQuorum, isEditable };
  }

  /** Some people answer, and then the call is made again, whatever they said. */
  async #confirm(asked) {
    const { call } = asked;
    const mayEdit = asked.isEditable && !this.#edited.has(asked.id);
    if (mayEdit && this.#random.chance(call.isHaggled && !call.before ? 0.8 : 0.3)) return this.#edit(asked);
    await this.#answer(asked);
    const tries = this.#random.chance(0.3) ? [call, this.#remember(call)] : [call];
    await Promise.all(tries.map((each) => this.#authorize(each, { mayAsk: false })));
  }

  /** Someone tries an edit, perhaps as others answer. Whether or not it was taken, both forms of the call are made. */
  async #edit(asked) {
    const { call, id, digest, isQuorum } = asked;
    const random = this.#random;
    const { finance, outsider } = this.#terms;
    this.#edited.add(id);
    const name = random.weighted({ amount: 8, to: 2, order: 1 });
    const values = { amount: [...AMOUNTS, 150, 200], to: ACCOUNTS, order: ["a", "b"] }[name];
    const args = { ...call.arguments, [name]: random.pick(values.filter((value) => value !== call.arguments[name])) };
    const person = random.pick([call.agent.subject, outsider, ...(isQuorum ? finance : [])]);
    const edit = { verdict: "approve", digest, arguments: args };
    await Promise.all([this.#respond({ step: "edit" }, id, person, edit), random.chance(0.2) && this.#answer(asked)]);

    const edited = { ...call, arguments: args, before: call, next: undefined };
    const keepsId = !call.next && random.chance(0.8);
    if (keepsId) Object.assign(call, { next: edited, askedIn: id });
    const tries = [keepsId ? edited : this.#remember(edited), ...(random.chance(0.5) ? [this.#remember(edited)] : [])];
    if (random.chance(0.3)) await this.#pause();
    await Promise.all([...tries.map((each) => this.#authorize(each)), this.#authorize(call, { mayAsk: false })]);
  }

  #respond(step, challenge: string, person: string, response) {
    const [key, approver] =
      person === this.#terms.outsider ? [this.#keys.approver] : [this.#keys.relay, { id: person, groups: ["finance"] }];
    const route = `POST /v1/challenges/${challenge}/responses`;
    return this.#ask({ ...step, challenge, person }, key, route, { ...response, approver });
  }

  async #answer({ call, id, digest, isQuorum }) {
    const random = this.#random;
    const { finance, outsider } = this.#terms;
    const respond = (person) => {
      const verdict = random.chance(0.95) ? "approve" : "reject";
      const response = { verdict, digest: random.chance(0.95) ? digest : "another-digest" };
      return this.#respond({ step: "respond", verdict, informed: response.digest === digest }, id, person, response);
    };
    const quorum = isQuorum ? [...random.most(finance), random.pick(finance)] : [];
    await Promise.all([random.pick([call.agent.subject, outsider]), ...quorum].map(respond));
    if (random.chance(0.05)) await this.#ask({ step: "cancel" }, call.agent.token, `DELETE /v1/challenges/${id}`);
  }

  async #consume({ call, token }) {
    const { subject, host } = call.agent;
    const tool = call.tool === "erase" ? "read" : "erase";
    const alterations = [{ subject: "eve" }, { tool }, { arguments: { ...call.arguments, amount: 999 } }];
    const altered = this.#random.chance(0.12) ? this.#random.pick(alterations) : undefined;
    const body = { token, subject, tool: call.tool, arguments: call.arguments, ...altered };
    const receipt = await this.#attempt({ step: "consume", call, altered }, host.key, "POST /v1/consume", body);
    if (receipt) await this.#report(call, receipt);
  }

  async #report(call, { id }) {
    if (this.#random.chance(0.6)) return;
    const body = { receipt: id, status: this.#random.pick(["succeeded", "failed"]) };
    await this.#ask({ step: "report", call }, call.agent.host.key, "POST /v1/outcomes", body);
  }

  /** One attempt to execute. With an idempotency key, it may ask again for an answer that did not come. */
  async #attempt(step, bearer, route, body) {
    if (this.#random.chance(0.3)) return this.#ask(step, bearer, route, body);
    const attempt = `attempt-to-execute-${this.#attempts.length + 1}`;
    const ask = () => this.#ask({ ...step, attempt }, bearer, route, body, { "Idempotency-Key": attempt });
    this.#attempts.push(ask);
    return (await ask()) ?? (this.#random.chance(0.5) ? ask() : undefined);
  }

  #newCall(agent, tool = this.#random.weighted(CALLED), amount = this.#random.pick(AMOUNTS)) {
    const random = this.#random;
    const { marker } = this.#terms;
    // With no account, a rule about accounts cannot tell.
    const to = random.chance(0.05) ? undefined : random.weighted({ rent: 8, food: 8, casino: 1 });
    const malformed = random.chance(0.04) && random.pick([{ [marker]: 1 }, { memo: [marker] }]);
    const args = { memo: `${marker} ${this.calls.size}`, amount, order: random.pick(["a", "b"]), ...(to && { to }) };
    const facts = random.pick([{ flag: true }, { flag: false }, { flag: false }, undefined]);
    return this.#remember({ agent, tool, arguments: { ...args, ...malformed }, facts, malformed: Boolean(malformed) });
  }

  #remember(request) {
    const call = { ...request, before: undefined, next: undefined, id: `call-${this.calls.size + 1}` };
    this.calls.set(call.id, call);
    return call;
  }

  #pause() {
    return this.#world.clock.sleep(this.#random.span(1, 4000));
  }

  #ask(step, bearer, route, body?, headers?) {
    return this.#world.request(step, bearer, route, body, headers);
  }
}

function proposalOf(call) {
  return { tool: call.tool, arguments: call.arguments, call_id: call.id };
}
