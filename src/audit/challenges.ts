import type { EventType, StoredEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { BOUNDS } from "./bounds.ts";
import { ownerOf } from "./chains.ts";
import { Outstanding, Recent } from "./outstanding.ts";

/** After any of these, a challenge takes no answer. */
const ENDINGS: ReadonlySet<EventType> = new Set([
  "challenge.approved",
  "challenge.rejected",
  "challenge.used",
  "challenge.expired",
  "challenge.cancelled",
]);

interface Challenge {
  readonly openedAt: number;
  readonly digest: string | undefined;
  /** How often its ledger had been restored when the fields below were last true. */
  restores: number;
  /** The verdict and public key of each signed answer. */
  signed: Set<string>;
  hasEnded: boolean;
}

/** How a signed answer stands to the challenge that it names. */
type Fit = "fits" | "repeated" | "other_digest" | "not_open" | "unchecked";

/** Follows each challenge from its opening to its end, to tie signed answers to it. */
export class Challenges {
  readonly #open = new Outstanding<Challenge>(LIMITS.challenge_seconds * 1000);
  /** Those that had a signed answer, so that opening one again cannot make its signatures count again. */
  readonly #ended = new Recent<Challenge>(BOUNDS.ended);
  readonly #restores = new Map<string, number>();
  /** How many signed answers were to a challenge that a gap, a restore or an event of an unknown type hides. */
  unchecked = 0;

  /** Takes the first of a ledger's events after some that the export lacks. */
  noteGap({ chain, time }: StoredEvent): void {
    this.#open.allowUnseen(ownerOf(chain), Date.parse(time));
  }

  /** A restored ledger has forgotten answers and endings, and rightly takes them again. */
  noteRestore(chain: string, time: string): void {
    const ledger = ownerOf(chain);
    this.#restores.set(ledger, this.#restoresOf(ledger) + 1);
    this.#open.allowUnseen(ledger, Date.parse(time));
  }

  /** Takes any event, after `answer` if it is a signed one. */
  follow(event: StoredEvent, isKnownType: boolean): void {
    const { type, chain, challenge_id: id } = event;
    if (id === undefined) return;
    const ledger = ownerOf(chain);
    if (!isKnownType) this.#open.mention(ledger, id);
    if (type === "challenge.opened" && !this.#find(ledger, id)) this.#begin(ledger, id, event);
    if (!ENDINGS.has(type)) return;

    const challenge = this.#open.take(ledger, id) ?? this.#ended.get(id);
    if (!challenge?.signed.size) return;
    this.#ended.set(id, { ...challenge, restores: this.#restoresOf(ledger), hasEnded: true });
  }

  answer(id: string, event: StoredEvent): Fit {
    const ledger = ownerOf(event.chain);
    // The id is signed and names its ledger, so an answer cannot be copied to another.
    if (!id.startsWith(`chl_${ledger}`)) return "not_open";
    const challenge = this.#find(ledger, id) ?? this.#presume(ledger, id, event);
    if (!challenge) return "not_open";
    if (challenge.digest !== event.digest) return this.#unlessMentioned(ledger, id, "other_digest");

    const restores = this.#restoresOf(ledger);
    if (challenge.restores !== restores) Object.assign(challenge, { restores, signed: new Set(), hasEnded: false });
    if (challenge.hasEnded) return this.#unlessMentioned(ledger, id, "not_open");
    const answer = `${event.verdict} ${event.public_key}`;
    if (challenge.signed.has(answer)) return "repeated";
    challenge.signed.add(answer);
    return "fits";
  }

  #unlessMentioned(ledger: string, id: string, misfit: Fit): Fit {
    if (!this.#open.isMentioned(ledger, id)) return misfit;
    this.unchecked++;
    return "unchecked";
  }

  #find(ledger: string, id: string): Challenge | undefined {
    return this.#open.get(ledger, id) ?? this.#ended.get(id);
  }

  /** Takes an answer's word for a challenge whose opening cannot be seen. Later answers are held to it. */
  #presume(ledger: string, id: string, answer: StoredEvent): Challenge | undefined {
    if (!this.#open.isMentioned(ledger, id) && !this.#open.mayHaveUnseen(ledger, Date.parse(answer.time)))
      return undefined;
    this.unchecked++;
    return this.#begin(ledger, id, answer);
  }

  #begin(ledger: string, id: string, { time, digest }: StoredEvent): Challenge {
    const restores = this.#restoresOf(ledger);
    const challenge = { openedAt: Date.parse(time), digest, restores, signed: new Set<string>(), hasEnded: false };
    this.#open.add(ledger, id, challenge);
    return challenge;
  }

  #restoresOf(ledger: string): number {
    return this.#restores.get(ledger) ?? 0;
  }
}
