/** What a host keeps back and sends with a later request: outcomes, and the reads that it decided by itself. */
import * as v from "valibot";
import {
  Attested,
  Call,
  callFields,
  Decision,
  DecisionReason,
  Decisions,
  OutcomeReport,
  RecordedOutcome,
  withOneForm,
} from "./calls.ts";
import { described, list, matching, nonEmptyList, optional } from "./fields.ts";
import { ReceiptID } from "./ids.ts";
import { AnyJson, AnyJsonObject, Count, Digest, Name, Timestamp } from "./primitives.ts";
import { Problem } from "./problems.ts";
import { Scope } from "./scope.ts";
import { SessionRequest, SessionState } from "./sessions.ts";
import { InfluenceLabel } from "./vocabulary.ts";

export const OutcomeBatch = v.strictObject({ outcomes: nonEmptyList(OutcomeReport, "batch_outcomes") });

/** The report that stands, or why this one was refused. */
export const OutcomeResult = v.union([RecordedOutcome, v.strictObject({ receipt: ReceiptID, problem: Problem })]);
export type OutcomeResult = v.InferOutput<typeof OutcomeResult>;

export const OutcomeResults = v.strictObject({ outcomes: v.array(OutcomeResult) });
export type OutcomeResults = v.InferOutput<typeof OutcomeResults>;

/** A call that its host has allowed and run. */
export const LocalRead = v.strictObject({
  tool: callFields.tool,
  arguments_json: v.string(),
  version: callFields.version,
  call_id: Name,
  nonce: described(
    matching(/^[0-9a-f]{32,64}$/, "must be 32 to 64 hex digits"),
    "Names this run, so that it is recorded once however often it is reported.",
  ),
  ...v.omit(Attested, ["parent"]).entries,
});
export type LocalRead = v.InferOutput<typeof LocalRead>;

const LeaseRequest = v.strictObject({
  holds: optional(Digest, "The `digest` of the release that the host has, whose documents are then left out."),
});

/** Reports reads, and asks for a new lease. */
const LocalReport = v.strictObject({
  ...LeaseRequest.entries,
  reads: v.optional(list(LocalRead, "local_reads")),
});

/** All that a host needs to decide one session's reads for a short time. */
export const LocalLease = v.strictObject({
  lasts_ms: described(Count, "Counted from when the request was first sent."),
  issued_at: described(Timestamp, "The service's time."),
  reads: described(Count, "How many reads it covers, those that are not yet reported among them."),
  release: Count,
  digest: described(Digest, "Names the release's documents."),
  documents: optional(
    v.strictObject({ registry: AnyJsonObject, policy: AnyJsonObject, policy_digest: Digest }),
    "Unless the host holds them. The registry has only the tools that may be local.",
  ),
  session: described(AnyJsonObject, "What the session's token says."),
  ceilings: described(v.array(Scope), "Those of the keys through which the calls are made."),
  labels: described(v.array(InfluenceLabel), "Those that the session has been given."),
  denied_tools: described(v.array(v.string()), "The tools that a deny grant is about."),
  attests_facts: v.boolean(),
});
export type LocalLease = v.InferOutput<typeof LocalLease>;

/** A read that has run, and that the service would not have let its host decide. */
export const Dispute = v.strictObject({
  call_id: Name,
  ...v.pick(Decision, ["outcome", "decision_id"]).entries,
  reasons: v.array(DecisionReason),
});
export type Dispute = v.InferOutput<typeof Dispute>;

export const LocalAnswer = v.strictObject({
  lease: optional(LocalLease, "If absent, nothing may be decided locally."),
  disputes: v.optional(v.array(Dispute)),
});
export type LocalAnswer = v.InferOutput<typeof LocalAnswer>;

/** The fields by which a backlog rides on a request for decisions. */
export const Backlog = v.strictObject({
  outcomes: optional(
    list(v.pick(OutcomeReport, ["receipt", "status", "authorization_id"]), "batch_outcomes"),
    "Of earlier calls. They are applied before any is decided.",
  ),
  local: optional(LocalReport, "Host only. Its reads are recorded before all else."),
});
export type Backlog = v.InferOutput<typeof Backlog>;

export const BacklogAnswer = v.strictObject({
  outcomes: optional(v.array(OutcomeResult), "One for each that was sent."),
  local: optional(LocalAnswer, "If the request had `local`."),
});
export type BacklogAnswer = v.InferOutput<typeof BacklogAnswer>;

const session_token = optional(v.string(), "Required with a host key.");

export const AuthorizeRequest = withOneForm(v.strictObject({ session_token, ...callFields, ...Backlog.entries }));
export const AuthorizeAnswer = v.strictObject({ ...Decision.entries, ...BacklogAnswer.entries });

export const Batch = v.strictObject({ session_token, calls: nonEmptyList(Call, "batch_calls"), ...Backlog.entries });
/** The same batch before its calls are read, since one malformed call must not fail the others. */
export const UnreadBatch = v.strictObject({ ...Batch.entries, calls: nonEmptyList(AnyJson, "batch_calls") });
export const BatchAnswer = v.strictObject({ ...Decisions.entries, ...BacklogAnswer.entries });

export const LocalReadsRequest = v.strictObject({ session_token: v.string(), ...Backlog.entries, local: LocalReport });

export const OpenSessionRequest = v.strictObject({
  ...SessionRequest.entries,
  local: optional(LeaseRequest, "Asks for a lease on the session's local reads."),
});
export const OpenedSession = v.strictObject({ ...SessionState.entries, local: BacklogAnswer.entries.local });
