/** What an executor says about a call that it has consumed. */
import type { ActionRecord, NewLabels } from "../../../schemas/actions.ts";
import type { OutcomeReport, RecordedOutcome } from "../../../schemas/calls.ts";
import type { ReceiptID } from "../../../schemas/ids.ts";
import { isRefusal, type Refusal, refusal } from "../../../schemas/problems.ts";
import { type Denial, isDenial } from "../denial.ts";
import type { ResidualClaim } from "../policy/residual.ts";
import { logResources } from "../resources/resource.ts";
import {
  aboutAuthorization,
  addOutputLabels,
  checkExecutor,
  type Executor,
  postCharge,
  REPLACED_TOKEN,
} from "./consume.ts";
import { type Context, type IssuedCall, keyWithin, settlement, type View } from "./view.ts";

export const NO_RECEIPT = refusal(
  "not_found",
  "No receipt has this id. It is forgotten within a day of its session's end.",
);

/** Long enough for a model's next call to take the outcome along. */
const OUTCOME_WAIT_MS = 5000;
/** Another process may be about to read the counter, so only a call that follows at once is waited for. */
const COUNTED_OUTCOME_WAIT_MS = 10;

/** How long a host may hold back a consumed call's outcome, to send it with a later request. */
export function reportWithinMs(result: ResidualClaim | Denial | undefined): number {
  const movesNoCounter = result && !isDenial(result) && result.charges.every(({ keptBy }) => keptBy === "attempt");
  return movesNoCounter ? OUTCOME_WAIT_MS : COUNTED_OUTCOME_WAIT_MS;
}

/** Records how a consumed call ended, after what it did on the way, even once its session has. The first report stands. */
export function reportOutcome(report: OutcomeReport, executor: Executor, view: View, context: Context) {
  return settlement(view, context, (draft): RecordedOutcome | Refusal => {
    const { receipt, status, actions = [], classification } = report;
    const call = findConsumed(view, receipt, executor);
    if (isRefusal(call)) return call;
    if (report.authorization_id && report.authorization_id !== call.authorization.id) return NO_RECEIPT;
    if (call.outcome || (status === "unknown" && actions.length === 0))
      return { receipt, status: call.outcome ?? status };

    if (status === "succeeded") for (const charge of call.onSuccess ?? []) postCharge(draft, charge, draft.now);
    // An agent's word that it failed earns it no refund.
    else if (status === "failed" && !executor.pass) draft.writes.push({ type: "refund", call });
    draft.writes.push({ type: "storeCall", call: { ...call, held: undefined, onSuccess: undefined, outcome: status } });

    const about = { ...aboutAuthorization(call), receipt_id: receipt };
    const within = { session: about.session, tool: about.tool, receipt_id: receipt };
    for (const action of actions) draft.events.push({ ...within, ...eventOf(action) });
    // In the log, a consumption with no outcome is unknown.
    if (status !== "unknown") draft.events.push({ type: "call.outcome", ...about, outcome: status, classification });
    return { receipt, status };
  });
}

/** Adds to a call's session the labels of what the call has met. */
export function reportLabels(receipt: ReceiptID, met: NewLabels, executor: Executor, view: View, context: Context) {
  return settlement(view, context, (draft): NewLabels | Refusal => {
    const call = findConsumed(view, receipt, executor);
    if (isRefusal(call)) return call;
    const [{ session: id, tool }, { labels }] = [aboutAuthorization(call), met];
    const session = view.session(id);
    if (session && addOutputLabels(draft, session, tool, labels))
      draft.events.push({ type: "session.influenced", session: id, tool, receipt_id: receipt, labels });
    return { labels };
  });
}

function findConsumed(view: View, receipt: ReceiptID, executor: Executor): IssuedCall | Refusal {
  const { pass } = executor;
  const call = view.call(keyWithin(receipt));
  const authorization = call?.consumed && call.authorization;
  if (!authorization || (pass && pass.id !== authorization.call.session)) return NO_RECEIPT;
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
