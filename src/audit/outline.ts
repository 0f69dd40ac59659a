import type { StoredEvent } from "../../schemas/audit.ts";
import { leafOf } from "../core/audit/entry.ts";
import { chainOfLog, logId, ownerOf, placeOf, shardOf } from "../core/audit/logs.ts";
import { Frontier } from "../core/audit/merkle.ts";
import { toBase64 } from "../core/base64.ts";
import { Halt } from "./faults.ts";
import type { Checkpoint } from "./notes.ts";

const OWN_TYPES: readonly string[] = ["log.opened", "log.sealed", "log.dropped", "chain.forked"];

/**
 * Which logs an export must hold, and which events belong in each. Headers are not signed, so all of this is taken from
 * what the logs say of themselves: the number of shards, each one's successor, and each one's predecessor.
 */
export class Outline {
  readonly #only: string | undefined;
  #due: string | undefined;
  #previous: Checkpoint | undefined;
  #shards: number | undefined;

  /** @param only The one log that was asked for. */
  constructor(only: string | undefined) {
    this.#only = only;
    this.#due = only ?? logId({ shard: 0, part: 0 });
  }

  get shards(): number | undefined {
    return this.#shards;
  }

  begin({ tenant, log }: Checkpoint): void {
    if (this.#previous && tenant !== this.#previous.tenant) {
      throw new Halt("wrong_origin", "The log is another tenant's than the one before it.");
    }
    if (log === this.#due) return;
    if (this.#only) throw new Halt("unexpected_log", `The export should hold log ${this.#only} alone.`);
    if (!this.#due) throw new Halt("unexpected_log", "The tenant's last log has ended, and another follows.");
    const message = `Log ${log} stands where log ${this.#due} belongs. To verify one log alone, name it.`;
    throw new Halt("missing_log", message, { log: this.#due });
  }

  /** Checks that an event can stand at `index` of the log that has begun. */
  admit(event: StoredEvent, index: number, { log, size }: Checkpoint): void {
    const { type, chain } = event;
    if ((type === "log.opened") !== (index === 0)) throw misplaced("A log starts with log.opened, and has only one.");
    if (type === "log.sealed" && index !== size - 1) throw misplaced("The log goes on after it was sealed.");
    if (ownerOf(chain) === "log" || OWN_TYPES.includes(type)) {
      if (chain !== chainOfLog(log)) throw misplaced("Only the log's own chain can hold this event.");
    } else if (shardOf(chain, this.#shards ?? 1) !== Number.parseInt(log, 10)) {
      throw misplaced("The event's chain belongs in another shard.");
    }
    if (index === 0) this.#open(event, log);
  }

  /** Takes the last event of a log, unless that was dropped. */
  finish(checkpoint: Checkpoint, { type, target }: Partial<StoredEvent> = {}): void {
    const { shard, part } = placeOf(checkpoint.log);
    const successor = type === "log.sealed" ? logId({ shard, part: part + 1 }) : undefined;
    if (successor && target !== successor) throw unfit(`The seal should name log ${successor} as the successor.`);
    const nextShard = shard + 1 < (this.#shards ?? 1) ? logId({ shard: shard + 1, part: 0 }) : undefined;
    this.#due = this.#only ? undefined : (successor ?? nextShard);
    this.#previous = checkpoint;
  }

  end(): void {
    if (!this.#due) return;
    const hint = this.#previous ? "It was cut, or is of one log: to verify one log alone, name it." : "It is empty.";
    throw new Halt("missing_log", `The export lacks log ${this.#due}. ${hint}`, { log: this.#due });
  }

  #open({ shards, follows }: StoredEvent, log: string): void {
    const { shard, part } = placeOf(log);
    this.#shards ??= shards;
    if (shards === undefined || shards !== this.#shards || shard >= shards) {
      throw unfit("The log's number of shards does not fit its id, or the logs before it.");
    }
    const predecessor = part > 0 ? logId({ shard, part: part - 1 }) : undefined;
    const last = predecessor ? this.#previous : undefined;
    if (follows?.log !== predecessor || (last && (follows?.size !== last.size || follows.root !== last.root))) {
      throw unfit("The log does not follow the last checkpoint of the part before it.");
    }
  }
}

function misplaced(message: string): Halt {
  return new Halt("misplaced_entry", message);
}

function unfit(message: string): Halt {
  return new Halt("broken_succession", message);
}

/** Builds a log's tree again from its entries, and holds it to each checkpoint as it reaches that size. */
export class Tree {
  readonly checkpoint: Checkpoint;
  /** The size of the largest earlier checkpoint. */
  readonly since: number | undefined;
  readonly #frontier = new Frontier();
  /** The earlier checkpoints that are yet to be reached, the next one last. */
  readonly #ahead: Checkpoint[];

  constructor(checkpoint: Checkpoint, earlier: readonly Checkpoint[]) {
    this.checkpoint = checkpoint;
    this.#ahead = earlier.toSorted((a, b) => b.size - a.size);
    this.since = this.#ahead[0]?.size;
    if (this.since !== undefined && this.since > checkpoint.size) {
      const sizes = `The log has ${checkpoint.size} entries, and an earlier checkpoint has ${this.since}.`;
      throw new Halt("inconsistent", `${sizes} It was cut, or this export is the older of the two.`);
    }
  }

  get size(): number {
    return this.#frontier.size;
  }

  get isWhole(): boolean {
    return this.size === this.checkpoint.size;
  }

  /** A root covers all entries before it, so these faults name no single one. */
  append(eventHash: string): void {
    this.#frontier.append(leafOf(eventHash));
    if (this.isWhole && this.#root !== this.checkpoint.root) {
      const message = "The entries are not those that the checkpoint signs. Some were replaced, with their hashes.";
      throw new Halt("wrong_root", message, { index: undefined, line: undefined });
    }
    while (this.#ahead.at(-1)?.size === this.size) {
      if (this.#ahead.pop()?.root === this.#root) continue;
      const message = `The first ${this.size} entries are not those of the earlier checkpoint. The log was rewritten.`;
      throw new Halt("inconsistent", message, { index: undefined, line: undefined });
    }
  }

  get #root(): string {
    return toBase64(this.#frontier.head.root);
  }
}
