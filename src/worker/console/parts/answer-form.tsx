/** The form that answers a challenge, and how it is read. Each button says all that it will do. */

import * as v from "valibot";
import { type Challenge, NewResponse, type Offer } from "../../../../schemas/challenges.ts";
import { LIMITS } from "../../../../schemas/limits.ts";
import { refusal } from "../../../../schemas/problems.ts";
import type { Key } from "../../../../schemas/tenants.ts";
import { openTo, qualifiedFor } from "../../../core/approval/quorum.ts";
import { findOffer, termsOf } from "../../../core/approval/reach.ts";
import { editDigest } from "../../../core/approval/statement.ts";
import { visible } from "../../../core/visible.ts";
import { orNothing } from "../../../lang/or-nothing.ts";
import { responderOf } from "../../credentials/responder.ts";
import { expectFormat } from "../../http/input.ts";
import { Refused } from "../../http/problem.ts";
import { field, type Visit } from "../visit.ts";
import { Card, NoDefaultButton, Notice, Select } from "./blocks.tsx";
import { needsSignature } from "./challenge.tsx";
import { EditFields, editedFrom, hasEditFields } from "./edit-fields.tsx";
import type { Fault } from "./form.tsx";
import { Note, Reach } from "./text.tsx";

const MOST_USES = 1_000_000;
const DEFAULT_TERMS = { lifetime: "session", ttl: "1h", uses: "" };

export async function responseFrom(visit: Visit): Promise<NewResponse> {
  const [pressed, digest, signature] = ["verdict", "digest", "signature"].map((name) => field(visit, name));
  // The button for similar calls does what it says, whatever else the form holds.
  const isSimilar = pressed === "approve_similar";
  const verdict = isSimilar ? "approve" : pressed;
  const { scope, ...terms } = isSimilar ? { scope: "similar", lifetime: "session" } : termsFrom(visit, verdict);
  // A browser counts a line break as one character against the field's limit, and then sends it as two.
  const message = field(visit, "message")?.replaceAll("\r\n", "\n");
  // A scope that is not on offer must not fall back to the widest.
  const offer = scope && findOffer((await visit.api.getChallenge(visit.id)).offers, scope);
  const remember = offer ? { ...terms, ...termsOf(offer, verdict === "approve" ? "approve" : "reject") } : undefined;
  const { edited } = verdict === "approve" ? await editIn(visit) : {};
  const passkey: unknown = orNothing(() => JSON.parse(field(visit, "passkey") ?? ""));
  const response = { verdict, digest, arguments: edited, message, signature, passkey, remember };
  return expectFormat(v.omit(NewResponse, ["approver"]), response, "The form");
}

/** What a signature over the form's edit must cover. Empty if it changes nothing. */
export async function editDigestFrom(visit: Visit): Promise<string> {
  const { edited, nonce } = await editIn(visit);
  return edited && nonce ? editDigest(nonce, edited) : "";
}

async function editIn(visit: Visit) {
  const challenge = hasEditFields(visit) ? await visit.api.getChallenge(visit.id) : undefined;
  return {
    edited: challenge && editedFrom(visit, challenge, responderOf(visit.key, undefined)),
    nonce: challenge?.nonce,
  };
}

function termsFrom(visit: Visit, verdict: string | undefined) {
  const [scope, lifetime, ttl, count] = ["scope", "lifetime", "ttl", "uses"].map((name) => field(visit, name));
  const refuse = (fault: string) => new Refused(refusal("invalid_request", `Under Remember my answer, ${fault}.`));
  if (!scope && hasTerms(visit)) throw refuse("choose the calls that your terms are for, or close that section");
  // A deny grant has no count of uses.
  const uses = verdict === "approve" && count ? Number(count) : undefined;
  if (uses !== undefined && !(Number.isInteger(uses) && uses >= 1 && uses <= MOST_USES))
    throw refuse(`Uses must be a whole number from 1 to ${MOST_USES.toLocaleString("en")}, or empty`);
  return { scope, lifetime, ttl, uses };
}

type Sent = Pick<Visit, "fields">;

function hasTerms(sent: Sent): boolean {
  return Object.entries(DEFAULT_TERMS).some(([name, value]) => (field(sent, name) ?? value) !== value);
}

/** Why this person's answer would not count, if it would not. The ledger decides again by the same rules. */
function hindrance(key: Key, challenge: Challenge): string | undefined {
  const responder = responderOf(key, undefined);
  if (qualifiedFor(responder, challenge).length > 0) return undefined;
  const couldSign = qualifiedFor({ ...responder, publicKey: "" }, challenge).length > 0;
  return couldSign
    ? "This needs a signature, and your key has no public key registered."
    : "This is for other people to answer.";
}

