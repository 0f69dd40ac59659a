import { type ApprovalChallenge, type ChallengeRecord, restoreChallenge } from "../../src/core/approval/challenge.ts";
import { parseStored } from "../../src/lang/json/parse.ts";
import type { Transaction } from "./transaction.ts";

/** The challenges that meet a condition, as they are stored. */
export function selectChallenges(tx: Transaction, condition: string, ...bindings: unknown[]): ApprovalChallenge[] {
  const rows = tx.sql.exec<{ record: string }>(`SELECT record FROM challenges WHERE ${condition}`, ...bindings);
  return Array.from(rows, ({ record }) =>
    restoreChallenge(tx.boundary, parseStored(record) as unknown as ChallengeRecord),
  );
}
