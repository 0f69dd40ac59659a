import type { EventBody, StoredEvent } from "../../schemas/audit.ts";
import type { ChainLink } from "../../schemas/calls.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { type ChainedEvent, type ChainTail, emptyChain, extendChain } from "../../src/core/audit/chain.ts";
import { auditDelayMs } from "../../src/platform/audit-delay.ts";
import type { Env } from "../../src/platform/env.ts";
import { randomHex } from "../../src/platform/random.ts";
import { reportEvent, reportFailure } from "../../src/platform/report.ts";
import type { Home } from "../contract.ts";
import type { Alarm } from "./alarm.ts";
import { AlertSender, backlogAlerts } from "./alerts.ts";
import { acknowledge, createOutbox, deliver, enqueueEvents, type OpenRow, readOutbox } from "./outbox.ts";

/** Long enough to gather a batch. Draining every 100 ms would halve an object's throughput. */
const DRAIN_DELAY_MS = 2000;
/** A backlog of this many events is worth draining at once. */
const DRAIN_BACKLOG = 3000;
/** An object that drained this many will have more soon. A drain costs several commits, so it then drains less often. */
const BUSY_BACKLOG = 30;
const BUSY_DRAIN_DELAY_MS = 5000;
const BATCHES_PER_ALARM = 32;
export const LONGEST_RETRY_MS = 60_000;
/** How often an object that is in use, and has a backlog, makes sure of its alarm. */
const ALARM_CHECK_MS = 10_000;

/** The events of calls that are allowed and of their sessions, which are nearly all. Only these wait for the audit delay. */
const ROUTINE_TYPES = new Set([
  "session.opened",
  "session.influenced",
  "call.allow",
  "grant.allow",
  "tool.nested_scope",
  "authorization.issued",
  "authorization.verified",
  "authorization.consumed",
  "call.outcome",
  "session.closed",
]);

/** An erasure counts on others' ledgers to send what names an approver within seconds. */
function isRoutine({ type, approver }: StoredEvent): boolean {
  return ROUTINE_TYPES.has(type) && approver === undefined;
}

/** Joins an event to the chain, in the transaction at hand. */
export type Recorder = (event: EventBody) => ChainLink;

/** What an object does in its alarm, beside the drain. */
export interface Chores {
  run(): void | Promise<void>;
  nextDue(): number | undefined;
  /** Withdraws what may have been spent in a history that the object no longer has. */
  readonly recover: () => void;
}

/** A chain's id starts with whose it is: a ledger's address, or `tenant`. */
function newChain(owner: string): string {
  return `${owner}-${randomHex(8)}`;
}

/** An object's hash chain, and the alarm that sends its events to the audit log. */
export class Journal {
  readonly home: Home;
  readonly alerts: AlertSender;
  readonly #storage: DurableObjectStorage;
  readonly #env: Env;
  readonly #alarm: Alarm;
  #tail: ChainTail;
  /** How many events the object has recorded, and how many of them the log has acknowledged. */
  #recorded: number;
  #logged: number;
  #part: number;
  #openRow: OpenRow | undefined;
  /** When the next drain is due, if this instance has asked for one. */
  #drainAt: number | undefined;
  /** How many events there were after the last transaction that had one which is not routine. */
  #promptThrough = 0;
  #isBusy = false;
  #isDraining = false;
  /** The drain that was asked for last. It never rejects. */
  #lastDrain: Promise<unknown> = Promise.resolve();
  /** The same, until it begins. */
  #nextDrain: Promise<void> | undefined;
  #alarmCheckedAt = Date.now();
  #failures = 0;

  static create(sql: SqlStorage, owner: string, home: Home): void {
    createOutbox(sql, newChain(owner), home);
  }

  constructor(storage: DurableObjectStorage, env: Env, alarm: Alarm) {
    const { home, logged, part, recorded } = readOutbox(storage.sql);
    this.home = home;
    this.alerts = new AlertSender(env, home);
    this.#storage = storage;
    this.#env = env;
    this.#tail = recorded;
    this.#recorded = recorded.count;
    this.#logged = logged.count;
    this.#part = part;
    this.#alarm = alarm;
    void alarm.resume(this.backlog > 0);
  }

  get chain(): string {
    return this.#tail.chain;
  }

  get recorded(): number {
    return this.#recorded;
  }

  get logged(): number {
    return this.#logged;
  }

  /** The number of events that the log has not acknowledged. */
  get backlog(): number {
    return this.#recorded - this.#logged;
  }

  /**
   * Runs `work` and stores its events in one transaction. A throw or a crash leaves neither. The runtime holds back
   * every answer until the commit is durable, so whatever a caller learns has been recorded.
   */
  transact<T>(now: number, work: (record: Recorder) => T): T {
    this.checkAlarm(now);
    return this.#transactFrom(this.#tail, now, work);
  }

