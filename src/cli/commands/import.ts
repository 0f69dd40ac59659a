import { readFileSync } from "node:fs";
import type { Configuration } from "../../../schemas/configuration.ts";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import type { Change } from "../../core/release/difference.ts";
import { exitAfter, Failure, type OptionValues, readArgs, WrongUse } from "../command.ts";
import { replaceFile } from "../configuration/document.ts";
import { type ConfigurationFile, readEnvironments } from "../configuration/file.ts";
import { changeLines } from "../configuration/plan.ts";
import { HEADER_HELP, HEADER_OPTION, isUrl, readEndpoint } from "../endpoint.ts";
import { draftText } from "../importing/document.ts";
import { type DraftedTools, draftRules, draftTools } from "../importing/draft.ts";
import { readJson, readLiveList, readRemoteList, readSavedList, type ToolList } from "../importing/list.ts";
import { changesBetween, editedText, type Merge, merge } from "../importing/merge.ts";
import { editedParts } from "../importing/parts.ts";
import { isSettings, placesOf, readPermissions } from "../importing/permissions.ts";
import { expectPrefix, splitAtDashes } from "../importing/server.ts";
import { addPermissions } from "../importing/settings.ts";
import { CLAUDE_CODE_FILE } from "../package-files.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign import FILE [options]
       countersign import URL [options]
       countersign import [options] -- SERVER...

Drafts a configuration and prints it for review. FILE holds the tools of an MCP server, or those given to OpenAI or
Anthropic, as JSON. URL is a remote MCP server to ask, and SERVER a stdio one. If FILE is a settings.json of Claude
Code, its permissions are added to the claude-code template.

  --prefix P         Put P before each tool's name, such as "github."
  --into CONFIG      Update this configuration instead, keeping your edits, and show what changed upstream.
                     Each tool changes in its own file, and a new one goes beside the last with its prefix
  --dry-run          With --into, write nothing
  ${HEADER_HELP}
  --timeout SECONDS  How long the server may take (default 60)
  --json             Print the draft, or with --into {written, changes, gone, covered, skipped}, as JSON.
                     For Claude Code's settings that is {written, changes, notes}

  countersign import --prefix fs. -- npx -y @modelcontextprotocol/server-filesystem . > countersign.yaml
  countersign import .claude/settings.json --into countersign.yaml`;

const OPTIONS = {
  ...HEADER_OPTION,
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

  const seconds = Number(values.timeout);
  if (!(seconds > 0 && seconds <= 3600)) throw new WrongUse("--timeout takes a number of seconds, up to 3600.");

  const [[file], [command, ...commandArgs]] = [positionals, server];
  if (values.header && !isUrl(file)) throw new WrongUse("--header goes with a URL.");
  if (file === undefined && command !== undefined) {
    return importTools(await readLiveList(command, commandArgs, seconds).finally(() => exitAfter(1000)), values);
  }
  if (file === undefined || positionals.length > 1 || command !== undefined) {
    throw new WrongUse(
      "Name one URL, or one file that holds a tools/list or settings, or put a server's command after --.",
    );
  }
  if (isUrl(file)) return importTools(await readRemoteList(readEndpoint(file, values.header), seconds), values);
  const saved = readJson(file);
  if (isSettings(file, saved)) importSettings(file, saved, values);
  else importTools(readSavedList(file, saved), values);
}

function importTools({ entries, notes }: ToolList, values: Options): void {
  if (entries.length > LIMITS.tools) {
    throw new Failure("limit", `The list has ${entries.length} tools, and a configuration holds ${LIMITS.tools}.`);
  }
  const drafted = draftTools(entries, values.prefix);
  printError(...notes, ...drafted.skipped.map(({ name, cause }) => `Skipped ${name}: ${cause}`));
  if (values.into === undefined) printDraft(drafted, values);
  else updateTools(values.into, drafted, values);
}

function printDraft({ tools, skipped }: DraftedTools, { prefix, json }: Options): void {
  if (tools.length === 0) throw new Failure("no_tools", "There is no tool to draft.", { details: { skipped } });
  const declarations = tools.map(({ value }) => value);
  const rules = draftRules(declarations, prefix);
  const configuration = { policy: { rules: rules.map(({ value }) => value) }, tools: declarations };
  expectValid("The draft", configuration);

  if (json) printJson(configuration);
  else printText(draftText(tools, rules));
  const reads = declarations.filter(({ effect }) => effect === "read").length;
  printError(
    `Drafted ${tools.length} of ${tools.length + skipped.length} tools: ${reads} allowed as reads, ${tools.length - reads} to be confirmed.`,
    json ? "Without --json, comments say what each guess rests on." : 'Check the guesses, which are marked "review".',
  );
}

function updateTools(file: string, drafted: DraftedTools, options: Options): void {
  // Tools and rules are the same in every environment.
  const [existing] = readEnvironments(file);
  const merged = merge(existing.configuration, drafted, options.prefix);
  const { changes, gone, covered } = merged;
  printError(
    ...gone.map((name) => `${name} is not in the list, and was kept. To deny it, set "lifecycle: retired".`),
    ...covered.map(({ tool, rules }) => `${tool} is new, and your rules may already allow it: ${rules.join(", ")}.`),
  );
  update(existing, merged, { changes, gone, covered, skipped: drafted.skipped }, options);
}

function importSettings(file: string, saved: Json, options: Options): void {
  if (options.prefix) throw new WrongUse("--prefix goes with a list of tools, not with settings.");
  const permissions = readPermissions(file, saved);
  const base = options.into ?? CLAUDE_CODE_FILE;
  const [read] = readEnvironments(base);
  const existing = read.configuration;
  const added = addPermissions(existing, permissions, placesOf(file));
  const { configuration, notes } = added;

  const total = permissions.allow.length + permissions.ask.length + permissions.deny.length;
  const lost = notes.filter(({ list, carried }) => !carried && ["allow", "ask", "deny"].includes(list)).length;
  printError(
    ...notes.map(
      ({ list, entry, carried, message }) => `${carried ? "Note" : "Not carried over"}: ${list} ${entry}: ${message}`,
    ),
    `Carried over ${total - lost} of ${total} permissions. The policy's own rules still hold, and decide all other calls.`,
  );
  if (options.into !== undefined) {
    update(read, added, { changes: changesBetween(existing, configuration), notes }, options);
    return;
  }
  expectValid("The draft", configuration);
  if (options.json) printJson(configuration);
  else printText(editedText(base, readFileSync(base, "utf8"), added));
}

