/**
 * What a host has yet to tell the service of one session: outcomes, and local reads. They ride on the session's next
 * request for a decision, or go by themselves when they are due. The service takes each once, however often it is sent.
 */
import type { BacklogAnswer, LocalAnswer } from "../../schemas/backlog.ts";
import type { Decision } from "../../schemas/calls.ts";
import { isLost } from "./connection.ts";
import { Refused } from "./errors.ts";
import type { WireCall } from "./session.ts";

/** Decides reads in the host's own process. `localReads()` of `countersign/local` makes one. */
export interface LocalReads {
  /** The decision, if the call may run with no word from the service. Unless it is a dry run, `text` must then be reported. */
  decide(token: string, call: WireCall, isDryRun: boolean): { decision: Decision; text: string } | undefined;
  /** Starts a request for a lease. With no token, it is for a session that is being opened. */
  ask(token?: string): LeaseRequest | undefined;
  /** Decides nothing more under this token. */
  stop(token: string): void;
  /** Hears that the service has refused reads for good. */
  lose(count: number, error: unknown): void;
}

export interface LeaseRequest {
  /** The digest of the release that need not be sent. */
  readonly holds: string | undefined;
  /** An answer with no lease ends the one that was held. */
  hear(answer: LocalAnswer | undefined, token: string): void;
}

interface Held {
  readonly text: string;
  dueAt: number;
  /** How many requests that are under way have it. */
  carriers: number;
}

export interface BacklogParts {
  post(path: string, text: string): Promise<BacklogAnswer>;
  readonly local: LocalReads | undefined;
  /** Where timers do not outlive their caller. Nothing is then kept back. */
  readonly waitUntil: ((sending: Promise<void>) => void) | undefined;
  /** Called when it gets its first item, and when it has lost its last. */
  onChange(isEmpty: boolean): void;
}

/** With time for the request, a read is reported within a second. */
const READ_WAIT_MS = 500;
/** After the client's own retries have failed. */
const RESEND_MS = 10_000;
/** An outcome that may wait no longer than this has a counter waiting for it. */
const URGENT_MS = 100;

/** The service's limits `batch_outcomes` and `local_reads`. Once half as many wait, they are due. */
const MOST_OUTCOMES = 256;
const MOST_READS = 128;

/** In UTF-16 code units. A longer request may have no room for more. */
const CARRIER_LENGTH = 1_000_000;

export class Backlog {
  readonly #parts: BacklogParts;
  readonly #outcomes = new Set<Held & { readonly isUrgent: boolean }>();
  readonly #reads = new Set<Held>();
  /** The one under which the reads were made. */
  #token = "";
  #timer: ReturnType<typeof setTimeout> | undefined;
  #dueAt = Infinity;
  #flushes = 0;

  constructor(parts: BacklogParts) {
    this.#parts = parts;
  }

  get hasReads(): boolean {
    return this.#reads.size > 0;
  }

