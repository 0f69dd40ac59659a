import { CheckpointQuery } from "../../../schemas/logs.ts";
import { exportLogs } from "../auditing/export.ts";
import { TAIL_OPTIONS, tail } from "../auditing/tail.ts";
import { VERIFY_OPTIONS, verify } from "../auditing/verify.ts";
import { readArgs, runAction } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printJson } from "../terminal.ts";

export const help = `Usage: countersign audit tail [--follow] [--limit N] [filters]
       countersign audit export [--log ID]
       countersign audit key
       countersign audit checkpoint [--log ID]
       countersign audit verify FILE --key VKEY [--since CHECKPOINT] [--log ID]

tail prints the latest events. export prints the whole log, key its verifier key, and checkpoint the signed size and
root hash of each of its parts. verify checks an export with no server, and exits with 1 if it finds a fault.

  -f, --follow        Go on printing events as they arrive
  -n, --limit N       How many of the latest events to print. 20, if absent
  --subject ID, --session ID, --tool TOOL, --type TYPE, --outcome OUTCOME, --since TIME, --until TIME
                      The filters of tail
  --log ID            One log alone, such as 0.0
  FILE                An export, or - for standard input
  --key VKEY          A verifier key that you trust, or a file of them. Repeat it for more
  --since CHECKPOINT  A file of checkpoints, webhook messages (one a line) or an earlier export: the log must only
                      have grown since. Repeat it for more
  --json              Print JSON

${serviceHelp("auditor")}`;

const LOG_OPTIONS = { ...SERVICE_OPTIONS, log: { type: "string" } } as const;

export async function run(args: string[]): Promise<void> {
  const [action] = readArgs(args, { ...TAIL_OPTIONS, ...VERIFY_OPTIONS }, 2).positionals;
  return runAction(action, args, { tail, export: exportAll, key, checkpoint, verify });
}

async function exportAll(args: string[]): Promise<void> {
  const { data, log } = readLog(args);
  await withService("auditor", data, (auditor) => exportLogs(auditor, log));
}

async function key(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS, 1);
  const current = await withService("auditor", values.data, (auditor) => auditor.getAuditKey());

  if (values.json) return printJson(current);
  print(current.key);
}

async function checkpoint(args: string[]): Promise<void> {
  const { data, log, json } = readLog(args);
  const items = await withService("auditor", data, async (auditor) => {
    const ids = log === undefined ? (await auditor.listLogs()).items.map(({ id }) => id) : [log];
    return Promise.all(ids.map(async (id) => ({ log: id, checkpoint: await auditor.getCheckpoint(id) })));
  });

  if (json) return printJson({ items });
  for (const { checkpoint } of items) print(...checkpoint.trimEnd().split("\n"));
}

function readLog(args: string[]) {
  const { values } = readArgs(args, LOG_OPTIONS, 1);
  return { ...values, ...readOptions(CheckpointQuery, { log: ["--log", values.log] }) };
}
