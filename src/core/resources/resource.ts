import type { Access, Resource } from "../../../schemas/resources.ts";
import { isLiteral, WILD } from "../../lang/glob.ts";
import { UNKNOWN_RESOURCE } from "../registry/unregistered.ts";
import { resourceKind } from "./kinds.ts";

/** What was read from an argument: all that matching needs, apart from the workspace. */
export interface Reading {
  /** The canonical form. */
  readonly value: string;
  /** Letter case does not count. */
  readonly folded?: true;
  /** A command's words, assignments first. What the shell would expand is a wildcard. */
  readonly words?: readonly string[];
  /** The commands that a command may run in its turn, past its assignments and wrappers. */
  readonly runs?: readonly (readonly string[])[];
  /** On every command of a declaration that has `analyze`. */
  readonly analysis?: CommandAnalysis;
}

/** What a grant must say to cover an analyzed command, and how a yes to it may be widened. */
export interface CommandAnalysis {
  /** The pattern for the `similar` offer, which covers this command. Absent if none is safe to offer. */
  readonly similar?: string;
  /** That pattern covers whatever code the program is given. */
  readonly runsAnyCode?: true;
  /** Words, as a pattern writes them, that make it do more harm than its first words say. A grant's pattern must have each. */
  readonly hazards?: readonly string[];
  /** The paths that it deletes or searches in full, and the URLs that it sends to. The grant that covers it must cover these too. */
  readonly targets?: readonly DerivedResource[];
}

/** Something that a call touches, as plain JSON. One with no `value` is opaque. */
export interface DerivedResource extends Partial<Reading> {
  readonly kind: string;
  readonly access?: Access;
}

export function isReadable(resource: DerivedResource): resource is DerivedResource & Reading {
  return resource.value !== undefined;
}

/** Whether a shell would expand some of it. */
export function hasWildcard({ value = "", words = [], runs = [] }: DerivedResource): boolean {
  return ![value, ...words, ...runs.flat()].every(isLiteral);
}

/** Whether it is a path that is only read. */
export function isRead({ kind, access }: DerivedResource): boolean {
  return kind === "path" && access === "read";
}

/** Operands are for rules only, so nothing that is stored for a scope, a grant or the log needs them. */
export function withoutOperands(resources: readonly DerivedResource[]): DerivedResource[] {
  return resources.filter(({ kind }) => !resourceKind(kind).rulesOnly);
}

/** To a grant, an operand is a path that is read. Any other resource is itself. */
export function operandAsPath(resource: DerivedResource): DerivedResource {
  return resource.kind === "operand" ? { ...resource, kind: "path", access: "read" } : resource;
}

/** Whether a call has a shell line that was read by the table of known programs. */
export function hasAnalysis(resources: readonly DerivedResource[]): boolean {
  return resources.some(({ analysis }) => analysis);
}

/** The resources as an approver or an executor sees them. */
export function showResources(resources: readonly DerivedResource[]): Resource[] {
  return publish(resources, ({ value }) => value);
}

/** The resources as the audit log keeps them, without the parts in which secrets travel. */
export function logResources(resources: readonly DerivedResource[]): Resource[] {
  const known = resources.filter((resource) => resource !== UNKNOWN_RESOURCE);
  return publish(known, (resource) => resourceKind(resource.kind).redact?.(resource) ?? resource.value);
}

function publish(resources: readonly DerivedResource[], write: (read: DerivedResource & Reading) => string) {
  const published = withoutOperands(resources).map(
    (resource): Resource => ({
      kind: resource.kind,
      ...(isReadable(resource) ? { value: write(resource).replaceAll(WILD, "*") } : { opaque: true }),
      ...(resource.access && { access: resource.access }),
    }),
  );
  return [...new Map(published.map((resource) => [JSON.stringify(resource), resource])).values()];
}