function update<Report extends { changes: readonly Change[] }>(
  existing: ConfigurationFile,
  merged: Merge,
  found: Report,
  { json, "dry-run": dryRun }: Options,
): void {
  if (!json) for (const change of found.changes) print(...changeLines(change));
  const file = existing.path;
  const edited = found.changes.length > 0 ? editedParts(existing, merged) : [];
  const written = edited.length > 0 && !dryRun;
  if (written) for (const { path, text } of edited) replaceFile(path, text);

  const report = { written, ...found };
  const unwritten = edited.length > 0 ? "Dry run: nothing was written." : `${file} is up to date.`;
  if (!json) print(written ? `Updated ${edited.map(({ path }) => path).join(", ")}.` : unwritten);
  expectValid(written ? `${file} now` : "The result", merged.configuration, report);
  if (json) printJson(report);
}

function printText(text: string): void {
  for (const line of text.trimEnd().split(/\r?\n/)) print(line);
}

/** Shows the warnings too, such as that of a rule which does not reach a new tool. */
function expectValid(subject: string, configuration: Configuration, report = {}): void {
  const checked = checkConfiguration(configuration);
  if (checked.ok) {
    printError(...checked.warnings.map(({ message }) => `warning: ${message}`));
    return;
  }
  const { errors } = checked;
  const lines = errors.map(({ path, message }) => `  ${path}: ${message}`);
  throw new Failure("invalid_configuration", `${subject} fails the checks.`, { lines, details: { ...report, errors } });
}
