import type { LedgerState } from "../../src/core/policy/state.ts";
import { influenceOn } from "./influences.ts";
import type { Session } from "./sessions.ts";
import { totalOf } from "./tallies.ts";
import type { Transaction } from "./transaction.ts";

/** What the policy's stateful leaves are answered from. */
export function stateOf(tx: Transaction, session: Session): LedgerState {
  return { influence: influenceOn(tx, session), total: (meter) => totalOf(tx, meter) };
}
