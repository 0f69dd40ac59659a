import { decode as fromBase64url } from "jose/base64url";
import * as v from "valibot";
import { EventFields, type EventType, type StoredEvent } from "../../schemas/audit.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { PasskeySigned } from "../../schemas/passkeys.ts";
import { Digest, PublicKey, Signature } from "../../schemas/primitives.ts";
import { originOfSignature } from "../core/approval/passkey.ts";
import { statementBytes } from "../core/approval/statement.ts";
import { ownerOf } from "../core/audit/logs.ts";
import type { ReadEvent } from "../core/audit/stored.ts";
import { BOUNDS } from "./bounds.ts";
import type { Fault, Position } from "./faults.ts";
import { isSignedBy } from "./notes.ts";
import { Outstanding, Recent } from "./outstanding.ts";

/** Someone who signed answers to challenges, with one key. */
export interface Signer {
  readonly approver: string;
  readonly public_key: string;
  readonly signatures: number;
  /** Whether a `key.created` or `passkey.enrolled` event in the export gives this approver this public key. */
  readonly registered: boolean;
}

const answerFields = {
  type: v.picklist(["challenge.responded", "challenge.approved", "challenge.rejected"]),
  verdict: EventFields.entries.verdict,
  approver: v.string(),
  challenge_id: v.string(),
  digest: v.string(),
  edit: v.optional(Digest),
};

const SignedAnswer = v.union([
  v.object({ ...answerFields, passkey: v.optional(v.never()), public_key: PublicKey, signature: Signature }),
  v.object({ ...answerFields, ...PasskeySigned }),
]);

