/** Runs the tests of one file against a configuration, with no service. */

import type { DecisionReason } from "../../../schemas/calls.ts";
import type { CallStep, PolicyTest, PolicyTests } from "../../../schemas/policy-tests.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Finding } from "../../../schemas/problems.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import { HostCapabilityBoundary } from "../../core/boundary.ts";
import { Rehearsal, type Rehearsed } from "../../core/rehearsal.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { Reporter } from "../../core/release/findings.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { openDraft } from "../../core/release/release.ts";
import { workspaceFault } from "../../core/resources/patterns.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { evidenceOf } from "./evidence.ts";

/** A fault in a test file. Where a call was not decided as expected, `evidence` holds lines that show why. */
export interface TestFinding extends Finding {
  readonly evidence?: readonly string[];
}

/** The names that the configuration does not know, or if there are none, the first failure of each test. */
export function runTests(file: PolicyTests, draft: ReleaseDraft): TestFinding[] {
  const root = new Reporter();
  checkNames(file, draft, root);
  if (root.errors.length > 0) return root.errors;

  const boundary = new HostCapabilityBoundary();
  const release = openDraft(boundary, draft);
  return file.tests.flatMap((test, index) => {
    const scenario = { ...file.scenario, ...test.scenario };
    return runTest(test, scenario, new Rehearsal(boundary, release), root.at("tests", index)) ?? [];
  });
}

function runTest({ name, steps }: PolicyTest, scenario: Scenario, rehearsal: Rehearsal, reporter: Reporter) {
  let now = Date.parse(scenario.now ?? EXAMPLE_TIME);
  let session = rehearsal.open(scenario, now);

  for (const [index, step] of steps.entries()) {
    if ("wait" in step) now += milliseconds(step.wait);
    else if ("influence" in step) rehearsal.influence(session, step.influence);
    else if ("new_session" in step) session = rehearsal.open({ ...scenario, ...step.new_session }, now);
    else {
      const { tool, arguments: args = {}, facts, provenance, cwd, repeat = 1 } = step;
      for (let turn = 1; turn <= repeat; turn++) {
        const decided = rehearsal.decide(session, { tool, arguments: args, facts, provenance, cwd }, now);
        const fault = faultOf(step, decided);
        if (fault) {
          const message = `"${name}": ${repeat > 1 ? `on call ${turn} of ${repeat}, ` : ""}${fault}`;
          return {
            code: "test_failed",
            path: reporter.at("steps", index).path,
            message,
            evidence: evidenceOf(decided),
          };
        }
        if (decided.outcome === "allow" || step.approve) decided.run(step.outcome ?? "succeeded");
      }
    }
  }
  return undefined;
}

/** Denials that a slip in the test would also earn. They would let `expect: deny` pass whatever the rules say. */
const SLIPS: readonly DecisionReason["code"][] = [
  "invalid_arguments",
  "invalid_facts",
  "facts_required",
  "evaluation_error",
];

function faultOf({ expect, rule, reason }: CallStep, { outcome, reasons }: Rehearsed): string | undefined {
  const expected = `expected ${expect}${rule ? ` by ${rule}` : ""}${reason ? ` with ${reason}` : ""}`;
  const fitting = reasons.filter((each) => (!rule || each.rule === rule) && (!reason || each.code === reason));
  if (outcome !== expect) return `${expected}, but got ${outcome}.`;
  if (fitting.length === 0) return `${expected}, but got ${outcome} for other reasons.`;

  const slip = reason ? undefined : fitting.find(({ code }) => SLIPS.includes(code));
  return slip && `${expected}, but the call could not be judged. If that is meant, add \`reason: ${slip.code}\`.`;
}

function checkNames(file: PolicyTests, { tools, policy }: ReleaseDraft, root: Reporter): void {
  const known = {
    tool: new Set(tools.map(({ name }) => name)),
    rule: new Set(policy.rules.map(({ id }) => id)),
    counter: new Set(policy.counters?.map(({ id }) => id)),
  };
  const expectKnown = (kind: keyof typeof known, name: string | undefined, reporter: Reporter) => {
    if (name === undefined || known[kind].has(name)) return;
    reporter.error(`unknown_${kind}`, `No ${kind} is called "${name}".${didYouMean(name, known[kind])}`);
  };
  const checkScenario = ({ counters = {}, intent, workspace }: Scenario, reporter: Reporter) => {
    for (const id of Object.keys(counters)) expectKnown("counter", id, reporter.at("counters", id));
    if (intent) reporter.at("intent", "tools").expectKnown("tool", intent.tools, known.tool);
    if (intent) reporter.at("intent").expectPatterns(intent);
    const fault = workspace && workspaceFault(workspace);
    if (fault) reporter.at("workspace", "root").error("invalid_value", `root ${fault}.`);
  };

  checkScenario(file.scenario ?? {}, root.at("scenario"));
  for (const [number, { scenario = {}, steps }] of file.tests.entries()) {
    checkScenario(scenario, root.at("tests", number, "scenario"));
    for (const [index, step] of steps.entries()) {
      const reporter = root.at("tests", number, "steps", index);
      if ("new_session" in step) checkScenario(step.new_session, reporter.at("new_session"));
      if (!("tool" in step)) continue;
      if (step.reason !== "unknown_tool") expectKnown("tool", step.tool, reporter.at("tool"));
      expectKnown("rule", step.rule, reporter.at("rule"));
    }
  }
}
