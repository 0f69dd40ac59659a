/**
 * How a call is written in its row: by position, and without what its key says. With names it would pass 1,000
 * bytes, where SQLite starts giving each row of this table a page of its own, and a call would take several times the space.
 */

import type { ChainLink, DecisionReason } from "../../schemas/calls.ts";
import type { GrantID } from "../../schemas/ids.ts";
import type { AuthorizationRecord } from "../../src/core/authorization/issue.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import type { CallRecord } from "../../src/core/state/view.ts";

/** Whose row it is. */
export interface RowKey {
  readonly subject: string;
  readonly address: string;
  readonly key: string;
}

interface Codec<T> {
  write(value: T): unknown;
  read(stored: unknown, row: RowKey): T;
}

/** A value that is stored as it is. */
const PLAIN = undefined;

/** An object as the list of its values. The order of the fields is the stored format: add new ones at the end only. */
function positions<T>(codecs: { [Field in keyof Required<T>]: Codec<NonNullable<T[Field]>> | typeof PLAIN }): Codec<T> {
  const entries = Object.entries(codecs) as [keyof T, Codec<unknown> | undefined][];
  const fields = entries.map(([field, codec], at) => ({ field, codec, at }));
  return {
    write(value) {
      const values: unknown[] = [];
      for (const { field, codec, at } of fields) {
        const member = value[field];
        if (member === undefined) continue;
        while (values.length < at) values.push(null);
        values.push(codec ? codec.write(member) : member);
      }
      return values;
    },
    read(stored, row) {
      // A later version may have added values at the end.
      const value: Partial<Record<keyof T, unknown>> = {};
      for (const { field, codec, at } of fields) {
        const member = (stored as unknown[])[at] ?? null;
        if (member !== null) value[field] = codec ? codec.read(member, row) : member;
      }
      return value as T;
    },
  };
}

/** A text of which the row's key gives all but the last `length` characters. */
function ending<T extends string>(length: number, start: (row: RowKey) => string): Codec<T> {
  return {
    write: (text) => text.slice(text.length - length),
    read: (stored, row) => `${start(row)}${stored}` as T,
  };
}

function each<T>(item: Codec<T>): Codec<readonly T[]> {
  return {
    write: (items) => items.map(item.write),
    read: (stored, row) => (stored as unknown[]).map((value) => item.read(value, row)),
  };
}

const BOUND_CALL = positions<BoundCall>({
  subject: ending(0, ({ subject }) => subject),
  session: ending(0, ({ address, key }) => `ses_${address}${key.slice(0, 20)}`),
  intentGeneration: PLAIN,
  tool: PLAIN,
  toolVersion: PLAIN,
  definition: PLAIN,
  requestDigest: PLAIN,
  policy: PLAIN,
  capabilities: PLAIN,
  resources: PLAIN,
  cwd: PLAIN,
  workspace: PLAIN,
  delegation: PLAIN,
  parent: PLAIN,
  matchDigest: PLAIN,
});

const AUTHORIZATION = positions<AuthorizationRecord>({
  v: PLAIN,
  id: ending(12, ({ address, key }) => `aut_${address}${key}`),
  assessment: ending(20, ({ address }) => `dec_${address}`),
  call: BOUND_CALL,
  reasons: each(
    positions<DecisionReason>({ code: PLAIN, message: PLAIN, rule: PLAIN, path: PLAIN, limit: PLAIN, outcome: PLAIN }),
  ),
  labels: PLAIN,
  issuedAt: PLAIN,
  expiresAt: PLAIN,
  met: PLAIN,
  challenge: PLAIN,
  // Version 1 had one id here. It takes a list for the id of a grant that has ended.
  grants: { write: (ids) => ids.join(), read: (stored) => String(stored).split(",") as GrantID[] },
  would: PLAIN,
});

const CALL = positions<CallRecord>({
  key: ending(0, ({ key }) => key),
  fingerprint: PLAIN,
  callId: PLAIN,
  commitment: PLAIN,
  release: PLAIN,
  authorization: AUTHORIZATION,
  consumed: positions<NonNullable<CallRecord["consumed"]>>({
    at: PLAIN,
    audit: positions<ChainLink>({ chain: PLAIN, seq: PLAIN, hash: PLAIN }),
    attempt: PLAIN,
  }),
  outcome: PLAIN,
  chain: PLAIN,
  held: PLAIN,
  onSuccess: PLAIN,
  depth: PLAIN,
  request: PLAIN,
  voided: PLAIN,
  edits: PLAIN,
});

export function writeCall(call: CallRecord): string {
  return JSON.stringify(CALL.write(call));
}

export function readCall(text: string, row: RowKey): CallRecord {
  return CALL.read(JSON.parse(text), row);
}
