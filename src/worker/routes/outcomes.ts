/** What an executor says of a call that it has consumed. */
import { NewLabels } from "../../../schemas/actions.ts";
import { OutcomeBatch, type OutcomeResult, OutcomeResults } from "../../../schemas/backlog.ts";
import { OutcomeReport, RecordedOutcome } from "../../../schemas/calls.ts";
import { addressOf, ReceiptID } from "../../../schemas/ids.ts";
import { isRefusal, type Refusal } from "../../../schemas/problems.ts";
import { NO_RECEIPT } from "../../core/state/report.ts";
import { type Caller, executorOf } from "../credentials/caller.ts";
import { pathParameter } from "../http/input.ts";
import { problemOf, Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { ledgerAt, UnknownMethod } from "../objects.ts";
import type { Service } from "../service.ts";

export function resultOf({ receipt }: OutcomeReport, answer: RecordedOutcome | Refusal): OutcomeResult {
  return isRefusal(answer) ? { receipt, problem: problemOf(answer) } : answer;
}

async function reportOne(service: Service, caller: Caller, report: OutcomeReport): Promise<RecordedOutcome> {
  const operation = report.status === "unknown" ? "reportUnknownOutcome" : "reportOutcome";
  return ledgerAt(service, caller, addressOf(report.receipt))[operation](report, executorOf(caller));
}

/** @throws the error, unless it is a refusal that a retry would meet too. */
function finalRefusal(error: unknown): Refusal {
  if (!(error instanceof Refused) || error.refusal.refused === "unavailable") throw error;
  return error.refusal;
}

/** Reports outcomes with one round trip to each of their ledgers. If one does not answer, all are to be sent again. */
export async function reportOutcomes(
  service: Service,
  caller: Caller,
  reports: readonly OutcomeReport[],
): Promise<Map<OutcomeReport, OutcomeResult>> {
  const executor = executorOf(caller);
  const reportTo = async (address: string, own: OutcomeReport[]) => {
    // A token must not be able to wake the objects of hundreds of other subjects.
    if (caller.session && address !== addressOf(caller.session.id)) return own.map(() => NO_RECEIPT);
    try {
      return await ledgerAt(service, caller, address).reportOutcomes(own, executor);
    } catch (error) {
      if (!(error instanceof UnknownMethod)) return own.map(() => finalRefusal(error));
      return Promise.all(own.map((report) => reportOne(service, caller, report).catch(finalRefusal)));
    }
  };
  const results = new Map<OutcomeReport, OutcomeResult>();
  const byLedger = Map.groupBy(reports, ({ receipt }) => addressOf(receipt));
  await Promise.all(
    Array.from(byLedger, async ([address, own]) => {
      const answers = await reportTo(address, own);
      for (const [at, report] of own.entries()) results.set(report, resultOf(report, answers[at] ?? NO_RECEIPT));
    }),
  );
  return results;
}

export const outcomeRoutes = [
  route({
    method: "POST",
    path: "/v1/outcomes",
    operation: "reportOutcome",
    summary: "Report how a consumed call ended. The answer is the report that stands, which is the first",
    allow: ["executor", "session"],
    body: OutcomeReport,
    bodyLimit: "call_body_bytes",
    response: RecordedOutcome,
    async handle({ service, caller, body }) {
      const report = await reportOne(service, caller, body);
      // Only now is the id known to be the ledger's own.
      service.trace?.note({ receipt_id: report.receipt });
      return report;
    },
  }),

  route({
    method: "POST",
    path: "/v1/outcomes/batch",
    operation: "reportOutcomes",
    summary: "Report how several calls ended, of any subjects. Each report stands or is refused by itself",
    allow: ["executor", "session"],
    body: OutcomeBatch,
    bodyLimit: "call_body_bytes",
    response: OutcomeResults,
    async handle({ service, caller, body }) {
      const results = await reportOutcomes(service, caller, body.outcomes);
      return { outcomes: body.outcomes.flatMap((report) => results.get(report) ?? []) };
    },
  }),

  route({
    method: "POST",
    path: "/v1/receipts/{id}/labels",
    operation: "reportLabels",
    summary: "Say that a consumed call has met private or untrusted data. Its session carries the labels at once",
    allow: ["executor", "session"],
    body: NewLabels,
    response: NewLabels,
    handle({ c, service, caller, body }) {
      const receipt = pathParameter(c, "id", ReceiptID);
      return ledgerAt(service, caller, addressOf(receipt)).reportLabels(receipt, body, executorOf(caller));
    },
  }),
];
