import fc from "fast-check";
import { expect, test } from "vitest";
import * as random from "../random-policies.ts";
import { referenceDecision } from "../reference.ts";
import { advance, MINUTE, newTenant, ok, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

test("the Worker and the ledger together agree with the reference evaluator, and so does a dry run", async () => {
  const tenant = await newTenant(null);
  const seen = { allow: 0, confirm: 0, deny: 0 };
  let subjects = 0;

  const agrees = async (configuration, first, second, history) => {
    await tenant.publish(configuration);
    const id = `subject-${++subjects}`;
    const claims = [first, second].map((each) => ({ ...each, subject: { ...each.subject, id } }));
    const sessions = [await tenant.open(claims[0]), await tenant.open(claims[1])];
    const past = [];

    for (const [n, { by, call, outcome, way, minutes }] of history.entries()) {
      advance(minutes * MINUTE);
      const session = sessions[by];
      const expected = referenceDecision(configuration, claims[by], call, past, Date.now());
      const propose = () => session.authorize({ ...call, call_id: `c${n}`, consume: way === "at once" });
      const dry = await session.evaluate(call);
      let decision = await propose();
      expect([dry.outcome, decision.outcome]).toEqual([expected, expected]);
      seen[expected]++;
      if (expected === "deny") continue;

      if (decision.challenge) {
        await ok(tenant.answer(decision.challenge));
        decision = await propose();
      }
      if (way === "after a retry") expect((await propose()).authorization).toEqual(decision.authorization);
      if (way === "never") {
        advance(MINUTE);
        continue;
      }
      const receipt = decision.receipt ?? (await ok(session.consume(decision, call)));
      if (outcome !== "unknown") await session.report(receipt, outcome);
      past.push({ ...call, session: claims[by], outcome, at: Date.now() });
    }
  };
  await fc.assert(
    fc.asyncProperty(random.configuration, random.sessionClaims, random.sessionClaims, random.history, agrees),
    { seed: 4, numRuns: 40 },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(25);
});
