/** What agents did: a row for each call, and each call's own page. */
import * as v from "valibot";
import { EventPlace } from "../../../../schemas/activity.ts";
import type { LoggedEvent } from "../../../../schemas/audit.ts";
import { Span, type Summary } from "../../../../schemas/oversight.ts";
import { Outcome } from "../../../../schemas/vocabulary.ts";
import { counted } from "../../../core/counted.ts";
import { Card, Empty, Facts, Input, Notice, Select, titled } from "../parts/blocks.tsx";
import { Calls, endOf, findCalls, Verdict } from "../parts/calls.tsx";
import { Chart, OUTCOME_WORDS, WOULD_WORDS } from "../parts/chart.tsx";
import { Events, holdersOf, RuleLink, Rules, SessionLink } from "../parts/events.tsx";
import { argumentsCard } from "../parts/record.tsx";
import { Days, Older, RuleFilters, readChoice, readFilters, SearchForm, search, searchWith } from "../parts/search.tsx";
import { Code, Codes, Resources, shortId, Text, Time } from "../parts/text.tsx";
import { field, get, unlessMissing, type Visit } from "../visit.ts";
import { notInLog } from "./events.tsx";

const SPANS = { "2h": "2 hours", "24h": "24 hours", "7d": "7 days" };

export const activityPages = [
  get("/activity", ["auditor"], async (visit) => {
    const { api, href } = visit;
    // Only events have a type.
    if (field(visit, "type")) return visit.c.redirect(searchWith(visit, "/events", {}), 303);
    const asked = field(visit, "span");
    const span = v.is(Span, asked) ? asked : "24h";
    const [{ steps, rules, would, unenforced }, { found, fault, status }] = await Promise.all([
      api.getSummary(span),
      search(visit, async (cursor) => {
        const outcome = readChoice(visit, "outcome", "Verdict", Outcome.options);
        return findCalls(visit, { ...(await readFilters(visit)), outcome, cursor });
      }),
    ]);
    const empty = (
      <Empty title={found?.cursor ? "Nothing found so far" : "No call matches"}>
        Names must be exact. A call can take 30 seconds to arrive.
      </Empty>
    );

    const body = (
      <div class="stack">
        <div class="spread">
          <h1>Activity</h1>
          <nav class="segments" aria-label="Span of time">
            {Span.options.map((each) => (
              <a
                href={searchWith(visit, "/activity", { span: each })}
                aria-current={each === span ? "page" : undefined}
              >
                {SPANS[each]}
              </a>
            ))}
          </nav>
        </div>
        <div class="columns">
          <section class="card">
            <Chart steps={steps} />
          </section>
          <Card title="Rules that decided most">
            <Ranking rules={rules} href={href} />
          </Card>
        </div>
        {unenforced.length > 0 && (
          <Card title="Not enforced">
            <NotEnforced would={would} unenforced={unenforced} span={span} href={href} />
          </Card>
        )}
        <h2>Calls</h2>
        <SearchForm action={`${href("/activity")}#search`} fault={fault}>
          <input type="hidden" name="span" value={span} />
          <Input visit={visit} name="subject" label="Subject" />
          <Input visit={visit} name="tool" label="Tool" />
          <Input visit={visit} name="session" label="Session" />
          <Select visit={visit} name="outcome" label="Verdict" of={OUTCOME_WORDS} blank="Any" />
          <RuleFilters visit={visit} />
          <Days visit={visit} />
        </SearchForm>
        {found && <Calls {...found} href={href} empty={empty} />}
        <Older visit={visit} path="/activity" cursor={found?.cursor} />
      </div>
    );
    return { title: "Activity", body, status };
  }),

  get("/calls/:id", ["auditor"], async (visit) => {
    const { api, href, id, can } = visit;
    const call = v.is(EventPlace, id) ? await unlessMissing(api.getCall(id)) : undefined;
    if (!call) return notInLog(visit, "call", "/activity");
    const { subject, session, delegation, tool = "An unknown tool", resources = [], challenge_id, events } = call;
    const { shadow, release } = call.decision;
    const holders = await holdersOf(visit, [...events.map(({ key }) => key), ...call.grants.map(({ by }) => by)]);
    const [end, tone] = endOf(call);

    const edit = events.find((event) => event.edit !== undefined);
    const facts = {
      "How it ended": <span class={`dot ${tone}`}>{end}</span>,
      Verdict: <Verdict call={call} holders={holders} href={href} />,
      Edit: edit && <EditNote of={edit} href={href} />,
      "Shadow rules": shadow && <Rules of={shadow} release={release} href={href} />,
      When: <Time of={events[0]?.time ?? call.time} />,
      Subject: subject && <Text>{subject}</Text>,
      Session: session && <SessionLink id={session} href={href} />,
      "Sub-agent": delegation && <Code>{shortId(delegation)}</Code>,
      Challenge: challenge_id && can("approver") && (
        <a href={href(`/challenges/${challenge_id}`)}>{shortId(challenge_id)}</a>
      ),
    };
    const view = titled(
      tool,
      call.partial && (
        <Notice tone="confirm">
          This session is too busy to read it all. Search its events for what else belongs to this call.
        </Notice>
      ),
      <div class="columns even">
        <section class="card">
          <Facts of={facts} />
        </section>
        <Card title="Resources">
          {resources.length > 0 ? <Resources of={resources} /> : <p class="muted">The log names none.</p>}
        </Card>
      </div>,
      await argumentsCard(visit, events),
      <h2>Events</h2>,
      <Events of={events} holders={holders} href={href} isOneCall />,
    );
    return { ...view, tab: "/activity" };
  }),
];

