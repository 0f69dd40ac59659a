/** Puts records and releases into an export. Each goes in front of the entry that needs it, for a verifier's one pass. */
import type { EventQuery, LoggedEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { RecordText, RecordTextPage } from "../../schemas/records.ts";
import { isDecisionEvent } from "../core/settle.ts";
import { readHeader } from "./entries.ts";
import { isEntry, RECORD_START } from "./lines.ts";
import { holdRelease } from "./releases.ts";

export interface RecordSource {
  records(query: EventQuery): Promise<RecordTextPage>;
  /** A release's line, unless it is no longer kept. */
  release(number: number): Promise<string | undefined>;
}

/** A Worker makes few enough requests for one page, and not for all, so an export is put together here. */
export async function* attachRecords(lines: AsyncIterable<string>, source: RecordSource): AsyncGenerator<string> {
  const held = new Map<number, true>();
  const gone = new Set([0]);
  let recordAt: ReturnType<typeof recordsOf> | undefined;

  for await (const line of lines) {
    const event: LoggedEvent | undefined = isEntry(line) ? JSON.parse(line) : undefined;
    if (!event) recordAt = recordsOf(source, readHeader(line).note.claim.log);
    if (event && isDecisionEvent(event)) {
      // With no record too, so that a verifier can tell whether there should be one.
      if (!held.has(event.release) && !gone.has(event.release)) {
        const release = await source.release(event.release);
        if (release === undefined) gone.add(event.release);
        else {
          holdRelease(held, event.release, true);
          yield release;
        }
      }
      const record = event.record && (await recordAt?.(event.index));
      if (record) yield `${RECORD_START}${record}}`;
    }
    yield line;
  }
}

/** Reads a log's records as they are asked for, by rising index. */
function recordsOf(source: RecordSource, log: string): (index: number) => Promise<string | undefined> {
  let ahead: RecordText[] = [];
  let next: { cursor: string | undefined } | undefined = { cursor: undefined };
  return async (index) => {
    while (next && (ahead.at(-1)?.index ?? -1) < index) {
      const { items, cursor } = await source.records({ log, limit: LIMITS.page_items, ...next });
      ahead = items;
      next = cursor === undefined ? undefined : { cursor };
    }
    return ahead.find((record) => record.index === index)?.text;
  };
}
