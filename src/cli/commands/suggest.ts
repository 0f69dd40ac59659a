import { existsSync, writeFileSync } from "node:fs";
import { counted } from "../../core/counted.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import { DEFAULT_SESSIONS, suggest } from "../../core/suggest/suggest.ts";
import { enforced, Survey } from "../../core/suggest/survey.ts";
import { Failure, readArgs, textOptions, WrongUse } from "../command.ts";
import { isJsonFile, replaceFile } from "../configuration/document.ts";
import { readConfiguration } from "../configuration/file.ts";
import { compareIfPossible, comparisonLines } from "../proving/comparison.ts";
import { readRecordings } from "../replaying/recording.ts";
import { FaultyLine } from "../replaying/values.ts";
import { withRules, withTests } from "../suggesting/files.ts";
import { reportLines } from "../suggesting/report.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign suggest FILE... --config FILE [--out FILE] [options]

Reads recorded calls and people's answers, in any format that replay reads, and proposes changes to a policy:
exceptions for what was always approved, the removal of what was never used, or a first draft if it has no rules.
It publishes nothing.

  --config FILE         The configuration to improve
  --env NAME            Which of its environments the calls are from, if it has any
  --out FILE            Write it here with every proposal applied, and its comments kept. If it is the configuration
                        itself, each included file changes in place. Any other name gets one file with everything
  --tests FILE          Add the proposals' tests to this test file, in place of printing them
  --assume-approved     Count a call with no "answer" as approved. Use it only on calls that you trust
  --min-sessions N      How many sessions must speak for a proposal (default: ${DEFAULT_SESSIONS})
  --session-field NAME  The field that groups calls into sessions (default: session)
  --workspace DIR       The root of each session that has no workspace
  --json                Print {calls, sessions, decided, unanswered, assumed, least_sessions, questions, proposals,
                        withheld, replayed, written}

  countersign audit records | countersign suggest - --config countersign.yaml`;

const OPTIONS = {
  ...textOptions("config", "env", "out", "tests", "min-sessions", "session-field", "workspace"),
  "assume-approved": { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals: paths } = readArgs(args, OPTIONS, Number.POSITIVE_INFINITY);
  const { config, out, tests: testFile, json, workspace, "session-field": sessionField } = values;
  const sessions = Number(values["min-sessions"] ?? DEFAULT_SESSIONS);
  if (paths.length === 0) throw new WrongUse("Name the file of recorded calls, such as calls.jsonl.");
  if (config === undefined) throw new WrongUse("Name the configuration to improve, as in --config countersign.yaml.");
  if (!Number.isInteger(sessions) || sessions < 2) throw new WrongUse("--min-sessions takes a whole number from 2 up.");
  if (out !== undefined && isJsonFile(out) && !isJsonFile(config)) {
    throw new WrongUse(`--out writes YAML, as ${config} is. Give it a name that ends in .yaml.`);
  }

  const existing = readConfiguration(config, values.env);
  const { configuration, draft } = existing;
  const survey = new Survey(configuration, draft, { assumeApproved: values["assume-approved"] });
  for await (const entry of readRecordings(paths, { sessionField, workspace, tools: draft.tools, note: printError })) {
    // It may be a rejection in other words.
    if (entry.hasOtherAnswer) throw new FaultyLine(entry, '/answer must be "approved" or "rejected".');
    const fault = survey.add(entry);
    if (fault) throw new Failure("limit", `${entry.file}:${entry.line}: ${fault}`);
  }
  const suggestions = suggest(survey, sessions);
  const { rules, ...report } = suggestions;
  const tests = report.proposals.flatMap((proposal) => proposal.tests);

  // Every text is made before any is written, so that a fault in one file leaves the others as they were.
  const files: { path: string; text: string; holds: string }[] = [];
  if (out !== undefined) {
    const edited = withRules(existing, rules, out);
    const holds = `${edited.length > 1 ? "its part of " : ""}${counted(report.proposals.length, "proposal")}`;
    files.push(...edited.map((file) => ({ ...file, holds })));
  }
  if (testFile !== undefined && tests.length > 0) {
    files.push({ path: testFile, text: withTests(testFile, tests), holds: counted(tests.length, "test") });
  }
  for (const { path, text } of files) {
    if (existsSync(path)) replaceFile(path, text);
    else writeFileSync(path, text);
  }

  // Proposals are judged as if the policy were enforced, and so is what they loosen.
  const proposed = checkConfiguration({ ...configuration, policy: { ...configuration.policy, rules } });
  const proof =
    report.proposals.length > 0 && proposed.ok
      ? await compareIfPossible(enforced(draft), enforced(proposed.draft))
      : undefined;

  if (json) return printJson({ ...report, proof: proof && { results: proof }, written: files.map(({ path }) => path) });
  print(...reportLines(suggestions, { showsTests: testFile === undefined }));
  if (proof) print("", ...comparisonLines(proof, config));
  if (files.length > 0) print("", ...files.map(({ path, holds }) => `Wrote ${path}, with ${holds}.`));
}
