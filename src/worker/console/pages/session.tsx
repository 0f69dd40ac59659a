import { type EventPage, EventQuery } from "../../../../schemas/audit.ts";
import type { SessionOverview } from "../../../../schemas/oversight.ts";
import { expectFormat } from "../../http/input.ts";
import { Act, Badge, Card, Empty, Facts, More, Notice, Rows } from "../parts/blocks.tsx";
import { Code, Codes, Patterns, shortId, Text, Time } from "../parts/text.tsx";
import { field, get, post, unlessMissing, type Visit } from "../visit.ts";
import { EventRow } from "./activity.tsx";

export const sessionPages = [
  get("/sessions/:id", ["auditor", "admin"], async (visit) => {
    const { api, id, href, can } = visit;
    const query = expectFormat(EventQuery, { session: id, cursor: field(visit, "cursor") }, "The address");
    const [overview, events] = await Promise.all([
      unlessMissing(api.getSessionOverview(id)),
      can("auditor") ? api.listEvents(query) : undefined,
    ]);
    const subject = overview?.subject ?? events?.items[0]?.subject;
    const question = "Close this session? Its agent can then make no call.";

    const body = (
      <div class="stack">
        <div class="spread">
          <h1>A session{subject && [" of ", <Text>{subject}</Text>]}</h1>
          {overview?.status === "open" && can("admin") && (
            <Act label="Close session" action={href(`/sessions/${id}/close`)} confirm={question} />
          )}
        </div>
        {overview ? (
          <State of={overview} />
        ) : (
          <Notice tone="plain">
            No session has this id now. One that has ended is soon forgotten, except by the log.
          </Notice>
        )}
        {events && <Timeline visit={visit} {...events} />}
      </div>
    );
    return { title: `Session ${shortId(id)}`, body, tab: "/activity" };
  }),

  post("/sessions/:id/close", ["admin"], async ({ api, id, href }) => {
    await api.stopSession(id);
    return href(`/sessions/${id}`);
  }),
];

function State({ of: session }: { of: SessionOverview }) {
  const { id, status, mode, intent, influence, delegations, budgets } = session;
  const labels = influence.map((label) => <Badge of={label} />);
  return (
    <div class="columns even">
      <section class="card">
        <Facts
          of={{
            Status: <Badge of={status} />,
            Opened: <Time of={session.created_at} />,
            Expires: <Time of={session.expires_at} />,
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
        {budgets.length > 0 ? <Budgets of={budgets} /> : <p class="muted">The policy has no counter.</p>}
        <h2>Delegations</h2>
        {delegations.length > 0 ? <Delegations all={delegations} /> : <p class="muted">It has no sub-agent.</p>}
      </Card>
    </div>
  );
}

function Budgets({ of: budgets }: { of: SessionOverview["budgets"] }) {
  const figure = (number: number) => number.toLocaleString("en", { maximumFractionDigits: 6 });
  const used = (total: number, cap?: number) => `${figure(total)}${cap === undefined ? "" : ` of ${figure(cap)}`}`;
  return (
    <ul class="ranking">
      {budgets.map(({ counter, per, window, total, cap }) => (
        <li>
          <span>
            {counter}{" "}
            <small>
              per {per}
              {window && `, ${window}`}
            </small>
          </span>
          <span>{total === undefined ? <small>by key</small> : used(total, cap)}</span>
          {total !== undefined && cap !== undefined && <progress value={total} max={cap} aria-hidden="true" />}
        </li>
      ))}
    </ul>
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

function Timeline({ visit: { href, id }, items, cursor }: { visit: Visit } & EventPage) {
  return (
    <>
      <h2 id="timeline">Timeline</h2>
      <Rows
        rows={items.map((event) => <EventRow event={event} href={href} hidesSubject />)}
        empty={<Empty title="No events">One reaches the log a few seconds after it happens.</Empty>}
      />
      <More href={cursor && `${href(`/sessions/${id}`, { cursor })}#timeline`}>Later</More>
    </>
  );
}
