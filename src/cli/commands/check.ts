import { parse } from "node:path";
import { counted } from "../../core/counted.ts";
import { ADVISORY } from "../../core/release/warnings.ts";
import { Failure, readArgs, WrongUse } from "../command.ts";
import { TEST_FILE } from "../configuration/document.ts";
import { printWarnings, readConfiguration, readEnvironments, warningsOf } from "../configuration/file.ts";
import { runTestFiles } from "../configuration/test-files.ts";
import { print, printJson } from "../terminal.ts";

export const help = `Usage: countersign check [FILE] [--env NAME] [--strict] [--json]

Checks a configuration, countersign.yaml unless FILE names another, with no server. It shows errors and warnings, and runs
the rules' examples and the *.test.yaml files beside it and beside the files that it includes.

  --env NAME  Check only this of its environments, and not each
  --strict    Fail on warnings too, except ${ADVISORY.join(", ")}
  --json      Print {file, tools, rules, examples, test_files, warnings}, or {error: {code, message, errors}}.
              Each finding is {file, line, column, code, path, message}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, { env: { type: "string" }, strict: { type: "boolean" } }, 1);
  const [path = "countersign.yaml"] = positionals;
  if (TEST_FILE.test(path)) throw new WrongUse(`${path} is named as a test file. Name the configuration beside it.`);

  const each = values.env === undefined ? readEnvironments(path) : ([readConfiguration(path, values.env)] as const);
  const [{ configuration, parts }] = each;
  const warnings = warningsOf(each);
  printWarnings(warnings);
  const tested = each.flatMap((file) =>
    runTestFiles(path, file).map((run) => ({ ...run, environment: file.environment })),
  );
  if (values.strict && warnings.some(({ code }) => !ADVISORY.includes(code))) {
    const message = `${path} has ${counted(warnings.length, "warning")}, and --strict allows none.`;
    throw new Failure("warnings", message, { details: { errors: [], warnings } });
  }

  const tools = configuration.tools.length;
  const rules = configuration.policy.rules.length;
  const examples = configuration.policy.rules.flatMap((rule) => rule.examples ?? []).length;
  const { observe } = configuration.policy;
  const included = parts.length > 1 ? parts.slice(1).map(({ file }) => file) : undefined;
  const environments = each[0].environment && each.map(({ environment }) => environment);
  if (values.json) {
    const found = { tools, rules, examples, observe, test_files: tested, warnings };
    return printJson({ file: path, included, environments, ...found });
  }

  const counts = Object.entries({ tool: tools, rule: rules, example: examples, warning: warnings.length });
  print(`${path} is valid: ${counts.map(([noun, number]) => counted(number, noun)).join(", ")}.`);
  if (included) print(`It includes ${counted(included.length, "file")}.`);
  if (environments) print(`It was checked for ${environments.join(", ")}.`);
  if (observe) print(`It observes ${[observe].flat().join(", ")}: calls run where the policy would deny or ask.`);
  for (const { file, tests, environment } of tested)
    print(`${file}: ${counted(tests, "test")} passed${environment ? ` in ${environment}` : ""}.`);
  if (tested.length === 0) print(`It has no test file, such as ${parse(path).name}.test.yaml.`);
}
