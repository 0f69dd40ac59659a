/** A restore undoes what was spent and loses what was written, so a run that has one is held to less. */
import { decisionsOf, receiptsOf } from "./answers.ts";
import { checkArrival } from "./log.ts";

export function* checkRestore(run) {
  yield* checkForks(run);
  yield* checkArrival(run);
  yield* checkLaterEvents(run);
}

/** In the log's own order, an event follows the last of its chain, or else a note of the fork. */
function* checkForks({ log }) {
  const [hashes, tails, noted] = [new Set(), new Map(), new Set()];
  for (const { type, chain, seq, prev, hash, target } of log) {
    if (hashes.has(hash)) yield `logged once: event ${seq} of ${chain} is there twice`;
    const forks = prev !== (tails.get(chain) ?? null);
    if (forks !== noted.delete(chain)) yield `whole chains: the log is wrong about a fork at event ${seq} of ${chain}`;
    hashes.add(hash);
    tails.set(chain, hash);

    if (type !== "chain.forked") continue;
    noted.add(target);
    if (!log.some((event) => event.type === "chain.started" && event.target === target)) {
      yield `whole chains: ${target} forked, and no new chain took its place`;
    }
  }
}

/** Only what is sure to be new: an answer that allows, or that ends something, may repeat one from before. */
function* checkLaterEvents({ successes, log, restoredAt }) {
  const later = { successes: successes.filter(({ askedAt }) => askedAt > restoredAt) };
  const made = later.successes.filter(({ step }) => ["openSession", "delegate", "grant"].includes(step));
  const refusals = decisionsOf(later).filter(
    ({ decision }) => decision.outcome !== "allow" && !decision.reasons.some(({ code }) => code === "session_ended"),
  );
  const consumed = receiptsOf(later).filter(({ receipt }) => Date.parse(receipt.consumed_at) > restoredAt);

  const logged = new Set(log.flatMap(Object.values));
  for (const id of [
    ...made.map(({ body }) => body.id),
    ...refusals.map(({ decision }) => decision.decision_id),
    ...consumed.map(({ receipt }) => receipt.audit.hash),
  ]) {
    if (!logged.has(id)) yield `arrival: ${id} came after the restore, and is not in the log`;
  }
}
