/** Edits: which form of a call an event is about, who may make an edit, and when its yes may count. */
import { isDeepStrictEqual } from "node:util";

/**
 * The call that an event is about. An id that was edited has had several arguments, and the log tells them apart only by
 * their commitment. Each form but the last had a challenge, whose opening gives that.
 */
export function callOf({ calls, log }, { call_id, commitment }) {
  const commitmentOf = ({ askedIn }) =>
    log.find(({ type, challenge_id }) => type === "challenge.opened" && challenge_id === askedIn)?.commitment;
  let call = calls.get(call_id);
  while (call?.next && commitmentOf(call) !== commitment) call = call.next;
  return call;
}

export function isSameRequest(a, b): boolean {
  return a.agent === b.agent && a.tool === b.tool && isDeepStrictEqual(a.arguments, b.arguments);
}

/** One subject's edits, by the challenge that each rejected. */
export class EditModel {
  readonly #edits = new Map();
  readonly #run;

  constructor(run) {
    this.#run = run;
  }

  /** `editable` is what the rules that asked let this approver change. */
  *make({ challenge_id: id, approver }, { call, openedAt }, editable: string[]) {
    const sent = this.#run.answers.find(({ step, challenge }) => step === "edit" && challenge === id);
    if (sent?.person !== approver) return yield `edit: ${approver} never edited ${id}`;
    const edited = { ...call, arguments: sent.sent.arguments };
    for (const [name, value] of Object.entries(edited.arguments)) {
      if (value !== call.arguments[name] && !editable.includes(`/${name}`))
        yield `edit: ${approver} changed ${name} of ${call.id}, which was not theirs to edit`;
    }
    this.#edits.set(id, { approver, call, edited, endsAt: openedAt + this.#run.terms.challengeMs });
  }

  *carry({ carried_from: from, approver, time }, call) {
    const edit = this.#edits.get(from);
    if (edit?.approver !== approver || edit.isSpent || time >= edit.endsAt)
      return yield `edit: ${call.id} took a yes of ${approver} that was not live and unspent`;
    if (!isSameRequest(edit.edited, call)) yield `edit: ${call.id} took a yes that was given to another request`;
    edit.isSpent = true;
  }

  /** A call id goes on to other arguments only by an edit. */
  *checkMove(call) {
    const leadsHere = (edit) => isSameRequest(edit.call, call.before) && isSameRequest(edit.edited, call);
    if (call.before && ![...this.#edits.values()].some(leadsHere))
      yield `edit: ${call.id} went on to arguments that no edit gave it`;
  }
}
