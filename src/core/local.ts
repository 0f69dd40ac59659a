/** Local reads: which calls a host may decide by itself, and how the service records one that has run. */
import type { ToolDefinition } from "../../schemas/configuration.ts";
import { addressOf, type DecisionID, type SessionID } from "../../schemas/ids.ts";
import type { OutputLabel } from "../../schemas/vocabulary.ts";
import type { Assessment } from "./assess.ts";
import { coversName } from "./authority/scope.ts";
import { isDenial } from "./denial.ts";
import { shortDigest } from "./digest.ts";
import type { ResidualClaim } from "./policy/residual.ts";
import { isFinal } from "./policy/truth.ts";
import type { ActiveRelease } from "./release/release.ts";
import { type CallDecision, type CallOrder, isDecisionEvent } from "./settle.ts";
import { addOutputLabels } from "./state/consume.ts";
import { type Context, callKey, type SessionPass, type Settlement, settlement, type View } from "./state/view.ts";

export function isLocalTool({ policy }: ActiveRelease, { name, effect }: ToolDefinition): boolean {
  return effect === "read" && coversName(policy.document.local ?? [], name);
}

/** What is known of a read without state. */
export interface ReadTerms {
  /** The policy lists it, no rule that has a say needs state, and no counter counts it. */
  readonly isStateless: boolean;
  /** The labels that its output may bring. */
  readonly labels: readonly OutputLabel[];
}

export function termsOfRead(release: ActiveRelease, tool: string, { result }: Assessment): ReadTerms {
  const definition = release.registry.definition(tool);
  if (isDenial(result)) {
    const labels = definition?.output?.map((output) => (typeof output === "string" ? output : output.label));
    return { isStateless: false, labels: labels ?? [] };
  }
  return {
    isStateless: definition !== undefined && isLocalTool(release, definition) && needsNoState(result),
    labels: result.outputs.filter(({ when }) => when !== false).map(({ label }) => label),
  };
}

function needsNoState({ rules, charges }: ResidualClaim): boolean {
  return charges.length === 0 && rules.every(({ rule, when }) => rule.shadow || isFinal(when));
}

/** Whether a host may run a read by itself, given what `settle` makes of it in a session that has these labels. */
export function mayRunLocally(
  { isStateless, labels }: ReadTerms,
  { outcome, would, reasons }: CallDecision,
  had: readonly string[],
): boolean {
  const neededNoYes = reasons.every(({ code }) => code !== "approved" && code !== "allowed_by_grant");
  return isStateless && outcome === "allow" && !would && neededNoYes && labels.every((label) => had.includes(label));
}

/** The host and the service both derive a read's ids, so that those in its receipt are the ones in the log. */
export function idsOfRead(session: SessionID, nonce: string): { decision: DecisionID; attempt: string } {
  const attempt = shortDigest(`local/${session}/${nonce}`);
  return { decision: `dec_${addressOf(session)}${attempt.slice(0, 20)}` as DecisionID, attempt };
}

/** A read that was consumed is known by its call's row. `markLocal` stores a row for any other, under its attempt. */
export function wasRecorded(
  pass: SessionPass,
  { name = "", attempt = "" }: Pick<CallOrder, "name" | "attempt">,
  view: View,
): boolean {
  return (
    view.call(callKey(pass.id, name))?.consumed?.attempt === attempt ||
    view.call(callKey(pass.id, attempt)) !== undefined
  );
}

/**
 * Marks the service's own decision on a read that has run. Whatever that decision is, the model has seen the output, so
 * the session takes on its labels.
 */
export function markLocal(
  { pass, attempt = "", about }: CallOrder,
  terms: ReadTerms,
  { decision, writes, events }: Settlement<CallDecision>,
  view: View,
  context: Context,
): Settlement<CallDecision & { isDisputed: boolean }> {
  return settlement(view, context, (draft) => {
    const session = view.session(pass.id);
    const isDisputed = !mayRunLocally(terms, decision, session?.labels ?? []);
    const marks = { local: true, disputed: isDisputed || undefined } as const;
    draft.writes.push(...writes);
    draft.events.push(...events.map((event) => (isDecisionEvent(event) ? { ...event, ...marks } : event)));

    if (decision.outcome !== "allow") {
      draft.writes.push({ type: "storeCall", call: { key: callKey(pass.id, attempt), fingerprint: "" } });
      const [{ tool }, labels] = [about, [...terms.labels]];
      if (session && tool !== undefined && addOutputLabels(draft, session, tool, labels))
        draft.events.push({ type: "session.influenced", session: session.id, tool, labels });
    }
    return { ...decision, isDisputed };
  });
}
