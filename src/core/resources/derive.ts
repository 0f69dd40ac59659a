import { fromPointer, isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { LIMITS, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import { isTemplate, type ResourceDeclaration, type Workspace } from "../../../schemas/resources.ts";
import { isLiteral } from "../../lang/glob.ts";
import { type Denial, deny } from "../denial.ts";
import { resolveDirectory, rootOf, type Style, styleOf } from "./kinds/path.ts";
import { resourceKind } from "./kinds.ts";
import { kindsOf } from "./patterns.ts";
import type { DerivedResource } from "./resource.ts";

const utf8 = new TextEncoder();

/** What the host says about where a call runs. */
export interface Ground {
  readonly workspace: Workspace | undefined;
  readonly cwd: string | undefined;
}

/** The directory that a call is bound to: its `cwd`, which may be relative to the workspace, or else the root. */
export function canonicalDirectory({ workspace, cwd }: Ground): string | undefined {
  const root = rootOf(workspace);
  const directory = cwd === undefined ? root : resolveDirectory(cwd, root, styleOf(workspace));
  return directory && isLiteral(directory) && directory.length <= LIMITS.resource_length ? directory : undefined;
}

/**
 * What a call touches, without duplicates, in the order of the declarations and then of the arguments. The result has
 * a `cwd` only if the tool declares paths or commands, since nothing else depends on it.
 */
export function deriveResources(
  declarations: readonly ResourceDeclaration[],
  args: JsonObject,
  ground: Ground,
): { resources: readonly DerivedResource[]; cwd: string | undefined } | Denial {
  const hasPaths = kindsOf(declarations).includes("path");
  const cwd = hasPaths ? canonicalDirectory(ground) : undefined;
  if (hasPaths && cwd === undefined && ground.cwd !== undefined) {
    return deny("invalid_arguments", "The call's cwd cannot be read as a directory.");
  }

  const found = new Map<string, DerivedResource>();
  const used = { resources: 0, resources_bytes: 0, operands: 0, operands_bytes: 0, command_length: 0 };
  const exceeds = (name: keyof typeof used, more: number) => {
    used[name] += more;
    return used[name] > LIMITS[name];
  };

  for (const declaration of declarations) {
    const { totalLength, ownLength = "resource_length" } = resourceKind(declaration.kind);
    const past = (name: LimitName) => tooMuch(declaration, name);
    for (const text of selectTexts(declaration, args)) {
      const length = text?.length ?? 0;
      const isTooLong = totalLength ? exceeds(totalLength, length) : length > LIMITS[ownLength];
      if (isTooLong) return past(totalLength ?? ownLength);

      for (const resource of readResource(declaration, text, cwd, styleOf(ground.workspace))) {
        const kind = resourceKind(resource.kind);
        const most = kind.ownLength ?? "resource_length";
        if (!kind.totalLength && (resource.value ?? "").length > LIMITS[most]) return past(most);
        const key = JSON.stringify(resource);
        if (found.has(key)) continue;
        const counted = kind.rulesOnly ? "operands" : "resources";
        if (exceeds(counted, 1)) return past(counted);
        if (exceeds(`${counted}_bytes`, utf8.encode(key).length)) return past(`${counted}_bytes`);
        found.set(key, resource);
      }
    }
  }
  return { resources: [...found.values()], cwd };
}

function tooMuch({ from }: ResourceDeclaration, name: LimitName): Denial {
  const message = `With the argument ${from}, what the call touches ${pastLimit(name)}.`;
  return deny("invalid_arguments", message, { limit: limit(name) });
}

/** What one text stands for, read as the declared kind. `cwd` is canonical. */
export function readResource(
  declaration: Omit<ResourceDeclaration, "from">,
  written: string | undefined,
  cwd: string | undefined,
  style: Style,
): Iterable<DerivedResource> {
  const text = written && isLiteral(written) ? written : undefined;
  return resourceKind(declaration.kind).read({ declaration, text, cwd, style });
}

const ABSENT = Symbol("absent");
/** What lies below a value that cannot hold the next key, or comes of a template that cannot be filled. */
const UNREADABLE = Symbol("unreadable");

/** What a pointer leads to. */
type Found = Json | typeof ABSENT | typeof UNREADABLE;

/** The distinct texts that a declaration names, in the order of the arguments, with undefined for whatever cannot be read as one. */
function selectTexts(declaration: ResourceDeclaration, args: JsonObject): Set<string | undefined> {
  const { kind, from, optional } = declaration;
  const { freeForm = false } = resourceKind(kind);
  const texts = new Set<string | undefined>();
  const selected: Found[] = isTemplate(from) ? [fill(from, args, freeForm)] : follow(args, fromPointer(from));
  for (const found of selected) {
    if (found !== ABSENT) texts.add(freeForm || typeof found === "string" ? textOf(found) : undefined);
    else if (declaration.default !== undefined || !optional) texts.add(declaration.default);
  }
  return texts;
}

function textOf(found: Found): string | undefined {
  if (typeof found === "string") return found;
  return typeof found === "bigint" || Number.isSafeInteger(found) ? String(found) : undefined;
}

function follow(value: Found, [key, ...rest]: readonly string[]): Found[] {
  // The arguments fit the schema, so this is a null that it allows: the way in which many tools spell "not given".
  if (value === null || value === ABSENT) return [ABSENT];
  if (key === undefined) return [value];
  if (typeof value !== "object") return [UNREADABLE];
  if (key === "*") {
    // Keys are sorted because their order is no part of a request.
    const items = isJsonObject(value)
      ? Object.keys(value)
          .sort()
          .map((name) => value[name] ?? null)
      : value;
    // To many tools an empty list means "the default" or "everything", just as an absent one does.
    return items.length === 0 ? [ABSENT] : items.flatMap((item) => follow(item, rest));
  }
  if (!isJsonObject(value) && !/^(0|[1-9]\d*)$/.test(key)) return [UNREADABLE];
  return Object.hasOwn(value, key) ? follow(Reflect.get(value, key), rest) : [ABSENT];
}

function fill(template: string, args: JsonObject, freeForm: boolean): Found {
  const [start = "", ...pieces] = template.split(/[{}]/);
  const pointers = pieces.filter((_, at) => at % 2 === 0);
  const values = pointers.map((pointer) => follow(args, fromPointer(pointer))[0] ?? UNREADABLE);
  if (values.every((value) => value === ABSENT)) return ABSENT;

  let filled = start;
  for (const [at, value] of values.entries()) {
    const text = textOf(value);
    const after = pieces[2 * at + 1] ?? "";
    if (!text || (freeForm && leavesItsPlace(text, after))) return UNREADABLE;
    filled += text + after;
  }
  return filled;
}

/** An owner of `acme/x`, or a repository of `../other/x`, would pass for something under `acme/`. */
function leavesItsPlace(text: string, after: string): boolean {
  return (after !== "" && text.includes(after)) || text.split("/").includes("..");
}
