import { removalText } from "../../../schemas/removed-tools.ts";
import { counted } from "../../core/counted.ts";
import { Failure, readArgs, WrongUse } from "../command.ts";
import { readAndWarn, titleOf } from "../configuration/file.ts";
import { changeLines, pinWarning, planRelease, rollbackWarning } from "../configuration/plan.ts";
import { runTestFiles } from "../configuration/test-files.ts";
import { compareIfPossible, comparisonLines } from "../proving/comparison.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign apply FILE [--env NAME] [--dry-run | --check] [--keep-tools] [--data DIR] [--json]

Checks a configuration and runs its tests, shows how it differs from the active release, and publishes it.
Where the solver of "countersign prove" is installed, it also shows a call for each tool that becomes looser.

  --env NAME    Which of its environments, if it has any
  --dry-run     Show the difference, and publish nothing
  --check       The same, and exit with 1 if there is any. An auditor key will do
  --keep-tools  Fail, and publish nothing, if the file lacks a tool of the active release
  --json        Print {published, release, changes, warnings}, and with --check also differs

${serviceHelp("admin")}`;

const OPTIONS = {
  ...SERVICE_OPTIONS,
  env: { type: "string" },
  "dry-run": { type: "boolean" },
  check: { type: "boolean" },
  "keep-tools": { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 1);
  const [path] = positionals;
  if (path === undefined) throw new WrongUse("Name the file to publish, such as countersign.yaml.");

  const file = readAndWarn(path, values.env);
  const { warnings, environment } = file;
  const title = titleOf(file);
  runTestFiles(path, file);

  await withService(values.check ? "auditor" : "admin", values.data, async (client) => {
    const { active, published, changes, removed, publish, endsRollback } = await planRelease(client, file);
    if (!values.json) for (const change of changes) print(...changeLines(change));
    if (endsRollback) printError(rollbackWarning(endsRollback, path));
    const pinned = pinWarning(changes);
    if (pinned) printError(pinned);
    const removal = removed.length > 0 ? { removed_tools: removed } : undefined;
    if (removal && values["keep-tools"]) {
      throw new Failure("tools_removed", `Nothing was published. ${removalText(removed)}`, { details: removal });
    }
    if (removal) printError(`warning: ${removalText(removed)}`);
    // Beside no release at all, every call that runs is looser.
    const proof = publish && active > 0 ? await compareIfPossible(published, file.draft) : undefined;
    if (!values.json && proof?.some(({ status }) => status !== "proved"))
      printError(...comparisonLines(proof, `release ${active}`));
    const publication = values["dry-run"] || values.check ? undefined : await publish?.();

    if (values.json) {
      const result = { published: Boolean(publication), release: active, environment, ...publication, ...removal };
      printJson({
        ...result,
        differs: values.check && Boolean(publish),
        changes,
        proof: proof && { results: proof },
        warnings,
      });
    } else if (publication)
      print(`Published release ${publication.release}${environment ? ` for ${environment}` : ""}.`);
    else if (!publish) print(`Nothing changed: release ${active} already matches ${title}.`);
    else if (!values.check) print("Dry run: nothing was published.");
    else if (active === 0) print(`No release has been published, so ${title} differs.`);
    else print(`${title} differs from release ${active}, by ${counted(changes.length, "change")}.`);
    // The difference is the whole answer, so this is no `Failure`, which would print a second one.
    if (values.check && publish) process.exitCode = 1;
  });
}
