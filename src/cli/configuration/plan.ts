import { removedTools } from "../../../schemas/removed-tools.ts";
import { type Countersign, Refused } from "../../client/index.ts";
import {
  type Change,
  changedWords,
  difference,
  draftOf,
  itemized,
  NO_RELEASE,
  type Words,
} from "../../core/release/difference.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import { listAll } from "../service.ts";
import type { ConfigurationFile } from "./file.ts";

/**
 * Compares a file with the `active` release, which is 0 before the first. An auditor's key will do for that.
 * `publish` needs an admin's, fails if another release has become active since, and is absent if there is nothing to publish. `endsRollback`
 * is present if the active release is not the newest.
 */
export async function planRelease(admin: Countersign, { configuration, draft }: ConfigurationFile) {
  const releases = await listAll((cursor) => admin.listReleases(cursor));
  const release = releases.find(({ active }) => active);
  const active = release?.release ?? 0;
  // By version and not as `current`, so that both halves belong to the release that `If-Match` will name.
  const halves =
    release && ([admin.getRegistry(release.registry_version), admin.getPolicy(release.policy_version)] as const);
  const published = halves ? draftOf(...(await Promise.all(halves))) : NO_RELEASE;
  const [changes, removed] = [difference(published, draft), removedTools(published.tools, draft.tools)];
  if (release && changes.length === 0) return { active, published, changes, removed };

  const publish = () =>
    admin.publish(configuration, { ifRelease: active }).catch((error: unknown) => {
      if (!(error instanceof Refused) || error.code !== "release_changed") throw error;
      throw new Failure(error.code, "Another release became active meanwhile. Nothing was published: run this again.");
    });
  const newest = releases[0]?.release ?? 0;
  return {
    active,
    published,
    changes,
    removed,
    publish,
    endsRollback: active < newest ? { from: newest, to: active } : undefined,
  };
}

/** What to tell a person whose file takes the place of a release that somebody went back to. */
export function rollbackWarning({ from, to }: { from: number; to: number }, path: string): string {
  return `warning: The service was rolled back from release ${from} to release ${to}. Publishing ${path} undoes that rollback.`;
}

/** What to tell a person whose file changes tools that open sessions may have pinned, if it does. */
export function pinWarning(changes: readonly Change[]): string | undefined {
  const names = changes
    .filter(({ kind, change }) => kind === "tool" && change === "changed")
    .filter(({ fields }) => fields.some(({ path }) => path !== "/lifecycle"))
    .map(({ name }) => name);
  if (names.length === 0) return undefined;
  return (
    `warning: The definition of ${names.join(", ")} changes, so approvals and grants for ${names.length > 1 ? "those tools" : "it"} end. ` +
    "An open session whose intent names a changed tool exactly is denied that tool until its host renews the intent. " +
    "Renewing with the same intent keeps the session's approvals and grants for every other tool. A new session does not."
  );
}

const SIGNS = { added: "+", removed: "-", changed: "~" } as const;

/** As `git diff --word-diff` has it. */
function marked({ text, change }: Words): string {
  return change === "removed" ? `[-${text}-]` : change === "added" ? `{+${text}+}` : text;
}

/** A change as lines for a reviewer. Nothing is cut short: a description is what the model will read and obey. */
export function changeLines({ kind, name, change, fields }: Change): string[] {
  const lines = fields.flatMap(itemized).flatMap((field) => {
    const { path, before, after } = field;
    const words = changedWords(field);
    const label = path && `${path.slice(1)}: `;
    if (change === "added") return [`    ${label}${writeJson(after)}`];
    return [
      ...(before === undefined ? [] : [`    - ${label}${writeJson(before)}`]),
      ...(after === undefined ? [] : [`    + ${label}${writeJson(after)}`]),
      ...(words ? [`    ~ ${label}${words.map(marked).join("")}`] : []),
    ];
  });
  return [`${SIGNS[change]} ${kind} ${name}`, ...lines];
}
