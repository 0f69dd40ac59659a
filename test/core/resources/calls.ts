import type { Json, JsonObject } from "../../../schemas/json.ts";
import type { ResourceDeclaration, ResourcePredicate, Workspace } from "../../../schemas/resources.ts";
import { isDenial } from "../../../src/core/denial.ts";
import { deriveResources, type Ground } from "../../../src/core/resources/derive.ts";
import { compileResourceTest } from "../../../src/core/resources/match.ts";

const at = (workspace?: Workspace): Ground => ({ workspace, cwd: undefined });

export const POSIX = at({ root: "/w" });
export const WINDOWS = at({ root: "C:\\Work", style: "windows" });
export const NOWHERE = at();

export function derive(declarations: ResourceDeclaration[], args: JsonObject, ground = POSIX) {
  const result = deriveResources(declarations, args, ground);
  if (isDenial(result)) throw new Error(result.denied.message);
  return result.resources;
}

/** The resources of a call whose one argument is of this kind. */
export function resourcesOf(kind: string, value: Json, ground = POSIX) {
  return derive([{ kind, from: "/value" }], { value }, ground);
}

export function canonical(kind: string, value: Json, ground = POSIX) {
  return resourcesOf(kind, value, ground)[0]?.value;
}

/** A predicate's verdict on such a call. Operands come from a command. */
export function judge(predicate: ResourcePredicate, value: Json, ground = POSIX) {
  const kind = predicate.kind === "operand" ? "command" : predicate.kind;
  return compileResourceTest(predicate)(resourcesOf(kind, value, ground), ground.workspace);
}
