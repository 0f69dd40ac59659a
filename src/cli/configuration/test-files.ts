/** Finds the test files beside a configuration, and runs them against it with no service. */
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { DecisionReason } from "../../../schemas/calls.ts";
import type { ConditionTrace } from "../../../schemas/evaluation.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { type CallStep, type PolicyTest, PolicyTests } from "../../../schemas/policy-tests.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Finding } from "../../../schemas/problems.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import { HostCapabilityBoundary } from "../../core/boundary.ts";
import { readFormat } from "../../core/format.ts";
import { outcomeText, Rehearsal, type Rehearsed } from "../../core/rehearsal.ts";
import { toFinding } from "../../core/release/configuration.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { Reporter } from "../../core/release/findings.ts";
import { openDraft, type ReleaseDraft } from "../../core/release/release.ts";
import { workspaceFault } from "../../core/resources/patterns.ts";
import { writeJson } from "../../lang/json/write.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { Failure } from "../command.ts";
import { type ConfigurationFile, findingLine, type LocatedFinding, readDocument } from "./file.ts";

const DOCUMENT = /\.(ya?ml|jsonc?)$/i;
export const TEST_FILE = /\.test\.(ya?ml|jsonc?)$/i;

type Fault = TestFinding & LocatedFinding;

/**
 * Runs the test files beside a configuration, and gives each with the number of its tests.
 *
 * @throws Failure with every test that fails, and every fault of a file that could not be run.
 */
export function runTestFiles(path: string, { draft, warnings }: ConfigurationFile) {
  const results = testFilesBeside(path).map((file) => ({ file, ...runFile(file, draft) }));
  const errors = results.flatMap(({ faults }) => faults);
  if (errors.length === 0) return results.map(({ file, tests }) => ({ file, tests }));

  const lines = errors.flatMap((error) => [
    findingLine(error, "error"),
    ...(error.evidence ?? []).map((line) => `    ${line}`),
  ]);
  const total = results.reduce((sum, { tests }) => sum + tests, 0);
  const message = errors.every(({ code }) => code === "test_failed")
    ? `${errors.length} of ${total} tests failed.`
    : `Not all the tests of ${path} could be run.`;
  throw new Failure("tests_failed", message, { lines, details: { errors, warnings } });
}

/** One that is named after another document belongs to that: `staging.test.yaml`, `docker-compose.test.yml`. */
function testFilesBeside(path: string): string[] {
  const names = readdirSync(dirname(path)).filter((name) => DOCUMENT.test(name) && !name.startsWith("."));
  const others = new Set(names.map((name) => name.replace(DOCUMENT, "")));
  others.delete(basename(path).replace(DOCUMENT, ""));
  return names
    .filter((name) => TEST_FILE.test(name) && name !== basename(path) && !others.has(name.replace(TEST_FILE, "")))
    .sort()
    .map((name) => join(dirname(path), name));
}

function runFile(file: string, draft: ReleaseDraft): { tests: number; faults: Fault[] } {
  const unusable = (code: string, message: string) => ({
    tests: 0,
    faults: [{ file, line: 1, column: 1, code, path: "", message }],
  });
  try {
    const { value, locate, faults } = readDocument(file);
    if (faults.length > 0) return { tests: 0, faults };
    if (!isJsonObject(value)) return unusable("no_tests", "This file holds no tests. List them under `tests:`.");
    const read = readFormat(PolicyTests, value, "all");
    if (!read.ok) return { tests: 0, faults: read.errors.map(toFinding).map(locate) };
    return { tests: read.value.tests.length, faults: runTests(read.value, draft).map(locate) };
  } catch (error) {
    const { code, message } = Failure.from(error);
    if (code === "internal_error") throw error;
    return unusable("unreadable", message);
  }
}

/** A fault in a test file. Where a call was not decided as expected, `evidence` holds lines that show why. */
interface TestFinding extends Finding {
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
          const { path } = reporter.at("steps", index);
          return { code: "test_failed", path, message, evidence: evidenceOf(decided) };
        }
        if (step.expect === "allow" || step.approve) decided.run(step.outcome ?? "succeeded");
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

/** A step with no `would` is about the policy as enforced, so that the same tests hold while it is observed and after. */
function faultOf({ expect, would, rule, reason }: CallStep, decided: Rehearsed): string | undefined {
  const { reasons } = decided;
  const [wanted, outcome] = [outcomeText({ outcome: expect, would }), outcomeText(decided)];
  const expected = `expected ${wanted}${rule ? ` by ${rule}` : ""}${reason ? ` with ${reason}` : ""}`;
  const fitting = reasons.filter((each) => (!rule || each.rule === rule) && (!reason || each.code === reason));
  if (outcome !== wanted && decided.would !== expect) return `${expected}, but got ${outcome}.`;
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
    if (fault)
      reporter.at("workspace", ...fault.keys).error("invalid_value", `${fault.keys.join(".")} ${fault.message}.`);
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

const MOST_TEST_LENGTH = 100;

/** A decision's reasons, then the value of each rule about the tool and of each part of its condition. */
function evidenceOf({ reasons, explain }: Rehearsed): string[] {
  return [
    ...reasons.map(({ code, rule, message }) => `${code}${rule ? ` (${rule})` : ""}: ${message}`),
    ...explain().flatMap(({ id, effect, shadow, value, when }) => [
      traceLine(value, 0, `${shadow ? "shadow " : ""}${effect} ${id}`),
      ...(when ? conditionLines(when, 1) : []),
    ]),
  ];
}

function conditionLines({ predicate, test, value, error, total, operands }: ConditionTrace, depth: number): string[] {
  if (operands)
    return [traceLine(value, depth, predicate), ...operands.flatMap((each) => conditionLines(each, depth + 1))];
  const written = typeof test === "string" ? test.trim().replace(/\s+/g, " ") : writeJson(test);
  const shown = written.length > MOST_TEST_LENGTH ? `${written.slice(0, MOST_TEST_LENGTH).toWellFormed()}…` : written;
  const note = total === undefined ? error : `the total is ${total}`;
  return [traceLine(value, depth, `${predicate}: ${shown}${note ? ` (${note})` : ""}`)];
}

function traceLine(value: ConditionTrace["value"], depth: number, text: string): string {
  return `${String(value).padEnd(8)}${"  ".repeat(depth)}${text}`;
}
