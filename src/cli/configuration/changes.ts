import type { Change } from "../../core/release/difference.ts";
import { writeJson } from "../../lang/json/write.ts";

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
