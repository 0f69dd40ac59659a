/** Texts that may pass Cloudflare's 2 MB row limit, stored in parts. */
import { scalar } from "./sql.ts";

const PART_BYTES = 1_000_000;

export function writeBlob(sql: SqlStorage, name: string, text: string): void {
  const bytes = new TextEncoder().encode(text);
  for (let part = 0; part * PART_BYTES < bytes.length; part++) {
    const slice = bytes.slice(part * PART_BYTES, (part + 1) * PART_BYTES);
    sql.exec("INSERT INTO blobs (name, part, bytes) VALUES (?, ?, ?)", name, part, slice.buffer);
  }
}

export function replaceBlob(sql: SqlStorage, name: string, text: string): void {
  deleteBlob(sql, name);
  writeBlob(sql, name, text);
}

export function readBlob(sql: SqlStorage, name: string): string | undefined {
  const decoder = new TextDecoder();
  const parts = sql.exec<{ bytes: ArrayBuffer }>("SELECT bytes FROM blobs WHERE name = ? ORDER BY part", name);
  return Array.from(parts, ({ bytes }) => decoder.decode(bytes, { stream: true })).join("") || undefined;
}

/** Costs no reading of the text. */
export function blobBytes(sql: SqlStorage, name: string): number {
  return scalar(sql, "SELECT total(length(bytes)) FROM blobs WHERE name = ?", name);
}

export function deleteBlob(sql: SqlStorage, name: string): void {
  sql.exec("DELETE FROM blobs WHERE name = ?", name);
}

/** A character takes at most 3 bytes in UTF-8, so this many always fit a row of 2 MB with room for one more event. */
const ROW_CHARACTERS = 256 * 1024;

/** No row has more events than this, since none is shorter than 64 characters. */
export const EVENTS_PER_ROW = ROW_CHARACTERS / 64;

/** Splits a run of events into runs that each fit one row. */
export function packRows<T extends { line: string }>(events: readonly T[]): { events: T[]; last: T; lines: string }[] {
  const rows = [];
  let run: T[] = [];
  let size = 0;
  for (const [index, event] of events.entries()) {
    run.push(event);
    size += event.line.length + 1;
    if (size < ROW_CHARACTERS && index < events.length - 1) continue;
    rows.push({ events: run, last: event, lines: run.map(({ line }) => line).join("\n") });
    [run, size] = [[], 0];
  }
  return rows;
}

/** The first rows, up to and with the one that fills `room`. */
export function filling<T extends { bytes: number }>(rows: readonly T[], room: number): T[] {
  let left = room;
  return rows.filter(({ bytes }) => {
    left -= bytes;
    return left + bytes > 0;
  });
}
