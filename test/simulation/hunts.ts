/** Faults that the simulation must find, to show that it can fail. Each `breaks` is how its violation starts. */
import { simulate } from "./simulate.ts";

/** The faults that a released commit is known to have. */
export const KNOWN_FAULTS = {
  "4c58e25": [
    { name: "a refund takes a total below what was spent", breaks: /^budget: .* past the cap/ },
    { name: "an aborted call gets its amount back", breaks: /^budget: .* aborted calls gave back/ },
    { name: "a late copy spends the approval", breaks: /^runs once:/ },
    { name: "a backlog outlives its alarm", breaks: /^arrival: .* was stuck/, after: "alarm given up" },
    { name: "a receipt is repeated after a close", breaks: /got its receipt after its token had ended/ },
    { name: "a receipt is repeated during a freeze", breaks: /got its receipt during a freeze/ },
    { name: "an authorization outlives a freeze", breaks: /outlived a freeze/ },
    { name: "a dead delegation's challenge stays pending", breaks: /^left pending:/ },
    { name: "a refund has no event", breaks: /^silent refund:/ },
    { name: "a retry has no event", breaks: /^silent retry:/ },
  ],
};

/**
 * Runs seeds until each of `faults` has shown, or up to `lastSeed`. Answers with the first seed and violation of each
 * that did. A fault with `after` counts only in a run that met that failure of the platform.
 */
export async function hunt(product, faults, lastSeed: number) {
  const found = new Map();
  for (let seed = 1; seed <= lastSeed && found.size < faults.length; seed++) {
    const { violations, history } = await simulate(product, seed);
    for (const sought of faults.filter((each) => !found.has(each))) {
      const violation = violations.find((each) => sought.breaks.test(each));
      const applies = !sought.after || history.of("fault").some(({ fault }) => fault === sought.after);
      if (violation && applies) found.set(sought, { seed, violation });
    }
  }
  return found;
}
