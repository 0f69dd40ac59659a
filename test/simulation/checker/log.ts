/** The log is whole, and holds what the service said that it did. */
import { createHash } from "node:crypto";
import { decisionsOf, receiptsOf } from "./answers.ts";

export function* checkLog(run) {
  yield* checkChains(run);
  yield* checkArrival(run);
  yield* checkTransitions(run);
  yield* checkRetries(run);
  yield* checkDecisionsOnce(run);
}

/** Each chain's events by their numbers, which is the order in which its object made them. */
export function chainsOf(log) {
  const chains = new Map(log.map(({ chain }) => [chain, []]));
  for (const event of log) chains.get(event.chain).push(event);
  return [...chains.values()].map((events) => events.sort((a, b) => a.seq - b.seq));
}

/** Events hold only ASCII and small integers, so sorting the keys makes them canonical. */
function hashOf({ log: _log, index: _index, hash: _hash, ...event }) {
  const sorted = (value) => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(sorted);
    const keys = Object.keys(value).sort();
    return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
  };
  return createHash("sha256")
    .update(JSON.stringify(sorted(event)))
    .digest("base64url");
}

export function* checkChains({ log }) {
  for (const events of chainsOf(log)) {
    for (const [place, event] of events.entries()) {
      const before = events[place - 1] ?? { seq: 0, hash: null };
      const name = `event ${event.seq} of ${event.chain}`;
      if (event.seq === before.seq) yield `logged once: ${name} is there twice`;
      else if (event.seq !== before.seq + 1 || event.prev !== before.hash) yield `whole chains: ${name} follows a gap`;
      if (event.hash !== hashOf(event)) yield `whole chains: ${name} has the wrong hash`;
      if (event.type.startsWith("chain.")) yield `whole chains: ${name} is ${event.type}, and nothing was restored`;
    }
  }
}

export function* checkArrival({ log, settled, terms }) {
  const arrived = new Set(settled.log.map(({ hash }) => hash));
  for (const { hash, time, chain, seq } of log) {
    // An event of the last few seconds, or of the audit delay, may still have been on its way.
    if (!arrived.delete(hash) && Date.parse(time) < settled.at - 10_000 - terms.auditDelayMs) {
      yield `arrival: event ${seq} of ${chain} was stuck after the faults had stopped`;
    }
  }
  if (arrived.size > 0) yield `arrival: ${arrived.size} events left the log`;
}

/** The event that a step's success stands for. */
const TRANSITIONS = {
  openSession: ({ body }) => ({ type: "session.opened", session: body.id }),
  renewIntent: ({ session }) => ({ type: "session.renewed", session }),
  closeSession: ({ session, body }) => body.status === "closed" && { type: "session.closed", session },
  delegate: ({ body }) => ({ type: "delegation.created", delegation: body.id }),
  revokeDelegation: (exchange, log) =>
    !endedByRenewal(exchange, log) && { type: "delegation.revoked", delegation: exchange.delegation },
  grant: ({ body }) => ({ type: "standing_grant.created", grant_id: body.id }),
  revokeGrant: ({ body }) => ({ type: "standing_grant.revoked", grant_id: body.id }),
  report: ({ body }) => ({ type: "call.outcome", receipt_id: body.receipt, outcome: body.status }),
  respond: ({ body }) => body.status !== "pending" && endOf(body),
  edit: ({ body }) => endOf(body),
  cancel: ({ body }) => endOf(body),
  freeze: ({ sent }) => ({ type: sent.frozen ? "tenant.frozen" : "tenant.unfrozen" }),
  release: ({ body }) => ({ release: body.release, subject: undefined }),
  revokeKey: ({ body }) => ({ type: "key.revoked", target: body.id }),
  rotate: () => ({ type: "key.rotated" }),
};

const endOf = ({ id, status }) => ({ type: `challenge.${status}`, challenge_id: id });

/** A renewal's event stands for the end of the session's delegations, so revoking one afterwards changes nothing. */
function endedByRenewal({ delegation, time }, log): boolean {
  const { session, seq } = log.find((event) => event.delegation === delegation) ?? {};
  const renewals = log.filter((event) => event.type === "session.renewed" && event.session === session);
  return renewals.some((event) => event.seq > seq && Date.parse(event.time) <= time);
}

function* checkTransitions(run) {
  const find = (wanted) => {
    const fields = Object.entries(wanted);
    return run.log.find((event) => fields.every(([field, value]) => event[field] === value));
  };
  function* expectEvent(wanted) {
    if (wanted && !find(wanted)) yield `arrival: the log has no ${JSON.stringify(wanted)}`;
  }

  for (const exchange of run.successes) {
    const wanted = TRANSITIONS[exchange.step]?.(exchange, run.log);
    yield* expectEvent(wanted);
    for (const { receipt, status } of exchange.body.outcomes ?? [])
      yield* expectEvent(status && { type: "call.outcome", receipt_id: receipt, outcome: status });
    // The model lets a tenant's change take one lease from its event. No answer may promise it sooner.
    const event = wanted && exchange.body.effective_at && find(wanted);
    if (
      event &&
      !event.subject &&
      Date.parse(exchange.body.effective_at) < Date.parse(event.time) + run.terms.leaseMs
    ) {
      yield `ended authority: ${exchange.route} gave too early an effective_at`;
    }
  }
  for (const { call, decision } of decisionsOf(run)) {
    const { outcome, decision_id, authorization, challenge, reasons } = decision;
    // What a token that has ended asks for is recorded only up to a rate, and only while its session is remembered.
    if (reasons.some(({ code }) => code === "session_ended")) continue;
    yield* expectEvent({ type: `call.${outcome}`, decision_id, call_id: call.id });
    yield* expectEvent(authorization && { type: "authorization.issued", authorization_id: authorization.id });
    yield* expectEvent(challenge && { type: "challenge.opened", challenge_id: challenge.id });
  }
  for (const { call, receipt } of receiptsOf(run)) {
    const { audit, authorization_id } = receipt;
    yield* expectEvent({ type: "authorization.consumed", ...audit, authorization_id, call_id: call.id });
  }
}

/** A retry that is handed the authorization of an earlier try is a decision too. */
function* checkRetries(run) {
  const unmatched = run.log.filter(({ type }) => type === "call.allow").map(({ call_id }) => call_id);
  for (const { call, decision } of decisionsOf(run)) {
    if (!decision.authorization) continue;
    if (unmatched.includes(call.id)) unmatched.splice(unmatched.indexOf(call.id), 1);
    else yield `silent retry: ${call.id} was allowed more often than the log says`;
  }
}

/** A message that the network repeats is heard twice, and is rightly recorded twice. No other decision is. */
function* checkDecisionsOnce({ log, answers }) {
  const repeated = new Set(
    answers.flatMap(({ repeats, calls = [] }) => (repeats > 0 ? calls.map(({ id }) => id) : [])),
  );
  const decided = new Set();
  for (const { type, decision_id, call_id } of log) {
    if (!type.startsWith("call.") || !decision_id || repeated.has(call_id)) continue;
    if (decided.has(decision_id)) yield `logged once: ${decision_id} is there twice`;
    decided.add(decision_id);
  }
}
