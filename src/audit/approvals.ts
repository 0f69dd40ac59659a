import { decode as fromBase64url } from "jose/base64url";
import * as v from "valibot";
import { EventFields } from "../../schemas/audit.ts";
import { PublicKey, Signature } from "../../schemas/primitives.ts";
import { statementBytes } from "../core/approval/statement.ts";
import type { ReadEvent } from "../core/audit/stored.ts";
import { ownerOf } from "./chains.ts";
import type { Challenges } from "./challenges.ts";
import type { Fault, Position } from "./faults.ts";
import { isSignedBy } from "./notes.ts";

/** Someone who signed answers to challenges, with one key. */
export interface Signer {
  readonly approver: string;
  readonly public_key: string;
  readonly signatures: number;
  /** Whether a `key.created` event in the export gives this approver this public key. */
  readonly registered: boolean;
}

const SignedAnswer = v.object({
  type: v.picklist(["challenge.responded", "challenge.approved", "challenge.rejected"]),
  verdict: EventFields.entries.verdict,
  approver: v.string(),
  challenge_id: v.string(),
  digest: v.string(),
  public_key: PublicKey,
  signature: Signature,
});

/** Checks approvers' signatures, and keeps count of who made them. */
export class Approvals {
  readonly #signers = new Map<string, Omit<Signer, "registered">>();
  readonly #registered = new Set<string>();
  /** How many API keys have each public key. */
  readonly #holders = new Map<string, number>();
  /** Where each public key first repeated an answer to a challenge that was still open. */
  readonly #repeats = new Map<string, Position>();
  readonly #challenges: Challenges;
  /** How many signatures may be of a kind that this version does not know. */
  unchecked = 0;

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
    return unexplained.map(([, position]) => ({
      ...position,
      ...bad("The key had already given this answer to this challenge."),
    }));
  }

  /** An event of an unknown type may give a public key a second holder, but is not taken to register it. */
  noteKey({ event: { type, chain, approver, public_key }, isKnownType }: ReadEvent): void {
    if ((isKnownType && type !== "key.created") || ownerOf(chain) !== "tenant" || !approver || !public_key) return;
    if (isKnownType) this.#registered.add(pairOf(approver, public_key));
    this.#holders.set(public_key, (this.#holders.get(public_key) ?? 0) + 1);
  }

  /** Checks an event that has a signature. */
  async check({ event, unknown }: ReadEvent, tenant: string, position: Position): Promise<Fault | undefined> {
    // What this version does not know may be part of what was signed. The answer then counts for nobody, like one with
    // no signature, so a forger gains nothing by adding a field.
    const unproven = (message: string) => {
      if (unknown.length === 0) return bad(message);
      this.unchecked++;
      return undefined;
    };
    if (!v.is(SignedAnswer, event))
      return unproven("The event has a signature, but not the answer that it would be for.");
    const { type, approver, public_key, signature, challenge_id: challenge, digest, verdict } = event;
    if ((type === "challenge.rejected") !== (verdict === "reject")) {
      return bad("A signed no is logged as a yes, or a yes as a no.");
    }
    const statement = statementBytes({ tenant, challenge, digest, verdict });
    if (!(await isSignedBy(fromBase64url(public_key), fromBase64url(signature), statement))) {
      return unproven("The approver's key did not sign this answer to this challenge.");
    }

    const fit = this.#challenges.answer(challenge, event);
    if (fit === "not_open") return bad("The challenge was not open: its ledger never opened it, or it had ended.");
    if (fit === "other_digest")
      return bad("The answer is signed over another digest than its challenge was opened with.");
    if (fit === "repeated" && !this.#repeats.has(public_key)) this.#repeats.set(public_key, position);
    if (fit !== "fits") return undefined;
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
