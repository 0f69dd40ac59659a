/** The hosts and admins of a run, who give and end authority. They know only the answers that reached them. */
import { ACCOUNTS } from "./policies.ts";

export class Authorities {
  readonly #world;
  readonly #random;
  readonly #terms;
  readonly #keys;
  /** The widest scope. */
  readonly #everything;
  /** Sessions and delegations, each with a token and all that bounds it. Ended ones stay, and are tried again. */
  readonly #agents = [];
  /** The tokens and the ids of host keys that someone has tried to end. */
  readonly #retired = new Set();
  readonly #grants = [];

  constructor(world, terms, keys) {
    this.#world = world;
    this.#random = world.random;
    this.#terms = terms;
    this.#keys = keys;
    this.#everything = { tools: terms.tools.map(({ name }) => name), accounts: terms.accounts };
  }

  get agentCount(): number {
    return this.#agents.length;
  }

  async openSession() {
    const random = this.#random;
    const hosts = this.#keys.hosts.filter(({ id }) => !this.#retired.has(id) || random.chance(0.2));
    const [subject, host] = [random.pick(this.#terms.subjects), random.pick(hosts)];
    const mode = random.weighted({ prompt: 9, allow: 3, "danger-full-access": 2, "read-only": 1 });
    const scope = this.#scopeWithin(this.#everything, 0.3);
    const [groups, executes, influenceComplete] = [
      random.pick([[], ["finance"]]),
      random.chance(0.3),
      random.chance(0.7),
    ];
    const body = {
      subject: { id: subject, groups },
      intent: onWire(scope),
      mode,
      ttl: random.pick(["20s", "1h", "1h"]),
      executes: executes ? "*" : undefined,
      influence_complete: influenceComplete,
    };
    const opened = await this.#world.request({ step: "openSession" }, host.key, "POST /v1/sessions", body);
    const claims = { subject, groups, host, mode, executes, influenceComplete };
    if (opened) this.#enlist({ ...claims, session: opened.id, scopes: [scope], delegations: [] }, opened);
  }

  async delegate() {
    const agent = await this.agent();
    const scope = this.#scopeWithin(this.#random.chance(0.7) ? agent.scopes.at(-1) : this.#everything, 0.7);
    const body = { scope: onWire(scope) };
    const made = await this.#world.request(
      { step: "delegate", agent, scope },
      agent.token,
      "POST /v1/delegations",
      body,
    );
    if (!made) return;
    this.#enlist({ ...agent, scopes: [...agent.scopes, scope], delegations: [...agent.delegations, made.id] }, made);
  }

  async endAuthority() {
    const agent = await this.agent();
    const { host, session, delegations } = agent;
    if (delegations.length > 0 && this.#random.chance(0.6)) {
      const delegation = this.#random.pick(delegations);
      await this.#world.request(
        { step: "revokeDelegation", delegation },
        host.key,
        `DELETE /v1/delegations/${delegation}`,
      );
      this.#retire((each) => each.delegations.includes(delegation));
    } else if (this.#random.chance(0.5)) {
      await this.#world.request({ step: "closeSession", session }, host.key, `DELETE /v1/sessions/${session}`);
      this.#retire((each) => each.session === session);
      await this.openSession();
    } else {
      const scope = this.#scopeWithin(this.#everything, 0.5);
      const route = `POST /v1/sessions/${session}/intent`;
      const renewed = await this.#world.request({ step: "renewIntent", session }, host.key, route, {
        intent: onWire(scope),
      });
      this.#retire((each) => each.session === session);
      if (renewed) this.#enlist({ ...agent, scopes: [scope], delegations: [] }, renewed);
    }
  }

  async grant() {
    const { subjects, grantUses } = this.#terms;
    const subject = this.#random.pick(subjects);
    const allow = { effect: "allow", tool: "pay.transfer", subject, uses: grantUses };
    const deny = { effect: "deny", tool: this.#random.pick(["pay.transfer", "pay.hold", "read"]), subject };
    const body = { lifetime: "permanent", ...this.#random.pick([allow, allow, deny, { ...deny, subject: undefined }]) };
    const made = await this.#world.request({ step: "grant" }, this.#keys.admin, "POST /v1/grants", body);
    if (made) this.#grants.push(made.id);
  }

  async revokeGrant() {
    const id = this.#grants.pop();
    if (id) await this.#world.request({ step: "revokeGrant" }, this.#keys.admin, `DELETE /v1/grants/${id}`);
  }

  async changeTenant() {
    const random = this.#random;
    const { tools, policies } = this.#terms;
    const change = (step, route, body?) => this.#world.request({ step }, this.#keys.admin, route, body);
    const changes = {
      publish: () => change("release", "POST /v1/releases", { tools, policy: random.pick(policies) }),
      activate: () => change("release", `POST /v1/releases/${random.between(1, 2)}/activate`),
      rotate: () => change("rotate", "POST /v1/signing-keys/rotate"),
      revokeKey: async () => {
        const { id } = this.#keys.hosts[1];
        await change("revokeKey", `DELETE /v1/keys/${id}`);
        this.#retired.add(id);
      },
    };
    await random.pick(Object.values(changes))();
  }

  /** Mostly one that is not known to have ended, or a run would be little but refusals. */
  async agent() {
    const live = () => this.#agents.filter((agent) => !this.#ended(agent));
    if (live().length === 0) await this.openSession();
    return this.#random.recent(live().length > 0 && this.#random.chance(0.85) ? live() : this.#agents);
  }

  #ended({ token, host, expiresAt }): boolean {
    return this.#retired.has(token) || this.#retired.has(host.id) || this.#world.clock.now >= expiresAt;
  }

  #retire(hasEnded): void {
    for (const { token } of this.#agents.filter(hasEnded)) this.#retired.add(token);
  }

  #scopeWithin({ tools, accounts }, narrowing: number) {
    if (!this.#random.chance(narrowing)) return { tools, accounts };
    return { tools: this.#random.most(tools), accounts: this.#random.most(accounts) };
  }

  #enlist(agent, { token, expires_at }) {
    const expiresAt = expires_at ? Date.parse(expires_at) : agent.expiresAt;
    this.#agents.push({ ...agent, token, expiresAt, since: this.#world.clock.now });
  }
}

function onWire({ tools, accounts }) {
  return { tools, capabilities: "*", resources: accounts.length === ACCOUNTS.length ? "*" : { account: accounts } };
}
