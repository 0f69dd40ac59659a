/** What the prover found, for a person. */
import { writeJson } from "../../lang/json/write.ts";
import type { Result } from "../../prove/prove.ts";
import type { Remark } from "../../prove/review.ts";
import { findingLine, type LocatedFinding } from "../configuration/document.ts";
import type { ConfigurationFile } from "../configuration/file.ts";

const STATUSES = ["proved", "refuted", "unknown"] as const;
const INDENT = " ".repeat("refuted  ".length);

/** It bears only on a proof that turns on what is denied: `never: [deny]`, and any comparison. */
export const CAVEAT = "Not covered: calls that are denied only for passing a limit on size or cost.";

/** A call has a line to itself, which `replay` reads as it is. */
export function resultLines(result: Result): string[] {
  const heading = `${result.status.padEnd(INDENT.length)}${result.id}`;
  if (result.status === "proved") return [heading];
  return [`${heading}: ${result.reason}`, ...(result.status === "refuted" ? [INDENT + writeJson(result.call)] : [])];
}

/** Such as "2 proved, 1 unknown". */
export function tallyOf(results: readonly Result[]): string {
  const counts = STATUSES.map((status) => [results.filter((result) => result.status === status).length, status]);
  return counts
    .filter(([count, status]) => count !== 0 || status === "proved")
    .map((pair) => pair.join(" "))
    .join(", ");
}

/** Each at the place of its rule, its invariant or else its tool. */
export function locatedWarnings(
  { configuration, locate }: ConfigurationFile,
  remarks: readonly Remark[],
): (LocatedFinding & Omit<Remark, "code">)[] {
  const { tools, policy, invariants = [] } = configuration;
  const pathOf = ({ rule, invariant, call }: Remark) => {
    if (rule) return `/policy/rules/${policy.rules.findIndex(({ id }) => id === rule)}`;
    if (invariant) return `/invariants/${invariants.findIndex(({ id }) => id === invariant)}`;
    return `/tools/${tools.findIndex(({ name }) => name === call?.tool)}`;
  };
  return remarks.map((remark) => ({
    ...remark,
    ...locate({ code: remark.code, message: remark.message, path: pathOf(remark) }),
  }));
}

export function warningLines(warning: LocatedFinding & Pick<Remark, "call">): string[] {
  return [findingLine(warning, "warning"), ...(warning.call ? [`  ${writeJson(warning.call)}`] : [])];
}
