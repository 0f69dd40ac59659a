import { addressOf } from "../../schemas/ids.ts";
import { LIMITS, limit, pastLimit } from "../../schemas/limits.ts";
import { type Denial, deny } from "../../src/core/denial.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import { findCall, keyWithin } from "./calls.ts";
import type { Transaction } from "./transaction.ts";

/** Holds a nested call to the envelope of the running call that encloses it, and says how deep it lies. */
export function holdToParent(tx: Transaction, call: BoundCall): { depth: number | undefined } | Denial {
  if (call.parent === undefined) return { depth: undefined };
  const parent = addressOf(call.parent) === tx.address ? findCall(tx, keyWithin(call.parent)) : undefined;
  const above = parent?.consumed && !parent.outcome ? parent.authorization?.call : undefined;
  if (above?.session !== call.session || above.delegation !== call.delegation) {
    return deny("invalid_parent", "The parent is not a running call of this session and delegation.");
  }

  const depth = (parent?.depth ?? 0) + 1;
  if (depth > LIMITS.nesting_depth) {
    return deny("invalid_parent", `The depth of nested calls ${pastLimit("nesting_depth")}.`, {
      limit: limit("nesting_depth"),
    });
  }
  const beyond = call.capabilities.find((capability) => !above.capabilities.includes(capability));
  return beyond === undefined
    ? { depth }
    : deny("capability_escalation", `The enclosing call does not have the capability ${beyond}.`);
}
