import type { ResourceKind } from "./kind.ts";
import { commands } from "./kinds/command.ts";
import { emails } from "./kinds/email.ts";
import { names } from "./kinds/name.ts";
import { paths } from "./kinds/path.ts";
import { urls } from "./kinds/url.ts";

/** A word of a command that may name a file. The command's reader resolves it, and it is matched as a path. */
const operands: ResourceKind = { ...paths, read: names.read, rulesOnly: true };

const BUILT_IN: ReadonlyMap<string, ResourceKind> = new Map([
  ["path", paths],
  ["url", urls],
  ["email", emails],
  ["command", commands],
  ["operand", operands],
]);

/** A kind that is not built in is a tenant's own, and its resources are plain names. */
export function resourceKind(name: string): ResourceKind {
  return BUILT_IN.get(name) ?? names;
}
