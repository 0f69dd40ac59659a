/** What became of the tools: when a receipt may be handed out again, and that the real client runs a tool once. */
import { decisionsOf, receiptsOf } from "./answers.ts";

/** For how long the service hands a lost receipt to the attempt that consumed its call. */
const REPLAY_MS = 30_000;

export function* checkExecutions(run) {
  const receipts = receiptsOf(run);
  for (const { exchange, call } of receipts) {
    const { askedAt, time } = exchange;
    const isStopped = ({ frozen, revokedKeys }) => frozen || revokedKeys.includes(call.agent.host.id);
    if (endOf(run, call.agent) < askedAt) yield `ended authority: ${call.id} got its receipt after its token had ended`;
    if (run.tenant.statesAt(askedAt, time).every(isStopped)) {
      yield `ended authority: ${call.id} got its receipt during a freeze, or under a revoked key`;
    }
  }

  for (const call of run.calls.values()) {
    if (call.executions > 1) yield `at most once: the tool of ${call.id} ran ${call.executions} times`;
    if (call.executions > 0 && !receipts.some((each) => each.call === call)) {
      yield `at most once: the tool of ${call.id} ran with no receipt`;
    }
    if (call.error === "already_consumed" && couldHaveRun(run, call)) {
      yield `runs once: ${call.id} was consumed by a late copy of its own request, and never ran`;
    }
  }
}

/** When an agent's token ended. */
function endOf({ log }, { session, delegations, since, expiresAt }): number {
  const ends = (event) =>
    (event.type === "session.closed" && event.session === session) ||
    (event.type === "session.renewed" && event.session === session && Date.parse(event.time) > since) ||
    (event.type === "delegation.revoked" && delegations.includes(event.delegation));
  return Math.min(expiresAt, ...log.filter(ends).map(({ time }) => Date.parse(time)));
}

/** Whether a run asked for its consumed call in time, with nothing having happened that could rightly stop it. */
function couldHaveRun(run, call): boolean {
  const { log, tenant } = run;
  const consumed = log.find(({ type, call_id }) => type === "authorization.consumed" && call_id === call.id);
  const refusals = decisionsOf(run).filter(
    (each) => each.call === call && each.decision.reasons.some(({ code }) => code === "already_consumed"),
  );
  if (!consumed || refusals.length === 0) return false;

  // Which refusal the client heard is not known, so the last must be wrong too.
  const [consumedAt, refusedAt] = [Date.parse(consumed.time), refusals.at(-1).exchange.time];
  const isDuring = ({ time }) => Date.parse(time) >= consumedAt && Date.parse(time) <= refusedAt;
  const isGrant = (event) => event.type.startsWith("standing_grant.") && event.subject === call.agent.subject;
  return (
    refusedAt < Math.min(consumedAt + REPLAY_MS, endOf(run, call.agent)) &&
    tenant.statesAt(consumedAt, refusedAt).length === 1 &&
    !log.some((event) => isGrant(event) && isDuring(event))
  );
}
