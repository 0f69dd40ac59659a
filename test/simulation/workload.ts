/** The hosts, agents, executors, approvers and admins of a run. They know only the answers that reached them. */
import { configuration } from "./scenario.ts";

const CLIENTS = 4;
const STEPS_PER_CLIENT = 6;

/** How often a client takes each step. Most steps lead on to others. */
const STEPS = {
  propose: 35,
  proposeAgain: 10,
  proposeBatch: 8,
  consumeAgain: 10,
  respondAgain: 4,
  openSession: 4,
  delegate: 5,
  grant: 4,
  revokeGrant: 3,
  endAuthority: 6,
  changeTenant: 5,
};

export class Workload {
  /** Every call that was proposed, by its `call_id`. */
  readonly calls = new Map();
  readonly #world;
  readonly #random;
  readonly #terms;
  readonly #keys;
  /** Sessions and delegations, each with a token and all that bounds it. Ended ones stay, and are tried again. */
  readonly #agents = [];
  readonly #authorizations = [];
  readonly #challenges = [];
  readonly #grants = [];
  #attempts = 0;

  constructor(world, terms, keys) {
    this.#world = world;
    this.#random = world.random;
    this.#terms = terms;
    this.#keys = keys;
  }

  async run(): Promise<void> {
    const client = async () => {
      for (let step = 0; step < STEPS_PER_CLIENT; step++) {
        await this[this.#random.weighted(STEPS)]();
        await this.#pause();
      }
    };
    while (this.#agents.length < 2) await this.openSession();
    await Promise.all(Array.from({ length: CLIENTS }, client));
  }

  // Authority

  async openSession() {
    const random = this.#random;
    const [subject, host] = [random.pick(this.#terms.subjects), random.pick(this.#keys.hosts)];
    const mode = random.weighted({ prompt: 12, "danger-full-access": 2, "read-only": 1 });
    const scope = this.#scopeWithin(this.#terms, 0.3);
    const body = { subject: { id: subject }, intent: onWire(scope), mode, ttl: random.pick(["20s", "1h", "1h"]) };
    const opened = await this.#ask({ step: "openSession" }, host.key, "POST /v1/sessions", body);
    if (opened) this.#enlist({ subject, host, mode, session: opened.id, scopes: [scope], delegations: [] }, opened);
  }

  async delegate() {
    const agent = this.#random.recent(this.#agents);
    const scope = this.#scopeWithin(this.#random.chance(0.7) ? agent.scopes.at(-1) : this.#terms, 0.7);
    const body = { scope: onWire(scope) };
    const made = await this.#ask({ step: "delegate", agent, scope }, agent.token, "POST /v1/delegations", body);
    if (!made) return;
    this.#enlist({ ...agent, scopes: [...agent.scopes, scope], delegations: [...agent.delegations, made.id] }, made);
  }

  async endAuthority() {
    const agent = this.#random.recent(this.#agents);
    const { host, session, delegations } = agent;
    if (delegations.length > 0) {
      const delegation = this.#random.pick(delegations);
      await this.#ask({ step: "revokeDelegation", delegation }, host.key, `DELETE /v1/delegations/${delegation}`);
    } else if (this.#random.chance(0.6)) {
      await this.#ask({ step: "closeSession", session }, host.key, `DELETE /v1/sessions/${session}`);
      await this.openSession();
    } else {
      const scope = this.#scopeWithin(this.#terms, 0.5);
      const route = `POST /v1/sessions/${session}/intent`;
      const renewed = await this.#ask({ step: "renewIntent", session }, host.key, route, { intent: onWire(scope) });
      if (renewed) this.#enlist({ ...agent, scopes: [scope] }, renewed);
    }
  }

  async grant() {
    const { subjects, grantUses } = this.#terms;
    const subject = this.#random.pick(subjects);
    const allow = { effect: "allow", tool: "pay", subject, uses: grantUses };
    const deny = { effect: "deny", tool: this.#random.pick(["pay", "read"]), subject };
    const body = { lifetime: "permanent", ...this.#random.pick([allow, allow, deny, { ...deny, subject: undefined }]) };
    const made = await this.#ask({ step: "grant" }, this.#keys.admin, "POST /v1/grants", body);
    if (made) this.#grants.push(made.id);
  }

  async revokeGrant() {
    const id = this.#grants.pop();
    if (id) await this.#ask({ step: "revokeGrant" }, this.#keys.admin, `DELETE /v1/grants/${id}`);
  }

  async changeTenant() {
    const random = this.#random;
    const change = (step, route, body?) => this.#ask({ step }, this.#keys.admin, route, body);
    const pastLease = () => this.#world.clock.sleep(random.between(0, 2 * this.#terms.leaseMs));
    const changes = {
      freeze: async () => {
        await change("freeze", "PUT /v1/freeze", { frozen: true });
        await pastLease();
        await change("freeze", "PUT /v1/freeze", { frozen: false });
      },
      publish: () => change("release", "POST /v1/releases", configuration(this.#terms, random.chance(0.5))),
      activate: () => change("release", `POST /v1/releases/${random.between(1, 2)}/activate`),
      rotate: () => change("rotate", "POST /v1/signing-keys/rotate"),
      revokeKey: () => change("revokeKey", `DELETE /v1/keys/${this.#keys.hosts[1].id}`),
    };
    await random.pick(Object.values(changes))();
  }

  // Calls

  propose() {
    return this.#authorize(this.#newCall(this.#random.recent(this.#agents)));
  }

  async proposeAgain() {
    const call = this.#random.recent([...this.calls.values()]);
    if (!call) return;
    // A twin is the same request under a new call id. It joins the same challenge, and must not share its yes.
    await this.#authorize(this.#random.chance(0.3) ? this.#remember(call) : call);
  }

  async proposeBatch() {
    const agent = this.#random.recent(this.#agents);
    const calls = [this.#newCall(agent), this.#newCall(agent), this.#newCall(agent)];
    const body = { calls: calls.map(proposalOf) };
    const answer = await this.#ask({ step: "authorize", calls }, agent.token, "POST /v1/authorize/batch", body);
    await Promise.all(answer?.decisions.map((decision, index) => this.#follow(calls[index], decision)) ?? []);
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
    const consuming = { ...proposalOf(call), session_token: token, consume: true };
    const decision = this.#random.chance(0.35)
      ? await this.#attempt(step, host.key, "POST /v1/authorize", consuming)
      : await this.#ask(step, token, "POST /v1/authorize", proposalOf(call));
    if (decision && (mayAsk || !decision.challenge)) await this.#follow(call, decision);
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
    if (challenge) {
      const route = `GET /v1/challenges/${challenge.id}`;
      const shown = await this.#ask({ step: "readChallenge" }, this.#keys.approver, route);
      if (!shown) return;
      const asked = { call, id: shown.id, digest: shown.digest };
      this.#challenges.push(asked);
      await this.#confirm(asked);
    }
  }

  /** Some people answer, and then the call is made again, whatever they said. */
  async #confirm({ call, id, digest }) {
    const random = this.#random;
    const { finance, outsider, quorumAbove } = this.#terms;
    const respond = (person) => {
      const verdict = random.chance(0.95) ? "approve" : "reject";
      const response = { verdict, digest: random.chance(0.95) ? digest : "another-digest" };
      const step = { step: "respond", challenge: id, person, verdict, informed: response.digest === digest };
      const route = `POST /v1/challenges/${id}/responses`;
      return person === outsider
        ? this.#ask(step, this.#keys.approver, route, response)
        : this.#ask(step, this.#keys.relay, route, { ...response, approver: { id: person, groups: ["finance"] } });
    };
    const quorum = call.arguments.amount > quorumAbove ? [...random.most(finance), random.pick(finance)] : [];
    await Promise.all([random.pick([call.agent.subject, outsider]), ...quorum].map(respond));
    if (random.chance(0.05)) await this.#ask({ step: "cancel" }, call.agent.token, `DELETE /v1/challenges/${id}`);
    const tries = random.chance(0.3) ? [call, this.#remember(call)] : [call];
    await Promise.all(tries.map((each) => this.#authorize(each, { mayAsk: false })));
  }

  async #consume({ call, token }) {
    const { subject, host } = call.agent;
    const alterations = [{ subject: "eve" }, { tool: "erase" }, { arguments: { ...call.arguments, amount: 999 } }];
    const altered = this.#random.chance(0.12) ? this.#random.pick(alterations) : undefined;
    const body = { token, subject, tool: call.tool, arguments: call.arguments, ...altered };
    const receipt = await this.#attempt({ step: "consume", call }, host.key, "POST /v1/consume", body);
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
    const attempt = `attempt-to-execute-${++this.#attempts}`;
    const ask = () => this.#ask({ ...step, attempt }, bearer, route, body, { "Idempotency-Key": attempt });
    return (await ask()) ?? (this.#random.chance(0.5) ? ask() : undefined);
  }

  #newCall(agent) {
    const random = this.#random;
    const { marker } = this.#terms;
    const tool = random.weighted({ pay: 17, read: 2, erase: 1 });
    const to = random.weighted({ rent: 6, food: 6, casino: 1 });
    const amount = random.pick([40, 50, 51, 100, 100, 101, 300, 301]);
    const malformed = random.chance(0.04) && random.pick([{ [marker]: 1 }, { memo: [marker] }]);
    const args = { memo: `${marker} ${this.calls.size}`, ...(tool === "pay" && { to, amount }), ...malformed };
    return this.#remember({ agent, tool, arguments: args, malformed: Boolean(malformed) });
  }

  #remember(request) {
    const call = { ...request, id: `call-${this.calls.size + 1}` };
    this.calls.set(call.id, call);
    return call;
  }

  #scopeWithin({ tools, accounts }, narrowing: number) {
    if (!this.#random.chance(narrowing)) return { tools, accounts };
    return { tools: this.#random.most(tools), accounts: this.#random.most(accounts) };
  }

  #enlist(agent, { token, expires_at }) {
    const expiresAt = expires_at ? Date.parse(expires_at) : agent.expiresAt;
    this.#agents.push({ ...agent, token, expiresAt, since: this.#world.clock.now });
  }

  #pause() {
    return this.#world.clock.sleep(this.#random.span(1, 4000));
  }

  #ask(step, bearer, route, body?, headers?) {
    return this.#world.request(step, bearer, route, body, headers);
  }
}

function onWire({ tools, accounts }) {
  return { tools, capabilities: "*", resources: { account: accounts } };
}

function proposalOf(call) {
  return { tool: call.tool, arguments: call.arguments, call_id: call.id };
}