/** Checks approvers' signatures, and keeps count of who made them. */
export class Approvals {
  readonly #signers = new Map<string, Omit<Signer, "registered">>();
  readonly #registered = new Set<string>();
  /** How many API keys have each public key. */
  readonly #holders = new Map<string, number>();
  /** Where each public key first repeated an answer to a challenge that was still open. */
  readonly #repeats = new Map<string, Position>();
  readonly challenges = new Challenges();
  /** How many signatures may be of a kind that this version does not know. */
  unchecked = 0;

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
    const fault = bad("The key had already given this answer to this challenge.");
    return unexplained.map(([, position]) => ({ ...position, ...fault }));
  }

  /** An event of an unknown type may give a public key a second holder, but is not taken to register it. */
  noteKey({ event: { type, chain, approver, public_key }, isKnownType }: ReadEvent): void {
    const isOther = isKnownType && type !== "key.created" && type !== "passkey.enrolled";
    if (isOther || ownerOf(chain) !== "tenant" || !approver || !public_key) return;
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
    const { type, approver, public_key, signature, challenge_id: challenge, digest, verdict, edit, passkey } = event;
    if ((type === "challenge.rejected") !== (verdict === "reject")) {
      return bad("A signed no is logged as a yes, or a yes as a no.");
    }
    // An edit is logged as the rejection that it is. What its approver signed is a yes to other arguments.
    if (edit !== undefined && verdict !== "reject")
      return bad("A signed edit is logged as a yes to the call as it was.");
    const statement = { tenant, challenge, digest, verdict: edit ? "approve" : verdict, edit } as const;
    const isSigned = passkey
      ? await originOfSignature(passkey, public_key, signature, statement)
      : await isSignedBy(fromBase64url(public_key), fromBase64url(signature), statementBytes(statement));
    if (!isSigned) return unproven("The approver's key did not sign this answer to this challenge.");

    const fit = this.challenges.answer(challenge, event);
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

/** After any of these, a challenge takes no answer. */
const ENDINGS: ReadonlySet<EventType> = new Set([
  "challenge.approved",
  "challenge.rejected",
  "challenge.used",
  "challenge.expired",
  "challenge.cancelled",
]);

interface Challenge {
  readonly openedAt: number;
  readonly digest: string | undefined;
  /** How often its ledger had been restored when the fields below were last true. */
  restores: number;
  /** The verdict and public key of each signed answer. */
  signed: Set<string>;
  hasEnded: boolean;
}

interface Edit {
  readonly openedAt: number;
  /** Its session, tool, approver and digest, which a carried yes must repeat. */
  readonly terms: string;
}

/** How a signed answer stands to the challenge that it names. */
type Fit = "fits" | "repeated" | "other_digest" | "not_open" | "unchecked";

/** Follows each challenge from its opening to its end, to tie signed answers to it. */
class Challenges {
  readonly #open = new Outstanding<Challenge>(LIMITS.challenge_seconds * 1000);
  /** Those that had a signed answer, so that opening one again cannot make its signatures count again. */
  readonly #ended = new Recent<Challenge>(BOUNDS.ended);
  /** Those that an edit rejected, until the editor's yes is carried to the edited call. */
  readonly #edited = new Outstanding<Edit>(LIMITS.challenge_seconds * 1000);
  readonly #restores = new Map<string, number>();
  /** How many signed answers were to a challenge that a gap, a restore or an event of an unknown type hides. */
  unchecked = 0;

  /** Takes the first of a ledger's events after some that the export lacks. */
  noteGap({ chain, time }: StoredEvent): void {
    this.#open.allowUnseen(ownerOf(chain), Date.parse(time));
  }

  /** A restored ledger has forgotten answers and endings, and rightly takes them again. */
  noteRestore(chain: string, time: string): void {
    const ledger = ownerOf(chain);
    this.#restores.set(ledger, this.#restoresOf(ledger) + 1);
    this.#open.allowUnseen(ledger, Date.parse(time));
  }

  /** Takes any event, after `answer` if it is a signed one. */
  follow(event: StoredEvent, isKnownType: boolean): void {
    const { type, chain, challenge_id: id } = event;
    if (id === undefined) return;
    const ledger = ownerOf(chain);
    if (!isKnownType) this.#open.mention(ledger, id);
    if (type === "challenge.opened" && !this.#find(ledger, id)) this.#begin(ledger, id, event);
    if (!ENDINGS.has(type)) return;

    const challenge = this.#open.take(ledger, id) ?? this.#ended.get(id);
    if (!challenge?.signed.size) return;
    this.#ended.set(id, { ...challenge, restores: this.#restoresOf(ledger), hasEnded: true });
  }

  /** A yes that is carried to an edited call has no signature of its own. It stands on one edit, which gives only one. */
  checkEdit(event: StoredEvent, isKnownType: boolean): Fault | undefined {
    const { type, chain, time, session, tool, approver, challenge_id: id, edit, carried_from: from } = event;
    if (!isKnownType || id === undefined || (edit ?? from) === undefined) return undefined;
    const [ledger, now, terms] = [ownerOf(chain), Date.parse(time), JSON.stringify([session, tool, approver, edit])];
    if (type === "challenge.rejected") this.#edited.add(ledger, id, { openedAt: now, terms });
    if (from === undefined || this.#edited.take(ledger, from)?.terms === terms) return undefined;
    if (this.#open.mayHaveUnseen(ledger, now) || this.#open.isMentioned(ledger, from)) return undefined;
    return bad("The yes is carried from an edit that this approver did not make, or whose yes was spent.");
  }

  answer(id: string, event: StoredEvent): Fit {
    const ledger = ownerOf(event.chain);
    // The id is signed and names its ledger, so an answer cannot be copied to another.
    if (!id.startsWith(`chl_${ledger}`)) return "not_open";
    const challenge = this.#find(ledger, id) ?? this.#presume(ledger, id, event);
    if (!challenge) return "not_open";
    if (challenge.digest !== event.digest) return this.#unlessMentioned(ledger, id, "other_digest");

    const restores = this.#restoresOf(ledger);
    if (challenge.restores !== restores) Object.assign(challenge, { restores, signed: new Set(), hasEnded: false });
    if (challenge.hasEnded) return this.#unlessMentioned(ledger, id, "not_open");
    const answer = `${event.verdict} ${event.public_key}`;
    if (challenge.signed.has(answer)) return "repeated";
    challenge.signed.add(answer);
    return "fits";
  }

  #unlessMentioned(ledger: string, id: string, misfit: Fit): Fit {
    if (!this.#open.isMentioned(ledger, id)) return misfit;
    this.unchecked++;
    return "unchecked";
  }

  #find(ledger: string, id: string): Challenge | undefined {
    return this.#open.get(ledger, id) ?? this.#ended.get(id);
  }

  /** Takes an answer's word for a challenge whose opening cannot be seen. Later answers are held to it. */
  #presume(ledger: string, id: string, answer: StoredEvent): Challenge | undefined {
    if (!this.#open.isMentioned(ledger, id) && !this.#open.mayHaveUnseen(ledger, Date.parse(answer.time)))
      return undefined;
    this.unchecked++;
    return this.#begin(ledger, id, answer);
  }

  #begin(ledger: string, id: string, { time, digest }: StoredEvent): Challenge {
    const restores = this.#restoresOf(ledger);
    const challenge = { openedAt: Date.parse(time), digest, restores, signed: new Set<string>(), hasEnded: false };
    this.#open.add(ledger, id, challenge);
    return challenge;
  }

  #restoresOf(ledger: string): number {
    return this.#restores.get(ledger) ?? 0;
  }
}
