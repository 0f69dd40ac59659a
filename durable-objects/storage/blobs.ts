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
