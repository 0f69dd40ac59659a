import { chmodSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import type { Configuration } from "../../../schemas/configuration.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import { exitAfter, Failure, type OptionValues, readArgs, WrongUse } from "../command.ts";
import { readConfiguration } from "../configuration/file.ts";
import { changeLines } from "../configuration/plan.ts";
import { draftText } from "../importing/document.ts";
import { type DraftedTools, draftRules, draftTools } from "../importing/draft.ts";
import { readLiveList, readSavedList } from "../importing/list.ts";
import { editedText, merge } from "../importing/merge.ts";
import { expectPrefix, splitAtDashes } from "../importing/server.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign import FILE [options]
       countersign import [options] -- SERVER...

Drafts a configuration from an MCP tools/list, saved as JSON or asked of a stdio server, and prints it for review.

  --prefix P         Put P before each tool's name, such as "github."
  --into CONFIG      Update this configuration instead, keeping your edits, and show what changed upstream
  --dry-run          With --into, write nothing
  --timeout SECONDS  How long the server may take (default 60)
  --json             Print the draft, or with --into the changes, as JSON

  countersign import --prefix fs. -- npx -y @modelcontextprotocol/server-filesystem . > countersign.yaml`;

const OPTIONS = {
  prefix: { type: "string", default: "" },
  into: { type: "string" },
  "dry-run": { type: "boolean" },
  timeout: { type: "string", default: "60" },
} as const;

type Options = OptionValues<typeof OPTIONS>;

export async function run(args: string[]): Promise<void> {
  const { own, server } = splitAtDashes(args);
  const { values, positionals } = readArgs(own, OPTIONS, Number.POSITIVE_INFINITY);
  expectPrefix(values.prefix);
  if (values["dry-run"] && values.into === undefined) throw new WrongUse("--dry-run goes with --into.");

  const { entries, notes } = await readList(positionals, server, Number(values.timeout));
  if (entries.length > LIMITS.tools) {
    throw new Failure("limit", `The list has ${entries.length} tools, and a configuration holds ${LIMITS.tools}.`);
  }
  const drafted = draftTools(entries, values.prefix);
  printError(...notes, ...drafted.skipped.map(({ name, cause }) => `Skipped ${name}: ${cause}`));
  if (values.into === undefined) printDraft(drafted, values);
  else update(values.into, drafted, values);
}

async function readList([file, ...surplus]: string[], [command, ...args]: string[], seconds: number) {
  if (!(seconds > 0 && seconds <= 3600)) throw new WrongUse("--timeout takes a number of seconds, up to 3600.");
  if (file !== undefined && surplus.length === 0 && command === undefined) return readSavedList(file);
  if (file !== undefined || command === undefined) {
    throw new WrongUse("Name one file that holds a tools/list, or put a server's command after --.");
  }
  return readLiveList(command, args, seconds).finally(() => exitAfter(1000));
}

function printDraft({ tools, skipped }: DraftedTools, { prefix, json }: Options): void {
  if (tools.length === 0) throw new Failure("no_tools", "There is no tool to draft.", { details: { skipped } });
  const declarations = tools.map(({ value }) => value);
  const rules = draftRules(declarations, prefix);
  const configuration = { policy: { rules: rules.map(({ value }) => value) }, tools: declarations };
  expectValid("The draft", configuration);

  if (json) printJson(configuration);
  else for (const line of draftText(tools, rules).trimEnd().split("\n")) print(line);
  const reads = declarations.filter(({ effect }) => effect === "read").length;
  printError(
    `Drafted ${tools.length} of ${tools.length + skipped.length} tools: ${reads} allowed as reads, ${tools.length - reads} to be confirmed.`,
    json ? "Without --json, comments say what each guess rests on." : 'Check the guesses, which are marked "review".',
  );
}

function update(file: string, drafted: DraftedTools, { prefix, json, "dry-run": dryRun }: Options): void {
  const merged = merge(readConfiguration(file).configuration, drafted, prefix);
  const { changes, gone, covered } = merged;
  if (!json) for (const change of changes) print(...changeLines(change));
  printError(
    ...gone.map((name) => `${name} is not in the list, and was kept. To deny it, set "lifecycle: retired".`),
    ...covered.map(({ tool, rules }) => `${tool} is new, and your rules may already allow it: ${rules.join(", ")}.`),
  );

  const text = changes.length > 0 ? editedText(file, readFileSync(file, "utf8"), merged) : undefined;
  const written = text !== undefined && !dryRun;
  if (written) replaceFile(file, text);

  const report = { written, changes, gone, covered, skipped: drafted.skipped };
  if (!json) print(written ? `Updated ${file}.` : text ? "Dry run: nothing was written." : `${file} is up to date.`);
  const warnings = expectValid(written ? `${file} now` : "The result", merged.configuration, report);
  printError(...warnings.map(({ message }) => `warning: ${message}`));
  if (json) printJson(report);
}

function expectValid(subject: string, configuration: Configuration, report = {}): readonly Finding[] {
  const checked = checkConfiguration(configuration);
  if (checked.ok) return checked.warnings;
  const { errors } = checked;
  const lines = errors.map(({ path, message }) => `  ${path}: ${message}`);
  throw new Failure("invalid_configuration", `${subject} fails the checks.`, { lines, details: { ...report, errors } });
}

/** A crash leaves the old file or the new one. A symbolic link stays one, and the mode is kept. */
function replaceFile(file: string, text: string): void {
  const target = realpathSync(file);
  const temporary = `${target}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, text, { flag: "wx", mode: 0o600, flush: true });
    chmodSync(temporary, statSync(target).mode);
    renameSync(temporary, target);
  } finally {
    rmSync(temporary, { force: true });
  }
}
