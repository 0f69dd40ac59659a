import type { PermissionMode } from "../../../schemas/vocabulary.ts";
import type { EvaluationInput } from "../authority/input.ts";
import { type Denial, deny } from "../denial.ts";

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
  return {
    asks: mode === "prompt" && (effect === "destructive" || risk === "critical"),
    waives: mode === "danger-full-access",
  };
}
