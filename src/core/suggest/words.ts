/** What the terminal and the console both say of suggestions. */
import { counted } from "../counted.ts";
import type { Outcomes, Suggestions } from "./suggest.ts";
import type { Questions } from "./survey.ts";

export function scopeText({ calls, sessions, decided }: Suggestions): string {
  const sample = decided < calls ? ` The counts below are of a sample of ${counted(decided, "call")}.` : "";
  return `${counted(calls, "call")} in ${counted(sessions, "session")}.${sample}`;
}

export function effectText({ calls, before }: Suggestions["replayed"], after: Outcomes): string {
  const change = (outcome: keyof Outcomes) =>
    `${after[outcome]} ${outcome}${after[outcome] === before[outcome] ? "" : ` (now ${before[outcome]})`}`;
  return `Replayed on ${counted(calls, "call")}: ${change("allow")}, ${change("confirm")}, ${change("deny")}.`;
}

export function whyNothing({ least_sessions }: Suggestions): string {
  return `Nothing to propose. It takes a yes in ${counted(least_sessions, "session")}, and no rejection.`;
}

/** Of the answers. It is 100% only if there was no other. */
export function shareApproved({ approved, rejected }: Questions): string | undefined {
  return approved + rejected > 0 ? `${Math.floor((100 * approved) / (approved + rejected))}%` : undefined;
}

export function waitText({ median_wait_ms: ms }: Questions): string | undefined {
  if (ms === undefined) return undefined;
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
