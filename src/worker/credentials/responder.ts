import { decode as fromBase64url } from "jose/base64url";
import type { Challenge, NewResponse } from "../../../schemas/challenges.ts";
import type { Person } from "../../../schemas/grants.ts";
import { addressOf, type ChallengeID, isSignInID } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { originOfSignature } from "../../core/approval/passkey.ts";
import type { Responder } from "../../core/approval/quorum.ts";
import type { ResponseClaim } from "../../core/approval/response.ts";
import { type Statement, statementBytes } from "../../core/approval/statement.ts";
import { expectGrantPatterns } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import { type Actor, inboxAt, ledgerAt } from "../objects.ts";
import type { Service } from "../service.ts";
import { claimOfEdit } from "./edits.ts";

const path = "/approver";

/** An approver key acts as its own principal. A relay names the person. */
export function responderOf(
  { id, roles, principal, groups = [], public_key: publicKey }: Key,
  named: Person | undefined,
): Responder {
  if (!named) {
    if (roles.includes("approver") && principal !== undefined)
      return { id: principal, groups, relayed: false, publicKey, isSignedIn: isSignInID(id) || undefined };
    throw new Refused(refusal("invalid_request", "A relay key must name the person, as approver.", { path }));
  }
  if (!roles.includes("relay"))
    throw new Refused(refusal("forbidden", "Only a relay key may act for another person.", { path }));
  return vouchFor(named, groups);
}

/** A person as a relay or a webhook names them. It vouches only for the groups that it was given, so others are ignored. */
export function vouchFor({ id, groups = [] }: Person, given: readonly string[]): Responder {
  return { id, groups: groups.filter((group) => given.includes(group)), relayed: true };
}

async function checkSignature(service: Service, responder: Responder, statement: Statement, signature: string) {
  const { publicKey, passkey } = responder;
  if (publicKey && passkey) {
    if ((await originOfSignature(passkey, publicKey, signature, statement)) === new URL(service.baseUrl()).origin)
      return;
    const detail = "The passkey did not sign this statement on this service's own page, with its owner verified.";
    throw new Refused(refusal("invalid_signature", detail, { path: "/passkey" }));
  }
  const key =
    publicKey && (await crypto.subtle.importKey("raw", fromBase64url(publicKey), "Ed25519", false, ["verify"]));
  if (key && (await crypto.subtle.verify("Ed25519", key, fromBase64url(signature), statementBytes(statement)))) return;
  const detail = key ? "The key's public_key did not sign this statement." : "This credential has no public_key.";
  throw new Refused(refusal("invalid_signature", detail, { path: "/signature" }));
}

/** Anyone can sign for a point of small order, and one with a small part would let one secret pass for several keys. */
export async function checkPublicKey(publicKey: string): Promise<void> {
  const { ed25519 } = await import("../../platform/curve.ts");
  const bytes = fromBase64url(publicKey);
  const point = ed25519.utils.isValidPublicKey(bytes, false) ? ed25519.Point.fromBytes(bytes) : undefined;
  if (point?.isTorsionFree() && !point.isSmallOrder()) return;
  throw new Refused(
    refusal("invalid_request", "public_key is not a sound Ed25519 public key.", { path: "/public_key" }),
  );
}

/** Takes a person's answer to its ledger, by whichever way it came. */
export async function submitResponse(
  service: Service,
  actor: Actor,
  id: ChallengeID,
  { arguments: edited, ...answer }: Omit<NewResponse, "approver" | "passkey">,
  responder: Responder,
): Promise<Challenge> {
  const ledger = ledgerAt(service, actor, addressOf(id));
  let claim: ResponseClaim = answer;
  if (edited) {
    if (answer.verdict !== "approve")
      throw new Refused(refusal("invalid_request", "Only a yes can have arguments.", { path: "/arguments" }));
    const challenge = await ledger.readChallenge(id, undefined, 0);
    claim = claimOfEdit(await service.releases.of(service, actor.head), challenge, answer, edited, responder);
  }

  const { digest, remember, edit } = claim;
  const { signature } = edit?.made ?? claim;
  const statement = { tenant: actor.head.tenant, challenge: id, digest, verdict: answer.verdict };
  if (signature) await checkSignature(service, responder, { ...statement, edit: edit?.made?.digest }, signature);
  if (remember) expectGrantPatterns(remember, "/remember");
  // The holder is noted before the grant is made, so that there is never a grant which the list of all cannot find.
  if (remember) await inboxAt(service, actor.head).noteHolder(addressOf(id));
  return ledger[responder.passkey ? "respondWithPasskey" : "respond"](id, claim, responder);
}
