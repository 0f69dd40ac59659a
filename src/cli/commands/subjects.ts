import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { Name } from "../../../schemas/primitives.ts";
import { readArgs, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printError, printResult, table, word } from "../terminal.ts";

export const help = `Usage: countersign subjects erase ID --yes [--no-wait]
       countersign subjects erasures

Erases a subject, or lists the erasures that are not finished. An erasure ends the subject's sessions, revokes
its keys, sign-ins and passkeys, deletes its grants, counters and records, and drops the body of every event
that names it. It cannot be undone.

  --yes      Erase. Without it, nothing is done
  --no-wait  Return once the erasure has started. It goes on by itself
  --json     Print JSON

${serviceHelp("admin")}`;

const OPTIONS = { ...SERVICE_OPTIONS, yes: { type: "boolean" }, "no-wait": { type: "boolean" } } as const;
const POLL_MS = 1000;

export const run = withActions(OPTIONS, 2, { erasures, erase });

async function erasures(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const { items } = await withService("admin", values.data, (admin) => admin.listErasures());
  const rows = items.map(({ id, created_at }) => [id, created_at]);
  printResult(values, { items }, rows.length > 0 ? table([["ID", "STARTED"], ...rows]) : ["No erasure is under way."]);
}

async function erase(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  const { subject } = readOptions(v.object({ subject: Name }), { subject: ["ID", positionals[1]] });
  if (!values.yes) throw new WrongUse(`Erasing ${word(subject)} cannot be undone. Add --yes to do it.`);

  await withService("admin", values.data, async (admin) => {
    const erasure = await admin.eraseSubject(subject);
    if (values["no-wait"]) return printResult(values, { ...erasure, finished: false }, [`Started ${erasure.id}.`]);
    printError(`Started ${erasure.id}. It takes a lease and a few seconds, and goes on if you stop waiting.`);
    do await sleep(POLL_MS);
    while ((await admin.listErasures()).items.some(({ id }) => id === erasure.id));
    printResult(values, { ...erasure, finished: true }, [`Finished ${erasure.id}.`]);
  });
}
