import { counted } from "../../core/counted.ts";
import { proveInvariants, proveNoLooser } from "../../prove/prove.ts";
import { isSolverInstalled, Solver } from "../../prove/smt/solver.ts";
import { Failure, readArgs, textOptions, WrongUse } from "../command.ts";
import { printWarnings, readCompared } from "../configuration/file.ts";
import { CAVEAT, locatedWarnings, resultLines, tallyOf, warningLines } from "../proving/report.ts";
import { print, printError, printJson } from "../terminal.ts";

const DEFAULT_SECONDS = 10;
const MOST_SECONDS = 3600;
const INSTALL = "npm install z3-solver@5";

export const help = `Usage: countersign prove [FILE] [--against OLD] [--env NAME] [--timeout SECONDS] [--json]

Proves that no call at all breaks a configuration's invariants, or gives a call that does. It needs no server, and reads
countersign.yaml unless FILE names another. It also warns of rules that can never decide, and of calls that end in an error.
It exits with 1 unless everything is proved.

A proof is about the policy's outcome, before any grant or approval, in a session that intends everything. With
--against or never: [deny], it does not cover calls that are denied only for passing a limit on size or cost.

  --against OLD      Prove instead, for each tool, that no call is treated more loosely than OLD treats it
  --env NAME         Which of their environments, if they have any
  --timeout SECONDS  The solver's time for each question about one tool (default: ${DEFAULT_SECONDS})
  --json             Print {results: [{id, status, reason?, call?}], warnings}

It needs the Z3 solver, installed beside Countersign: ${INSTALL}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, textOptions("against", "env", "timeout"), 1);
  const [path = "countersign.yaml"] = positionals;
  const seconds = Number(values.timeout ?? DEFAULT_SECONDS);
  if (!(seconds > 0 && seconds <= MOST_SECONDS))
    throw new WrongUse(`--timeout takes a number of seconds, above 0 and up to ${MOST_SECONDS}.`);

  const [file, old] = readCompared(path, values.against, values.env);
  printWarnings(file.warnings);
  if (!isSolverInstalled()) {
    throw new Failure(
      "missing_dependency",
      `prove needs the Z3 solver, which takes 40 MB. Where Countersign is installed, run: ${INSTALL}`,
    );
  }

  const solver = new Solver(seconds * 1000);
  const { invariants = [] } = file.configuration;
  const proving = old ? proveNoLooser(solver, old.draft, file.draft) : proveInvariants(solver, file.draft, invariants);
  const { results, warnings: remarks } = await proving.finally(() => solver.close());
  const warnings = locatedWarnings(file, remarks);
  // The report is the whole answer, so this is no `Failure`, which would print a second one.
  if (results.some(({ status }) => status !== "proved")) process.exitCode = 1;
  const isAboutDenial = (id: string) => old || invariants.some((each) => each.id === id && each.never.includes("deny"));
  const caveat = results.some(({ id, status }) => status === "proved" && isAboutDenial(id)) ? CAVEAT : undefined;
  if (values.json) return printJson({ results, warnings, caveat });

  printError(...warnings.flatMap(warningLines));
  // Hundreds of tools may be no looser, and only the others matter.
  print(...results.filter(({ status }) => !old || status !== "proved").flatMap(resultLines));
  if (old) print(`${counted(results.length, "tool")}, each to be no looser than in ${old.path}: ${tallyOf(results)}.`);
  else if (results.length > 0) print(`${counted(results.length, "invariant")}: ${tallyOf(results)}.`);
  else print(`${path} has no invariants to prove.`);
  if (caveat) print(caveat);
}
