import type { IndexRange, StoredEvent } from "../../schemas/audit.ts";
import { placeOf } from "../core/audit/logs.ts";
import { BOUNDS } from "./bounds.ts";
import type { Fault } from "./faults.ts";
import { Recent } from "./outstanding.ts";

/** How many entries have only their hash left, by the reason that the log gives. */
export interface DroppedReport {
  readonly retention: number;
  readonly erasure: number;
}

/** Entries in a row that have no body. */
interface Run {
  readonly start: number;
  end: number;
  readonly line: number;
}

/** Keeps track of the entries whose bodies are gone, each of which an event of its shard must cover. */
export class Dropped {
  readonly #runs = new Map<string, Run[]>();
  readonly #erased = new Map<string, IndexRange[]>();
  readonly #expiredBelow = new Map<string, number>();
  readonly #hashes = new Recent<true>(BOUNDS.dropped);
  count = 0;

  add(log: string, index: number, hash: string, line: number): void {
    const runs = listIn(this.#runs, log);
    const last = runs.at(-1);
    if (last?.end === index) last.end++;
    else runs.push({ start: index, end: index + 1, line });
    this.#hashes.set(hash, true);
    this.count++;
  }

  /** Whether an entry that was dropped after the first `since` may have had this hash. Only the latest are remembered. */
  mayHave(hash: string | null, since: number): boolean {
    return hash !== null && (this.#hashes.get(hash) ?? this.count - since > BOUNDS.dropped);
  }

  /** Takes any event of the log at hand. `Outline` has seen to it that only the log's own chain has this type. */
  noteCover({ type, target, reasons, ranges = [] }: StoredEvent, log: string, index: number): void {
    if (type !== "log.dropped" || target === undefined) return;
    // It covers only what came before it. Otherwise one event could excuse whatever is dropped from then on.
    const [covered, own] = [placeOf(target), placeOf(log)];
    const isEarlier = target === log ? ranges.every(([, end]) => end <= index) : covered.part < own.part;
    if (covered.shard !== own.shard || !isEarlier) return;
    const [[start, end] = [0, 0]] = ranges;
    if (reasons?.[0] === "erasure") listIn(this.#erased, target).push(...ranges);
    else if (start === 0) this.#expiredBelow.set(target, Math.max(end, this.#expiredBelow.get(target) ?? 0));
  }

  /** Meaningful once all events are in, since an event follows the entries that it covers. */
  account(): { report: DroppedReport; faults: Fault[] } {
    const [report, faults] = [{ retention: 0, erasure: 0 }, [] as Fault[]];
    for (const [log, runs] of this.#runs) {
      const ahead = listIn(this.#erased, log).toSorted(([a], [b]) => b - a);
      const expiredBelow = this.#expiredBelow.get(log) ?? 0;
      let erasedBelow = 0;
      for (const { start, end, line } of runs) {
        for (let index = start; index < end; index++) {
          while ((ahead.at(-1)?.[0] ?? Infinity) <= index) erasedBelow = Math.max(erasedBelow, ahead.pop()?.[1] ?? 0);
          if (index < erasedBelow) report.erasure++;
          else if (index < expiredBelow) report.retention++;
          else if (faults.length < BOUNDS.faults) faults.push({ ...UNCOVERED, log, index, line: line + index - start });
        }
      }
    }
    return { report, faults };
  }
}

const UNCOVERED = {
  code: "dropped_unrecorded",
  message:
    "The entry's body is gone, and no log.dropped event covers it. If the export lacks a later part of this shard, or was made during an erasure, export again.",
} as const;

function listIn<Item>(lists: Map<string, Item[]>, log: string): Item[] {
  const list = lists.get(log) ?? [];
  lists.set(log, list);
  return list;
}
