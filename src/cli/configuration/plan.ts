import { type Countersign, paginate, Refused, type Release } from "../../client/index.ts";
import { type Change, difference, draftOf, NO_RELEASE } from "../../core/release/difference.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import type { ConfigurationFile } from "./file.ts";

/**
 * Compares a file with the `active` release, which is 0 before the first. `admin` must hold an admin key. `publish`
 * fails if another release has become active since, and is absent if there is nothing to publish.
 */
export async function planRelease(admin: Countersign, { configuration, draft }: ConfigurationFile) {
  const release = await activeRelease(admin);
  const active = release?.release ?? 0;
  // By version and not as `current`, so that both halves belong to the release that `If-Match` will name.
  const halves =
    release && ([admin.getRegistry(release.registry_version), admin.getPolicy(release.policy_version)] as const);
  const changes = difference(halves ? draftOf(...(await Promise.all(halves))) : NO_RELEASE, draft);
  if (release && changes.length === 0) return { active, changes };

  const publish = () =>
    admin.publish(configuration, { ifRelease: active }).catch((error: unknown) => {
      if (!(error instanceof Refused) || error.code !== "release_changed") throw error;
      throw new Failure(error.code, "Another release became active meanwhile. Nothing was published: run this again.");
    });
  return { active, changes, publish };
}

async function activeRelease(admin: Countersign): Promise<Release | undefined> {
  for await (const release of paginate((cursor) => admin.listReleases(cursor))) if (release.active) return release;
  return undefined;
}

const SIGNS = { added: "+", removed: "-", changed: "~" } as const;

/** A change as lines for a reviewer. Nothing is cut short: a description is what the model will read and obey. */
export function changeLines({ kind, name, change, fields }: Change): string[] {
  const lines = fields.flatMap(({ path, before, after }) => {
    const label = path && `${path.slice(1)}: `;
    if (change === "added") return [`    ${label}${writeJson(after)}`];
    return [
      ...(before === undefined ? [] : [`    - ${label}${writeJson(before)}`]),
      ...(after === undefined ? [] : [`    + ${label}${writeJson(after)}`]),
    ];
  });
  return [`${SIGNS[change]} ${kind} ${name}`, ...lines];
}