export async function AnswerForm(props: { visit: Visit; challenge: Challenge; fault: Fault | undefined }) {
  const { visit, challenge, fault } = props;
  const { key, href } = visit;
  const { id, tenant, digest, offers } = challenge;
  const similar = findOffer(offers, "similar");
  const signs = needsSignature(challenge);
  const setUp = signs && <a href={href("/signing")}>Set up signing.</a>;
  const why = hindrance(key, challenge);
  if (why)
    return (
      <Notice tone="plain">
        {why} {key.public_key === undefined && setUp}
      </Notice>
    );
  // A form that was refused comes back as it was sent. An address must not be able to fill it in.
  const sent = visit.c.req.method === "POST" ? visit : { fields: new URLSearchParams() };
  const message = field(sent, "message");
  const remembering = <span class="if-remembering"> and remember</span>;
  const responder = responderOf(key, undefined);
  const canApprove = openTo(responder, challenge).length > 0;
  const publicKey = signs ? key.public_key : undefined;
  const enrolled = signs && visit.signIn ? (await visit.api.listPasskeys()).items : undefined;
  const passkeys = enrolled?.length ? enrolled.map(({ credential_id }) => credential_id) : undefined;
  const statement = (publicKey ?? passkeys) && JSON.stringify({ tenant, challenge: id, digest, publicKey, passkeys });

  return (
    <form class="answer" method="post" action={href(`/challenges/${id}`)} autocomplete="off" data-signs={statement}>
      <NoDefaultButton />
      <input type="hidden" name="digest" value={digest} />
      <input type="hidden" name="signature" />
      <input type="hidden" name="passkey" />
      {enrolled?.length === 0 && (
        <Notice tone="confirm">
          This needs a signature, and you have no passkey. <a href={href("/passkeys")}>Add a passkey.</a>
        </Notice>
      )}
      <p class="notice deny" id="not-signed" role="alert" hidden>
        Nothing was signed, and your answer was not sent. Try again, or <a href={href("/passkeys")}>add this device.</a>
      </p>
      {!canApprove && (
        <Notice tone="plain">Your part is done. It now waits for others, and you can still reject it.</Notice>
      )}
      <p class="notice confirm" id="cannot-sign" role="alert" hidden>
        This browser does not hold the signing key that is registered for you. {setUp}
      </p>
      {canApprove && <EditFields challenge={challenge} editor={responder} sent={sent} fault={fault} />}
      {similar && canApprove && <Similar offer={similar} />}
      <div class="card flush options">
        <details open={message !== undefined}>
          <summary>Add a message</summary>
          <label>
            With a rejection or a change, the agent is told this
            <textarea name="message" rows={2} maxlength={LIMITS.message_length}>
              {message}
            </textarea>
          </label>
        </details>
        {offers.length > 0 && <Remembering challenge={challenge} sent={sent} />}
      </div>
      <div class="verdicts">
        <button type="submit" name="verdict" value="reject" class="danger" formnovalidate>
          Reject{remembering}
        </button>
        <button type="submit" name="verdict" value="approve" class="primary" disabled={!canApprove}>
          {signs ? "Sign and approve" : "Approve"}
          <span class="if-changed"> with changes</span>
          {remembering}
        </button>
      </div>
    </form>
  );
}

function Similar({ offer }: { offer: Offer }) {
  return (
    <Card title="Stop asking about similar calls">
      <p>
        In this session, approve calls on <Reach of={offer} />.
      </p>
      <Note of={offer} />
      <button type="submit" name="verdict" value="approve_similar" formnovalidate>
        Approve and allow similar
      </button>
    </Card>
  );
}

function Remembering({ challenge: { tool, offers, subject, incidental }, sent }: { challenge: Challenge; sent: Sent }) {
  const scope = field(sent, "scope");
  const wording = (offer: Offer) => {
    switch (offer.scope) {
      case "request":
        return `Calls with exactly these arguments${incidental?.length ? ", apart from those not checked" : ""}`;
      case "resources":
        return ["Calls on ", <Reach of={offer} />];
      case "similar":
        return ["Similar calls: those on ", <Reach of={offer} />];
      case "tool":
        return `Every call to ${tool}`;
    }
  };
  return (
    <details id="remember" open={scope !== undefined || hasTerms(sent)}>
      <summary>Remember my answer</summary>
      <fieldset>
        <legend>Give the same answer, without asking, to</legend>
        <label class="choice">
          <input type="radio" name="scope" value="" checked={!scope} /> No other call
        </label>
        {offers.map((offer) => (
          <label class="choice">
            <input type="radio" name="scope" value={offer.scope} checked={offer.scope === scope} />{" "}
            <span>
              {wording(offer)}
              <Note of={offer} />
            </span>
          </label>
        ))}
        {offers.some(({ resources }) => resources) && (
          <small>After a no, a call is denied if it touches any one of those named, to read or to write.</small>
        )}
      </fieldset>
      <div class="fields">
        <Select
          visit={sent}
          name="lifetime"
          label="Where"
          of={{ session: "In this session", permanent: `In all of ${visible(subject)}'s` }}
        />
        <Select
          visit={sent}
          name="ttl"
          label="For"
          of={{ "1h": "An hour", "8h": "8 hours", "24h": "A day", "7d": "A week" }}
        />
        <label>
          Uses, of a yes
          <input type="number" name="uses" value={field(sent, "uses")} min="1" max={MOST_USES} placeholder="Any" />
        </label>
      </div>
    </details>
  );
}
