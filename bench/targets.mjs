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
 * takes the sessions in turn. With `outcomes`, each call is followed by the report of its success. With `"carried"`, that
 * rides on the session's next request, as the client's does in a session that goes on.
 */
export function countersignTarget({ url, key }, sessions, { batch, outcomes = false } = {}) {
  const next = inTurn(sessions.map(({ token }) => ({ token, unreported: [] })));
  const path = batch ? "/v1/authorize/batch" : "/v1/authorize";
  const exchange = async (socket) => {
    const { token, unreported } = next();
    const carried = unreported.splice(0);
    const calls = batch ? { calls: Array.from({ length: batch }, nextCall) } : nextCall();
    const body = JSON.stringify({ outcomes: carried.length > 0 ? carried : undefined, session_token: token, ...calls });
    const answer = await socket.send({ path, key, attempt: `attempt_${sent}`, body });
    withReceipts(answer, (batch ?? 1) + carried.length);
    if (outcomes === "carried") unreported.push(...successesAfter(answer, carried));
    else if (outcomes) for (const report of successesAfter(answer, carried)) await send(socket, key, report);
    return batch ?? 1;
  };
  return { url, exchange };
}

async function send(socket, key, report) {
  withReceipts(await socket.send({ path: "/v1/outcomes", key, body: JSON.stringify(report) }));
}

/** The reports for an answer's calls. It throws unless those that its request `carried` were recorded. */
function successesAfter(answer, carried) {
  const { outcomes = [], ...decided } = JSON.parse(answer);
  if (outcomes.filter(({ status }) => status === "succeeded").length !== carried.length)
    throw new Error(`An outcome was not recorded: ${answer.slice(0, 500)}`);
  return (decided.decisions ?? [decided]).map(({ receipt }) => ({ receipt: receipt.id, status: "succeeded" }));
}
