import * as v from "valibot";
import { EventQuery, EventType, type LoggedEvent } from "../../../../schemas/audit.ts";
import { ProofQuery } from "../../../../schemas/logs.ts";
import { Span, type Summary } from "../../../../schemas/oversight.ts";
import { Outcome } from "../../../../schemas/vocabulary.ts";
import { readEvent } from "../../../core/audit/stored.ts";
import { counted } from "../../../core/counted.ts";
import { expectFormat } from "../../http/input.ts";
import { Card, Empty, Facts, Input, More, Rows, Select, toneOf } from "../parts/blocks.tsx";
import { Code, Codes, Resources, shortId, TextIn, Time } from "../parts/text.tsx";
import { Value } from "../parts/value.tsx";
import { assetOf, field, get, type Visit } from "../visit.ts";

const SPANS = { "2h": "2 hours", "24h": "24 hours", "7d": "7 days" };
const FILTERS = ["subject", "tool", "session", "type"] as const;
const PAGE_ITEMS = "30";

export const activityPages = [
  get("/activity", ["auditor"], async (visit) => {
    const { api, href } = visit;
    const asked = field(visit, "span");
    const span = v.is(Span, asked) ? asked : "24h";
    const filters = Object.fromEntries(FILTERS.map((name) => [name, field(visit, name)]));
    const search = { ...filters, cursor: field(visit, "cursor"), order: "desc", limit: PAGE_ITEMS };
    const query = expectFormat(EventQuery, search, "The search");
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
          <Card title="Rules that decided most">
            <Ranking rules={rules} href={href} />
          </Card>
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

  get("/events/:id", ["auditor"], async ({ api, href, id, can }) => {
    const [asked, index] = id.split("-");
    const [proof, { key }] = await Promise.all([
      api.getProof(expectFormat(ProofQuery, { log: asked, index }, "The address")),
      api.getAuditKey(),
    ]);
    if (!proof.event) throw new TypeError("An inclusion proof has its event.");
    const { type, time, log, session, resources, challenge_id: challenge, grant_ids } = readEvent(proof.event).event;
    const shownAbove = ["type", "time", session && "session", resources && "resources"];
    const rest = Object.fromEntries(Object.entries(proof.event).filter(([name]) => !shownAbove.includes(name)));
    const link = (page: string, to: string) => <a href={href(`/${page}/${to}`)}>{shortId(to)}</a>;

    const body = (
      <div class="stack">
        <h1>{type}</h1>
        <section class="card stack">
          <Facts
            of={{
              When: <Time of={time} />,
              Place: `Entry ${Number(index).toLocaleString("en")} of log ${log}`,
              Session: session && link("sessions", session),
              Challenge: challenge && can("approver") && link("challenges", challenge),
              "Grants that met it together": grant_ids && <Codes of={grant_ids.map(shortId)} />,
            }}
          />
        </section>
        <section class="card stack" data-proof={JSON.stringify(proof)}>
          <div class="spread">
            <h2>Is it in the log?</h2>
            <button type="button" class="primary" id="verify">
              Verify
            </button>
          </div>
          <p id="verdict" role="status">
            Your browser hashes this event, follows its proof to a checkpoint, and checks that checkpoint's signature.
          </p>
          <details>
            <summary>The verifier key</summary>
            <label>
              This one is from the service. Paste the one that you kept to rely on it less.
              <input id="key" value={key} spellcheck={false} />
            </label>
          </details>
          <script type="module" src={assetOf(href, "verify.js")} />
        </section>
        <section class="card stack">
          {resources && <h2>Resources</h2>}
          {resources && <Resources of={resources} />}
          <h2>Fields</h2>
          <Value of={rest} />
        </section>
      </div>
    );
    return { title: type, body, tab: "/activity", isNarrow: true };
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
        <Select visit={visit} name="type" label="Type" of={EventType.options} blank="Any" />
        <button type="submit">Search</button>
      </form>
    </search>
  );
}

const WORDS = { allow: "Allowed", confirm: "Asked", deny: "Denied" };
/** The least height of a bar that counts anything, in hundredths, so that one denial among thousands still shows. */
const SLIVER = 1.2;

/** Stacked bars. The content policy allows no inline style, so their sizes are attributes of SVG. */
function Chart({ steps }: Pick<Summary, "steps">) {
  const totalOf = (outcome: Outcome) => steps.reduce((sum, step) => sum + step[outcome], 0);
  const top = roundUp(Math.max(...steps.map(({ allow, confirm, deny }) => allow + confirm + deny)));
  const said = Outcome.options.map((outcome) => `${WORDS[outcome]}: ${counted(totalOf(outcome), "call")}`).join(". ");

  return (
    <figure class="chart">
      <figcaption>
        {Outcome.options.map((outcome) => (
          <div>
            <span class={`dot ${outcome}`}>{WORDS[outcome]}</span>
            <strong>{totalOf(outcome).toLocaleString("en")}</strong>
          </div>
        ))}
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((mark) => (
          <span>{mark.toLocaleString("en", { notation: "compact" })}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${steps.length} 100`} preserveAspectRatio="none" role="img" aria-label={said}>
        {[0, 50, 100].map((y) => (
          <line x1="0" x2={steps.length} y1={y} y2={y} />
        ))}
        {steps.map((step, at) => (
          <Bar step={step} at={at} top={top} />
        ))}
      </svg>
      <div class="axis">
        <Time of={steps[0]?.start ?? ""} />
        <span>Now</span>
      </div>
    </figure>
  );
}

function Bar({ step, at, top }: { step: Summary["steps"][number]; at: number; top: number }) {
  let y = 100;
  const parts = Outcome.options
    .filter((outcome) => step[outcome] > 0)
    .map((outcome) => {
      const height = Math.max(SLIVER, (100 * step[outcome]) / top);
      y -= height;
      return <rect class={outcome} x={at + 0.14} width="0.72" y={y.toFixed(2)} height={height.toFixed(2)} />;
    });
  const counts = Outcome.options.map((outcome) => `${step[outcome]} ${WORDS[outcome].toLowerCase()}`).join(", ");
  return (
    <g>
      <title>{`From ${step.start.slice(0, 16).replace("T", " ")} UTC: ${counts}`}</title>
      {parts}
    </g>
  );
}

/** A round number with a whole half. */
function roundUp(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, most)));
  return ([2, 4, 6, 8, 10].find((times) => times * unit >= most) ?? 10) * unit;
}

const RESOURCES_SHOWN = 3;

/** One line of the log. Its own page has all of it. */
export function EventRow(props: { event: LoggedEvent; href: Visit["href"]; hidesSubject?: boolean }) {
  const { href, hidesSubject } = props;
  const { event } = readEvent(props.event);
  const { log, index, type, time, subject, tool, action, approver, outcome, resources = [] } = event;
  const why = [
    type === "call.outcome" && outcome,
    approver && `${type === "key.created" ? "for" : "by"} ${approver}`,
    ...(event.labels ?? []),
    ...(event.rules?.length ? event.rules : (event.reasons ?? [])),
  ];
  const values = resources.map(({ kind, value }) => value ?? `an opaque ${kind}`);
  const more = values.splice(RESOURCES_SHOWN).length;
  const tone = toneOf(String(type === "call.outcome" ? outcome : type.split(".")[1]));
  return (
    <li class="event">
      <Time of={time} />
      <a class={`dot ${tone}`} href={href(`/events/${log}-${index}`)}>
        {type}
      </a>
      <span class="about">
        {subject && !hidesSubject && <TextIn tag="strong">{subject}</TextIn>}
        {tool && <Code>{action ? `${tool} ${action}` : tool}</Code>}
        {event.delegation && <span class="muted">sub-agent</span>}
        {values.map((value) => (
          <TextIn tag="span" class="clipped">
            {value}
          </TextIn>
        ))}
        {more > 0 && <span class="muted">and {more} more</span>}
        <TextIn tag="span" class="muted">
          {why.filter(Boolean).join(", ")}
        </TextIn>
      </span>
    </li>
  );
}
