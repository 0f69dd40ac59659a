/** How events are listed, and the links to what they name. */
import type { Child } from "hono/jsx";
import * as v from "valibot";
import type { KeyHolder } from "../../../../schemas/activity.ts";
import type { LoggedEvent } from "../../../../schemas/audit.ts";
import { KeyID, SignInID } from "../../../../schemas/ids.ts";
import { LIMITS } from "../../../../schemas/limits.ts";
import type { Resource } from "../../../../schemas/resources.ts";
import { placeOfEvent } from "../../../core/audit/calls.ts";
import { readEvent } from "../../../core/audit/stored.ts";
import type { Visit } from "../visit.ts";
import { Rows, toneOf } from "./blocks.tsx";
import { Code, shortId, Text, TextIn, Time } from "./text.tsx";

type Links = Pick<Visit, "href">;

export type Holders = ReadonlyMap<string, KeyHolder>;

/** Whose the keys among these ids are. */
export async function holdersOf({ api }: Visit, ids: readonly (string | undefined)[]): Promise<Holders> {
  const keys = [...new Set(ids)].filter((id) => v.is(KeyID, id) || v.is(SignInID, id)).slice(0, LIMITS.list_items);
  const { items } = keys.length > 0 ? await api.listKeyHolders(keys) : { items: [] };
  return new Map(items.map((holder) => [holder.id, holder]));
}

export function holdersIn(visit: Visit, events: readonly LoggedEvent[]): Promise<Holders> {
  return holdersOf(
    visit,
    events.flatMap(({ key, target }) => [key, target]),
  );
}

const NOUNS: Readonly<Record<string, string>> = { whk: "webhook", sin: "sign-in", idp: "identity provider" };

/** A key by its holder. Two keys may have one name, so its id is given too. */
export function KeyName({ id, holders }: { id: string; holders: Holders }) {
  const holder = holders.get(id);
  if (!holder) return <>{`${NOUNS[id.slice(0, 3)] ?? "key"} ${shortId(id)}`}</>;
  const { name, principal, revoked } = holder;
  const note = `(${revoked ? "revoked " : ""}${shortId(id)})`;
  return (
    <>
      {principal && [<TextIn tag="strong">{principal}</TextIn>, ", "]}
      <TextIn tag={principal ? "span" : "strong"}>{name}</TextIn> <small>{note}</small>
    </>
  );
}

export function commas(parts: readonly Child[]): Child {
  return parts.map((part, at) => [at > 0 && ", ", part]) as Child;
}

/** Rules, each as `release` had it. Without a release they are a tool host's own, which have no page. */
export function Rules({ of, release, href }: Links & { of: readonly string[]; release: number | undefined }) {
  const rules = of.map((id) =>
    release === undefined ? <Text>{id}</Text> : <RuleLink id={id} release={release} href={href} />,
  );
  return <>{commas(rules)}</>;
}

export function Shadows({ of: { shadow, release }, href }: Links & { of: Pick<LoggedEvent, "shadow" | "release"> }) {
  if (!shadow) return null;
  return (
    <span>
      Shadow: <Rules of={shadow} release={release} href={href} />.
    </span>
  );
}

export function RuleLink({ id, release, href }: Links & { id: string; release?: number | undefined }) {
  return (
    <a href={`${href("/policy", { release })}#rule-${encodeURIComponent(id)}`}>
      <Text>{id}</Text>
    </a>
  );
}

export function SessionLink({ id, href }: Links & { id: string }) {
  return <a href={href(`/sessions/${encodeURIComponent(id)}`)}>{shortId(id)}</a>;
}

const RESOURCES_SHOWN = 3;

export function FirstResources({ of: resources = [] }: { of: readonly Resource[] | undefined }) {
  const more = resources.length - RESOURCES_SHOWN;
  return (
    <>
      {resources.slice(0, RESOURCES_SHOWN).map(({ kind, value }) => (
        <span class="clipped">
          <Text reading="words">{value ?? `an opaque ${kind}`}</Text>
        </span>
      ))}
      {more > 0 && <span class="muted">and {more} more</span>}
    </>
  );
}

interface EventsProps extends Links {
  readonly holders: Holders;
  /** They are one call's, so its subject and tool go without saying. */
  readonly isOneCall?: boolean;
}

export function Events({ of: events, empty, ...rest }: EventsProps & { of: readonly LoggedEvent[]; empty?: Child }) {
  return <Rows rows={events.map((event) => <EventRow event={readEvent(event).event} {...rest} />)} empty={empty} />;
}

/** One line of the log. Its own page has all of it. */
function EventRow({ event, href, holders, isOneCall }: EventsProps & { event: LoggedEvent }) {
  const { type, time, subject, tool, action, outcome, rules = [], release } = event;
  const words = [
    type === "call.outcome" && outcome,
    event.would && `would ${event.would}`,
    event.local && (event.disputed ? "ran in its host, disputed" : "local"),
    event.effect,
    event.verified && "verified",
    event.issuer,
    ...(event.roles ?? []),
    ...(event.labels ?? []),
  ];
  const why = [...words, ...(rules.length > 0 ? [] : (event.reasons ?? []))].filter(Boolean).join(", ");
  const tone = toneOf(String(type === "call.outcome" ? outcome : type.split(".")[1]));
  const actor = actorOf(event, holders);
  return (
    <li class="event">
      <Time of={time} />
      <a class={`dot ${tone}`} href={href(`/events/${placeOfEvent(event)}`)}>
        {type}
      </a>
      <span class="about">
        {subject && !isOneCall && <TextIn tag="strong">{subject}</TextIn>}
        {tool && (action || !isOneCall) && <Code>{action ? `${tool} ${action}` : tool}</Code>}
        {event.delegation && <span class="muted">sub-agent</span>}
        <Target event={event} href={href} holders={holders} />
        <FirstResources of={event.resources} />
        {why && (
          <TextIn tag="span" class="muted">
            {why}
          </TextIn>
        )}
        {rules.length > 0 && (
          <span>
            <Rules of={rules} release={release} href={href} />
          </span>
        )}
        <Shadows of={event} href={href} />
        {actor && <span>by {actor}</span>}
      </span>
    </li>
  );
}

/** What an administrative act was done to. */
function Target({ event: { type, target, release }, href, holders }: EventsProps & { event: LoggedEvent }) {
  if (type.startsWith("release.")) return <a href={href("/policy", { release })}>release {release}</a>;
  if (type.startsWith("server.") && target)
    return (
      <span>
        server <TextIn tag="strong">{target}</TextIn>
      </span>
    );
  if (target === undefined || !/^(key|whk|sin|idp)_/.test(target)) return null;
  return (
    <span>
      <KeyName id={target} holders={holders} />
    </span>
  );
}

/** The person who answered, or else the key that acted. Only the root key makes a tenant and its first key. */
export function actorOf({ type, key, approver }: LoggedEvent, holders: Holders): Child {
  // In `key.created`, the approver is the new key's own. In an admin's grant, it is the key again.
  if (approver && approver !== key && type !== "key.created") return <TextIn tag="strong">{approver}</TextIn>;
  if (key) return <KeyName id={key} holders={holders} />;
  return type === "tenant.created" || type === "key.created" ? "the root key" : undefined;
}
