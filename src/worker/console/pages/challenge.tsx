/** A challenge's page. */

import type { Challenge } from "../../../../schemas/challenges.ts";
import { markedResources } from "../../../core/approval/asking.ts";
import { answerText } from "../../../core/approval/changes.ts";
import { AnswerForm, editDigestFrom, responseFrom } from "../parts/answer-form.tsx";
import { Card, Facts, Notice, toneOf } from "../parts/blocks.tsx";
import { Arguments, Directory, Influence, Requirements, Risk, TimeLeft } from "../parts/challenge.tsx";
import { Changes } from "../parts/edit-fields.tsx";
import { type Fault, faultOf } from "../parts/form.tsx";
import { Code, Codes, Message, Resources, shortId, Text, TextIn, Time } from "../parts/text.tsx";
import { get, type Page, unlessMissing, type View, type Visit } from "../visit.ts";

const ENDINGS = {
  approved: "Approved. The agent can now go on.",
  used: "Approved, and the agent has gone on.",
  rejected: "Rejected. The call will not run.",
  expired: "Expired. The call did not run, and the agent must ask again.",
  cancelled: "Cancelled. The call did not run.",
};

const EDITED = "Edited. The call will not run as it was asked, and the agent is told what to change.";

export const challengePages: Page[] = [
  get("/challenges/:id", ["approver"], async (visit) => {
    const challenge = await unlessMissing(visit.api.getChallenge(visit.id));
    if (!challenge) return forgotten(visit);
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

  { method: "POST", path: "/challenges/:id", roles: ["approver"], serve: answer },
];

async function answer(visit: Visit): Promise<View | Response> {
  const { c, api, id, href, fields } = visit;
  try {
    // The page's script asks this before it signs an edit. It answers nothing.
    if (fields.has("sign_edit")) return c.text(await editDigestFrom(visit));
    await api.respond(id, await responseFrom(visit));
    return c.redirect(href(`/challenges/${id}`), 303);
  } catch (error) {
    const fault = faultOf(error);
    const challenge = await unlessMissing(api.getChallenge(id));
    return challenge ? { ...view(visit, challenge, fault), status: 409 } : forgotten(visit);
  }
}

function forgotten({ c, href }: Visit): View {
  const title = "This call is no longer waiting";
  const body = (
    <section class="card stack">
      <h1>{title}</h1>
      {c.req.method === "POST" && <Notice tone="deny">Your answer was not taken.</Notice>}
      <p>
        Its session has ended, so it cannot be answered, and can no longer run. If the agent is still waiting, the link
        is cut short, or is for another tenant than the one that you are signed in to.
      </p>
      <a class="button" href={href("/inbox")}>
        Go to the inbox
      </a>
    </section>
  );
  return { title, body, tab: "/inbox", isNarrow: true, status: 404 };
}

function view(visit: Visit, challenge: Challenge, fault?: Fault): View {
  const { id, status, subject, tool, session_id, delegation_id, parent, capabilities } = challenge;
  const resources = markedResources(challenge);
  const isPending = status === "pending";
  const isEdited = challenge.responses.some((response) => answerText(response) === "edited");
  const here = visit.href(`/challenges/${id}`);
  const sessionLink = <a href={visit.href(`/sessions/${session_id}`)}>{shortId(session_id)}</a>;
  const body = (
    <div class="stack" data-status={status} data-poll={isPending || status === "approved" ? `${here}?live` : undefined}>
      {fault && (
        <Notice tone="deny">
          Your answer was not taken. <Text>{fault.detail}</Text>
        </Notice>
      )}
      {!isPending && <Notice tone={isEdited ? "plain" : toneOf(status)}>{isEdited ? EDITED : ENDINGS[status]}</Notice>}
      {challenge.edit && <Changes of={challenge.edit} />}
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
        <AnswerForm visit={visit} challenge={challenge} fault={fault} />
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
      {responses.map(({ approver, message, signature, ...response }, at) => (
        <li>
          <TextIn tag="strong">{approver}</TextIn> {answerText(response)}
          {signature && " and signed"}
          {grant_id && at === responses.length - 1 && ", to be remembered"}
          {message && (
            <q>
              <Message>{message}</Message>
            </q>
          )}
        </li>
      ))}
    </ul>
  );
}
