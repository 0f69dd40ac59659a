import { readArgs, WrongUse } from "../command.ts";
import { readAndWarn } from "../configuration/file.ts";
import { changeLines, pinWarning, planRelease, rollbackWarning } from "../configuration/plan.ts";
import { runTestFiles } from "../configuration/test-files.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign apply FILE [--dry-run] [--data DIR] [--json]

Checks a configuration and runs its tests, shows how it differs from the active release, and publishes it.

  --dry-run  Show the difference, and publish nothing

${serviceHelp("admin")}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, { ...SERVICE_OPTIONS, "dry-run": { type: "boolean" } }, 1);
  const [path] = positionals;
  if (path === undefined) throw new WrongUse("Name the file to publish, such as countersign.yaml.");

  const file = readAndWarn(path);
  const { warnings } = file;
  runTestFiles(path, file);

  await withService("admin", values.data, async (admin) => {
    const { active, changes, publish, endsRollback } = await planRelease(admin, file);
    if (!values.json) for (const change of changes) print(...changeLines(change));
    if (endsRollback) printError(rollbackWarning(endsRollback, path));
    const pinned = pinWarning(changes);
    if (pinned) printError(pinned);
    const publication = values["dry-run"] ? undefined : await publish?.();

    if (values.json) printJson({ published: Boolean(publication), release: active, ...publication, changes, warnings });
    else if (publication) print(`Published release ${publication.release}.`);
    else if (publish) print("Dry run: nothing was published.");
    else print(`Nothing changed: release ${active} already matches ${path}.`);
  });
}
