import * as v from "valibot";
import type { ListedSession } from "../../../../schemas/activity.ts";
import { SessionID } from "../../../../schemas/ids.ts";
import type { SessionOverview } from "../../../../schemas/oversight.ts";
import { Act, Badge, Card, Empty, Facts, Input, More, Notice, Rows, titled } from "../parts/blocks.tsx";
import { Budgets } from "../parts/budget.tsx";
import { Calls, findCalls } from "../parts/calls.tsx";
import { SessionLink } from "../parts/events.tsx";
import { Older, readName, readSessionId, SearchForm, search } from "../parts/search.tsx";
import { Code, Codes, Patterns, shortId, Text, TextIn, Time } from "../parts/text.tsx";
import { get, post, unlessMissing, type View, type Visit } from "../visit.ts";

export const sessionPages = [
  get("/sessions", ["auditor", "admin"], listSessions),

  get("/sessions/:id", ["auditor", "admin"], async (visit) => {
    const { api, id, href, can } = visit;
    const overview = await unlessMissing(api.getSessionOverview(id));
    const known = overview ?? (v.is(SessionID, id) ? (await api.listSessions({ id })).items[0] : undefined);
    if (!known) return listSessions({ ...visit, fields: new URLSearchParams({ id }) });
    const { calls, cursor, holders } = can("auditor") ? await findCalls(visit, { session: id }) : {};
    const question = "Close this session? Its agent can then make no call.";

    const body = (
      <div class="stack">
        <div class="spread">
          <h1>
            A session of <Text>{known.subject}</Text>
          </h1>
          {overview?.status === "open" && can("admin") && (
            <Act label="Close session" action={href(`/sessions/${id}/close`)} confirm={question} />
          )}
        </div>
        {overview ? (
          <State of={overview} href={href} />
        ) : (
          <Notice tone="plain">This session has ended, and only the log remembers it.</Notice>
        )}
        {calls && holders && (
          <>
            <div class="spread">
              <h2>Calls</h2>
              <a href={href("/events", { session: id })}>All of its events</a>
            </div>
            <Calls
              calls={calls}
              holders={holders}
              href={href}
              empty={<Empty title="No calls">One reaches the log a few seconds after it is made.</Empty>}
            />
            <More href={cursor && `${href("/activity", { session: id, cursor })}#search`}>Older</More>
          </>
        )}
      </div>
    );
    return { title: `Session ${shortId(id)}`, body, tab: "/sessions" };
  }),

  post("/sessions/:id/close", ["admin"], async ({ api, id, href }) => {
    // The page of a session that has been forgotten since says so.
    await unlessMissing(api.stopSession(id));
    return href(`/sessions/${id}`);
  }),
];

/** An id that names one session leads straight to its page. */
async function listSessions(visit: Visit): Promise<View | Response> {
  const { api, href } = visit;
  const { found, fault, status } = await search(visit, async (cursor) => {
    const [subject, id] = [readName(visit, "subject", "Subject"), readSessionId(visit, "id")];
    const { items, cursor: next } = await api.listSessions({ subject, id, cursor });
    // A session is not in the log for its first few seconds.
    const young = items.length === 0 && id && !subject ? await unlessMissing(api.getSessionOverview(id)) : undefined;
    return { items, cursor: next, only: young ?? (id && items.length === 1 ? items[0] : undefined) };
  });
  if (found?.only) return visit.c.redirect(href(`/sessions/${found.only.id}`), 303);

  const empty = (
    <Empty title={found?.cursor ? "Nothing found so far" : "No session matches"}>
      A subject must be exact. A new session can take 30 seconds to be listed.
    </Empty>
  );
  const view = titled(
    "Sessions",
    <SearchForm action={href("/sessions")} fault={fault}>
      <Input visit={visit} name="subject" label="Subject" />
      <Input visit={visit} name="id" label="Session" placeholder="ses_…1a2b3c4d" />
    </SearchForm>,
    found && <Rows rows={found.items.map((session) => <SessionRow of={session} href={href} />)} empty={empty} />,
    <Older visit={visit} path="/sessions" cursor={found?.cursor} />,
  );
  return { ...view, tab: "/sessions", status: visit.id ? 404 : status };
}

function SessionRow({ of: session, href }: Pick<Visit, "href"> & { of: ListedSession }) {
  return (
    <li class="event">
      <Time of={session.created_at} />
      <TextIn tag="strong">{session.subject}</TextIn>
      <span class="about">
        <SessionLink id={session.id} href={href} /> <Badge of={session.status} />
      </span>
    </li>
  );
}

function State({ of: session, href }: Pick<Visit, "href"> & { of: SessionOverview }) {
  const { id, status, mode, intent, influence, delegations, budgets } = session;
  const labels = influence.map((label) => <Badge of={label} />);
  return (
    <div class="columns even">
      <section class="card">
        <Facts
          of={{
            Status: <Badge of={status} />,
            Opened: <Time of={session.created_at} />,
            [status === "expired" ? "Expired" : "Expires"]: status !== "closed" && <Time of={session.expires_at} />,
            Mode: mode,
            Tools: <Codes of={intent.tools} />,
            Capabilities: <Codes of={intent.capabilities} />,
            Resources: <Patterns of={intent.resources} />,
            Influence: labels.length > 0 ? <span class="codes">{labels}</span> : "None",
            Id: <Code>{id}</Code>,
          }}
        />
      </section>
      <Card title="Budgets">
        {budgets.length > 0 ? <Budgets of={budgets} href={href} /> : <p class="muted">The policy has no counter.</p>}
        <h2>Delegations</h2>
        {delegations.length > 0 ? <Delegations all={delegations} /> : <p class="muted">It has no sub-agent.</p>}
      </Card>
    </div>
  );
}

function Delegations({ all, parent }: { all: SessionOverview["delegations"]; parent?: string }) {
  const children = all.filter((each) => each.parent === parent);
  return children.length === 0 ? null : (
    <ul class="tree">
      {children.map(({ id, status }) => (
        <li>
          <code>{shortId(id)}</code> <Badge of={status} />
          <Delegations all={all} parent={id} />
        </li>
      ))}
    </ul>
  );
}
