import * as v from "valibot";
import { EventQuery, EventType } from "../../../../schemas/audit.ts";
import { Span, type Summary } from "../../../../schemas/oversight.ts";
import { expectFormat } from "../../http/input.ts";
import { Empty, More, Rows } from "../parts/blocks.tsx";
import { Chart } from "../parts/chart.tsx";
import { EventRow } from "../parts/events.tsx";
import { Input } from "../parts/forms.tsx";
import { field, get, type Visit } from "../visit.ts";

const SPANS = { "2h": "2 hours", "24h": "24 hours", "7d": "7 days" };
const FILTERS = ["subject", "tool", "session", "type"] as const;
const PAGE_ITEMS = "30";

export const activityPages = [
  get("/activity", ["auditor"], async (visit) => {
    const { api, href } = visit;
    const asked = field(visit, "span");
    const span = v.is(Span, asked) ? asked : "24h";
    const filters = Object.fromEntries(FILTERS.map((name) => [name, field(visit, name)]));
    const query = expectFormat(
      EventQuery,
      { ...filters, cursor: field(visit, "cursor"), order: "desc", limit: PAGE_ITEMS },
      "The search",
    );
    const [{ steps, rules }, { items, cursor }] = await Promise.all([api.getSummary(span), api.listEvents(query)]);

    const body = (
      <div class="stack">
        <div class="spread">
          <h1>Activity</h1>
          <nav class="segments" aria-label="Span of time">
            {Span.options.map((each) => (
              <a href={href("/activity", { ...filters, span: each })} aria-current={each === span ? "page" : undefined}>
                {SPANS[each]}
              </a>
            ))}
          </nav>
        </div>
        <div class="columns">
          <section class="card">
            <Chart steps={steps} />
          </section>
          <section class="card stack">
            <h2>Rules that decided most</h2>
            <Ranking rules={rules} href={href} />
          </section>
        </div>
        <h2 id="events">Events</h2>
        <Search visit={visit} span={span} />
        <Rows
          rows={items.map((event) => <EventRow event={event} href={href} />)}
          empty={
            <Empty title={cursor ? "Nothing found so far" : "No event matches"}>
              Names must be exact. An event arrives a few seconds after it happens.
            </Empty>
          }
        />
        <More href={cursor && `${href("/activity", { ...filters, span, cursor })}#events`}>Older</More>
      </div>
    );
    return { title: "Activity", body };
  }),
];

function Ranking({ rules, href }: Pick<Summary, "rules"> & Pick<Visit, "href">) {
  if (rules.length === 0) return <p class="muted">No rule has decided a call in this time.</p>;
  return (
    <ol class="ranking">
      {rules.map(({ id, count }) => (
        <li>
          <a href={`${href("/policy")}#rule-${id}`}>{id}</a>
          <span>{count.toLocaleString("en")}</span>
          <progress value={count} max={rules[0]?.count} aria-hidden="true" />
        </li>
      ))}
    </ol>
  );
}

function Search({ visit, span }: { visit: Visit; span: Span }) {
  return (
    <search>
      <form class="fields" action={`${visit.href("/activity")}#events`}>
        <input type="hidden" name="span" value={span} />
        <Input visit={visit} name="subject" label="Subject" />
        <Input visit={visit} name="tool" label="Tool" />
        <Input visit={visit} name="session" label="Session" />
        <label>
          Type
          <select name="type">
            <option value="">Any</option>
            {EventType.options.map((type) => (
              <option selected={type === field(visit, "type")}>{type}</option>
            ))}
          </select>
        </label>
        <button type="submit">Search</button>
      </form>
    </search>
  );
}
