/** Checks that need no export: a checkpoint, and the proofs of `GET /v1/audit/proof`. */
import * as v from "valibot";
import { LogEntry, type LoggedEvent } from "../../schemas/audit.ts";
import type { Receipt } from "../../schemas/calls.ts";
import { Proof } from "../../schemas/logs.ts";
import { leafOf } from "../core/audit/entry.ts";
import { type Hash, provesConsistency, provesInclusion } from "../core/audit/merkle.ts";
import { fromBase64 } from "../core/base64.ts";
import { digestJson } from "../core/digest.ts";
import { checkEvent, readOrHalt } from "./entries.ts";
import { type Checked, checked, Halt } from "./faults.ts";
import { type Checkpoint, headOf, type Keys, openNote, readKept, readKeys } from "./notes.ts";

export interface CheckpointOptions {
  /** The keys that you trust. One of them must have signed each checkpoint. */
  keys: Keys;
}

export interface ProofOptions extends CheckpointOptions {
  /** A checkpoint that you hold, to take the place of the proof's own. Ask for the proof with its `size`. */
  checkpoint?: string | undefined;
}

export interface Inclusion {
  readonly checkpoint: Checkpoint;
  readonly event: LoggedEvent;
  /** Present if the event has a type, or a `type/field`, that this version does not know. The log holds it all the same. */
  readonly unknown?: readonly string[];
}

/** A proof about an event of any version. */
const AnyProof = v.object({ ...Proof.entries, event: v.optional(LogEntry) });

/** The parts of a receipt that its event records. */
export type LoggedReceipt = Pick<Receipt, "id" | "authorization_id" | "consumed_at" | "audit">;

/** Checks a checkpoint's signature, and reads it. `note` may also be a webhook's message or an export's header. */
export function openCheckpoint(
  note: string,
  { keys }: CheckpointOptions,
): Promise<Checked<{ checkpoint: Checkpoint }>> {
  return checked(async () => ({ checkpoint: await open(note, keys) }));
}

/** Checks that a log holds the proof's event, exactly as the proof shows it. */
export function verifyInclusion(proof: Proof, options: ProofOptions): Promise<Checked<Inclusion>> {
  return checked(() => include(proof, options));
}

/**
 * Checks that a log holds the consumption for which a receipt was given.
 *
 * @example
 * const { ok } = await verifyReceipt(receipt, await auditor.getProof(receipt.audit), { keys });
 */
export function verifyReceipt(
  receipt: LoggedReceipt,
  proof: Proof,
  options: ProofOptions,
): Promise<Checked<Inclusion>> {
  return checked(async () => {
    const inclusion = await include(proof, options);
    const { checkpoint, event } = inclusion;
    const isRecorded =
      event.type === "authorization.consumed" &&
      event.hash === receipt.audit.hash &&
      event.chain === receipt.audit.chain &&
      event.seq === receipt.audit.seq &&
      event.receipt_id === receipt.id &&
      event.authorization_id === receipt.authorization_id &&
      event.time === receipt.consumed_at;
    if (isRecorded) return inclusion;
    const position = { log: checkpoint.log, index: event.index };
    throw new Halt("wrong_event", "The proof is of another event than the receipt's.", position);
  });
}

/** Checks that a log has only grown from the checkpoint `since` to the proof's. */
export function verifyConsistency(
  since: string,
  proof: Proof,
  options: ProofOptions,
): Promise<Checked<{ checkpoint: Checkpoint; since: Checkpoint }>> {
  return checked(async () => {
    const earlier = await open(since, options.keys);
    const { checkpoint, from, hashes } = await openProof(proof, options);
    const { tenant, log } = checkpoint;
    if (earlier.tenant !== tenant || earlier.log !== log) {
      throw new Halt("wrong_origin", "The two checkpoints are of different logs.", { log });
    }
    if (from !== earlier.size) throw new Halt("invalid_proof", `The proof is not from size ${earlier.size}.`, { log });
    if (provesConsistency(hashes, headOf(earlier), headOf(checkpoint))) return { checkpoint, since: earlier };
    throw new Halt("inconsistent", "The proof does not lead from the earlier checkpoint to the later.", { log });
  });
}

async function include(proof: Proof, options: ProofOptions): Promise<Inclusion> {
  const { checkpoint, hashes, dropped } = await openProof(proof, options);
  // The event as it was given: every field is hashed, known or not.
  const { event } = proof;
  if (!event && dropped) throw whyDropped(dropped, hashes, checkpoint);
  if (!event) throw new Halt("invalid_proof", "The proof has no event.", { log: checkpoint.log });
  const { unknown } = checkEvent(event, "invalid_proof");
  const { log, index, hash, ...hashed } = event;
  const position = { log: checkpoint.log, index };
  if (log !== checkpoint.log) throw new Halt("wrong_origin", "The event names another log than the proof.", position);
  if (!hasDigest(hashed, hash)) throw new Halt("wrong_hash", "The event does not match its hash.", position);
  if (provesInclusion(hashes, leafOf(hash), index, headOf(checkpoint)))
    return { checkpoint, event, ...(unknown.length > 0 && { unknown }) };
  throw new Halt("not_included", "The proof does not lead from the event to the checkpoint.", position);
}

/** The hash is proved, and nothing that the event said, so this is no success. */
function whyDropped({ index, hash }: NonNullable<Proof["dropped"]>, hashes: Hash[], checkpoint: Checkpoint): Halt {
  const position = { log: checkpoint.log, index };
  return provesInclusion(hashes, leafOf(hash), index, headOf(checkpoint))
    ? new Halt("dropped", `The log holds an entry with the hash ${hash}, whose body was dropped.`, position)
    : new Halt("not_included", "The proof does not lead from the hash to the checkpoint.", position);
}

/** A proof comes from the service that is being checked, so not even its shape is trusted. */
async function openProof(proof: Proof, options: ProofOptions) {
  const { log, from, dropped, hashes, checkpoint: note } = readOrHalt(AnyProof, proof, "invalid_proof", "proof");
  const checkpoint = await open(options.checkpoint ?? note, options.keys);
  if (checkpoint.log === log) return { checkpoint, from, dropped, hashes: hashes.map(fromBase64) };
  throw new Halt("wrong_origin", "The proof is for another log than the checkpoint.", { log });
}

function open(text: string, keys: Keys): Promise<Checkpoint> {
  const [note, ...others] = readKept(text);
  if (!note || others.length > 0) throw new Halt("invalid_checkpoint", "There are several checkpoints. Give one.");
  return openNote(note, readKeys(keys));
}

function hasDigest(value: object, digest: string): boolean {
  try {
    return digestJson(value) === digest;
  } catch (error) {
    // It has a value with no canonical form.
    if (error instanceof TypeError) return false;
    throw error;
  }
}
