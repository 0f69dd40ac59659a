/** What an operator looks at, and how they get into the console. */
import * as v from "valibot";
import { allOr, described, optional } from "./fields.ts";
import { DelegationID, SessionID } from "./ids.ts";
import { CounterDeclaration } from "./policy.ts";
import { Count, Name, Slug, Timestamp } from "./primitives.ts";
import { Intent, SessionState } from "./sessions.ts";
import { Outcome, PermissionMode, Would } from "./vocabulary.ts";

/** What `countersign serve` relies on, so that the console can warn whoever is about to undo it. It holds no secret. */
export interface LocalSetup {
  readonly tenant: string;
  /** By key id, its name in `credentials.json`. */
  readonly keys: Readonly<Record<string, string>>;
  /** Whether each start publishes a file. */
  readonly publishes: boolean;
}

export const SignInLink = v.strictObject({
  url: described(v.string(), "Signs one browser in to the console as this key, once."),
  expires_at: Timestamp,
});
export type SignInLink = v.InferOutput<typeof SignInLink>;

export const Span = v.picklist(["2h", "24h", "7d"]);
export type Span = v.InferOutput<typeof Span>;

export const SummaryQuery = v.strictObject({ span: optional(Span, "24h, if absent.") });

/** How many calls one rule, or one reason that names no rule, would have stopped. */
const Unenforced = v.strictObject({
  would: described(v.picklist([...Would.options, "shadow"]), "`shadow` for a shadow rule that would have had a say."),
  rule: v.optional(v.string()),
  reason: optional(v.string(), "The code, where no rule is the cause."),
  count: Count,
  release: optional(v.number(), "One that has the rule."),
});
export type Unenforced = v.InferOutput<typeof Unenforced>;

export const Summary = v.strictObject({
  steps: described(
    v.array(v.strictObject({ start: Timestamp, ...v.entriesFromList(Outcome.options, Count) })),
    "The decisions in each equal step of the span, the oldest first. The last is still under way.",
  ),
  rules: described(
    v.array(
      v.strictObject({ id: v.string(), count: Count, release: optional(v.number(), "One in which it decided.") }),
    ),
    "The ten that decided most.",
  ),
  would: described(
    v.strictObject(v.entriesFromList(Would.options, Count)),
    "How many of the allowed calls were only observed, by what they would have got.",
  ),
  unenforced: described(v.array(Unenforced), "The causes of those, and the shadow rules: the fifty commonest."),
});
export type Summary = v.InferOutput<typeof Summary>;

export const Budget = v.strictObject({
  counter: Slug,
  per: CounterDeclaration.entries.per,
  window: v.optional(v.string()),
  total: optional(v.number(), "Absent for a counter with a key, which has a total for each."),
  cap: optional(v.number(), "The lowest of `caps` that holds for every tool that is counted."),
  caps: described(
    v.array(v.strictObject({ rule: Slug, above: v.number(), tools: allOr(v.array(v.string())) })),
    "Each deny rule that tests nothing but this total, the lowest first.",
  ),
});
export type Budget = v.InferOutput<typeof Budget>;

/** A session without its token or its subject's attributes. */
export const SessionOverview = v.strictObject({
  id: SessionID,
  subject: Name,
  mode: PermissionMode,
  intent: Intent,
  ...v.pick(SessionState, ["status", "created_at", "expires_at", "influence"]).entries,
  delegations: described(
    v.array(
      v.strictObject({
        id: DelegationID,
        parent: v.optional(DelegationID),
        status: v.picklist(["live", "revoked", "expired"]),
      }),
    ),
    "Up to 100, each after its parent. None is live once its session has ended. One that has ended is soon forgotten.",
  ),
  budgets: described(v.array(Budget), "The active policy's counters."),
});
export type SessionOverview = v.InferOutput<typeof SessionOverview>;
