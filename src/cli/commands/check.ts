import { parse } from "node:path";
import { counted } from "../../core/counted.ts";
import { ADVISORY } from "../../core/release/warnings.ts";
import { Failure, readArgs, WrongUse } from "../command.ts";
import { readAndWarn } from "../configuration/file.ts";
import { runTestFiles, TEST_FILE } from "../configuration/test-files.ts";
import { print, printJson } from "../terminal.ts";

export const help = `Usage: countersign check [FILE] [--strict] [--json]

Checks a configuration, countersign.yaml unless FILE names another, with no server. It shows errors and warnings, and runs
the rules' examples and the *.test.yaml files beside it.

  --strict  Fail on warnings too, except ${ADVISORY.join(", ")}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, { strict: { type: "boolean" } }, 1);
  const [path = "countersign.yaml"] = positionals;
  if (TEST_FILE.test(path)) throw new WrongUse(`${path} is named as a test file. Name the configuration beside it.`);

  const file = readAndWarn(path);
  const { configuration, warnings } = file;
  const tested = runTestFiles(path, file);
  if (values.strict && warnings.some(({ code }) => !ADVISORY.includes(code))) {
    const message = `${path} has ${counted(warnings.length, "warning")}, and --strict allows none.`;
    throw new Failure("warnings", message, { details: { errors: [], warnings } });
  }

  const tools = configuration.tools.length;
  const rules = configuration.policy.rules.length;
  const examples = configuration.policy.rules.flatMap((rule) => rule.examples ?? []).length;
  const { observe } = configuration.policy;
  if (values.json) return printJson({ file: path, tools, rules, examples, observe, test_files: tested, warnings });

  const counts = Object.entries({ tool: tools, rule: rules, example: examples, warning: warnings.length });
  print(`${path} is valid: ${counts.map(([noun, number]) => counted(number, noun)).join(", ")}.`);
  if (observe) print(`It observes ${[observe].flat().join(", ")}: calls run where the policy would deny or ask.`);
  print(...tested.map(({ file, tests }) => `${file}: ${counted(tests, "test")} passed.`));
  if (tested.length === 0) print(`It has no test file, such as ${parse(path).name}.test.yaml.`);
}
