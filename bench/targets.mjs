// The requests that the load generator sends to the floor and to Countersign.
import { allowedCall, INTENT, payer } from "./policy.mjs";

export const SUBJECTS = 64;

/** A ledger first drains 2 s after an event. A warm-up that outlasts this puts the drain into the measured time. */
export const DRAIN_WARM_UP_SECONDS = 3.2;
/** A busy ledger drains every 5 s. After this long its last events are gone, and cannot slow what is measured next. */
export const DRAIN_SETTLE_SECONDS = 5.5;

let sent = 0;

export const nextCall = () => allowedCall(sent++);

export function inTurn(items) {
  let turn = 0;
  return () => items[turn++ % items.length];
}

export const subjectIds = (label, length = SUBJECTS) => Array.from({ length }, (_, n) => `${label}-${n}`);

/** The answer, if it holds a receipt for each of its calls. */
export function withReceipts(answer, calls = 1) {
  if (answer.split('"receipt":').length - 1 === calls) return answer;
  throw new Error(`A call got no receipt: ${answer.slice(0, 500)}`);
}

export function floorTarget({ url }) {
  const next = inTurn(subjectIds("floor"));
  const exchange = async (socket) => {
    withReceipts(await socket.send({ path: "/", body: JSON.stringify({ subject: next(), ...nextCall() }) }));
    return 1;
  };
  return { url, exchange };
}

export function openSessions({ host }, ids) {
  const open = (id) => host.openSession({ subject: payer(id).subject, intent: INTENT, calls_per_minute: 1_000_000 });
  return Promise.all(ids.map(open));
}

/**
 * Authorize with consume, as a host sends it: with its key, the session's token, a call id and an idempotency key. It
 * takes the sessions in turn. With `outcomes`, each call is followed by the report of its success.
 */
export function countersignTarget({ url, key }, sessions, { batch, outcomes = false } = {}) {
  const next = inTurn(sessions.map(({ token }) => token));
  const path = batch ? "/v1/authorize/batch" : "/v1/authorize";
  const exchange = async (socket) => {
    const calls = batch ? { calls: Array.from({ length: batch }, nextCall) } : nextCall();
    const body = JSON.stringify({ session_token: next(), ...calls });
    const answer = withReceipts(await socket.send({ path, key, attempt: `attempt_${sent}`, body }), batch);
    if (outcomes) {
      const decided = JSON.parse(answer);
      for (const { receipt } of decided.decisions ?? [decided]) await reportSuccess(socket, key, receipt);
    }
    return batch ?? 1;
  };
  return { url, exchange };
}

async function reportSuccess(socket, key, { id }) {
  const body = JSON.stringify({ receipt: id, status: "succeeded" });
  withReceipts(await socket.send({ path: "/v1/outcomes", key, body }));
}
