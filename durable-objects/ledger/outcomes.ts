/** What an executor says about a call that it has consumed. */
import type { ActionRecord, NewLabels } from "../../schemas/actions.ts";
import type { OutcomeReport, RecordedOutcome } from "../../schemas/calls.ts";
import type { ReceiptID } from "../../schemas/ids.ts";
import { isRefusal, type Refusal, refusal } from "../../schemas/problems.ts";
import { logResources } from "../../src/core/resources/resource.ts";
import { aboutAuthorization, findCall, type IssuedCall, keyWithin, storeCall } from "./calls.ts";
import { checkExecutor, type Executor } from "./consume.ts";
import { addOutput } from "./influences.ts";
import { settleOutcome } from "./reservations.ts";
import { findSession, REPLACED_TOKEN } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

/** Records how a consumed call ended, after what it did on the way, even once its session has. The first report stands. */
export function reportOutcome(tx: Transaction, report: OutcomeReport, executor: Executor): RecordedOutcome | Refusal {
  const { receipt, status, actions = [], classification } = report;
  const call = findConsumed(tx, receipt, executor);
  if (isRefusal(call)) return call;
  if (call.outcome) return { receipt, status: call.outcome };

  settleOutcome(tx, call, status === "succeeded", executor.pass !== undefined);
  storeCall(tx, { ...call, held: undefined, onSuccess: undefined, outcome: status });
  const about = { ...aboutAuthorization(call), receipt_id: receipt };
  const within = { session: about.session, tool: about.tool, receipt_id: receipt };
  for (const action of actions) tx.record({ ...within, ...eventOf(action) });
  tx.record({ type: "call.outcome", ...about, outcome: status, classification });
  return { receipt, status };
}

/** Adds to a call's session the labels of what the call has met. */
export function reportLabels(
  tx: Transaction,
  receipt: ReceiptID,
  { labels }: NewLabels,
  executor: Executor,
): NewLabels | Refusal {
  const call = findConsumed(tx, receipt, executor);
  if (isRefusal(call)) return call;
  const { session: id, tool } = call.authorization.call;
  const session = findSession(tx, id);
  if (session && addOutput(tx, session, tool, labels)) {
    tx.record({ type: "session.influenced", session: id, tool, receipt_id: receipt, labels });
  }
  return { labels };
}

function findConsumed(tx: Transaction, receipt: ReceiptID, executor: Executor): IssuedCall | Refusal {
  const { pass } = executor;
  const call = findCall(tx, keyWithin(receipt));
  const authorization = call?.consumed && call.authorization;
  if (!authorization || (pass && pass.id !== authorization.call.session)) {
    return refusal("not_found", "No receipt has this id. It is forgotten within a day of its session's end.");
  }
  // A token that was replaced may still report what was consumed in its own time.
  const isOutdated = pass && pass.generation < authorization.call.intentGeneration;
  return checkExecutor(executor, authorization.call) ?? (isOutdated ? REPLACED_TOKEN : { ...call, authorization });
}

function eventOf(record: ActionRecord) {
  if (record.type === "tool.capabilities_override") return record;
  if (record.type === "tool.nested_scope") {
    const { tool: target, ...scope } = record;
    return { ...scope, target };
  }
  const { resource, policy, ...decided } = record;
  const { kind, value } = resource;
  // A host sends only a command's program. Whatever it sent, no more than one word is kept.
  const resources = logResources([{ kind, value, words: value?.split(/\s/) }]);
  return { outcome: "deny" as const, ...decided, resources, rules: policy === undefined ? undefined : [policy] };
}
