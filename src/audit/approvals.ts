import { decode as fromBase64url } from "jose/base64url";
import * as v from "valibot";
import type { StoredEvent } from "../../schemas/audit.ts";
import { PublicKey, Signature } from "../../schemas/primitives.ts";
import { statementBytes } from "../core/approval/statement.ts";
import { ownerOf } from "./chains.ts";
import type { Challenges } from "./challenges.ts";
import { isSignedBy } from "./ed25519.ts";
import type { Fault, Place } from "./faults.ts";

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
  /** How many API keys have each public key. */
  readonly #holders = new Map<string, number>();
  /** Where each public key first repeated an answer to a challenge that was still open. */
  readonly #repeats = new Map<string, Place>();
  readonly #challenges: Challenges;

  constructor(challenges: Challenges) {
    this.#challenges = challenges;
  }

  /** Meaningful once all events are in: a key's creation is in another chain, and can reach the log after its use. */
  get signers(): Signer[] {
    return Array.from(this.#signers, ([pair, signer]) => ({ ...signer, registered: this.#registered.has(pair) }));
  }

  /**
   * Meaningful once all of the tenant's events are in. A public key that two API keys have can rightly give one answer
   * twice, since each may meet another of the challenge's requirements.
   */
  get repeats(): Fault[] {
    const unexplained = [...this.#repeats].filter(([publicKey]) => (this.#holders.get(publicKey) ?? 0) < 2);
    return unexplained.map(([, place]) => ({
      ...place,
      ...bad("The key had already given this answer to this challenge."),
    }));
  }

  noteKey({ type, chain, approver, public_key }: StoredEvent): void {
    if (type === "key.created" && ownerOf(chain) === "tenant" && approver && public_key) {
      this.#registered.add(pairOf(approver, public_key));
      this.#holders.set(public_key, (this.#holders.get(public_key) ?? 0) + 1);
    }
  }

  /** Checks an event that has a signature. */
  async check(event: StoredEvent, tenant: string, place: Place): Promise<Fault | undefined> {
    if (!v.is(SignedAnswer, event)) {
      return bad("The event has a signature, but not the answer that it would be for.");
    }
    const { approver, public_key, signature, challenge_id: challenge, digest, verdict } = event;
    const statement = statementBytes({ tenant, challenge, digest, verdict });
    if (!(await isSignedBy(fromBase64url(public_key), fromBase64url(signature), statement))) {
      return bad("The approver's key did not sign this answer to this challenge.");
    }

    const fit = this.#challenges.answer(challenge, event);
    if (fit === "not_open") return bad("The challenge was not open: its ledger never opened it, or it had ended.");
    if (fit === "other_digest")
      return bad("The answer is signed over another digest than its challenge was opened with.");
    if (fit === "repeated") {
      if (!this.#repeats.has(public_key)) this.#repeats.set(public_key, place);
      return undefined;
    }
    const pair = pairOf(approver, public_key);
    this.#signers.set(pair, { approver, public_key, signatures: (this.#signers.get(pair)?.signatures ?? 0) + 1 });
    return undefined;
  }
}

function bad(message: string): Fault {
  return { code: "bad_approval", message };
}

function pairOf(approver: string, publicKey: string): string {
  return JSON.stringify([approver, publicKey]);
}
