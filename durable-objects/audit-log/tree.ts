/** The log's Merkle tree. Its low nodes would cost two rows for each event, so they are hashed again when a proof asks. */
import { hashWithin, leafOf } from "../../src/core/audit/entry.ts";
import { Frontier, type Hash, type Subtrees } from "../../src/core/audit/merkle.ts";
import { scalar } from "../storage/sql.ts";
import { entriesBetween } from "./segments.ts";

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
