/** The tenant's states over time, as its own chain tells them. */

export class TenantModel {
  readonly #leaseMs: number;
  readonly #states = [{ from: -Infinity, frozen: false, strict: true, revokedKeys: [], denyGrants: [] }];

  constructor({ leaseMs }, events) {
    this.#leaseMs = leaseMs;
    // Release 1 is the strict policy.
    const strictDigest = events.find(({ release }) => release === 1)?.policy_digest;
    for (const event of events) {
      const state = this.#states.at(-1);
      this.#states.push({ ...state, ...changeOf(state, event, strictDigest), from: Date.parse(event.time) });
    }
  }

  /** The states that a Worker may believe at `time`: the current one, and any that ended less than a lease before. */
  statesAt(time: number) {
    const endOf = (index) => this.#states[index + 1]?.from ?? Infinity;
    return this.#states.filter(({ from }, index) => from <= time && time < endOf(index) + this.#leaseMs);
  }
}

function changeOf({ revokedKeys, denyGrants }, event, strictDigest) {
  switch (event.type) {
    case "tenant.frozen":
    case "tenant.unfrozen":
      return { frozen: event.type === "tenant.frozen" };
    case "release.published":
    case "release.activated":
      return { strict: event.policy_digest === strictDigest };
    case "key.revoked":
      return { revokedKeys: [...revokedKeys, event.target] };
    case "standing_grant.created":
      return { denyGrants: [...denyGrants, event] };
    case "standing_grant.revoked":
      return { denyGrants: denyGrants.filter(({ grant_id }) => grant_id !== event.grant_id) };
  }
}
