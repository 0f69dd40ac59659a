import type { StoredEvent } from "../../schemas/audit.ts";
import type { NoteKey } from "../core/audit/checkpoint.ts";
import { placeOf } from "../core/audit/logs.ts";
import { digestText } from "../core/digest.ts";
import { Approvals, type Signer } from "./approvals.ts";
import { Authorizations } from "./authorizations.ts";
import { BOUNDS } from "./bounds.ts";
import { Chains, Histories } from "./chains.ts";
import type { Decisions, DecisionsReport } from "./decisions.ts";
import { Dropped, type DroppedReport } from "./dropped.ts";
import { type Entry, isHeader, readEntry, readHeader, readLines } from "./entries.ts";
import { type Fault, Halt, type Position } from "./faults.ts";
import { type Bytes, isAttachment, isEntry } from "./lines.ts";
import {
  type Checkpoint,
  type Keys,
  type Note,
  openNote,
  openNotes,
  parseKey,
  readKept,
  readKeys,
  signersOf,
} from "./notes.ts";
import { Outline, Tree } from "./outline.ts";

/** A log whose entries are those that its checkpoint signs. */
export interface VerifiedLog extends Checkpoint {
  readonly sealed: boolean;
  /** It has only grown since it had this size: that of the largest checkpoint given for it in `since`. */
  readonly since?: number | undefined;
}

/** The first event to show that an object was restored, so that its history does not go on from this chain's last event. */
export interface Fork extends Position {
  readonly chain: string;
  readonly time: string;
}

/** A whole data folder went back in time. The log lacks what happened from `taken_at`, if that is known, until `time`. */
export interface Restore extends Position {
  readonly time: string;
  readonly taken_at?: string | undefined;
}

/** What was found. Unless it is `ok`, only `faults` can be relied on: the rest says how far the run came. */
export interface ExportReport {
  readonly ok: boolean;
  /** In the order of the file, so the first names the first bad entry. */
  readonly faults: readonly Fault[];
  readonly logs: readonly VerifiedLog[];
  readonly events: number;
  readonly consumptions: number;
  readonly signers: readonly Signer[];
  /** A fork is no fault, but it is for a person to explain. The first 100 are listed. */
  readonly forks: { readonly count: number; readonly items: readonly Fork[] };
  /** Present if the log records any. The first 100 are listed. */
  readonly restores?: { readonly count: number; readonly items: readonly Restore[] };
  readonly unchecked: Unchecked;
  /** Present if some of the `events` have only their hash left. Nothing that they said was checked. */
  readonly dropped?: DroppedReport;
  /** If `decisions` was asked for. */
  readonly decisions?: DecisionsReport;
}

/** What could not be checked with what was given. None of it is a fault. */
export interface Unchecked {
  /** Whether one log was verified alone, and shows that the tenant has others. Those may register approvers' keys. */
  readonly other_logs: boolean;
  /** Chains that began in a predecessor. Each is followed from its first event here. */
  readonly chains: number;
  /** Consumptions of what may have been issued, or already spent, in a predecessor, in events that were lost or dropped, or in unknown ones. */
  readonly consumptions: number;
  /** Challenges with a signed answer whose opening is in a predecessor, was before a restore, was dropped, or may be an unknown event. */
  readonly challenges: number;
  /** If `since` was given: the logs of which it has no checkpoint. */
  readonly since: readonly string[];
  /** Present if a later version wrote some events. Their hashes and chains were checked, and all that is known in them. */
  readonly unknown?: {
    readonly events: number;
    /** Their signatures that this version cannot confirm. These count for no signer. */
    readonly signatures: number;
    /** The first 100 unknown types, and as `type/field` the fields that are new or hold something new. */
    readonly names: readonly string[];
  };
}

export interface Progress {
  /** How many have been checked, in all logs. */
  readonly events: number;
  readonly log: string;
  /** How many entries of this log have been checked, out of `size`. */
  readonly done: number;
  readonly size: number;
}

export interface ExportOptions {
  /** The keys that you trust. One of them must have signed each log's checkpoint. */
  keys: Keys;
  /** Checkpoints kept from earlier: notes, webhooks' messages, or an export's headers. The logs must only have grown. */
  since?: string | readonly string[] | undefined;
  /** The export is of this log alone. Otherwise it must hold all of the tenant's. */
  log?: string | undefined;
  /** Also decide each recorded call again, from the records and releases that the export has. */
  decisions?: boolean | undefined;
  /** Called every few thousand events, and at the end of each log. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

const EVENTS_PER_PROGRESS = 5000;

/**
 * Verifies an export in one pass, with no server. It rejects only if `bytes` does.
 *
 * @example
 * const { ok, faults } = await verifyExport(await auditor.exportLog(), { keys, since: lastCheckpoint });
 */
export function verifyExport(bytes: Bytes, options: ExportOptions): Promise<ExportReport> {
  return new Verifier(options).run(bytes);
}

/** One pass over one export. */
export class Verifier {
  readonly #options: ExportOptions;
  readonly #digest: typeof digestText;
  readonly #outline: Outline;
  readonly #chains: Chains;
  readonly #dropped = new Dropped();
  readonly #histories = new Histories();
  readonly #authorizations = new Authorizations();
  readonly #approvals = new Approvals();
  readonly #challenges = this.#approvals.challenges;
  #decisions: Decisions | undefined;
  #droppedReport: DroppedReport | undefined;

