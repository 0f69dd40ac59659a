/** The form that answers one challenge, and how it is read. */
import * as v from "valibot";
import { type Challenge, NewResponse, type Offer } from "../../../../schemas/challenges.ts";
import { LIMITS } from "../../../../schemas/limits.ts";
import type { Key } from "../../../../schemas/tenants.ts";
import { openTo, qualifiedFor } from "../../../core/approval/quorum.ts";
import { visible } from "../../../core/visible.ts";
import { responderOf } from "../../credentials/responder.ts";
import { expectFormat } from "../../http/input.ts";
import { field, type Visit } from "../visit.ts";
import { Notice } from "./blocks.tsx";
import { needsSignature } from "./challenge.tsx";
import { NoDefaultButton } from "./forms.tsx";
import { Patterns } from "./text.tsx";

export async function responseFrom(visit: Visit): Promise<NewResponse> {
  const [verdict, digest, signature, scope] = ["verdict", "digest", "signature", "scope"].map((name) =>
    field(visit, name),
  );
  // A browser counts a line break as one character against the field's limit, and then sends it as two.
  const message = field(visit, "message")?.replaceAll("\r\n", "\n");
  // A deny grant has no count of uses.
  const uses = verdict === "approve" ? field(visit, "uses") : undefined;
  // A scope that is not on offer must not fall back to the widest.
  const offer = scope && (await visit.api.getChallenge(visit.id)).offers.find((each) => each.scope === scope);
  const remember = offer
    ? {
        lifetime: field(visit, "lifetime"),
        ttl: field(visit, "ttl"),
        uses: uses && Number(uses),
        resources: offer.resources,
        request_digest: offer.request_digest,
      }
    : undefined;
  return expectFormat(v.omit(NewResponse, ["approver"]), { verdict, digest, message, signature, remember }, "The form");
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

export function AnswerForm({ visit, challenge }: { visit: Visit; challenge: Challenge }) {
  const { key, href } = visit;
  const { id, tenant, digest, offers } = challenge;
  const signs = needsSignature(challenge);
  const setUp = signs && <a href={href("/signing")}>Set up signing.</a>;
  const why = hindrance(key, challenge);
  if (why)
    return (
      <Notice tone="plain">
        {why} {key.public_key === undefined && setUp}
      </Notice>
    );
  const message = visit.c.req.method === "POST" ? field(visit, "message") : undefined;
  const canApprove = openTo(responderOf(key, undefined), challenge).length > 0;

  return (
    <form
      class="answer"
      method="post"
      action={href(`/challenges/${id}`)}
      data-signs={
        signs && key.public_key
          ? JSON.stringify({ tenant, challenge: id, digest, publicKey: key.public_key })
          : undefined
      }
    >
      <NoDefaultButton />
      <input type="hidden" name="digest" value={digest} />
      <input type="hidden" name="signature" />
      {!canApprove && (
        <Notice tone="plain">Your part is done. It now waits for others, and you can still reject it.</Notice>
      )}
      <p class="notice confirm" id="cannot-sign" role="alert" hidden>
        This browser does not hold the signing key that is registered for you. {setUp}
      </p>
      <div class="card flush options">
        <details open={message !== undefined}>
          <summary>Add a message</summary>
          <label>
            With a rejection, the agent is told this
            <textarea name="message" rows={2} maxlength={LIMITS.message_length}>
              {message}
            </textarea>
          </label>
        </details>
        {offers.length > 0 && <Remembering challenge={challenge} />}
      </div>
      <div class="verdicts">
        <button type="submit" name="verdict" value="reject" class="danger">
          Reject
        </button>
        <button type="submit" name="verdict" value="approve" class="primary" disabled={!canApprove}>
          {signs ? "Sign and approve" : "Approve"}
        </button>
      </div>
    </form>
  );
}

function Remembering({ challenge: { tool, offers, subject } }: { challenge: Challenge }) {
  const wording = ({ scope, resources = "*" }: Offer) =>
    scope === "request" ? (
      "Calls with exactly these arguments"
    ) : scope === "tool" ? (
      `Every call to ${tool}`
    ) : (
      <>
        Calls on <Patterns of={resources} />
        {resources !== "*" && resources.command && ", with any further words"}
        {resources !== "*" && resources.url && ", with any query"}
      </>
    );
  return (
    <details>
      <summary>Remember my answer</summary>
      <fieldset>
        <legend>Give the same answer, without asking, to</legend>
        <label class="choice">
          <input type="radio" name="scope" value="" checked /> No other call
        </label>
        {offers.map((offer) => (
          <label class="choice">
            <input type="radio" name="scope" value={offer.scope} /> <span>{wording(offer)}</span>
          </label>
        ))}
      </fieldset>
      <div class="fields">
        <label>
          Where
          <select name="lifetime">
            <option value="session">In this session</option>
            <option value="permanent">In all of {visible(subject)}'s</option>
          </select>
        </label>
        <label>
          For
          <select name="ttl">
            <option value="1h">An hour</option>
            <option value="8h">8 hours</option>
            <option value="24h">A day</option>
            <option value="7d">A week</option>
          </select>
        </label>
        <label>
          Uses, of a yes
          <input type="number" name="uses" min="1" placeholder="Any" />
        </label>
      </div>
    </details>
  );
}
