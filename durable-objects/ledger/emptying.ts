/** When a ledger gives up its storage: on an erasure or, under a retention, once it has been left with nothing to keep. */

import { milliseconds } from "../../schemas/primitives.ts";
import { readBlob, replaceBlob } from "../storage/rows.ts";
import { first } from "../storage/sql.ts";

/** The name of a blob. A table would keep an earlier version from opening the ledger. */
const EMPTYING = "ledger/emptying";

/** Making a ledger again slows its first request, so one that is used every week is kept. */
const LONGEST_IDLE_MS = 7 * 86_400_000;

/** What these hold is of no use without the rest. Any other table, also a later one, keeps the ledger while it has a row. */
const DISPENSABLE = ["schema_version", "ledger", "chain", "share_updates", "notes", "blobs"];

export interface Emptying {
  /** The tenant's `audit_retention`, as the ledger last heard it. */
  readonly retention?: string | undefined;
  /** When an erasure closed the ledger. It has recorded nothing since. */
  readonly closedAt?: number;
}

export function readEmptying(sql: SqlStorage): Emptying {
  return JSON.parse(readBlob(sql, EMPTYING) ?? "{}");
}

export function storeEmptying(sql: SqlStorage, emptying: Emptying): Emptying {
  replaceBlob(sql, EMPTYING, JSON.stringify(emptying));
  return emptying;
}

/** How long the ledger may be idle before it deletes its storage. Nothing, if it must stay. */
export function idleLimitOf(sql: SqlStorage, { retention }: Emptying): number | undefined {
  return retention && isEmpty(sql) ? Math.min(milliseconds(retention), LONGEST_IDLE_MS) : undefined;
}

function isEmpty(sql: SqlStorage): boolean {
  if (first(sql, "SELECT 1 FROM sessions LIMIT 1")) return false;
  const tables = sql.exec<{ name: string }>(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite*'",
  );
  return tables
    .toArray()
    .every(({ name }) => DISPENSABLE.includes(name) || !first(sql, `SELECT 1 FROM ${name} LIMIT 1`));
}
