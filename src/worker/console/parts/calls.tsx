/** What is said of a call that the log holds: in a row of a list, and on its own page. */
import type { Child } from "hono/jsx";
import type { CallQuery, CallStatus, LoggedCall, LoggedDecision } from "../../../../schemas/activity.ts";
import type { Visit } from "../visit.ts";
import { Rows } from "./blocks.tsx";
import { OUTCOME_WORDS, WOULD_WORDS } from "./chart.tsx";
import { commas, FirstResources, type Holders, holdersOf, KeyName, Rules, SessionLink, Shadows } from "./events.tsx";
import { Code, TextIn, Time } from "./text.tsx";

interface CallProps extends Pick<Visit, "href"> {
  readonly call: LoggedCall;
  readonly holders: Holders;
}

const ENDS: Readonly<Record<CallStatus, readonly [words: string, tone: string]>> = {
  denied: ["Denied", "deny"],
  pending: ["Waiting", "confirm"],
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

/** The reasons that say no more than "by this rule". */
const BY_RULE = ["allowed_by_rule", "denied_by_rule", "confirmation_required", "quorum_not_met"];

/** `grant` says whose grant decided. The rules are then those that it met, and did not themselves allow the call. */
function Decision({ of: decision, grant, href }: Pick<Visit, "href"> & { of: LoggedDecision; grant?: Child }) {
  const { outcome, would, local, disputed, release, rules = [], reasons = [] } = decision;
  const said = would ? `Observed. ${WOULD_WORDS[would]}` : OUTCOME_WORDS[outcome];
  const place = disputed ? "Ran in its host, which should have asked first. " : local ? "Decided in its host. " : "";
  const [verb, hasRules] = [place + said, rules.length > 0];
  const named = <Rules of={rules} release={release} href={href} />;
  const say = (...parts: Child[]) => <span>{parts as Child}.</span>;
  if (grant) return say(verb, " by ", grant, hasRules && [", which met ", named]);
  const notable = reasons.filter((code) => !hasRules || !BY_RULE.includes(code));
  if (notable.length === 0) return say(verb, hasRules && [" by ", named]);
  return say(`${verb}: ${notable.join(", ").replaceAll("_", " ")}`, hasRules && [" (", named, ")"]);
}

/** The verdict, its reasons and the people behind it, in the order in which they came. */
export function Verdict({ call, holders, href, withShadow }: CallProps & { withShadow?: boolean }) {
  const { asked, decision, answers, grants } = call;
  const who = (verdict: string, words: string) => {
    const people = answers.filter((answer) => (answer.edited ? "edit" : answer.verdict) === verdict);
    const names = people.map(({ approver }) => <TextIn tag="strong">{approver}</TextIn>);
    return names.length > 0 && <span>{[`${words} by `, commas(names), "."] as Child}</span>;
  };
  const makers = [...new Set(grants.flatMap(({ by }) => by ?? []))].map((by) =>
    holders.has(by) ? <KeyName id={by} holders={holders} /> : <TextIn tag="strong">{by}</TextIn>,
  );
  const grant = grants.length > 0 && [
    grants.length > 1 ? "grants" : "a grant",
    makers.length > 0 && [" from ", commas(makers)],
  ];
  const isAnswer =
    answers.length > 0 && decision.reasons?.some((code) => code === "approved" || code === "rejected_by_approver");
  return (
    <span class="about">
      {asked && <Decision of={asked} href={href} />}
      {who("edit", "Edited")}
      {who("approve", "Approved")}
      {who("reject", "Rejected")}
      {decision.outcome !== "confirm" && (grant || !isAnswer) && <Decision of={decision} grant={grant} href={href} />}
      {withShadow && <Shadows of={decision} href={href} />}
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
        <div class="why">
          <Verdict call={call} holders={holders} href={href} withShadow />
          <small>{session && <SessionLink id={session} href={href} />}</small>
        </div>
      </div>
    </li>
  );
}