  /** Reads can keep an instance alive for ever, and set no alarm. So any use must notice one that the runtime has lost. */
  checkAlarm(now: number): void {
    if (this.backlog === 0 || this.#isDraining || now < this.#alarmCheckedAt + ALARM_CHECK_MS) return;
    this.#alarmCheckedAt = now;
    void this.#alarm.resume(true);
  }

  #transactFrom<T>(start: ChainTail, now: number, work: (record: Recorder) => T): T {
    const time = timestamp(now);
    const events: ChainedEvent[] = [];
    const tail = () => events.at(-1)?.link ?? start;

    const { result, openRow } = this.#storage.transactionSync(() => {
      const result = work((body) => {
        const event = extendChain(tail(), body, time);
        events.push(event);
        return event.link;
      });
      return { result, openRow: enqueueEvents(this.#storage.sql, this.#recorded, events, this.#openRow) };
    });

    this.#openRow = openRow;
    this.#tail = tail();
    this.#recorded += events.length;
    if (!events.every(({ event }) => isRoutine(event))) this.#promptThrough = this.#recorded;
    if (events.length > 0) this.#requestDrain(now);
    return result;
  }

  #delayMs(): number {
    const promptMs = this.#isBusy ? BUSY_DRAIN_DELAY_MS : DRAIN_DELAY_MS;
    return this.#promptThrough > this.#logged ? promptMs : Math.max(promptMs, auditDelayMs(this.#env));
  }

  /** Sets the alarm once for many calls. Setting it on each would put it off for ever. */
  #requestDrain(now: number, delayMs = this.#delayMs()): void {
    if (this.#isDraining) return;
    // New events do not shorten the wait after a failure.
    if (this.#failures > 0) this.#drainAt ??= now + delayMs;
    else this.#drainAt = Math.min(this.#drainAt ?? Infinity, this.backlog >= DRAIN_BACKLOG ? now : now + delayMs);
    // With no await since the transaction, this commits with it: no event is ever left without an alarm.
    this.#alarm.setBy(this.#drainAt);
  }

  /** The object's alarm: runs its `chores`, drains, and sets the alarm for whatever is due next. It never throws. */
  async alarm(chores: Chores): Promise<void> {
    this.#alarm.rang();
    // Stop transactions from setting an alarm while this one runs. The next is set at the end.
    this.#isDraining = true;
    this.#isBusy = this.backlog > BUSY_BACKLOG;
    const began = Date.now();
    const attempts = await Promise.allSettled([(async () => chores.run())(), this.drain(chores.recover)]);
    const failures = attempts.filter((attempt) => attempt.status === "rejected");
    for (const { reason } of failures) reportFailure("alarm.failed", reason, { chain: this.#tail.chain });
    this.#failures = failures.length > 0 ? this.#failures + 1 : 0;
    if (this.#failures > 0 || this.backlog >= DRAIN_BACKLOG)
      this.alerts.raise(() => backlogAlerts(this.#storage.sql, this.home, Date.now()));

    this.#isDraining = false;
    this.#drainAt = undefined;
    const now = Date.now();
    if (this.#failures > 0) return this.#requestDrain(now, Math.min(1000 * 2 ** this.#failures, LONGEST_RETRY_MS));
    const chore = chores.nextDue();
    // Chores that this run left undone do not wait for the next drain, or a busy object would fall ever further behind.
    if (chore !== undefined && chore <= began) return this.#requestDrain(now, 1);
    // Nor does any chore wait for the audit delay.
    const untilChore = Math.max((chore ?? Infinity) - now, BUSY_DRAIN_DELAY_MS);
    if (this.#isBusy || this.backlog > 0) return this.#requestDrain(now, Math.min(this.#delayMs(), untilChore));
    if (chore !== undefined) this.#alarm.setBy(chore);
  }

  /**
   * Sends the log all that has been recorded so far. All who ask during one drain share the next, so no number of queries
   * can keep the alarm waiting behind a slow log. One that fails leaves the alarm as it is.
   */
  drain(recover: Chores["recover"]): Promise<void> {
    this.#nextDrain ??= this.#lastDrain.then(async () => {
      this.#nextDrain = undefined;
      const through = this.#recorded;
      // An alarm for each batch would let a burst of calls outrun the drain.
      const hasMore = () => this.#logged < through || this.backlog >= DRAIN_BACKLOG;
      for (let sent = 0; sent < BATCHES_PER_ALARM && hasMore(); sent++) await this.#sendBatch(recover);
    });
    this.#lastDrain = this.#nextDrain.catch(() => {});
    return this.#nextDrain;
  }

  async #sendBatch(recover: Chores["recover"]): Promise<void> {
    // The rows that are sent will be deleted, so nothing may join them now.
    this.#openRow = undefined;
    const delivered = await deliver(this.#storage.sql, this.#env, this.home, this.#part);
    if (!delivered) return;

    // The log knows a history of this chain that this object does not, so one of the two was restored. The batch is
    // acknowledged last: if the recovery fails, the next drain finds the same again.
    const { known } = delivered;
    if (known.chain === this.chain && (known.forked || known.seq > this.#tail.seq)) {
      recover();
      this.#startChain();
    }
    this.#storage.transactionSync(() => acknowledge(this.#storage.sql, delivered));
    this.#logged = delivered.last.count;
    this.#part = delivered.part;
  }

  #startChain(): void {
    const { chain: target, seq, hash } = this.#tail;
    const start = emptyChain(newChain(target.slice(0, target.lastIndexOf("-"))));
    this.#transactFrom(start, Date.now(), (record) => record({ type: "chain.started", target, tail: { seq, hash } }));
    reportEvent("chain.started", { tenant: this.home.tenant, chain: this.chain });
  }
}
