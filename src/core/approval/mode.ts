import type { PermissionMode } from "../../../schemas/vocabulary.ts";
import type { EvaluationInput } from "../authority/input.ts";
import type { Need } from "../authority/scope.ts";
import { type Denial, deny } from "../denial.ts";
import { insideWorkspace } from "../resources/patterns.ts";

/** What a session's mode does to a call that it does not deny. */
export interface ModeEffect {
  /** It asks for confirmation, whatever the policy says. */
  readonly asks: boolean;
  /** It waives the confirmations that are not firm. */
  readonly waives: boolean;
}

export function applyMode(input: EvaluationInput, permitted: readonly PermissionMode[]): ModeEffect | Denial {
  const { mode } = input.context;
  const { effect, risk } = input.request.tool.definition;
  if (!permitted.includes(mode)) return deny("permission_mode", `The policy does not permit the mode ${mode}.`);
  if (mode === "read-only" && effect !== "read") {
    return deny("read_only_runtime", "The session is read-only, and this tool does more than read.");
  }
  if (mode === "workspace-write" && effect !== "read" && !keepsToWorkspace(input.need)) {
    return deny(
      "permission_mode",
      "In this mode, a tool that does more than read may only change files in the workspace.",
    );
  }
  return {
    asks: (mode === "prompt" || mode === "workspace-write") && (effect === "destructive" || risk === "critical"),
    waives: mode === "danger-full-access",
  };
}

/** A tool that names no path might write anywhere. */
function keepsToWorkspace({ capabilities, resources, workspace }: Need): boolean {
  const onlyFiles = capabilities.every((capability) => capability.startsWith("fs."));
  return onlyFiles && resources.length > 0 && insideWorkspace(resources, workspace);
}
