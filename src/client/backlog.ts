/**
 * The outcomes that a host has yet to report of one session. They are sent with its next request for a decision, or
 * by themselves when they are due. The service takes each once, however often it is sent.
 */
import type { BacklogAnswer } from "../../schemas/backlog.ts";
import type { Decision } from "../../schemas/calls.ts";
import type { SessionState } from "../../schemas/sessions.ts";
import { sleep } from "./abort.ts";
import { Refused } from "./errors.ts";
import type { WireCall } from "./session.ts";

export interface Held {
  /** As JSON. */
  readonly text: string;
  dueAt: number;
  /** How many requests that are under way have it. */
  carriers: number;
  /** A counter waits for it. */
  readonly isUrgent?: boolean;
  /** A flush has tried to send it. */
  wasFlushed?: boolean;
}

export interface BacklogParts {
  post(path: string, text: string): Promise<BacklogAnswer>;
  /** Where timers do not outlive their caller. Nothing is then kept past its tick. */
  readonly waitUntil: ((sending: Promise<void>) => void) | undefined;
  /** Called when the backlog gets an item, and when it becomes empty. */
  onChange(isEmpty: boolean): void;
}

/** What `localReads()` of `countersign/local` makes. Only a `Countersign` calls these methods. */
export interface LocalReads {
  newBacklog(parts: BacklogParts): Backlog & ReadsBacklog;
  /** Opens a session by `open`, with a lease if the service gives one. */
  openSession(open: (more: object) => Promise<SessionState & BacklogAnswer>): Promise<SessionState>;
  /** Remembers a call's id, wherever it is decided. Only the service knows what became of a call that was made before. */
  noteCall(session: string, callId: string): void;
  knowsCall(session: string, callId: string): boolean;
}

/** What a backlog with local reads adds. */
export interface ReadsBacklog {
  /** The decision, if the call may run without asking the service. Unless it is a dry run, it will be reported. */
  decide(token: string, call: WireCall, isDryRun: boolean): Decision | undefined;
  /** Decides nothing more under this token, and reports what it has. The service would dispute a read after its end. */
  stop(token: string): Promise<void> | undefined;
  flushReads(): Promise<void> | undefined;
}

/** Sends a request whose body has these further members. */
export type Send = (members: string[]) => Promise<BacklogAnswer>;

/** An outcome that may wait no longer than this has a counter waiting for it. */
const URGENT_MS = 100;

/** The service's limit `batch_outcomes`. Once half as many wait, they are due. */
export const MOST_OUTCOMES = 256;

/** In UTF-16 code units. A longer request may have no room for more. */
const CARRIER_LENGTH = 1_000_000;

export class Backlog {
  protected readonly parts: BacklogParts;
  protected readonly outcomes = new Set<Held>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #dueAt = Infinity;
  #flushes = 0;

  constructor(parts: BacklogParts) {
    this.parts = parts;
  }

  /** Whether the subject's other sessions may depend on an item. */
  get isUrgent(): boolean {
    return this.held().some(({ isUrgent }) => isUrgent);
  }

  addOutcome(text: string, waitMs: number): void {
    this.add(this.outcomes, text, this.outcomes.size < MOST_OUTCOMES / 2 ? waitMs : 0, waitMs <= URGENT_MS);
  }

  /** Sends all that it holds, and never throws. */
  flush(): Promise<void> {
    return this.#flush().catch(() => {});
  }

