/** One request for decisions, as one transaction: the host's backlog first, and then its calls. */
import type { OutcomeReport } from "../../schemas/calls.ts";
import type { SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { markLocal, wasRecorded } from "../../src/core/local.ts";
import { settleAndRecord } from "../../src/core/records/capture.ts";
import type { RecordOrder } from "../../src/core/records/record.ts";
import { type CallOrder, settle } from "../../src/core/settle.ts";
import type { Executor } from "../../src/core/state/consume.ts";
import { reportOutcome } from "../../src/core/state/report.ts";
import { admitted } from "../../src/core/state/view.ts";
import type { BacklogOrders, CallOrders, CaughtUp, LeaseTerms, ReportedRead, RequestContext } from "../contract.ts";
import { BudgetWatch } from "./budget-alerts.ts";
import { deniedTools } from "./grants.ts";
import { checkLoginReaches } from "./reach.ts";
import { findSession } from "./sessions.ts";
import { expectCovered } from "./shares.ts";
import type { LedgerStore } from "./store.ts";
import type { Transaction } from "./transaction.ts";
import { applied, type SqlView, voidExpired } from "./view.ts";

/** Each settlement is applied before the next is made, so a call sees what the earlier ones changed. */
export function decideAfter(
  store: LedgerStore,
  context: RequestContext,
  { reads, outcomes, executor, wantsLease }: BacklogOrders,
  orders: CallOrders,
  records: readonly (RecordOrder | undefined)[],
) {
  const { pass, release, calls } = orders;
  return store.shares.settle((totals, isFirst) => {
    const decideAll = (tx: Transaction, view: SqlView, isLogged: boolean) => {
      // Local reads have run, so alone they may pass the rate by what one lease covers. A forgotten session records none.
      const rate = reads.length > 0 ? view.session(pass.id)?.callsPerMinute : undefined;
      const fresh = isFirst ? reads.filter(({ call }) => !wasRecorded(pass, call, view)).length : 0;
      const slack = calls.length === 0 ? LIMITS.local_reads : 0;
      const tooMany = rate && store.rates.admit(pass.id, fresh, rate, tx.now, slack);
      if (tooMany) return tooMany;

      voidExpired(tx);
      const disputes = rate ? reads.map((read) => recordRead(tx, view, orders, read)) : [];
      const reported = executor ? applyOutcomes(tx, context, outcomes, executor) : [];
      const budgets = context.budgetPercent ? new BudgetWatch(context.budgetPercent, tx) : undefined;
      const decisions = calls.map((call, index) => {
        const settled = settleOne({ ...call, pass, release }, records[index], view, tx);
        const receipt = isLogged ? view.apply(settled) : undefined;
        budgets?.note(call.result, settled.decision, view.comparedTotals);
        return receipt ? { ...settled.decision, receipt } : settled.decision;
      });
      expectCovered(totals);
      if (budgets) store.alerts.raise(() => budgets.alerts());
      const terms = wantsLease && admitted(view, pass) ? leaseTerms(store, tx, pass.id) : undefined;
      return { decisions, outcomes: reported, disputes, terms } satisfies CaughtUp;
    };
    return store.forAgent(context, pass, isFirst ? calls.length : 0, decideAll, totals);
  });
}

function settleOne(order: CallOrder, record: RecordOrder | undefined, view: SqlView, tx: Transaction) {
  return record ? settleAndRecord(order, record, view, tx) : settle(order, view, tx);
}

/** Decides a local read again, unless it was reported before. Answers with that decision, if it disputes the host's. */
function recordRead(
  tx: Transaction,
  view: SqlView,
  { pass, release }: CallOrders,
  { call, record, terms }: ReportedRead,
) {
  if (wasRecorded(pass, call, view)) return undefined;
  const order = { ...call, pass, release };
  const marked = markLocal(order, terms, settleOne(order, record, view, tx), view, tx);
  view.apply(marked);
  return marked.decision.isDisputed ? marked.decision : undefined;
}

/** Each report stands or is refused by itself. */
export function applyOutcomes(
  tx: Transaction,
  { isLogin }: RequestContext,
  reports: readonly OutcomeReport[],
  executor: Executor,
) {
  return reports.map(
    (report) =>
      (isLogin && checkLoginReaches(tx, { type: "receipt", id: report.receipt })) ||
      applied(tx, (view) => reportOutcome(report, executor, view, tx)),
  );
}

export function leaseTerms({ rates }: LedgerStore, tx: Transaction, id: SessionID): LeaseTerms | undefined {
  const session = findSession(tx, id);
  return (
    session && {
      labels: session.labels,
      deniedTools: deniedTools(tx, id),
      callsLeft: rates.left(id, session.callsPerMinute, tx.now),
    }
  );
}
