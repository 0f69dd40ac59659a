import type { EventBody } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { Log } from "../../schemas/logs.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { type ChainedEvent, emptyChain, extendChain, follows, readEvents } from "../../src/core/audit/chain.ts";
import { originOf } from "../../src/core/audit/checkpoint.ts";
import { chainOfLog, logId, ownerOf } from "../../src/core/audit/logs.ts";
import { Frontier } from "../../src/core/audit/merkle.ts";
import { toBase64 } from "../../src/core/base64.ts";
import { reportEvent } from "../../src/platform/report.ts";
import type { Acknowledgement, EventBatch, KnownChain, LogName } from "../contract.ts";
import { migrate } from "../storage/sql.ts";
import { findChain, runsOf, storeChain, withoutRepeats } from "./chains.ts";
import { countDecisions } from "./counts.ts";
import { ALWAYS_NEEDED, MIGRATIONS } from "./migrations.ts";
import { addBlockIndex } from "./postings.ts";
import { lastSegment, storeSegments } from "./segments.ts";
import { growTree, subtreesOf } from "./tree.ts";

/** Gives events their places in one log: in its segments and its tree, together or not at all. */
export class Sequencer {
  readonly name: LogName;
  readonly #storage: DurableObjectStorage;
  readonly #id: string;
  #frontier: Frontier;
  #sealed: boolean;

  /** Nothing here awaits, so it all commits together: a crash leaves no log, never one without its first entry. */
  static create(storage: DurableObjectStorage, name: LogName, before: Log | undefined): Sequencer {
    migrate(storage, MIGRATIONS, ALWAYS_NEEDED);
    storage.sql.exec("INSERT INTO log (name, sealed) VALUES (?, 0)", JSON.stringify(name));
    const log = new Sequencer(storage);
    const last = before && { log: before.id, size: before.size, root: before.root };
    log.#grow((tree) => log.#record(tree, { type: "log.opened", shards: name.home.shards, follows: last }));
    return log;
  }

  constructor(storage: DurableObjectStorage) {
    migrate(storage, MIGRATIONS, ALWAYS_NEEDED);
    addBlockIndex(storage);
    const { name, sealed } = storage.sql.exec<{ name: string; sealed: number }>("SELECT name, sealed FROM log").one();
    this.name = JSON.parse(name);
    this.#storage = storage;
    this.#id = logId(this.name.place);
    this.#frontier = Frontier.of(subtreesOf(storage.sql), lastSegment(storage.sql).end);
    this.#sealed = sealed === 1;
  }

  get size(): number {
    return this.#frontier.size;
  }

  get state(): Log {
    const { size, root } = this.#frontier.head;
    const origin = originOf(this.name.home.tenant, this.#id);
    return { id: this.#id, origin, size, root: toBase64(root), sealed: this.#sealed };
  }

  /** Appends the events that it does not hold. One that does not follow its chain is kept too, after a note of the fork. */
  append({ chain, lines, before }: EventBatch): Acknowledgement {
    const { sql } = this.#storage;
    let known = findChain(sql, chain) ?? before ?? { ...emptyChain(chain), forked: false };
    const fresh = withoutRepeats(sql, known, readEvents(lines.split("\n")));
    if (this.#sealed || fresh.length === 0) return { known, left: fresh.length };

    const wasForked = known.forked;
    this.#grow((tree) => {
      for (const run of runsOf(fresh)) {
        const [{ event }] = run;
        const forks = !follows(event, known);
        const tail = { seq: known.seq, hash: known.hash };
        // An erasure takes what names its subject, and the tenant's chain would not verify without this event.
        const subject = ownerOf(chain) === "tenant" ? undefined : event.subject;
        if (forks) this.#record(tree, { type: "chain.forked", subject, target: chain, tail });
        known = this.#store(tree, run, known.forked || forks);
      }
    });
    if (known.forked && !wasForked)
      reportEvent("chain.forked", { tenant: this.name.home.tenant, log: this.#id, chain });
    if (sql.databaseSize > LIMITS.log_bytes) this.#seal();
    return { known, left: 0 };
  }

  /** Records an event of the log's own, which must not be sealed. */
  record(body: EventBody): void {
    this.#grow((tree) => this.#record(tree, body));
  }

  #seal(): void {
    const { home, place } = this.name;
    this.#grow((tree) => {
      this.#record(tree, { type: "log.sealed", target: logId({ ...place, part: place.part + 1 }) });
      this.#storage.sql.exec("UPDATE log SET sealed = 1");
    });
    this.#sealed = true;
    reportEvent("log.sealed", { tenant: home.tenant, log: this.#id });
  }

  /** The tree in memory moves only once the transaction has, and no answer leaves before that is durable. */
  #grow(work: (tree: Frontier) => void): void {
    const tree = this.#frontier.copy();
    this.#storage.transactionSync(() => work(tree));
    this.#frontier = tree;
  }

  #record(tree: Frontier, body: EventBody): void {
    const chain = chainOfLog(this.#id);
    const tail = findChain(this.#storage.sql, chain) ?? emptyChain(chain);
    this.#store(tree, [extendChain(tail, body, timestamp(Date.now()))], false);
  }

  #store(tree: Frontier, run: readonly [ChainedEvent, ...ChainedEvent[]], forked: boolean): KnownChain {
    const { sql } = this.#storage;
    const known = { ...(run.at(-1) ?? run[0]).link, forked };
    storeSegments(sql, run);
    countDecisions(sql, run);
    for (const { link } of run) growTree(sql, tree, link.hash);
    storeChain(sql, known);
    return known;
  }
}
