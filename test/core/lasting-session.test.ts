import { afterEach, expect, test, vi } from "vitest";
import { LastingSession } from "../../src/cli/proxying/lasting-session.ts";
import { CountersignError } from "../../src/client/index.ts";

afterEach(() => vi.restoreAllMocks());

/** A service whose sessions end when the test says so, and not by a clock. */
function lastingSession(expires_at) {
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const states = [];
  const openSession = async () => {
    const state = { status: "open", influence: [], expires_at };
    return {
      id: `s${states.push(state)}`,
      authorize: async () => ({ reasons: state.status === "open" ? [] : [{ code: "session_ended" }] }),
      reportInfluence: async ({ labels }) => state.influence.push(...labels),
      state: async () => (state.status === "forgotten" ? Promise.reject(new CountersignError("not_found", "")) : state),
    };
  };
  const session = new LastingSession({ openSession }, {});
  return { states, call: async () => (await session.authorize("look", {}, {})).session.id };
}

test.each([
  ["an expired session hands on its influence", "expired", "2000-01-01", [["untrusted"]]],
  ["one forgotten after its expiry hands on every label", "forgotten", "2000-01-01", [["untrusted", "private"]]],
  ["one forgotten before its expiry was closed, and has no successor", "forgotten", "3000-01-01", []],
])("%s", async (_, status, expiry, successors) => {
  const { states, call } = lastingSession(expiry);
  await call();
  Object.assign(states[0], { status, influence: ["untrusted"] });
  const last = `s${1 + successors.length}`;
  expect(await Promise.all([call(), call()])).toEqual([last, last]);
  expect(states.slice(1).map(({ influence }) => influence)).toEqual(successors);
});
