import * as v from "valibot";
import { described, fieldCheck, list, nonEmptyList, optional, text } from "./fields.ts";
import { POINTER, Slug } from "./primitives.ts";

const TEMPLATE = /^[^{}]*(\{(\/([^/~{}*]|~[01])*)+\}[^{}]*)+$/;

export const Access = v.picklist(["read", "write"]);
export type Access = v.InferOutput<typeof Access>;

/** Whether a declaration's `from` is a template. If not, it is a JSON Pointer. */
export function isTemplate(from: string): boolean {
  return from.includes("{/");
}

/** The pointers to the arguments that a declaration's `from` reads. */
export function pointersIn(from: string): string[] {
  return isTemplate(from) ? (from.match(/(?<=\{)[^}]+/g) ?? []) : [from];
}

/** Says which arguments of a tool name something in the world. */
export const ResourceDeclaration = v.pipe(
  v.strictObject({
    kind: described(
      v.pipe(Slug, v.notValue("operand", "must not be operand, which only a command yields")),
      "`path`, `url`, `email`, `command`, or a name of your own, such as `account`.",
    ),
    from: described(
      v.pipe(
        text("message_length"),
        v.check(
          (from) => (isTemplate(from) ? TEMPLATE : POINTER).test(from),
          'must be a JSON Pointer, such as /paths/*, or a template, such as "{/owner}/{/repo}"',
        ),
      ),
      'A JSON Pointer in which `*` stands for every item, or a template such as "{/owner}/{/repo}".',
    ),
    default: optional(text("resource_length"), "What the tool uses when the argument is absent."),
    optional: optional(v.boolean(), "An absent argument touches nothing. Otherwise it is opaque."),
    case: optional(v.picklist(["sensitive", "insensitive"]), "Whether letter case counts in a name or an address."),
    access: optional(Access, "What the tool does with the resource."),
    rewrite: optional(v.boolean(), "For a path: false makes the MCP proxy send it as written, not as its real path."),
    analyze: optional(v.boolean(), "For a command: derive what known programs read and write."),
  }),
  fieldCheck(
    "case",
    "does not apply to a path, a URL or a command",
    (declared) => declared.case === undefined || !["path", "url", "command"].includes(declared.kind),
  ),
);
export type ResourceDeclaration = v.InferOutput<typeof ResourceDeclaration>;

/** Where a session's files are, and how its file system spells them. */
export const Workspace = v.strictObject({
  root: described(text("pattern_length"), "An absolute directory. Relative paths and patterns start here."),
  roots: optional(
    list(text("pattern_length"), "workspace_roots"),
    "Further absolute directories. A relative pattern matches under each of them too.",
  ),
  style: optional(v.picklist(["posix", "windows"]), "By default `posix`."),
  case_sensitive: optional(v.boolean(), "By default true for `posix` and false for `windows`."),
});
export type Workspace = v.InferOutput<typeof Workspace>;

const Patterns = nonEmptyList(text("pattern_length"), "rule_patterns");

/** A test of a call's resources of one kind. */
export const ResourcePredicate = v.pipe(
  v.strictObject({
    kind: Slug,
    all: optional(Patterns, "There is such a resource, and each one matches as written. For allow rules."),
    any: optional(Patterns, "Some resource matches, under any of its spellings. For deny and confirm rules."),
    except: optional(Patterns, "A resource that fits one of these does not match."),
    except_similar: optional(
      Patterns,
      "As `except`, for analyzed commands, but not for one that deletes, sends or has a harmful word beyond the pattern.",
    ),
    may_search: optional(Patterns, "Paths that a command of `except_similar` may read in full, as `grep -r` does."),
    access: optional(
      v.picklist([...Access.options, "unknown"]),
      "Only resources with this access are tested. `unknown`: those with none.",
    ),
  }),
  v.check(({ all, any }) => (all === undefined) !== (any === undefined), "must have either all or any"),
  fieldCheck(
    "except_similar",
    "needs kind: command, and any",
    ({ except_similar, kind, any }) => !except_similar || (kind === "command" && any !== undefined),
  ),
  fieldCheck("may_search", "needs except_similar", ({ may_search, except_similar }) => !may_search || !!except_similar),
);
export type ResourcePredicate = v.InferOutput<typeof ResourcePredicate>;

/** Something that a call touches, as challenges and receipts show it. */
export const Resource = v.strictObject({
  kind: Slug,
  value: optional(v.string(), "The canonical form. Absent when the resource is opaque."),
  opaque: optional(v.literal(true), "The argument could not be read as its kind."),
  access: v.optional(Access),
});
export type Resource = v.InferOutput<typeof Resource>;
