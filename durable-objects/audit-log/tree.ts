/** The log's Merkle tree. Its low nodes would cost two rows for each event, so they are hashed again when a proof asks. */
import type { LoggedEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { Log, ProofQuery } from "../../schemas/logs.ts";
import { type Refusal, refusal } from "../../schemas/problems.ts";
import { hashWithin, isDropped, leafOf, writeDropped } from "../../src/core/audit/entry.ts";
import { consistencyProof, Frontier, type Hash, inclusionProof, type Subtrees } from "../../src/core/audit/merkle.ts";
import { toBase64 } from "../../src/core/base64.ts";
import type { UnsignedProof } from "../contract.ts";
import { scalar } from "../storage/sql.ts";
import { findChain } from "./chains.ts";
import { readRetention } from "./dropping.ts";
import { entriesBetween, entriesOfChain, findDropped } from "./segments.ts";

const LOWEST_STORED = 6;

/** Where a node's two halves meet, which no other node shares. */
function nodeId(height: number, position: number): number {
  return (2 * position + 1) * 2 ** (height - 1);
}

export function growTree(sql: SqlStorage, frontier: Frontier, eventHash: string): void {
  frontier.append(leafOf(eventHash), (height, position, hash) => {
    if (height >= LOWEST_STORED)
      sql.exec("INSERT INTO nodes (id, hash) VALUES (?, ?)", nodeId(height, position), hash.buffer);
  });
}

export function subtreesOf(sql: SqlStorage): Subtrees {
  return (height, position): Hash => {
    if (height >= LOWEST_STORED) {
      return new Uint8Array(scalar<ArrayBuffer>(sql, "SELECT hash FROM nodes WHERE id = ?", nodeId(height, position)));
    }
    const subtree = new Frontier();
    const entries = entriesBetween(sql, position * 2 ** height, (position + 1) * 2 ** height);
    for (const entry of entries) subtree.append(leafOf(hashWithin(entry)));
    return subtree.head.root;
  };
}

const NO_EVENT = refusal("not_found", "The log has no such event. One takes a few seconds to reach it.");

export function prove(sql: SqlStorage, log: Log, query: ProofQuery): UnsignedProof | Refusal {
  const { from, size = log.size } = query;
  if (size > log.size) return refusal("not_found", "The log is not that long.", { path: "/size" });
  const subtrees = subtreesOf(sql);
  const against = { ...log, size, root: toBase64(Frontier.of(subtrees, size).head.root) };

  if (from !== undefined) {
    if (from > size) return refusal("not_found", "The log is not that long.", { path: "/from" });
    return { against, from, hashes: consistencyProof(subtrees, from, size).map(toBase64) };
  }
  const entry = findEntry(sql, query);
  if (!entry) return NO_EVENT;
  const event: LoggedEvent = { log: log.id, ...JSON.parse(entry) };
  const { index, hash } = event;
  if (index >= size) return NO_EVENT;
  const hashes = inclusionProof(subtrees, index, size).map(toBase64);
  return isDropped(entry) ? { against, dropped: { index, hash }, hashes } : { against, event, hashes };
}

function findEntry(sql: SqlStorage, { index, chain = "", seq = 0, hash }: ProofQuery): string | undefined {
  if (index !== undefined) return entriesBetween(sql, index, index + 1)[0];
  const entry = entriesOfChain(sql, chain, seq, seq).find((each) => hashWithin(each) === hash);
  if (entry || !hash || seq > (findChain(sql, chain)?.seq ?? 0)) return entry;
  const dropped = findDropped(sql, hash, readRetention(sql).end, LIMITS.dropped_searched);
  return dropped === undefined ? undefined : writeDropped(dropped, hash);
}
