/** Decides shell lines under the coding templates, with no service. No line is ever run. */
import { parse } from "yaml";
import { coverageOf } from "../../src/core/approval/coverage.ts";
import { offeredFor } from "../../src/core/approval/offers.ts";
import { shipped } from "../repository.ts";
import { court, NOW } from "./court.ts";

/** Each template's name, and its tool for a shell line. */
export const TEMPLATES = [
  ["claude-code", "Bash"],
  ["coding-agent", "shell"],
];

/** `outcome` decides a line once the `similar` offer of each further line is remembered. */
export function underTemplate(name, tool, workspace = { root: "/w" }) {
  const configuration = parse(shipped(`examples/${name}/countersign.yaml`), { merge: true });
  const { boundary, decide } = court(configuration, { workspace });

  function judge(command, grants = []) {
    const decision = decide({ tool, arguments: { command } });
    if (decision.outcome !== "confirm") return { outcome: decision.outcome };
    const coverage = coverageOf(boundary, decision, grants, { callId: undefined, labels: [], now: NOW });
    if (coverage.type === "met") return { outcome: "allow" };
    const { call } = decision.residual;
    const { asking = [], similar, patterns, readable } = offeredFor(call, coverage.uncovered);
    const asGrant = (terms) => ({ tool, definition: call.definition, effect: "allow", lifetime: "session", ...terms });
    return {
      outcome: "confirm",
      asking: asking.map(({ value }) => value),
      similar: similar && asGrant(similar),
      exact: patterns && asGrant({ resources: patterns, readable }),
    };
  }
  const outcome = (line, ...remembered) =>
    judge(
      line,
      remembered.flatMap((each) => judge(each).similar ?? []),
    ).outcome;

  return { decide, judge, outcome };
}
