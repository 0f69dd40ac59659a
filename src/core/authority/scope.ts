import { toPointer } from "../../../schemas/json.ts";
import type { Workspace } from "../../../schemas/resources.ts";
import type { Scope } from "../../../schemas/scope.ts";
import type { Capability } from "../../../schemas/vocabulary.ts";
import { fits } from "../../lang/glob.ts";
import { type Denial, deny } from "../denial.ts";
import type { FormatError } from "../format.ts";
import { uncovered } from "../resources/match.ts";
import { patternFault, type ResourceScope, widens } from "../resources/patterns.ts";
import { type DerivedResource, isReadable } from "../resources/resource.ts";

/** The authority that one call needs. */
export interface Need {
  readonly tool: string;
  readonly capabilities: readonly Capability[];
  readonly resources: readonly DerivedResource[];
  /** Where relative patterns start. */
  readonly workspace?: Workspace | undefined;
}

/** Denies a call that needs anything outside `scope`, which `owner` names. Nothing is trimmed to fit. */
export function holdToScope(need: Need, scope: Scope, owner: string): Denial | undefined {
  if (!coversName(scope.tools, need.tool)) return deny("outside_scope", `This tool is outside ${owner}.`);
  for (const capability of need.capabilities) {
    if (!coversName(scope.capabilities, capability))
      return deny("outside_scope", `The capability ${capability} is outside ${owner}.`);
  }

  const outside = scope.resources === "*" ? undefined : uncovered(scope.resources, need.resources, need.workspace);
  if (!outside) return undefined;
  const fault = isReadable(outside) ? "is" : "cannot be told for certain, and so is";
  return deny("outside_scope", `The ${outside.kind} that this call touches ${fault} outside ${owner}.`);
}

/** The part in which `child` may cover something that `parent` does not. */
export function widenedPart(child: Scope, parent: Scope, workspace: Workspace | undefined): keyof Scope | undefined {
  if (!isWithin(child.tools, parent.tools)) return "tools";
  if (!isWithin(child.capabilities, parent.capabilities)) return "capabilities";
  return widens(child.resources, parent.resources, workspace) === undefined ? undefined : "resources";
}

/** Read as a name, a pattern's `*` can only be matched by a `*`, which then covers all that it stands for. */
function isWithin(child: NamePatterns, parent: NamePatterns): boolean {
  return (child === "*" ? [child] : child).every((pattern) => coversName(parent, pattern));
}

/** The malformed patterns among a scope's resources, with paths from there. A format cannot tell: it goes by kind. */
export function patternFaults(resources: ResourceScope): FormatError[] {
  return Object.entries(resources === "*" ? {} : resources).flatMap(([kind, patterns]) =>
    (patterns === "*" ? [] : patterns).flatMap((pattern, index) => {
      const fault = patternFault(kind, pattern);
      return fault === undefined ? [] : { path: toPointer([kind, index]), message: `${fault}.` };
    }),
  );
}

/** Names or patterns, or `"*"` for all. */
export type NamePatterns = "*" | readonly string[];

/** Whether `name` fits `pattern`, in which `*` stands for any run of characters. It never backtracks. */
export function matchesName(pattern: string, name: string): boolean {
  return fits(pattern, name, "*");
}

export function coversName(patterns: NamePatterns, name: string): boolean {
  if (patterns === "*") return true;
  for (const pattern of patterns) if (matchesName(pattern, name)) return true;
  return false;
}
