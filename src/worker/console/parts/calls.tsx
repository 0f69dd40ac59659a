/** What is said of a call that the log holds: in a row of a list, and on its own page. */
import type { Child } from "hono/jsx";
import type { CallQuery, CallStatus, LoggedCall, LoggedDecision } from "../../../../schemas/activity.ts";
import type { Visit } from "../visit.ts";
import { Rows } from "./blocks.tsx";
import { OUTCOME_WORDS } from "./chart.tsx";
import { commas, FirstResources, type Holders, holdersOf, KeyName, Rules, SessionLink } from "./events.tsx";
import { Code, TextIn, Time } from "./text.tsx";

interface CallProps extends Pick<Visit, "href"> {
  readonly call: LoggedCall;
  readonly holders: Holders;
}

const ENDS: Readonly<Record<CallStatus, readonly [words: string, tone: string]>> = {
  denied: ["Denied", "deny"],
  pending: ["Waiting for an answer", "confirm"],
  approved: ["Approved, not run", "plain"],
  rejected: ["Rejected", "deny"],
  expired: ["Expired, not run", "plain"],
  cancelled: ["Cancelled", "plain"],
  authorized: ["Allowed, not run", "plain"],
  consumed: ["Started, no outcome", "plain"],
  succeeded: ["Succeeded", "allow"],
  failed: ["Failed", "deny"],
};

export function endOf({ status, partial }: LoggedCall): readonly [words: string, tone: string] {
  return partial && status !== "succeeded" && status !== "failed" ? ["End not found", "plain"] : ENDS[status];
}

/** The reasons that a rule, an answer or a grant beside them already gives. */
const SAID_OTHERWISE = [
  "allowed_by_rule",
  "denied_by_rule",
  "confirmation_required",
  "quorum_not_met",
  "approved",
  "allowed_by_grant",
  "denied_by_grant",
];

function Decision({ of: decision, href }: Pick<Visit, "href"> & { of: LoggedDecision }) {
  const { outcome, release, rules = [], reasons = [] } = decision;
  const rest = reasons.filter((code) => rules.length === 0 || !SAID_OTHERWISE.includes(code));
  return (
    <span>
      {OUTCOME_WORDS[outcome]}
      {rules.length > 0 && [" by ", <Rules of={rules} release={release} href={href} />]}
      {rest.length > 0 && `: ${rest.join(", ").replaceAll("_", " ")}`}.
    </span>
  );
}

/** The verdict, its reasons and the people behind it, in the order in which they came. */
export function Verdict({ call, holders, href }: CallProps) {
  const { asked, decision, answers, grants } = call;
  const who = (verdict: string, words: string) => {
    const people = answers.filter((answer) => answer.verdict === verdict);
    const names = people.map(({ approver }) => <TextIn tag="strong">{approver}</TextIn>);
    return names.length > 0 && <span>{[`${words} by `, commas(names), "."] as Child}</span>;
  };
  const makers = [...new Set(grants.flatMap(({ by }) => by ?? []))].map((by) =>
    holders.has(by) ? <KeyName id={by} holders={holders} /> : <TextIn tag="strong">{by}</TextIn>,
  );
  const isRejection = call.status === "rejected" && decision.reasons?.includes("rejected_by_approver");
  return (
    <span class="about">
      {asked && <Decision of={asked} href={href} />}
      {who("approve", "Approved")}
      {who("reject", "Rejected")}
      {decision.outcome !== "confirm" && !isRejection && <Decision of={decision} href={href} />}
      {grants.length > 0 && (
        <span>
          Under {grants.length > 1 ? "grants" : "a grant"}
          {makers.length > 0 && [" from ", commas(makers)]}.
        </span>
      )}
    </span>
  );
}

/** A page of calls, with the holders of the keys that it names. */
export async function findCalls(visit: Visit, query: CallQuery) {
  const { items: calls, cursor } = await visit.api.listCalls(query);
  const makers = calls.flatMap(({ grants }) => grants.map(({ by }) => by));
  return { calls, cursor, holders: await holdersOf(visit, makers) };
}

export function Calls({
  calls,
  holders,
  href,
  empty,
}: Omit<CallProps, "call"> & { calls: LoggedCall[]; empty: Child }) {
  return <Rows rows={calls.map((call) => <CallRow call={call} holders={holders} href={href} />)} empty={empty} />;
}

function CallRow({ call, holders, href }: CallProps) {
  const { id, time, subject, session, delegation, tool, resources } = call;
  const [end, tone] = endOf(call);
  return (
    <li class="event">
      <Time of={time} />
      <a class={`dot ${tone}`} href={href(`/calls/${id}`)}>
        {end}
      </a>
      <div class="about">
        {subject && <TextIn tag="strong">{subject}</TextIn>}
        {delegation && <span class="muted">sub-agent</span>}
        {tool ? <Code>{tool}</Code> : <span class="muted">an unknown tool</span>}
        <FirstResources of={resources} />
        <small class="session">{session && <SessionLink id={session} href={href} />}</small>
        <div class="why">
          <Verdict call={call} holders={holders} href={href} />
        </div>
      </div>
    </li>
  );
}
