/** Tenant-wide counters, summed from the calls that the log shows consumed by all subjects together. */
import { callOf } from "./edits.ts";
import { covers, millisecondsOf } from "./policy.ts";
import { tenths } from "./totals.ts";

export function* checkTenantTotals(run) {
  const spent = consumedCalls(run);
  for (const counter of run.terms.policies[0].counters.filter(({ per }) => per === "tenant")) {
    const counted = spent.filter(({ call }) => covers(counter.tools, call.tool) && !call.malformed);
    yield* checkCaps(counter, counted);
    yield* checkFinalTotal(counter, counted, run);
  }
}

function consumedCalls({ log, calls, tenant }) {
  const find = (type, id) => log.find((event) => event.type === type && event.authorization_id === id);
  return log
    .filter(({ type }) => type === "authorization.consumed")
    .flatMap(({ authorization_id: id, call_id, commitment, time }) => {
      const [issued, outcome] = [find("authorization.issued", id), find("call.outcome", id)];
      const decision = log.find(
        ({ type, decision_id }) => type === "call.allow" && decision_id === issued?.decision_id,
      );
      const policy = decision && tenant.policyOf(decision.release);
      const failedAt = outcome?.outcome === "failed" && outcome.key ? Date.parse(outcome.time) : Infinity;
      const times = { issuedAt: Date.parse(issued?.time), consumedAt: Date.parse(time), failedAt };
      return policy ? { call: callOf({ calls, log }, { call_id, commitment }), policy, ...times } : [];
    });
}

const amountOf = ({ amount }, { call }) => tenths(amount ? call.arguments.amount : 1);
const sumOf = (counter, calls) => calls.reduce((sum, each) => sum + amountOf(counter, each), 0n);

/** Of the calls that one rule caps, whichever reserved last saw all the others. So together they fit. */
function* checkCaps(counter, counted) {
  const windowMs = counter.window ? millisecondsOf(counter.window) : Infinity;
  const endOf = ({ consumedAt, failedAt }) =>
    Math.min(consumedAt + windowMs, counter.release_on_failure ? failedAt : Infinity);

  for (const { call, policy, issuedAt } of counted) {
    for (const { id, effect, shadow, tools, when } of policy.rules) {
      const isCapped = ({ tool }) => covers(tools, tool) && !covers(policy.observe ?? [], tool);
      if (effect !== "deny" || shadow || when?.counter?.id !== counter.id || !when.counter.above || !isCapped(call))
        continue;
      const together = counted.filter(
        (each) =>
          each.policy === policy &&
          isCapped(each.call) &&
          (!counter.key || each.call.arguments.order === call.arguments.order) &&
          each.issuedAt <= issuedAt &&
          issuedAt < endOf(each),
      );
      if (sumOf(counter, together) > tenths(when.counter.above))
        yield `budget: with ${call.id}, the subjects together passed the cap of ${id}`;
    }
  }
}

/** Once all is quiet, a counter holds what was spent: nothing is lost, and no reservation is left behind. */
function* checkFinalTotal(counter, counted, { usage, calls }) {
  const total = usage?.find((each) => each.counter === counter.id)?.total;
  // What an observed call that fails its schema adds is not modelled, and a double cannot hold the largest sums.
  if (total === undefined || counter.window || total > 1e12 || [...calls.values()].some(({ malformed }) => malformed))
    return;
  const kept = counted.filter(({ failedAt }) => !counter.release_on_failure || failedAt === Infinity);
  if (tenths(total) !== sumOf(counter, kept))
    yield `budget: ${counter.id} ends at ${total}, and the calls add up to ${Number(sumOf(counter, kept)) / 10}`;
}
