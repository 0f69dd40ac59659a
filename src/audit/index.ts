/** Verifies Countersign's audit log. It needs only Web standards, so it runs in Node, Workers and browsers. */
export type { LoggedEvent } from "../../schemas/audit.ts";
export type { Proof } from "../../schemas/logs.ts";
export type { Signer } from "./approvals.ts";
export type { DecisionsReport, UncheckedCause } from "./decisions.ts";
export type { DroppedReport } from "./dropped.ts";
export type { Checked, Fault, FaultCode, Position as Place } from "./faults.ts";
export type { Bytes } from "./lines.ts";
export type { Checkpoint, Keys } from "./notes.ts";
export {
  type CheckpointOptions,
  type Inclusion,
  type LoggedReceipt,
  openCheckpoint,
  type ProofOptions,
  verifyConsistency,
  verifyInclusion,
  verifyReceipt,
} from "./proofs.ts";
export type { ExportReport, Fork, Progress, Restore, Unchecked, VerifiedLog } from "./verifier.ts";
export { type ExportOptions, verifyExport } from "./verifier.ts";
