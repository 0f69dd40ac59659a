import { existsSync, realpathSync } from "node:fs";
import { sep } from "node:path";
import { foldCase } from "../../core/resources/kind.ts";
import { DataFolder, stateFolder } from "../local/data-folder.ts";

/** A key given in `COUNTERSIGN_KEY` can be read back from the proxy's process, and from those that started it. */
const PROCESS_SECRETS = /^\/proc\/\d+\/(task\/\d+\/)?(environ|mem)$/;

/**
 * Gives a test of whether a path that is free of links leads to Countersign's own keys or records, where they now lie. An
 * agent that read the keys could approve its own calls, and a policy cannot know where they are.
 *
 * @param data - The folder that `--data` names. The default one is kept from the agent in any case.
 */
export function findOwnSecrets(data: string | undefined): (realPath: string) => boolean {
  const folders = [new DataFolder(data).path, new DataFolder().path, stateFolder("countersign-hook")];
  // Some disks ignore case and Unicode form, and elsewhere little is lost by doing so too.
  const fold = (path: string) => foldCase(path.normalize() + sep, "strict");
  const starts = folders.filter((folder) => existsSync(folder)).map((folder) => fold(realpathSync.native(folder)));
  return (realPath) => PROCESS_SECRETS.test(realPath) || starts.some((start) => fold(realPath).startsWith(start));
}
