import { decode as fromBase64url } from "jose/base64url";
import * as v from "valibot";
import type { AuditEvent } from "../../schemas/audit.ts";
import { PublicKey, Signature } from "../../schemas/primitives.ts";
import { statementBytes } from "../core/approval/statement.ts";
import { ownerOf } from "./chains.ts";
import { isSignedBy } from "./ed25519.ts";
import type { Fault } from "./faults.ts";

/** Someone who signed answers to challenges, with one key. */
export interface Signer {
  readonly approver: string;
  readonly public_key: string;
  readonly signatures: number;
  /** Whether a `key.created` event in the export gives this approver this public key. */
  readonly registered: boolean;
}

const signed = {
  approver: v.string(),
  challenge_id: v.string(),
  digest: v.string(),
  public_key: PublicKey,
  signature: Signature,
};

/** A signed no must not be logged as a yes, nor a yes as a no. */
const SignedAnswer = v.union([
  v.object({
    ...signed,
    type: v.picklist(["challenge.responded", "challenge.approved"]),
    verdict: v.literal("approve"),
  }),
  v.object({ ...signed, type: v.literal("challenge.rejected"), verdict: v.literal("reject") }),
]);

/** Checks approvers' signatures, and keeps count of who made them. */
export class Approvals {
  readonly #signers = new Map<string, Omit<Signer, "registered">>();
  readonly #registered = new Set<string>();

  /** Meaningful once all events are in: a key's creation is in another chain, and can reach the log after its use. */
  get signers(): Signer[] {
    return Array.from(this.#signers, ([pair, signer]) => ({ ...signer, registered: this.#registered.has(pair) }));
  }

  noteKey({ type, chain, approver, public_key }: AuditEvent): void {
    if (type === "key.created" && ownerOf(chain) === "tenant" && approver && public_key) {
      this.#registered.add(pairOf(approver, public_key));
    }
  }

  /** Checks an event that has a signature. */
  async check(event: AuditEvent, tenant: string): Promise<Fault | undefined> {
    if (!v.is(SignedAnswer, event)) {
      return { code: "bad_approval", message: "The event has a signature, but not the answer that it would be for." };
    }
    const { approver, public_key, signature, challenge_id: challenge, digest, verdict } = event;
    const statement = statementBytes({ tenant, challenge, digest, verdict });
    if (!(await isSignedBy(fromBase64url(public_key), fromBase64url(signature), statement))) {
      return { code: "bad_approval", message: "The approver's key did not sign this answer to this challenge." };
    }
    const pair = pairOf(approver, public_key);
    this.#signers.set(pair, { approver, public_key, signatures: (this.#signers.get(pair)?.signatures ?? 0) + 1 });
    return undefined;
  }
}

function pairOf(approver: string, publicKey: string): string {
  return JSON.stringify([approver, publicKey]);
}