/** An edit is two calls in the log: the one that it turned down, and the edited one. */
function EditNote({
  of: { approver = "", edited = [], carried_from, session },
  href,
}: { of: LoggedEvent } & Pick<Visit, "href">) {
  const who = <Text>{approver}</Text>;
  const calls = (words: string) => <a href={`${href("/activity", { session })}#search`}>{words}</a>;
  return carried_from ? (
    <span>
      {who} made this call by editing {calls("an earlier one")}, and that counted as their yes.
    </span>
  ) : (
    <span>
      {who} changed <Codes of={edited} />. If the agent went on with that, it is {calls("a later call")}.
    </span>
  );
}

function Ranking({ rules, href }: Pick<Summary, "rules"> & Pick<Visit, "href">) {
  if (rules.length === 0) return <p class="muted">No rule has decided a call in this time.</p>;
  return (
    <ol class="ranking">
      {rules.map(({ id, count, release }) => (
        <li>
          <RuleLink id={id} release={release} href={href} />
          <span>{count.toLocaleString("en")}</span>
          <progress value={count} max={rules[0]?.count} aria-hidden="true" />
        </li>
      ))}
    </ol>
  );
}

type NotEnforcedProps = Pick<Summary, "would" | "unenforced"> & Pick<Visit, "href"> & { span: Span };

/** What observing let through, and what shadow rules said. Each count leads to its calls. */
function NotEnforced({ would: { confirm, deny }, unenforced, span, href }: NotEnforcedProps) {
  return (
    <>
      {confirm + deny > 0 && (
        <p>
          {counted(confirm + deny, "call")} passed only by being observed. Enforced, the policy would have denied{" "}
          {deny.toLocaleString("en")} and asked about {confirm.toLocaleString("en")}.
        </p>
      )}
      <ol class="ranking">
        {unenforced.map(({ would, rule, reason, count, release }) => (
          <li>
            <span class="about">
              <span class={`dot ${would === "shadow" ? "plain" : would}`}>
                {would === "shadow" ? "Shadow rule" : WOULD_WORDS[would]}
              </span>
              {rule ? <RuleLink id={rule} release={release} href={href} /> : reason?.replaceAll("_", " ")}
            </span>
            <a href={`${href("/activity", { span, rule, would: would === "shadow" ? undefined : would })}#search`}>
              {counted(count, "call")}
            </a>
            <progress value={count} max={unenforced[0]?.count} aria-hidden="true" />
          </li>
        ))}
      </ol>
    </>
  );
}
