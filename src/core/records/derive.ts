import type { StoredEvent } from "../../../schemas/audit.ts";
import { addressOf, type DecisionID } from "../../../schemas/ids.ts";
import { restoreChallenge } from "../approval/challenge.ts";
import { assess } from "../assess.ts";
import { validateCircumstances } from "../authority/claims.ts";
import type { HostCapabilityBoundary } from "../boundary.ts";
import { orderFor } from "../order.ts";
import type { ActiveRelease } from "../release/release.ts";
import { type DecisionEvent, isDecisionEvent, settle } from "../settle.ts";
import { MemoryState } from "../state/memory.ts";
import type { Context, View } from "../state/view.ts";
import type { RecordedInputs, RecordedState } from "./record.ts";

/**
 * Decides a recorded call again, and answers with the event that the service should have written. Of the `logged` event
 * it takes only what no policy decides: the ledger's time, its chain, and the ids that were random or keyed.
 *
 * @throws if the record is not in its format.
 */
export function deriveDecision(
  boundary: HostCapabilityBoundary,
  release: ActiveRelease,
  inputs: RecordedInputs,
  state: RecordedState,
  logged: StoredEvent & DecisionEvent,
): DecisionEvent | undefined {
  const { call, session } = inputs;
  const decision = logged.decision_id as DecisionID;
  const assessment = assess(boundary, release, validateCircumstances(boundary, inputs), decision, call, inputs.now);

  const delegation = session.delegations?.at(-1)?.id;
  const given = { decision, delegation, attempt: undefined, commitment: logged.commitment };
  const order = orderFor(release, call, assessment, given);
  const pass = { id: session.id, generation: session.generation, delegation };
  const context: Context = {
    boundary,
    tenant: session.tenant,
    address: addressOf(session.id),
    chain: logged.chain,
    unfrozenAt: state.unfrozenAt ?? 0,
    now: Date.parse(logged.time),
    // So that a challenge which opens gets the id that it had.
    random: (digits) => (logged.challenge_id ?? "").slice(-digits).padStart(digits, "0"),
  };
  const whole = { ...order, name: order.name ?? state.name, pass, release: logged.release };
  return settle(whole, viewOf(inputs, state, context), context).events.find(isDecisionEvent);
}

function viewOf({ session: { id } }: RecordedInputs, state: RecordedState, { boundary, now }: Context): View {
  const memory = new MemoryState(state.grants ?? []);
  if (state.session) memory.sessions.set(id, { ...state.session, id });
  for (const call of state.calls ?? []) memory.calls.set(call.key, call);
  for (const challenge of state.challenges ?? []) memory.challenges.add(restoreChallenge(boundary, challenge));
  return {
    ...memory.viewAt(now),
    isLive: () => !state.revoked,
    total: ({ series }) => BigInt(state.totals?.[series] ?? 0),
    countOpenChallenges: () => state.openChallenges ?? 0,
  };
}
