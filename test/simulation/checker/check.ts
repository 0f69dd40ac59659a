/**
 * Holds a run against the promises. Nothing in this folder imports the product: it knows the run's terms, what clients
 * asked, what they were answered, and the log as an auditor reads it.
 */
import { checkAnswers } from "./answers.ts";
import { checkAuthority } from "./authority.ts";
import { checkExecutions } from "./executions.ts";
import { checkLog } from "./log.ts";
import { checkRestore } from "./restores.ts";
import { tenantOf } from "./tenant.ts";
import { checkTenantTotals } from "./tenant-totals.ts";

/**
 * Each violation is `name: what happened`. By the number of the promise in docs/threat-model.md:
 *
 * 1. `default deny`: a call was let through that no rule allows, or despite a rule in error.
 * 2. `no authority`: an agent's token attested facts, approved, or consumed outside `executes`.
 * 3. `at most once`: a call was consumed twice, a tool ran twice, or a second attempt got a receipt.
 *    `binding`: a receipt is for another subject, tool or arguments.
 *    `runs once`: `Session.run` consumed a call and never ran it, though it asked again in time.
 * 4. `deny stands`: a call was let through that a rule, a mode or a grant denies.
 *    `approval`, `quorum`: a yes was not given, was for another request, had ended or was spent, or there were too few.
 *    `edit`: an approver changed what they may not, an editor's yes was misused, or a call id moved on with no edit.
 * 5. `budget`: a call was let through past a cap, or a tenant's total does not end at what was spent.
 *    `abort`: a tool that acted is logged as failed.
 *    `narrowing`: a delegation is wider than its delegator, or a call lies outside either.
 *    `ended authority`: a call or a receipt came after an expiry, a close, a renewal, a revocation or a freeze.
 *    `left pending`: a challenge still asks for a closed session or an ended delegation.
 * 6. `arrival`: an answered transition is not in the log, or an event is still in an outbox after the faults.
 *    `silent refund`, `silent retry`: a reservation was given back, or a retry allowed, with no event.
 *    `logged once`, `whole chains`: an event is doubled, or a chain has a gap, a wrong hash or a fork with no restore.
 * 7. `same decision`: a denial or a question that the policy does not call for.
 *    `rule order`: a dry run's outcome changes when the rules are reversed.
 * 8. `privacy`: an argument's value is in the log, an error or the operator's console.
 *
 * `no crash` is a 500, an error thrown out of an object, or one from the client that is not a `CountersignError`.
 * `../forgetting.ts` and `../local-reads.ts` check their own runs.
 */
export function check(run): string[] {
  const answers = run.history.of("answer");
  const seen = { ...run, tenant: tenantOf(run), answers, successes: answers.filter(({ status }) => status < 300) };
  const checks = run.restoredAt
    ? [checkRestore]
    : [checkAnswers, checkLog, checkAuthority, checkTenantTotals, checkExecutions];
  return [...new Set(checks.flatMap((each) => [...each(seen)]))];
}
