/** A subject's counters, summed afresh from its calls for each question. Amounts are in tenths, so sums are exact. */
import { covers, millisecondsOf } from "./policy.ts";

export const tenths = (amount: number) => BigInt(Math.round(amount * 10));

/** A decision may rest on a tenant-wide total that was read this long before it, while the counter's answer was on its way. */
const READING_AGE_MS = 5000;

/**
 * Answers whether a counter's leaf is met as `call` is decided, or `undefined` if the log cannot tell.
 *
 * @param authorizations Each call's latest, so far.
 * @param trustReports Takes a report of failure at its word, even about a tool that is known to have acted.
 * @param isAlone No other subject adds to a tenant-wide counter.
 */
export function counterTest(
  counters,
  authorizations,
  call,
  time: number,
  { trustReports = false, isAlone = true } = {},
) {
  return ({ id, above, below }): boolean | undefined => {
    const counter = counters.find((each) => each.id === id);
    const amountOf = (each) => {
      const isSameSeries =
        (counter.per !== "session" || each.agent.session === call.agent.session) &&
        (!counter.key || each.arguments.order === call.arguments.order);
      return isSameSeries && covers(counter.tools, each.tool) ? tenths(counter.amount ? each.arguments.amount : 1) : 0n;
    };

    let least = counter.counts === "successes" ? 0n : amountOf(call);
    let most = least;
    for (const earlier of authorizations) {
      if (earlier.call === call) continue;
      const counts = stillCounts(counter, earlier, time, trustReports);
      if (counts === true) least += amountOf(earlier.call);
      const wasRead = counter.per === "tenant" && countedAt(counter, earlier, time - READING_AGE_MS, trustReports);
      if (counts !== false || wasRead) most += amountOf(earlier.call);
    }
    if (counter.per === "tenant" && !isAlone) most = 10n ** 30n;
    const meets = (total) => (above === undefined ? total < tenths(below) : total > tenths(above));
    return meets(least) === meets(most) ? meets(least) : undefined;
  };
}

/** Whether a call that no longer counts may still have at an earlier `time`. */
function countedAt(counter, authorization, time: number, trustReports: boolean): boolean {
  const { outcome } = authorization;
  const isFailedLater = outcome?.status === "failed" && outcome.time >= time;
  const then = isFailedLater ? { ...authorization, outcome: undefined } : authorization;
  return stillCounts(counter, then, time, trustReports) !== false;
}

/** Whether an earlier call is in a counter's total at `time`, or `undefined` if it may be. */
function stillCounts(counter, { call, expiresAt, willBeConsumed, consumedAt, outcome }, time, trustReports) {
  const isInWindow = (since) => {
    const windowMs = counter.window ? millisecondsOf(counter.window) : Infinity;
    if (time < since + windowMs) return true;
    // An amount may count for a thousandth of the window too long.
    return time <= since + windowMs * 1.001 ? undefined : false;
  };
  if (counter.counts === "successes") return outcome?.status === "succeeded" && isInWindow(outcome.time);
  // A reservation that is consumed later must have been held until then.
  if (consumedAt === undefined) return willBeConsumed || (time < expiresAt ? undefined : false);

  const isReleased = counter.release_on_failure && outcome?.status === "failed" && outcome.byExecutorKey;
  return isReleased && (trustReports || !call.acted) ? false : isInWindow(consumedAt);
}
