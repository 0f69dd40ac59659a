/** Finds the test files beside a configuration, and runs them against it with no service. */
import { readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { DecisionReason } from "../../../schemas/calls.ts";
import type { ConditionTrace } from "../../../schemas/evaluation.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { type CallStep, type ExpectedApproval, type PolicyTest, PolicyTests } from "../../../schemas/policy-tests.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import type { Finding } from "../../../schemas/problems.ts";
import type { Scenario } from "../../../schemas/scenario.ts";
import { type Demand, demandText } from "../../core/approval/demands.ts";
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
import { DOCUMENT_FILE, findingLine, type LocatedFinding, readDocument, TEST_FILE } from "./document.ts";
import type { ConfigurationFile } from "./file.ts";

/** The environment that a draft is for, among all that its configuration has. */
type Setting = Pick<ConfigurationFile, "environment" | "environments">;

type Fault = TestFinding & LocatedFinding;

/**
 * Runs the test files beside each file of a configuration, and gives each with the number of its tests.
 *
 * @throws Failure with every test that fails, and every fault of a file that could not be run.
 */
export function runTestFiles(path: string, configuration: ConfigurationFile) {
  const { draft, warnings, parts, environment } = configuration;
  const files = testFilesBeside(parts.map(({ file }) => file));
  const results = files.map((file) => ({ file, ...runFile(file, draft, configuration) }));
  const errors = results.flatMap(({ faults }) => faults);
  if (errors.length === 0) return results.map(({ file, tests }) => ({ file, tests }));

  const lines = errors.flatMap((error) => [
    findingLine(error, "error"),
    ...(error.evidence ?? []).map((line) => `    ${line}`),
  ]);
  const total = results.reduce((sum, { tests }) => sum + tests, 0);
  const where = environment === undefined ? "" : ` in ${environment}`;
  const message = errors.every(({ code }) => code === "test_failed")
    ? `${errors.length} of ${total} tests failed${where}.`
    : `Not all the tests of ${path} could be run.`;
  throw new Failure("tests_failed", message, { lines, details: { errors, warnings, environment } });
}

/** One that is named after another document belongs to that: `staging.test.yaml`, `docker-compose.test.yml`. */
function testFilesBeside(files: readonly string[]): string[] {
  const own = new Set(files.map((file) => resolve(file)));
  const folders = new Map(files.map((file) => [resolve(dirname(file)), dirname(file)]));
  return [...folders.values()].flatMap((folder) => {
    const names = readdirSync(folder).filter((name) => DOCUMENT_FILE.test(name) && !name.startsWith("."));
    const isOwn = (name: string) => own.has(resolve(folder, name));
    const stem = (name: string) => name.replace(DOCUMENT_FILE, "");
    const others = new Set(names.map(stem));
    for (const name of names.filter(isOwn)) others.delete(stem(name));
    return names
      .filter((name) => TEST_FILE.test(name) && !isOwn(name) && !others.has(name.replace(TEST_FILE, "")))
      .sort()
      .map((name) => join(folder, name));
  });
}

function runFile(file: string, draft: ReleaseDraft, setting: Setting): { tests: number; faults: Fault[] } {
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
    const tests = read.value.tests.filter((test) => runsIn(test, setting)).length;
    return { tests, faults: runTests(read.value, draft, setting).map(locate) };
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
export function runTests(
  file: PolicyTests,
  draft: ReleaseDraft,
  setting: Setting = { environments: [] },
): TestFinding[] {
  const root = new Reporter();
  checkNames(file, draft, setting, root);
  if (root.errors.length > 0) return root.errors;

  const boundary = new HostCapabilityBoundary();
  const release = openDraft(boundary, draft);
  return file.tests.flatMap((test, index) => {
    if (!runsIn(test, setting)) return [];
    const scenario = { ...file.scenario, ...test.scenario };
    return runTest(test, scenario, new Rehearsal(boundary, release), root.at("tests", index)) ?? [];
  });
}

function runsIn({ environments }: PolicyTest, { environment }: Setting): boolean {
  return environments?.some((name) => name === environment) ?? true;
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
function faultOf({ expect, would, rule, reason, approval }: CallStep, decided: Rehearsed): string | undefined {
  const { reasons } = decided;
  const [wanted, outcome] = [outcomeText({ outcome: expect, would }), outcomeText(decided)];
  const expected = `expected ${wanted}${rule ? ` by ${rule}` : ""}${reason ? ` with ${reason}` : ""}`;
  const fitting = reasons.filter((each) => (!rule || each.rule === rule) && (!reason || each.code === reason));
  if (outcome !== wanted && decided.would !== expect) return `${expected}, but got ${outcome}.`;
  if (fitting.length === 0) return `${expected}, but got ${outcome} for other reasons.`;
  const demands = decided.demands.filter((demand) => !rule || demand.rule === rule);
  if (approval && !demands.some((demand) => fits(demand, approval))) {
    const got = demands.map((demand) => `${demand.rule ?? "the mode"} asks ${demandText(demand)}`).join("; ");
    return `expected the approval ${writeJson(approval)}, but ${got || `${rule} asks nobody`}.`;
  }

  const slip = reason ? undefined : fitting.find(({ code }) => SLIPS.includes(code));
  return slip && `${expected}, but the call could not be judged. If that is meant, add \`reason: ${slip.code}\`.`;
}

/** A field that the test leaves out may have any value. The order of a list does not matter. */
function fits(demand: Demand, expected: ExpectedApproval): boolean {
  const { need: count, from = "anyone", editable = [] } = demand;
  const flags = { signed: !!demand.signed, each_time: !!demand.firm, per_influence: !!demand.per_influence };
  const actual: ExpectedApproval = { count, from, editable, ...flags };
  const comparable = (value: ExpectedApproval[keyof ExpectedApproval]) =>
    writeJson(typeof value === "object" ? [...new Set(Array.isArray(value) ? value : value.groups)].sort() : value);
  const fields = Object.keys(expected) as (keyof ExpectedApproval)[];
  return fields.every((field) => comparable(expected[field]) === comparable(actual[field]));
}

function checkNames(file: PolicyTests, { tools, policy }: ReleaseDraft, setting: Setting, root: Reporter): void {
  const known = {
    tool: new Set(tools.map(({ name }) => name)),
    rule: new Set(policy.rules.map(({ id }) => id)),
    environment: new Set(setting.environments),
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
  for (const [number, { environments = [], scenario = {}, steps }] of file.tests.entries()) {
    for (const [index, name] of environments.entries())
      expectKnown("environment", name, root.at("tests", number, "environments", index));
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
