/** `prove --against`, as `apply` and `suggest` show it beside their own work. It informs, and never stops them. */
import { counted } from "../../core/counted.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { proveNoLooser, type Result } from "../../prove/prove.ts";
import { isSolverInstalled, Solver } from "../../prove/smt/solver.ts";
import { reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import { CAVEAT, resultLines } from "./report.ts";

/** Far more than an everyday question takes, so that a busy machine raises no false alarm. */
const QUESTION_MS = 10_000;
const TOTAL_MS = 20_000;
const MOST_SHOWN = 10;

/** A result for each tool, or undefined where the solver is not installed. */
export async function compareIfPossible(old: ReleaseDraft, draft: ReleaseDraft): Promise<Result[] | undefined> {
  const solver = new Solver(QUESTION_MS, TOTAL_MS);
  try {
    if (isSolverInstalled()) return (await proveNoLooser(solver, old, draft, { warns: false })).results;
  } catch (error) {
    printError(`warning: Whether the policy becomes looser could not be checked. ${reasonOf(error)}`);
  } finally {
    await solver.close();
  }
  return undefined;
}

/** `old` names what the policy was compared with. */
export function comparisonLines(results: readonly Result[], old: string): string[] {
  const open = results.filter(({ status }) => status !== "proved");
  if (open.length === 0) return [`Proved: no call is treated more loosely than in ${old}.`, CAVEAT];
  return [
    `Looser than in ${old}, or not proved otherwise: ${counted(open.length, "tool")}.`,
    ...open.slice(0, MOST_SHOWN).flatMap(resultLines),
    ...(open.length > MOST_SHOWN ? [`And ${open.length - MOST_SHOWN} more, which --json lists.`] : []),
  ];
}
