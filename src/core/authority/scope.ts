import type { Scope } from "../../../schemas/scope.ts";
import type { Capability } from "../../../schemas/vocabulary.ts";
import { type Denial, deny } from "../denial.ts";
import { coversName } from "./names.ts";

/** The authority that one call needs. */
export interface Need {
  readonly tool: string;
  readonly capabilities: readonly Capability[];
}

/** Denies a call that needs anything outside `scope`, which `owner` names. Nothing is trimmed to fit. */
export function holdToScope(need: Need, scope: Scope, owner: string): Denial | undefined {
  if (!coversName(scope.tools, need.tool)) return deny("outside_scope", `This tool is outside ${owner}.`);
  const missing = need.capabilities.find((capability) => !coversName(scope.capabilities, capability));
  if (missing !== undefined) return deny("outside_scope", `The capability ${missing} is outside ${owner}.`);
  return undefined;
}