  /** Whether the subject's other sessions may depend on it. */
  get isUrgent(): boolean {
    return [...this.#outcomes].some(({ isUrgent }) => isUrgent);
  }

  hasRoomForRead(token: string): boolean {
    return this.#isFor(token) && this.#reads.size < MOST_READS;
  }

  addOutcome(text: string, waitMs: number): void {
    const dueAt = Date.now() + (this.#outcomes.size < MOST_OUTCOMES / 2 ? waitMs : 0);
    this.#outcomes.add({ text, dueAt, carriers: 0, isUrgent: waitMs <= URGENT_MS });
    this.#added(dueAt);
  }

  addRead(token: string, text: string): void {
    const dueAt = Date.now() + (this.#reads.size < MOST_READS / 2 ? READ_WAIT_MS : 0);
    this.#token = token;
    this.#reads.add({ text, dueAt, carriers: 0 });
    this.#added(dueAt);
  }

  /** Sends all that it holds, and never throws. */
  flush(): Promise<void> {
    return this.#sendAll().catch(() => {});
  }

  /**
   * Sends a request for decisions with the backlog in it. No call is decided before the reads are recorded, since one
   * may bring a label.
   *
   * @param text The request's own body.
   */
  async carry<Answer>(token: string, text: string, send: (text: string) => Promise<Answer & BacklogAnswer>) {
    if (text.length <= CARRIER_LENGTH && this.#outcomes.size <= MOST_OUTCOMES && this.#isFor(token)) {
      // An urgent one goes again, so that this request need not wait for the other that has it.
      const outcomes = [...this.#outcomes].filter(({ carriers, isUrgent }) => carriers === 0 || isUrgent);
      let isBare = true;
      try {
        return await this.#exchange(token, outcomes, (members) => {
          isBare = members === "";
          return send(isBare ? text : `{${members},${text.slice(1)}`);
        });
      } catch (error) {
        if (isBare || !isMalformed(error)) throw error;
      }
    }
    await this.#sendAll();
    return send(text);
  }

  /** @throws if reads are left that may still be recorded. An outcome that is lost stays unknown. */
  async #sendAll(): Promise<void> {
    const outcomes = [...this.#outcomes];
    this.#flushes++;
    try {
      if (this.hasReads) await this.#sendReads(outcomes.splice(0, MOST_OUTCOMES));
      while (outcomes.length > 0) await this.#sendOutcomes(outcomes.splice(0, MOST_OUTCOMES));
    } finally {
      this.#flushes--;
      this.#changed();
    }
  }

  async #sendReads(outcomes: readonly Held[]): Promise<void> {
    const [token, reads] = [this.#token, [...this.#reads]];
    const post = (members: string) => this.#parts.post("/v1/local-reads", `{"session_token":"${token}",${members}}`);
    try {
      await this.#exchange(token, outcomes, post);
    } catch (error) {
      if (isLost(error) || (error instanceof Refused && error.code === "rate_limited")) {
        for (const held of [...this.#reads, ...this.#outcomes]) held.dueAt = Date.now() + RESEND_MS;
        throw error;
      }
      this.#parts.local?.lose(reads.filter((read) => this.#reads.has(read)).length, error);
      this.#forget(reads);
      if (outcomes.length > 0) await this.#sendOutcomes(outcomes);
    }
  }

  async #sendOutcomes(outcomes: readonly Held[]): Promise<void> {
    const [path, text] =
      outcomes.length > 1
        ? ["/v1/outcomes/batch", `{"outcomes":${listOf(outcomes)}}`]
        : ["/v1/outcomes", outcomes[0]?.text];
    await this.#parts.post(path, text ?? "").catch(() => {});
    this.#forget(outcomes);
  }

  /** One request that has all the reads and these outcomes, and that asks for a lease. */
  async #exchange<Answer>(
    token: string,
    outcomes: readonly Held[],
    send: (members: string) => Promise<Answer & BacklogAnswer>,
  ): Promise<Answer> {
    const reads = [...this.#reads];
    const asked = this.#parts.local?.ask(token);
    const local = [asked?.holds && `"holds":"${asked.holds}"`, reads.length > 0 && `"reads":${listOf(reads)}`];
    const members = [
      outcomes.length > 0 && `"outcomes":${listOf(outcomes)}`,
      (asked || reads.length > 0) && `"local":{${local.filter(Boolean)}}`,
    ];
    const carried = [...reads, ...outcomes];
    for (const held of carried) held.carriers++;
    try {
      const { outcomes: _, local: said, ...answer } = await send(members.filter(Boolean).join());
      this.#forget(carried);
      asked?.hear(said, token);
      return answer as Answer;
    } catch (error) {
      if (error instanceof Refused && !isLost(error)) asked?.hear(undefined, token);
      throw error;
    } finally {
      for (const held of carried) held.carriers--;
      if (carried.length > 0) this.#changed();
    }
  }

  /** Whether a request under this token can carry the reads. */
  #isFor(token: string): boolean {
    return !this.hasReads || this.#token === token;
  }

  #forget(sent: readonly Held[]): void {
    for (const set of [this.#reads, this.#outcomes] as Set<Held>[]) for (const held of sent) set.delete(held);
  }

  #added(dueAt: number): void {
    const { waitUntil, onChange } = this.#parts;
    onChange(false);
    if (waitUntil) waitUntil(this.flush());
    else if (dueAt < this.#dueAt) this.#sendAt(dueAt);
  }

  #changed(): void {
    const held = [...this.#reads, ...this.#outcomes];
    if (held.length === 0) this.#parts.onChange(true);
    const idle = this.#parts.waitUntil ? [] : held.filter(({ carriers }) => carriers === 0);
    this.#sendAt(idle.reduce((soonest, { dueAt }) => Math.min(soonest, dueAt), Infinity));
  }

  #sendAt(dueAt: number): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    if (dueAt === Infinity) return;
    // A flush that is under way sets the timer again when it ends.
    this.#timer = setTimeout(() => this.#flushes === 0 && this.flush(), dueAt - Date.now());
    Object(this.#timer).unref?.();
  }
}

function listOf(items: readonly Held[]): string {
  return `[${items.map(({ text }) => text)}]`;
}

/** What a service that knows no backlog answers, and one for which the two together are too large. */
export function isMalformed(error: unknown): boolean {
  return error instanceof Refused && (error.status === 400 || error.status === 413);
}
