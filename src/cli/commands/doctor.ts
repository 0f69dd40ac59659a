import * as v from "valibot";
import { ChallengeQuery } from "../../../schemas/challenges.ts";
import { DEFAULTS } from "../../../schemas/limits.ts";
import { NewTenant } from "../../../schemas/tenants.ts";
import { POLL_SECONDS } from "../../client/challenges.ts";
import { counted } from "../../core/counted.ts";
import { beforeStopping } from "../before-stopping.ts";
import { readArgs, textOptions, WrongUse } from "../command.ts";
import { CHECKS, type Check } from "../doctoring/checks.ts";
import { Examination } from "../doctoring/examination.ts";
import { diagnose } from "../doctoring/findings.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printResult, showProgress } from "../terminal.ts";

export const help = `Usage: countersign doctor [--lease DURATION] [--wait SECONDS]

Checks a running service from outside, and names each misconfiguration with its cure. Exits with 1 if a check fails,
and with 0 if there are only warnings. A check that needs a failed one is skipped.

It checks the address and the root key; the bindings; the first 20 tenants' master secret; calls, an approval and a race
to consume; the clocks, to within 30 s; the lease; a proxy's caching, bodies, WebSockets and long polls; links and the
console; and that the log fills within 30 s and verifies.

It works in a tenant of its own, named doctor- and twelve digits that come from the root key. Several runs may overlap.
Each ends its own keys and session, which otherwise expire in 15 minutes. What stays is one admin key whose credential
nobody has, and about 100 events a run, for 7 days. Each run verifies that whole log.

  --lease DURATION  The shortest lease of your tenants, to compare with the latency (default ${DEFAULTS.lease})
  --wait SECONDS    How long a long poll must be held (default ${POLL_SECONDS}, as the client asks)
  --json            Print {ok, url, checks: [{name, status, ms?, detail, cure?}]}. A status is ok, warning, failed
                    or skipped

${serviceHelp("root")}`;

const OPTIONS = { ...SERVICE_OPTIONS, ...textOptions("lease", "wait") };
const Options = v.object({ lease: NewTenant.entries.lease, wait: ChallengeQuery.entries.wait });

/** How long a person who pressed Ctrl-C waits for the clean-up. */
const CLEAN_UP_MS = 10_000;

interface Result {
  readonly name: string;
  readonly status: "ok" | "warning" | "failed" | "skipped";
  readonly ms?: number;
  readonly detail: string;
  readonly cure?: string;
}

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS);
  const given = readOptions(Options, { lease: ["--lease", values.lease], wait: ["--wait", values.wait] });
  const { lease = DEFAULTS.lease, wait = POLL_SECONDS } = given;

  await withService("root", values.data, async (_, address, key) => {
    const url = address.replace(/\/+$/, "");
    if (/[?#]|\/\/[^/]*@/.test(url)) throw new WrongUse("COUNTERSIGN_URL must have no user, password, ? or #.");
    const exam = new Examination(url, key, { lease, wait });
    let isInterrupted = false;
    beforeStopping(() => {
      isInterrupted = true;
      return Promise.race([exam.cleanUp(), new Promise((resolve) => setTimeout(resolve, CLEAN_UP_MS).unref())]);
    });

    if (!values.json) print(`Checking ${url}`, "");
    const checks: Result[] = [];
    for (const check of CHECKS) {
      showProgress(`Checking: ${check.name}`);
      const result = await perform(check, exam, checks);
      showProgress("");
      // The clean-up has taken the check's keys away, so its result means nothing.
      if (isInterrupted) return;
      checks.push(result);
      if (!values.json) print(...linesOf(result));
    }

    const ok = checks.every(({ status }) => status !== "failed");
    printResult(values, { ok, url, checks }, ["", summaryOf(checks)]);
    // The report is the whole answer, so this is no `Failure`, which would print a second one.
    if (!ok) process.exitCode = 1;
  });
}

async function perform(check: Check, exam: Examination, earlier: readonly Result[]): Promise<Result> {
  const { name, needs = [] } = check;
  const unmet = earlier.find((each) => needs.includes(each.name) && ["failed", "skipped"].includes(each.status));
  if (unmet)
    return { name, status: "skipped", detail: unmet.status === "failed" ? `Needs: ${unmet.name}` : unmet.detail };

  const start = performance.now();
  const outcome = await check.run(exam).then(
    (detail) => ({ status: "ok" as const, detail }),
    (error: unknown) => {
      const { isWarning, message, cure = check.cure } = diagnose(error);
      return { status: isWarning || check.isOptional ? "warning" : "failed", detail: message, cure } as const;
    },
  );
  return { name, ...outcome, ms: Math.round(performance.now() - start) };
}

function linesOf({ name, status, ms, detail, cure }: Result): string[] {
  const mark = status === "failed" ? "FAILED" : status;
  const columns = `${mark.padEnd(9)}${name.padEnd(11)}${(ms === undefined ? "" : `${ms} ms`).padStart(8)}  `;
  return [columns + detail, ...(cure ? [`${" ".repeat(columns.length)}Cure: ${cure}`] : [])];
}

function summaryOf(checks: readonly Result[]): string {
  const count = (wanted: Result["status"]) => checks.filter(({ status }) => status === wanted).length;
  return `${count("ok")} passed, ${count("failed")} failed, ${counted(count("warning"), "warning")}, ${count("skipped")} skipped.`;
}
