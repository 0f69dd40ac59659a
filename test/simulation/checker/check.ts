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

/** Each violation is `promise: what happened`. */
export function check(run): string[] {
  const answers = run.history.of("answer");
  const seen = { ...run, tenant: tenantOf(run), answers, successes: answers.filter(({ status }) => status < 300) };
  const checks = run.restoredAt
    ? [checkRestore]
    : [checkAnswers, checkLog, checkAuthority, checkTenantTotals, checkExecutions];
  return [...new Set(checks.flatMap((each) => [...each(seen)]))];
}