  readonly #faults: Fault[] = [];
  readonly #logs: VerifiedLog[] = [];
  readonly #forks = { count: 0, items: [] as Fork[] };
  readonly #restores = { count: 0, items: [] as Restore[] };
  readonly #unknown = { events: 0, names: new Set<string>() };
  #events = 0;
  /** The earlier checkpoints that bear on this export. */
  #kept: readonly Note[] = [];
  /** The log at hand, and where in it the next fault would be. */
  #tree: Tree | undefined;
  #position: Position = {};

  /** @param digest Stands in for `digestText` where the platform has a faster SHA-256 that is synchronous. */
  constructor(options: ExportOptions, digest = digestText) {
    const isMidway = options.log !== undefined && placeOf(options.log).part > 0;
    this.#options = options;
    this.#digest = digest;
    this.#outline = new Outline(options.log);
    this.#chains = new Chains(isMidway, this.#dropped);
  }

  /** @param since Earlier checkpoints that have been read already. */
  async run(bytes: Bytes, since: readonly Note[] = []): Promise<ExportReport> {
    try {
      await this.#read(bytes, since);
    } catch (error) {
      if (!(error instanceof Halt)) throw error;
      this.#record(error.fault);
    }
    return this.#report();
  }

  async #read(bytes: Bytes, since: readonly Note[]): Promise<void> {
    const keys = readKeys(this.#options.keys);
    // It brings in all that decides a call, which is many times the size of the rest.
    if (this.#options.decisions) this.#decisions = new (await import("./decisions.ts")).Decisions(this.#digest);
    this.#kept = about(this.#options.log, [...since, ...[this.#options.since ?? []].flat().flatMap(readKept)]);

    for await (const { line, text: spaced } of readLines(bytes)) {
      const text = spaced.trim();
      if (text === "") continue;
      this.#position = { log: this.#position.log, index: this.#position.index, line };
      if (this.#tree?.isWhole !== false) this.#tree = await this.#checkHeader(text, keys);
      else if (isAttachment(text)) this.#record(this.#decisions?.attach(text, this.#position));
      else await this.#checkEntry(text, line, this.#tree);
      if (this.#faults.length >= BOUNDS.faults) return;
    }

    if (this.#tree?.isWhole === false) throw truncated(this.#tree);
    this.#position = {};
    this.#outline.end();
    const dropped = this.#dropped.account();
    if (this.#dropped.count > 0) this.#droppedReport = dropped.report;
    for (const fault of dropped.faults) this.#record(fault);
    if (!this.#lacksOtherLogs) for (const repeat of this.#approvals.repeats) this.#record(repeat);
    for (const fault of this.#decisions?.lastFaults ?? []) this.#record(fault);
    const lost = this.#kept.find(({ claim }) => !this.#logs.some(({ log }) => log === claim.log))?.claim;
    if (lost)
      throw new Halt("inconsistent", "An earlier checkpoint is of a log that the export lacks.", { log: lost.log });
  }

  async #checkHeader(text: string, keys: readonly NoteKey[]): Promise<Tree> {
    if (this.#tree && isEntry(text)) {
      const { log, size } = this.#tree.checkpoint;
      throw new Halt("extra_entry", `The checkpoint signs ${size} entries, and more follow.`, { log, index: size });
    }
    const header = readHeader(text);
    this.#position = { ...this.#position, log: header.note.claim.log };
    const checkpoint = await openNote(header.note, keys);
    this.#outline.begin(checkpoint);

    // A kept checkpoint may be older than the given keys. It can only add a demand, so a co-signer's word will do.
    const listed = header.keys.flatMap((key) => parseKey(key) ?? []);
    const known = [...keys, ...(await signersOf(header.note, listed))];
    if (this.#kept.some(({ claim }) => claim.tenant !== checkpoint.tenant)) {
      throw new Halt("wrong_origin", "An earlier checkpoint is another tenant's than the export.");
    }
    const earlier = this.#kept.filter(({ claim }) => claim.log === checkpoint.log);
    const tree = new Tree(checkpoint, await openNotes(earlier, known));
    this.#position = { log: checkpoint.log, index: 0 };
    return tree;
  }

  async #checkEntry(text: string, line: number, tree: Tree): Promise<void> {
    const { checkpoint, size: index } = tree;
    if (isHeader(text)) throw truncated(tree);

    const entry = readEntry(text, index, this.#digest);
    if (entry.event) await this.#checkEvent(entry, line, tree);
    else if (index === 0) throw new Halt("misplaced_entry", "A log starts with log.opened, which is never dropped.");
    else this.#dropped.add(checkpoint.log, index, entry.hash, line);

    // 3. The checkpoints sign it.
    tree.append(entry.hash);
    if (tree.isWhole) {
      this.#outline.finish(checkpoint, entry.event);
      this.#logs.push({ ...checkpoint, sealed: entry.event?.type === "log.sealed", since: tree.since });
    }
    this.#position = tree.isWhole ? {} : { log: checkpoint.log, index: tree.size };
    if (++this.#events % EVENTS_PER_PROGRESS === 0 || tree.isWhole) {
      this.#options.onProgress?.({ events: this.#events, log: checkpoint.log, done: tree.size, size: checkpoint.size });
    }
  }

  async #checkEvent(entry: Entry, line: number, { checkpoint, size: index }: Tree): Promise<void> {
    // 1. The event stands where it can: in its log, and in its chain.
    const { event, isKnownType } = entry;
    this.#outline.admit(event, index, checkpoint);
    this.#chains.follow(entry, line);
    if (event.type === "chain.forked") this.#chains.fork(event);
    this.#dropped.noteCover(event, checkpoint.log, index);
    this.#followHistory(event);

    // 2. What it says is possible. A fault here leaves the log readable, so the run goes on.
    this.#record(this.#authorizations.check(event, isKnownType));
    this.#approvals.noteKey(entry);
    if (event.signature !== undefined)
      this.#record(await this.#approvals.check(entry, checkpoint.tenant, this.#position));
    this.#record(this.#challenges.checkEdit(event, isKnownType));
    this.#challenges.follow(event, isKnownType);
    this.#record(this.#decisions?.check(entry, checkpoint.tenant));
    if (entry.unknown.length > 0) this.#unknown.events++;
    for (const name of entry.unknown) if (this.#unknown.names.size < BOUNDS.listed) this.#unknown.names.add(name);
  }

  /** Reports a restore, and tells the other checks what they cannot have seen. */
  #followHistory(event: StoredEvent): void {
    if (event.type === "tenant.restored" && ++this.#restores.count <= BOUNDS.listed)
      this.#restores.items.push({ time: event.time, taken_at: event.taken_at, ...this.#position });
    const found = this.#histories.follow(event);
    if (found?.followsGap) {
      this.#authorizations.noteGap(event);
      this.#challenges.noteGap(event);
      this.#decisions?.noteGap(event);
    }
    if (found?.forked === undefined) return;
    const fork = { chain: found.forked, time: event.time, ...this.#position };
    this.#challenges.noteRestore(fork.chain, fork.time);
    if (++this.#forks.count <= BOUNDS.listed) this.#forks.items.push(fork);
  }

  get #lacksOtherLogs(): boolean {
    const { log } = this.#options;
    if (log === undefined) return false;
    return log !== "0.0" || this.#outline.shards !== 1 || this.#logs.some(({ sealed }) => sealed);
  }

  #record(fault: Fault | undefined): void {
    if (fault) this.#faults.push({ ...this.#position, ...fault });
  }

  #report(): ExportReport {
    const { events, names } = this.#unknown;
    const uncovered = this.#kept.length === 0 ? [] : this.#logs.filter(({ since }) => since === undefined);
    return {
      ok: this.#faults.length === 0,
      faults: this.#faults
        .toSorted((a, b) => (a.line ?? Number.MAX_VALUE) - (b.line ?? Number.MAX_VALUE))
        .slice(0, BOUNDS.faults),
      logs: this.#logs,
      events: this.#events,
      consumptions: this.#authorizations.consumed,
      signers: this.#approvals.signers,
      forks: this.#forks,
      ...(this.#restores.count > 0 && { restores: this.#restores }),
      unchecked: {
        other_logs: this.#lacksOtherLogs,
        chains: this.#chains.inherited,
        consumptions: this.#authorizations.unchecked,
        challenges: this.#challenges.unchecked,
        since: uncovered.map(({ log }) => log),
        ...(events > 0 && { unknown: { events, signatures: this.#approvals.unchecked, names: [...names] } }),
      },
      ...(this.#droppedReport && { dropped: this.#droppedReport }),
      ...(this.#decisions && { decisions: this.#decisions.report }),
    };
  }
}

/** One log alone is held to its own checkpoints. To have only others' is a fault, or it would pass for a check. */
function about(log: string | undefined, kept: readonly Note[]): readonly Note[] {
  if (log === undefined || kept.length === 0) return kept;
  const own = kept.filter(({ claim }) => claim.log === log);
  if (own.length > 0) return own;
  throw new Halt("wrong_origin", "None of the earlier checkpoints is of this log.", { log });
}

function truncated({ size, checkpoint }: Tree): Halt {
  const message = `The log ends after ${size} of the ${checkpoint.size} entries that its checkpoint signs.`;
  return new Halt("truncated", message);
}
