/** The Worker's half of a host's backlog, which goes to the ledger in the round trip of the calls that it rides on. */
import type { BacklogOrders, CaughtUp } from "../../../durable-objects/contract.ts";
import type { Backlog, BacklogAnswer, Dispute, LocalRead } from "../../../schemas/backlog.ts";
import type { OutcomeReport } from "../../../schemas/calls.ts";
import { addressOf } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Assessment } from "../../core/assess.ts";
import { termsOfRead } from "../../core/local.ts";
import type { ActiveRelease } from "../../core/release/release.ts";
import { NO_RECEIPT } from "../../core/state/report.ts";
import type { SessionCredential } from "../credentials/bearer.ts";
import { type Caller, executorOf } from "../credentials/caller.ts";
import { Refused } from "../http/problem.ts";
import { leaseFor, mayLease } from "../lease.ts";
import { UnknownMethod } from "../objects.ts";
import type { Service } from "../service.ts";
import { reportOutcomes, resultOf } from "./outcomes.ts";
import { prepareCalls, recordsOf } from "./prepare.ts";

export interface PreparedBacklog {
  readonly orders: BacklogOrders;
  /** The tools that its reads name. */
  readonly tools: readonly string[];
  /**
   * Handles a failure of `authorizeAfter`. An earlier ledger is given the outcomes by themselves, and can then be asked
   * for the decisions in its own way. It cannot record reads, which their host keeps.
   */
  fallBack(error: unknown): Promise<undefined>;
  answer(caughtUp: CaughtUp | undefined): Promise<BacklogAnswer>;
}

export async function prepareBacklog(
  service: Service,
  caller: Caller,
  session: SessionCredential,
  release: ActiveRelease,
  { outcomes, local }: Backlog,
): Promise<PreparedBacklog> {
  if (local && !caller.key)
    throw new Refused(refusal("forbidden", "Only a host key may send local.", { path: "/local" }));
  const reads = local?.reads ?? [];
  if (reads.length > 0 && !caller.key?.roles.includes("executor"))
    throw new Refused(
      refusal("forbidden", "To report reads, a key needs the executor role.", { path: "/local/reads" }),
    );

  // A tenant's counter is asked before the calls' transaction commits, so it must have had its refunds by then.
  const isOwn = ({ receipt }: OutcomeReport) => addressOf(receipt) === addressOf(session.id);
  const refundsTenant = ({ status }: OutcomeReport) => status === "failed" && release.policy.hasTenantCounter;
  const first = outcomes?.filter((report) => !isOwn(report) || refundsTenant(report)) ?? [];
  const results = first.length > 0 ? await reportOutcomes(service, caller, first) : new Map();
  const own = outcomes?.filter(isOwn) ?? [];

  return {
    orders: {
      reads: reads.length > 0 ? await ordersFor(service, caller, session, reads) : [],
      outcomes: own,
      executor: own.length > 0 ? executorOf(caller) : undefined,
      wantsLease: local !== undefined && mayLease(caller, release),
    },
    tools: reads.map(({ tool }) => tool),
    async fallBack(error) {
      if (!(error instanceof UnknownMethod) || reads.length > 0) throw error;
      for (const [report, result] of await reportOutcomes(service, caller, own)) results.set(report, result);
      return undefined;
    },
    async answer(caughtUp) {
      const { outcomes: applied, disputes = [], terms } = caughtUp ?? {};
      if (applied)
        for (const [at, report] of own.entries()) results.set(report, resultOf(report, applied[at] ?? NO_RECEIPT));
      const disputed = reads.flatMap(({ call_id }, at): Dispute[] => {
        const found = disputes[at];
        return found
          ? [{ call_id, outcome: found.outcome, decision_id: found.decision, reasons: [...found.reasons] }]
          : [];
      });
      return {
        outcomes: outcomes?.map((report) => results.get(report)),
        local: local && {
          lease: terms && (await leaseFor(service, caller, session, release, terms, local.holds)),
          disputes: disputed.length > 0 ? disputed : undefined,
        },
      };
    },
  };
}

async function ordersFor(service: Service, caller: Caller, session: SessionCredential, reads: readonly LocalRead[]) {
  const calls = reads.map((read) => ({ ...read, consume: true }));
  const prepared = await prepareCalls(service, caller, session, calls);
  const records = recordsOf(prepared, calls);
  return prepared.orders.calls.map((call, at) => {
    const terms = termsOfRead(prepared.release, reads[at]?.tool ?? "", prepared.assessments[at] as Assessment);
    return { call, record: records[at], terms };
  });
}
