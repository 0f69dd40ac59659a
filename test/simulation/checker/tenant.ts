/** The tenant's states over time, as its own chain tells them. */

export class TenantModel {
  readonly #leaseMs: number;
  readonly #states = [{ from: -Infinity, frozen: false, revokedKeys: [], denyGrants: [] }];
  /** The policy of each release, by its number. */
  readonly #policies = new Map();

  constructor({ leaseMs, policies }, events) {
    this.#leaseMs = leaseMs;
    // The run's policies are the first to be published, in order. A later release repeats one of their digests.
    const releases = events.filter(({ type }) => type.startsWith("release."));
    for (const { release, policy_digest } of releases) {
      this.#policies.set(release, policies[releases.findIndex((first) => first.policy_digest === policy_digest)]);
    }
    for (const event of events) {
      const state = this.#states.at(-1);
      const policy = this.policyOf(event.release) ?? state.policy;
      this.#states.push({ ...state, policy, ...changeOf(state, event), from: Date.parse(event.time) });
    }
  }

  policyOf(release: number) {
    return this.#policies.get(release);
  }

  /** The states that a Worker may believe at some moment from `start` to `end`. It may hold one for a lease too long. */
  statesAt(start: number, end = start) {
    const endOf = (index) => this.#states[index + 1]?.from ?? Infinity;
    return this.#states.filter(({ from }, index) => from <= end && start < endOf(index) + this.#leaseMs);
  }

  /** Whether a freeze began after `start`, and was in effect everywhere by `end`. It may have been lifted since. */
  wasFrozenBetween(start: number, end: number): boolean {
    const begins = ({ frozen }, index) => frozen && !this.#states[index - 1].frozen;
    return this.#states.filter(begins).some(({ from }) => start < from && from + this.#leaseMs <= end);
  }
}

function changeOf({ revokedKeys, denyGrants }, event) {
  switch (event.type) {
    case "tenant.frozen":
    case "tenant.unfrozen":
      return { frozen: event.type === "tenant.frozen" };
    case "key.revoked":
      return { revokedKeys: [...revokedKeys, event.target] };
    case "standing_grant.created":
      return { denyGrants: [...denyGrants, event] };
    case "standing_grant.revoked":
      return { denyGrants: denyGrants.filter(({ grant_id }) => grant_id !== event.grant_id) };
  }
}

export function tenantOf({ terms, log }): TenantModel {
  const chain = log.find(({ type }) => type === "tenant.created")?.chain;
  const events = log.filter((event) => event.chain === chain).sort((a, b) => a.seq - b.seq);
  return new TenantModel(terms, events);
}
