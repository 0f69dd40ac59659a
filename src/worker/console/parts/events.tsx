import type { LoggedEvent } from "../../../../schemas/audit.ts";
import { readEvent } from "../../../core/audit/stored.ts";
import type { Visit } from "../visit.ts";
import { toneOf } from "./blocks.tsx";
import { Code, Text, Time } from "./text.tsx";

const RESOURCES_SHOWN = 3;

/** One line of the log. Its own page has all of it. */
export function EventRow({
  event: stored,
  href,
  hidesSubject,
}: {
  event: LoggedEvent;
  href: Visit["href"];
  hidesSubject?: boolean;
}) {
  const { event } = readEvent(stored);
  const { log, index, type, time, subject, tool, action, approver, outcome, resources = [] } = event;
  const why = [
    type === "call.outcome" && outcome,
    approver && `${type === "key.created" ? "for" : "by"} ${approver}`,
    ...(event.labels ?? []),
    ...(event.rules?.length ? event.rules : (event.reasons ?? [])),
  ];
  const values = resources.map(({ kind, value }) => value ?? `an opaque ${kind}`);
  const more = values.splice(RESOURCES_SHOWN).length;
  return (
    <li class="event">
      <Time of={time} />
      <a
        class={`dot ${toneOf(type === "call.outcome" ? String(outcome) : String(type.split(".")[1]))}`}
        href={href(`/events/${log}-${index}`)}
      >
        {type}
      </a>
      <span class="about">
        {subject && !hidesSubject && (
          <strong>
            <Text>{subject}</Text>
          </strong>
        )}
        {tool && <Code>{action ? `${tool} ${action}` : tool}</Code>}
        {event.delegation && <span class="muted">sub-agent</span>}
        {values.map((value) => (
          <span class="clipped">
            <Text>{value}</Text>
          </span>
        ))}
        {more > 0 && <span class="muted">and {more} more</span>}
        <span class="muted">
          <Text>{why.filter(Boolean).join(", ")}</Text>
        </span>
      </span>
    </li>
  );
}
