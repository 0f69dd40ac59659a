/** The closed sets and names that definitions, policies and sessions share. None of the sets is ordered. */
import * as v from "valibot";
import { matching } from "./fields.ts";
import { Slug } from "./primitives.ts";

/** A tool's exact, case-sensitive name. */
export const ToolID = Slug;
export type ToolID = v.InferOutput<typeof ToolID>;

/** A category of effect that a tool may have, such as `fs.write`. */
export const Capability = Slug;
export type Capability = v.InferOutput<typeof Capability>;

export const BUILT_IN_CAPABILITIES: readonly Capability[] = Object.entries({
  fs: ["read", "write", "list", "metadata"],
  process: ["spawn", "signal", "io"],
  secret: ["list", "read", "mutate"],
  network: ["fetch", "bind"],
  schedule: ["list", "read", "mutate"],
  agent: ["spawn"],
  job: ["spawn"],
  time: ["read"],
  data: ["read", "write"],
}).flatMap(([domain, actions]) => actions.map((action) => `${domain}.${action}`));

/** The name of a tool or capability, in which `*` stands for any run of characters. */
export const NamePattern = matching(/^[A-Za-z0-9._*-]{1,128}$/, "must be a name, in which * stands for any characters");

export const ToolEffect = v.picklist(["read", "write", "destructive"]);
export type ToolEffect = v.InferOutput<typeof ToolEffect>;

export const Risk = v.picklist(["low", "medium", "high", "critical"]);
export type Risk = v.InferOutput<typeof Risk>;

export const ToolLifecycleState = v.picklist(["active", "deprecated", "retired"]);
export type ToolLifecycleState = v.InferOutput<typeof ToolLifecycleState>;

export const PermissionMode = v.picklist(["read-only", "workspace-write", "prompt", "allow", "danger-full-access"]);
export type PermissionMode = v.InferOutput<typeof PermissionMode>;

/** How far an argument's origin is trusted. */
export const TrustClass = v.picklist(["host", "user", "untrusted"]);
export type TrustClass = v.InferOutput<typeof TrustClass>;

export const OutputLabel = v.picklist(["untrusted", "private"]);
export type OutputLabel = v.InferOutput<typeof OutputLabel>;

export const InfluenceLabel = v.picklist([...OutputLabel.options, "unknown"]);
export type InfluenceLabel = v.InferOutput<typeof InfluenceLabel>;

export const Outcome = v.picklist(["allow", "confirm", "deny"]);
export type Outcome = v.InferOutput<typeof Outcome>;

/** What an observed call's outcome would have been, had the policy been enforced. */
export const Would = v.picklist(["confirm", "deny"]);
export type Would = v.InferOutput<typeof Would>;