  /**
   * Sends a request for decisions, whose own body is `text`, with the backlog in it or else after the backlog.
   *
   * @param all The session's backlogs in all of this process's clients. It takes copies of the others' outcomes along.
   */
  async carry(
    token: string,
    text: string,
    send: (text: string) => Promise<BacklogAnswer>,
    all: readonly Backlog[],
  ): Promise<object> {
    if (text.length <= CARRIER_LENGTH && this.canSendWith(token)) {
      // An urgent one goes again, so that this request need not wait for the other that has it.
      const own = [...this.outcomes].filter(({ carriers, isUrgent }) => carriers === 0 || isUrgent);
      const copies = all.flatMap((each) => (each === this ? [] : Array.from(each.outcomes, (held) => ({ ...held }))));
      const outcomes = [...own, ...copies].slice(0, MOST_OUTCOMES);
      let isBare = true;
      try {
        const {
          outcomes: _,
          local: __,
          ...answer
        } = await this.exchange(token, outcomes, (members) => {
          isBare = members.length === 0;
          return send(`{${[...members, text.slice(1)]}`);
        });
        return answer;
      } catch (error) {
        if (isBare || !isMalformed(error)) throw error;
      }
    }
    await this.#flush();
    return send(text);
  }

  protected held(): Held[] {
    return [...this.outcomes];
  }

  protected canSendWith(_token: string): boolean {
    return this.outcomes.size <= MOST_OUTCOMES;
  }

  protected add(items: Set<Held>, text: string, waitMs: number, isUrgent = false): void {
    const { waitUntil, onChange } = this.parts;
    const held: Held = { text, dueAt: Date.now() + waitMs, carriers: 0, isUrgent };
    items.add(held);
    onChange(false);
    // Each item has its own timer, since in a Worker another's may be cancelled. One request takes all of a tick's.
    if (waitUntil) waitUntil(sleep(0).then(() => (held.wasFlushed ? undefined : this.flush())));
    else if (held.dueAt < this.#dueAt) this.#sendAt(held.dueAt);
  }

  protected exchange(_token: string, outcomes: readonly Held[], send: Send): Promise<BacklogAnswer> {
    return this.carrying(this.outcomes, outcomes, () =>
      send(outcomes.length > 0 ? [member("outcomes", outcomes)] : []),
    );
  }

  /** Forgets some of `items` once the request that has them is answered. Until then the timer passes them over. */
  protected async carrying(items: Set<Held>, some: readonly Held[], request: () => Promise<BacklogAnswer>) {
    for (const held of some) held.carriers++;
    try {
      const answer = await request();
      for (const held of some) items.delete(held);
      return answer;
    } finally {
      for (const held of some) held.carriers--;
      if (some.length > 0) this.#changed();
    }
  }

  /** An outcome that is lost stays unknown. */
  protected async sendAlone(outcomes: Held[]): Promise<void> {
    while (outcomes.length > 0) {
      const some = outcomes.splice(0, MOST_OUTCOMES);
      if (some.length === 1 || !(await this.#sendBatch(some)))
        await Promise.allSettled(some.map(({ text }) => this.parts.post("/v1/outcomes", text)));
      for (const held of some) this.outcomes.delete(held);
    }
  }

  /** `false` if the service lacks the route, as after a rollback. */
  #sendBatch(outcomes: readonly Held[]): Promise<boolean> {
    return this.parts.post("/v1/outcomes/batch", `{${member("outcomes", outcomes)}}`).then(
      () => true,
      (error: unknown) => !(error instanceof Refused && error.code === "not_found"),
    );
  }

  async #flush(): Promise<void> {
    this.#flushes++;
    for (const held of this.held()) held.wasFlushed = true;
    try {
      await this.sendAlone([...this.outcomes]);
    } finally {
      this.#flushes--;
      this.#changed();
    }
  }

  #changed(): void {
    const held = this.held();
    if (held.length === 0) this.parts.onChange(true);
    const idle = this.parts.waitUntil ? [] : held.filter(({ carriers }) => carriers === 0);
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

export function member(name: string, items: readonly Held[]): string {
  return `"${name}":[${items.map(({ text }) => text)}]`;
}

/** What a service that knows no backlog answers, and one for which the backlog makes a request too large. */
export function isMalformed(error: unknown): boolean {
  return error instanceof Refused && (error.status === 400 || error.status === 413);
}
