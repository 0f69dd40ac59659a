import type { ResourceKind } from "../kind.ts";
import { names } from "./name.ts";
import { paths } from "./path.ts";

/** A word of a command that may name a file. The command's reader resolves it, and it is matched as a path. */
export const operands: ResourceKind = { ...paths, read: names.read, rulesOnly: true };
