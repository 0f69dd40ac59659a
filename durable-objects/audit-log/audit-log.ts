import { DurableObject } from "cloudflare:workers";
import type { AuditEvent, EventPage, EventQuery } from "../../schemas/audit.ts";
import type { ChainLink } from "../../schemas/calls.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { type ChainTail, followChain } from "../../src/core/audit/chain.ts";
import type { Env } from "../bindings.ts";
import { first, migrate } from "../storage/sql.ts";
import { findEvents, SEGMENT_TABLES, storeEvents } from "./segments.ts";

const MIGRATIONS = [
  // 1
  `CREATE TABLE chains (chain TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL) WITHOUT ROWID;
   ${SEGMENT_TABLES}`,
];

/** A tenant's events from all of its chains, in the order in which they arrived. It is off the path of a call. */
export class AuditLog extends DurableObject<Env> {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
  }

  /**
   * Appends those of `lines` that continue `chain`, and answers with the chain's tail. Repeats are dropped, and so is
   * all from the first line that does not follow. The sender deletes nothing unless the tail is an event of its own.
   */
  append(chain: string, lines: string): ChainTail {
    const { sql } = this.ctx.storage;
    if (sql.databaseSize > LIMITS.log_bytes) throw new LogFull();

    let tail: ChainTail = first<ChainLink>(sql, "SELECT * FROM chains WHERE chain = ?", chain) ?? {
      chain,
      seq: 0,
      hash: null,
    };
    const accepted: { event: AuditEvent; line: string }[] = [];
    for (const line of lines.split("\n")) {
      const event: AuditEvent = JSON.parse(line);
      if (event.seq <= tail.seq) continue;
      const link = followChain(tail, event, line);
      if (!link) break;
      accepted.push({ event, line });
      tail = link;
    }

    if (accepted.length > 0) {
      // The events and the tail commit together, so a crash can neither lose nor double any.
      this.ctx.storage.transactionSync(() => {
        storeEvents(sql, accepted);
        sql.exec("INSERT OR REPLACE INTO chains VALUES (?, ?, ?)", chain, tail.seq, tail.hash);
      });
    }
    return tail;
  }

  query(query: EventQuery): EventPage {
    return findEvents(this.ctx.storage.sql, query);
  }
}

/** The log has reached `log_bytes`. Ledgers keep their events, and refuse calls once their backlog is full. */
class LogFull extends Error {
  override readonly name = "LogFull";
}
