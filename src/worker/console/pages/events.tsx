/** The log itself: all of its events, the administrative ones alone, and each with its proof. */
import type { Child } from "hono/jsx";
import * as v from "valibot";
import { EventPlace } from "../../../../schemas/activity.ts";
import { type EventQuery, EventType } from "../../../../schemas/audit.ts";
import { DEFAULTS } from "../../../../schemas/limits.ts";
import type { Proof } from "../../../../schemas/logs.ts";
import { outcomeOf } from "../../../core/audit/calls.ts";
import { readEvent } from "../../../core/audit/stored.ts";
import { Empty, Facts, Input, Select, titled } from "../parts/blocks.tsx";
import { actorOf, Events, holdersIn, Rules, SessionLink } from "../parts/events.tsx";
import {
  Days,
  Older,
  RuleFilters,
  readChoice,
  readDays,
  readFilters,
  readName,
  SearchForm,
  search,
} from "../parts/search.tsx";
import { Codes, Resources, shortId, Time } from "../parts/text.tsx";
import { Value } from "../parts/value.tsx";
import { assetOf, get, unlessMissing, type View, type Visit } from "../visit.ts";

export const eventPages = [
  get("/events", ["auditor"], (visit) =>
    listing(visit, {
      title: "Events",
      path: "/events",
      fields: [
        <Input visit={visit} name="subject" label="Subject" />,
        <Input visit={visit} name="tool" label="Tool" />,
        <Input visit={visit} name="session" label="Session" />,
        <Select visit={visit} name="type" label="Type" of={EventType.options} blank="Any" />,
        <RuleFilters visit={visit} />,
        <Input visit={visit} name="approver" label="Approver" />,
        <Input visit={visit} name="key" label="Key id" />,
      ],
      read: async () => ({
        type: readChoice(visit, "type", "Type", EventType.options),
        approver: readName(visit, "approver", "Approver"),
        key: readName(visit, "key", "Key id"),
        ...(await readFilters(visit)),
      }),
    }),
  ),

  get("/changes", ["auditor"], (visit) =>
    listing(visit, {
      title: "Changes",
      path: "/changes",
      read: async () => ({ category: "administration", ...readDays(visit) }),
    }),
  ),

  get("/events/:id", ["auditor"], async (visit) => {
    const { api, href, id, can } = visit;
    const [log, index] = id.split("-");
    const [proof, { key }] = await Promise.all([
      v.is(EventPlace, id) ? unlessMissing(api.getProof({ log, index: Number(index) })) : undefined,
      api.getAuditKey(),
    ]);
    if (proof?.dropped) {
      const why = <Empty title="Only its hash is left">The retention or an erasure has dropped what it said.</Empty>;
      return { ...titled("Dropped event", why), tab: "/events", isNarrow: true };
    }
    if (!proof?.event) return notInLog(visit, "event", "/events");
    const { event } = readEvent(proof.event);
    const { type, time, session, resources, release, rules = [], shadow, challenge_id: challenge, grant_ids } = event;
    const shownAbove = ["type", "time", session && "session", resources && "resources"];
    const rest = Object.fromEntries(Object.entries(proof.event).filter(([name]) => !shownAbove.includes(name)));

    const facts = {
      When: <Time of={time} />,
      By: actorOf(event, await holdersIn(visit, [event])),
      Place: `Entry ${event.index.toLocaleString("en")} of log ${event.log}`,
      Call: outcomeOf(event) && <a href={href(`/calls/${id}`)}>All of its events</a>,
      Rules: rules.length > 0 && <Rules of={rules} release={release} href={href} />,
      "Shadow rules": shadow && <Rules of={shadow} release={release} href={href} />,
      Session: session && <SessionLink id={session} href={href} />,
      Challenge: challenge && can("approver") && <a href={href(`/challenges/${challenge}`)}>{shortId(challenge)}</a>,
      "Grants that met it together": grant_ids && <Codes of={grant_ids.map(shortId)} />,
    };
    const view = titled(
      type,
      <section class="card stack">
        <Facts of={facts} />
      </section>,
      <Verifier proof={proof} verifierKey={key} href={href} />,
      <section class="card stack">
        {resources && <h2>Resources</h2>}
        {resources && <Resources of={resources} />}
        <h2>Fields</h2>
        <Value of={rest} />
      </section>,
    );
    return { ...view, tab: "/events", isNarrow: true };
  }),
];

interface Listing {
  readonly title: string;
  readonly path: string;
  /** The fields of its search form, other than the days. */
  readonly fields?: Child;
  read(): Promise<EventQuery>;
}

async function listing(visit: Visit, { title, path, fields, read }: Listing): Promise<View> {
  const { found, fault, status } = await search(visit, async (cursor) => {
    const query = { ...(await read()), cursor, order: "desc", limit: DEFAULTS.activity_items } as const;
    const page = await visit.api.listEvents(query);
    return { ...page, holders: await holdersIn(visit, page.items) };
  });
  const empty = (
    <Empty title={found?.cursor ? "Nothing found so far" : "No event matches"}>
      {fields && "Names must be exact. "}An event can take 30 seconds to arrive.
    </Empty>
  );
  const view = titled(
    title,
    <SearchForm action={visit.href(path)} fault={fault}>
      {fields}
      <Days visit={visit} />
    </SearchForm>,
    found && <Events of={found.items} holders={found.holders} href={visit.href} empty={empty} />,
    <Older visit={visit} path={path} cursor={found?.cursor} />,
  );
  return { ...view, status };
}

export function notInLog({ href }: Visit, what: "call" | "event", tab: string): View {
  const view = titled(
    `No such ${what}`,
    <p class="card">
      The log has no {what} at this address. Check the link, or <a href={href(tab)}>search the {what}s</a>.
    </p>,
  );
  return { ...view, tab, status: 404 };
}

function Verifier({ proof, verifierKey, href }: Pick<Visit, "href"> & { proof: Proof; verifierKey: string }) {
  return (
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
          <input id="key" value={verifierKey} spellcheck={false} autocomplete="off" />
        </label>
      </details>
      <script type="module" src={assetOf(href, "verify.js")} />
    </section>
  );
}
