/** The formats by which an outsider checks the audit log. Auditors keep old verifiers, so these pass over unknown fields. */
import * as v from "valibot";
import { LoggedEvent, LogID, TreeHash } from "./audit.ts";
import { described, fieldCheck, optional, page } from "./fields.ts";
import { TenantID } from "./ids.ts";
import { LIMITS } from "./limits.ts";
import { Count, Digest, Name, PositiveInteger } from "./primitives.ts";

const Checkpoint = described(v.string(), "A C2SP checkpoint, as a signed note.");
const VerifierKey = described(v.string(), "A signed note's verifier key.");
const QueryCount = v.pipe(v.string(), v.regex(/^\d{1,15}$/, "must be a whole number"), v.transform(Number));
const QuerySize = v.pipe(QueryCount, v.minValue(1, "must be at least 1"));

export const Log = v.strictObject({
  id: LogID,
  origin: described(v.string(), "The first line of its checkpoints."),
  size: PositiveInteger,
  root: TreeHash,
  sealed: described(v.boolean(), "A sealed log takes no more events. The next part of its shard does."),
});
export type Log = v.InferOutput<typeof Log>;

export const LogPage = page(Log);

export const AuditKey = v.strictObject({
  key: VerifierKey,
  generation: PositiveInteger,
  earlier: described(v.array(VerifierKey), "The earlier keys that still sign each checkpoint, the newest first."),
});
export type AuditKey = v.InferOutput<typeof AuditKey>;

const log = optional(LogID, "The open log of the first shard, if absent.");

export const CheckpointQuery = v.strictObject({ log });

export const ProofQuery = v.pipe(
  v.strictObject({
    log,
    index: optional(QueryCount, "Prove that the log holds the event at this index."),
    chain: optional(Name, "With `seq` and `hash`, as a receipt has them: prove that event, in whichever log has it."),
    seq: v.optional(QueryCount),
    hash: v.optional(Digest),
    from: optional(QueryCount, "Prove that the log has only grown since it had this size."),
    size: optional(QuerySize, "Prove it for the checkpoint of this size. The latest, if absent."),
  }),
  v.check(
    ({ index, chain, from }) => [index, chain, from].filter((each) => each !== undefined).length === 1,
    "needs exactly one of index, chain and from",
  ),
  v.check(
    ({ chain, seq, hash }) => new Set([chain, seq, hash].map((each) => each === undefined)).size === 1,
    "needs chain, seq and hash together",
  ),
);
export type ProofQuery = v.InferOutput<typeof ProofQuery>;

export const Proof = v.object({
  log: LogID,
  checkpoint: Checkpoint,
  event: optional(LoggedEvent, "For an inclusion proof: the event, with its index."),
  dropped: optional(v.object({ index: Count, hash: Digest }), "In place of an `event` whose body was dropped."),
  from: optional(Count, "For a consistency proof: the earlier size."),
  hashes: described(v.array(TreeHash), "The proof, in RFC 6962's order."),
});
export type Proof = v.InferOutput<typeof Proof>;

export const ExportQuery = v.pipe(
  v.strictObject({
    log: optional(LogID, "Every log, if absent."),
    size: optional(QuerySize, "Export the log as of its checkpoint of this size. The latest, if absent."),
    from: optional(QueryCount, "Leave out the entries before this index, to go on with an export that was cut."),
  }),
  fieldCheck(
    "log",
    "is required with from or size",
    ({ log, from, size }) => log !== undefined || (from ?? size) === undefined,
  ),
);
export type ExportQuery = v.InferOutput<typeof ExportQuery>;

export const EXPORT_FORMAT = "countersign-audit-export";

/** The line in front of each log's entries. Only its checkpoint is signed. */
export const ExportHeader = v.object({
  format: v.literal(EXPORT_FORMAT),
  v: v.literal(1),
  tenant: TenantID,
  log: LogID,
  checkpoint: Checkpoint,
  keys: v.pipe(v.array(VerifierKey), v.maxLength(LIMITS.checkpoint_signatures)),
});
export type ExportHeader = v.InferOutput<typeof ExportHeader>;

/** What a webhook is sent as the `data` of `audit.checkpoint`. */
export const CheckpointNews = v.strictObject({ ...Log.entries, checkpoint: Checkpoint });
export type CheckpointNews = v.InferOutput<typeof CheckpointNews>;
