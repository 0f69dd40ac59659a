import type { StoredEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { ownerOf } from "../core/audit/logs.ts";
import { BOUNDS } from "./bounds.ts";
import type { Fault } from "./faults.ts";
import { Outstanding, Recent } from "./outstanding.ts";

const LIFETIME_MS = LIMITS.authorization_seconds * 1000;

/** What an authorization is for. */
const TERMS = ["tool", "session", "commitment"] as const;

interface Issue extends Pick<StoredEvent, (typeof TERMS)[number]> {
  readonly openedAt: number;
}

/**
 * Checks that each consumption spends an authorization that its ledger issued for that call, and that nothing has spent.
 *
 * Consuming removes an id from its ledger's open ones, so a second consumption is a fault however late it comes. The
 * latest consumptions are remembered to call that fault by its name, and to keep a spent id from being issued again.
 */
export class Authorizations {
  readonly #open = new Outstanding<Issue>(LIFETIME_MS);
  readonly #spent = new Recent<true>(BOUNDS.consumptions);
  consumed = 0;
  /** How many of those can have been issued in events that the export lacks, or of an unknown type. */
  unchecked = 0;

  /** Takes the first of a ledger's events after some that the export lacks. */
  noteGap({ chain, time }: StoredEvent): void {
    this.#open.allowUnseen(ownerOf(chain), Date.parse(time));
  }

  check(event: StoredEvent, isKnownType = true): Fault | undefined {
    const { type, chain, time, authorization_id: id, tool, session, commitment } = event;
    if (!isKnownType && id !== undefined) this.#open.mention(ownerOf(chain), id);
    if (type === "authorization.issued" && id !== undefined) {
      this.#open.add(ownerOf(chain), id, { openedAt: Date.parse(time), tool, session, commitment });
    }
    if (type !== "authorization.consumed") return undefined;
    return id === undefined ? notIssued("The consumption names no authorization.") : this.#consume(id, event);
  }

  #consume(id: string, event: StoredEvent): Fault | undefined {
    const ledger = ownerOf(event.chain);
    const now = Date.parse(event.time);
    const isMentioned = this.#open.isMentioned(ledger, id);
    const issue = this.#open.take(ledger, id);
    this.consumed++;
    if (this.#spent.get(id)) return { code: "consumed_twice", message: "The authorization was already consumed." };
    this.#spent.set(id, true);

    const changed = issue && TERMS.find((term) => event[term] !== issue[term]);
    if (changed) return notIssued(`The authorization was issued for another ${changed} than it was consumed for.`);
    if (issue && now <= issue.openedAt + LIFETIME_MS) return undefined;
    if (!isMentioned && (issue || !this.#open.mayHaveUnseen(ledger, now))) {
      return notIssued("The authorization was not open: its ledger never issued it, or it had expired or been spent.");
    }
    this.unchecked++;
    return undefined;
  }
}

function notIssued(message: string): Fault {
  return { code: "not_issued", message };
}
