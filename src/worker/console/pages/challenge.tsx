/** A challenge's page, the form that answers it, and how that form is read. */

import * as v from "valibot";
import { type Challenge, NewResponse, type Offer } from "../../../../schemas/challenges.ts";
import { LIMITS } from "../../../../schemas/limits.ts";
import type { Key } from "../../../../schemas/tenants.ts";
import { markedResources } from "../../../core/approval/asking.ts";
import { openTo, qualifiedFor } from "../../../core/approval/quorum.ts";
import { findOffer, termsOf } from "../../../core/approval/reach.ts";
import { visible } from "../../../core/visible.ts";
import { responderOf } from "../../credentials/responder.ts";
import { expectFormat } from "../../http/input.ts";
import { Card, Facts, NoDefaultButton, Notice, toneOf } from "../parts/blocks.tsx";
import { Arguments, Directory, Influence, needsSignature, Requirements, Risk, TimeLeft } from "../parts/challenge.tsx";
import { Code, Codes, Note, Reach, Resources, shortId, Text, TextIn, Time } from "../parts/text.tsx";
import { field, get, isRefused, post, type View, type Visit } from "../visit.ts";

const ENDINGS = {
  approved: "Approved. The agent can now go on.",
  used: "Approved, and the agent has gone on.",
  rejected: "Rejected. The call will not run.",
  expired: "Expired. The call did not run, and the agent must ask again.",
  cancelled: "Cancelled. The call did not run.",
};

export const challengePages = [
  get("/challenges/:id", ["approver"], async (visit) => {
    const challenge = await visit.api.getChallenge(visit.id);
    if (!visit.fields.has("live")) return view(visit, challenge);
    // The arguments may be megabytes long, and never change.
    return visit.c.html(
      <div data-status={challenge.status}>
        <Requirements of={challenge} />
        <Answers of={challenge} />
        <SessionInfluence of={challenge} />
      </div>,
    );
  }),

  post("/challenges/:id", ["approver"], async (visit) => {
    const { api, id, href } = visit;
    try {
      await api.respond(id, await responseFrom(visit));
      return href(`/challenges/${id}`);
    } catch (error) {
      if (!isRefused(error)) throw error;
      return { ...view(visit, await api.getChallenge(id), error.message), status: 409 };
    }
  }),
];

function view(visit: Visit, challenge: Challenge, fault?: string): View {
  const { id, status, subject, tool, session_id, delegation_id, parent, capabilities } = challenge;
  const resources = markedResources(challenge);
  const isPending = status === "pending";
  const here = visit.href(`/challenges/${id}`);
  const sessionLink = <a href={visit.href(`/sessions/${session_id}`)}>{shortId(session_id)}</a>;
  const body = (
    <div class="stack" data-status={status} data-poll={isPending || status === "approved" ? `${here}?live` : undefined}>
      {fault && <Notice tone="deny">Your answer was not taken. {fault}</Notice>}
      {!isPending && <Notice tone={toneOf(status)}>{ENDINGS[status]}</Notice>}
      <section class="card stack">
        <div class="spread">
          <Risk of={challenge} />
          {isPending && <TimeLeft of={challenge} />}
        </div>
        <h1 class="ask">
          <span>
            {delegation_id ? "A sub-agent" : "An agent"} for <Text>{subject}</Text> {isPending ? "asks" : "asked"} to
            run
          </span>
          <code>{tool}</code>
        </h1>
        {challenge.arguments ? (
          <Arguments of={challenge} />
        ) : (
          <p class="muted">Its arguments were erased when it ended.</p>
        )}
        <Directory of={challenge} />
      </section>

      <Card title="Why it was stopped">
        <Requirements of={challenge} />
        <Answers of={challenge} />
        {resources.length > 0 && <h2>What it touches</h2>}
        {resources.length > 0 && <Resources of={resources} />}
        <SessionInfluence of={challenge} />
        <details>
          <summary>Details</summary>
          <Facts
            of={{
              Asked: <Time of={challenge.created_at} />,
              Expires: <Time of={challenge.expires_at} />,
              Capabilities: <Codes of={capabilities} />,
              Session: visit.can("auditor", "admin") ? sessionLink : shortId(session_id),
              "Within the call": parent && shortId(parent),
              Digest: <Code>{challenge.digest}</Code>,
            }}
          />
        </details>
      </Card>

      {isPending ? (
        <AnswerForm visit={visit} challenge={challenge} />
      ) : (
        <a class="button" href={visit.href("/inbox")}>
          Go to the inbox
        </a>
      )}
    </div>
  );
  return { title: `${isPending ? "Approve" : "A call to"} ${tool}`, body, tab: "/inbox", isNarrow: true };
}

