import { LIMITS } from "../../schemas/limits.ts";
import type { Env } from "./env.ts";

/**
 * How long a ledger may keep the events of allowed calls, so that several calls share one write to the log. Zero where
 * the deployment sets no such delay, or one that is no number of seconds: events then go as soon as any other.
 */
export function auditDelayMs({ AUDIT_DELAY_SECONDS: seconds }: Env): number {
  return Number(seconds) > 0 ? Math.min(Number(seconds), LIMITS.audit_delay_seconds) * 1000 : 0;
}
