import type { AuditEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { BOUNDS } from "./bounds.ts";
import { ownerOf } from "./chains.ts";
import type { Fault } from "./faults.ts";

const LIFETIME_MS = LIMITS.authorization_seconds * 1000;

/** One ledger's authorizations that are not yet consumed. */
interface Open {
  /** When each was issued, by its id. */
  readonly issued: Map<string, number>;
  sweepAt: number;
}

/**
 * Checks that each consumption spends an authorization that its ledger issued and that nothing has spent.
 *
 * Consuming removes an id from its ledger's open ones, so a second consumption is a fault however late it comes. The
 * latest consumptions are remembered to call that fault by its name, and to keep a spent id from being issued again.
 */
export class Authorizations {
  /** Each expires by its own ledger's clock, since a ledger's events can reach the log late. */
  readonly #open = new Map<string, Open>();
  /** When the newer of these is full, the older is dropped. */
  #spent = new Set<string>();
  #spentEarlier = new Set<string>();
  /** Until when each ledger can be consuming what it issued in an earlier part. */
  readonly #inheritsUntil: Map<string, number> | undefined;
  consumed = 0;
  /** How many of those can have been issued in an earlier part. */
  inherited = 0;

  /** @param isMidway The shard's earlier parts are not at hand. */
  constructor(isMidway: boolean) {
    this.#inheritsUntil = isMidway ? new Map() : undefined;
  }

  check(event: AuditEvent): Fault | undefined {
    const { type, authorization_id: id } = event;
    const ledger = ownerOf(event.chain);
    const now = Date.parse(event.time);
    if (this.#inheritsUntil?.has(ledger) === false) {
      this.#inheritsUntil.set(ledger, event.seq > 1 ? now + LIFETIME_MS : -Infinity);
    }
    this.#sweep(ledger, now);

    if (type === "authorization.issued" && id !== undefined) this.#issue(ledger, id, now);
    if (type !== "authorization.consumed") return undefined;
    if (id === undefined) return { code: "not_issued", message: "The consumption names no authorization." };
    return this.#consume(ledger, id, now);
  }

  #issue(ledger: string, id: string, now: number): void {
    const open = this.#open.get(ledger) ?? { issued: new Map(), sweepAt: now + LIFETIME_MS };
    open.issued.set(id, now);
    this.#open.set(ledger, open);
  }

  #consume(ledger: string, id: string, now: number): Fault | undefined {
    const issuedAt = this.#close(ledger, id);
    this.consumed++;
    if (this.#spent.has(id) || this.#spentEarlier.has(id)) {
      return { code: "consumed_twice", message: "The authorization was already consumed." };
    }

    if (this.#spent.size === BOUNDS.consumptions) [this.#spentEarlier, this.#spent] = [this.#spent, new Set()];
    this.#spent.add(id);
    if (issuedAt !== undefined && now <= issuedAt + LIFETIME_MS) return undefined;
    if (now <= (this.#inheritsUntil?.get(ledger) ?? -Infinity)) {
      this.inherited++;
      return undefined;
    }
    const message = "The authorization was not open: its ledger never issued it, or it had expired or been spent.";
    return { code: "not_issued", message };
  }

  #sweep(ledger: string, now: number): void {
    const open = this.#open.get(ledger);
    if (!open || now < open.sweepAt) return;
    open.sweepAt = now + LIFETIME_MS;
    for (const [id, issuedAt] of open.issued) if (now > issuedAt + LIFETIME_MS) this.#close(ledger, id);
  }

  /** Removes an open authorization, and answers when it was issued. */
  #close(ledger: string, id: string): number | undefined {
    const issued = this.#open.get(ledger)?.issued;
    const issuedAt = issued?.get(id);
    if (issued?.delete(id) && issued.size === 0) this.#open.delete(ledger);
    return issuedAt;
  }
}
