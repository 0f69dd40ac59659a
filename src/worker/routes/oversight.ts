/** What the console needs beyond the rest of the API. */

import { addressOf, SessionID } from "../../../schemas/ids.ts";
import {
  SessionOverview,
  SignInLink,
  type Span,
  Summary,
  SummaryQuery,
  type Unenforced,
} from "../../../schemas/oversight.ts";
import { milliseconds, timestamp } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Outcome } from "../../../schemas/vocabulary.ts";
import { placeOf } from "../../core/audit/logs.ts";
import { budgetOf } from "../../core/policy/caps.ts";
import { plainMeter } from "../../core/policy/counters.ts";
import { Logs } from "../audit/logs.ts";
import { type KeyCaller, sessionStatus } from "../credentials/caller.ts";
import { CONSOLE_ROLES, mintSignIn } from "../credentials/sign-in.ts";
import { pathParameter } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { Exchange } from "../http/route.ts";
import { route } from "../http/route.ts";
import { counterAt, ledgerAt } from "../objects.ts";

async function overviewOf({ c, service, caller }: Exchange<KeyCaller>): Promise<SessionOverview> {
  const id = pathParameter(c, "id", SessionID);
  const release = await service.releases.of(service, caller.head);
  const { counters = [] } = release.policy.document;
  const meters = counters.map((counter) => (counter.key === undefined ? plainMeter(counter, id) : undefined));
  const { session, influence, delegations, totals } = await ledgerAt(service, caller, addressOf(id)).survey(id, meters);

  const { claims, createdAt } = session.record;
  const budgets = await Promise.all(
    counters.map(async (counter, at) => {
      const meter = meters[at];
      // Of a tenant-wide total, the ledger has only its own share.
      const total = meter?.isTenantWide ? await counterAt(service, caller.head, counter.id).total(meter) : totals[at];
      return budgetOf(counter, release, total);
    }),
  );
  // A delegation ends with its session, and only the Worker knows whether the session's key is live.
  const status = await sessionStatus(service, caller, session);
  const unrevoked = ({ open: "live", closed: "revoked", expired: "expired" } as const)[status];
  return {
    id,
    subject: claims.subject.id,
    mode: claims.mode ?? "prompt",
    intent: claims.intent,
    status,
    created_at: timestamp(createdAt),
    expires_at: timestamp(session.expiresAt),
    influence,
    delegations: delegations.map((each) => (each.status === "live" ? { ...each, status: unrevoked } : each)),
    budgets,
  };
}

export const oversightRoutes = [
  route({
    method: "POST",
    path: "/v1/sign-in-links",
    operation: "createSignInLink",
    summary: "A link that signs one browser in to the console as this key",
    allow: CONSOLE_ROLES,
    status: 201,
    response: SignInLink,
    async handle({ service, caller }) {
      // A link would carry a terminal's sign-in into a browser, or one browser's into another.
      if (caller.signIn) throw new Refused(refusal("forbidden", "A link stands for a key. A person signs in again."));
      const { text, expiresAt } = mintSignIn(service, "link", caller.credential);
      return { url: `${service.baseUrl()}/console/sign-in?link=${text}`, expires_at: timestamp(expiresAt) };
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/summary",
    operation: "getSummary",
    summary: "How many calls got each outcome over time, and the rules that decided most",
    allow: ["auditor"],
    query: SummaryQuery,
    response: Summary,
    handle: ({ service, caller, query: { span = "24h" } }) =>
      summarize(new Logs(service, caller.head), span, Date.now()),
  }),

  route({
    method: "GET",
    path: "/v1/sessions/{id}/overview",
    operation: "getSessionOverview",
    summary: "A session's state, delegations and budgets, without its token",
    allow: ["admin", "auditor"],
    response: SessionOverview,
    handle: overviewOf,
  }),

  route({
    method: "POST",
    path: "/v1/sessions/{id}/close",
    operation: "stopSession",
    summary: "Close a session over its host's head",
    allow: ["admin"],
    response: SessionOverview,
    async handle(request) {
      const id = pathParameter(request.c, "id", SessionID);
      await ledgerAt(request.service, request.caller, addressOf(id)).closeSession(id);
      return overviewOf(request);
    },
  }),
];

const STEPS: Record<Span, string> = { "2h": "5m", "24h": "30m", "7d": "4h" };
const RULES_SHOWN = 10;
const UNENFORCED_SHOWN = 50;

export async function summarize(logs: Logs, span: Span, now: number): Promise<Summary> {
  const stepMs = milliseconds(STEPS[span]);
  const steps = milliseconds(span) / stepMs;
  const since = now - (now % stepMs) - (steps - 1) * stepMs;
  const counted = await Promise.all(
    (await logs.all()).map(({ id }) => logs.at(placeOf(id)).log.countDecisions(since, stepMs, steps)),
  );

  const total = (step: number, outcome: Outcome) =>
    counted.reduce((sum, { outcomes }) => sum + (outcomes[step]?.[outcome] ?? 0), 0);
  const [rules, would] = [sumOf(counted.map((each) => each.rules)), sumOf(counted.map((each) => each.would))];
  const releases = new Map(counted.flatMap((each) => [...(each.releases ?? [])]).sort(([, a], [, b]) => a - b));
  const unenforced = [...would].flatMap(([name, count]): Unenforced[] => {
    const [outcome, kind, id] = name.split(" ") as [Unenforced["would"], string?, string?];
    if (id === undefined) return [];
    return [{ would: outcome, ...(kind === "rule" ? { rule: id, release: releases.get(id) } : { reason: id }), count }];
  });
  return {
    steps: Array.from({ length: steps }, (_, step) => ({
      start: timestamp(since + step * stepMs),
      allow: total(step, "allow"),
      confirm: total(step, "confirm"),
      deny: total(step, "deny"),
    })),
    rules: Array.from(rules, ([id, count]) => ({ id, count, release: releases.get(id) }))
      .sort((a, b) => b.count - a.count)
      .slice(0, RULES_SHOWN),
    would: { confirm: would.get("confirm") ?? 0, deny: would.get("deny") ?? 0 },
    unenforced: unenforced.sort((a, b) => b.count - a.count).slice(0, UNENFORCED_SHOWN),
  };
}

function sumOf(counts: readonly (ReadonlyMap<string, number> | undefined)[]): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [name, count] of counts.flatMap((each) => [...(each ?? [])]))
    sums.set(name, (sums.get(name) ?? 0) + count);
  return sums;
}
