// A request's text to its decision, by the stages that the Worker and the ledger call, in their order.
import { AuthorizeRequest } from "../schemas/backlog.ts";
import { assess } from "../src/core/assess.ts";
import { validateSession } from "../src/core/authority/claims.ts";
import { validateInfluence } from "../src/core/authority/influence.ts";
import { HostCapabilityBoundary } from "../src/core/boundary.ts";
import { isDenial } from "../src/core/denial.ts";
import { readFormat } from "../src/core/format.ts";
import { decide } from "../src/core/policy/decision.ts";
import { admitResidual } from "../src/core/policy/residual.ts";
import { Rehearsal } from "../src/core/rehearsal.ts";
import { checkConfiguration } from "../src/core/release/configuration.ts";
import { openDraft } from "../src/core/release/release.ts";
import { parseJson } from "../src/lang/json/parse.ts";
import { INTENT } from "./policy.mjs";

/** Opens the release once. The result takes a caller, and then decides the texts of that caller's requests. */
export function coreDecider(configuration) {
  const checked = checkConfiguration(configuration);
  if (!checked.ok) throw new Error(`The configuration was refused: ${JSON.stringify(checked.errors[0])}`);
  const [worker, ledger] = [new HostCapabilityBoundary(), new HostCapabilityBoundary()];
  const release = openDraft(worker, checked.draft);

  const deciderFor = ({ subject, influence: labels }) => {
    const session = new Rehearsal(worker, release).open({ subject, intent: INTENT }, Date.now()).claim;
    return (text) => {
      const now = Date.now();
      const call = readFormat(AuthorizeRequest, parseJson(text).value).value;
      const { result } = assess(worker, release, validateSession(worker, session, [], now), "dec_0", call, now);
      if (isDenial(result)) return { outcome: "deny", reasons: [result.denied] };

      const influence = validateInfluence(ledger, { session: session.id, labels, complete: true });
      return decide(ledger, admitResidual(ledger, result), { influence, total: () => 0n });
    };
  };
  return { name: "Countersign", deciderFor };
}