function SessionInfluence({ of: challenge }: { of: Challenge }) {
  return (
    <div id="influence" class="stack" data-live hidden={!challenge.influence}>
      <h2>What influenced the session</h2>
      <Influence of={challenge} />
    </div>
  );
}

function Answers({ of: { responses, grant_id } }: { of: Challenge }) {
  return (
    <ul id="answers" class="answers" data-live hidden={responses.length === 0}>
      {responses.map(({ approver, verdict, message, signature }, at) => (
        <li>
          <TextIn tag="strong">{approver}</TextIn> {verdict === "approve" ? "approved" : "rejected"}
          {signature && " and signed"}
          {grant_id && at === responses.length - 1 && ", to be remembered"}
          {message && <TextIn tag="q">{message}</TextIn>}
        </li>
      ))}
    </ul>
  );
}

async function responseFrom(visit: Visit): Promise<NewResponse> {
  const read = (name: string) => field(visit, name);
  const [digest, signature] = ["digest", "signature"].map(read);
  // The button for similar calls does what it says, whatever else the form holds.
  const isSimilar = read("verdict") === "approve_similar";
  const [verdict, scope] = isSimilar ? ["approve", "similar"] : ["verdict", "scope"].map(read);
  // A browser counts a line break as one character against the field's limit, and then sends it as two.
  const message = read("message")?.replaceAll("\r\n", "\n");
  // A deny grant has no count of uses.
  const uses = verdict === "approve" ? read("uses") : undefined;
  // A scope that is not on offer must not fall back to the widest.
  const offer = scope && findOffer((await visit.api.getChallenge(visit.id)).offers, scope);
  const terms = isSimilar
    ? { lifetime: "session" }
    : { lifetime: read("lifetime"), ttl: read("ttl"), uses: uses && Number(uses) };
  const remember = offer ? { ...terms, ...termsOf(offer, verdict === "approve" ? "approve" : "reject") } : undefined;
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

function AnswerForm({ visit, challenge }: { visit: Visit; challenge: Challenge }) {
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
  const message = visit.c.req.method === "POST" ? field(visit, "message") : undefined;
  const canApprove = openTo(responderOf(key, undefined), challenge).length > 0;
  const publicKey = signs ? key.public_key : undefined;
  const statement = publicKey && JSON.stringify({ tenant, challenge: id, digest, publicKey });

  return (
    <form class="answer" method="post" action={href(`/challenges/${id}`)} data-signs={statement}>
      <NoDefaultButton />
      <input type="hidden" name="digest" value={digest} />
      <input type="hidden" name="signature" />
      {!canApprove && (
        <Notice tone="plain">Your part is done. It now waits for others, and you can still reject it.</Notice>
      )}
      <p class="notice confirm" id="cannot-sign" role="alert" hidden>
        This browser does not hold the signing key that is registered for you. {setUp}
      </p>
      {similar && canApprove && <Similar offer={similar} />}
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

function Similar({ offer }: { offer: Offer }) {
  return (
    <Card title="Stop asking about similar calls">
      <p>
        In this session, approve calls on <Reach of={offer} />.
      </p>
      <Note of={offer} />
      <button type="submit" name="verdict" value="approve_similar">
        Approve and allow similar
      </button>
    </Card>
  );
}

function Remembering({ challenge: { tool, offers, subject, incidental } }: { challenge: Challenge }) {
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
    <details>
      <summary>Remember my answer</summary>
      <fieldset>
        <legend>Give the same answer, without asking, to</legend>
        <label class="choice">
          <input type="radio" name="scope" value="" checked /> No other call
        </label>
        {offers.map((offer) => (
          <label class="choice">
            <input type="radio" name="scope" value={offer.scope} />{" "}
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
