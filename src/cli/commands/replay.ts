import { createReadStream, statSync } from "node:fs";
import { Timestamp } from "../../../schemas/primitives.ts";
import { counted } from "../../core/counted.ts";
import { readFormat } from "../../core/format.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { readArgs, textOptions, WrongUse } from "../command.ts";
import { readAndWarn, readConfiguration } from "../configuration/file.ts";
import { readRecording } from "../replaying/recording.ts";
import { decisionLine, Replay, type Replayed, summaryLines } from "../replaying/replay.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign replay CALLS.jsonl --config NEW [--against OLD] [options]

Decides recorded calls under a configuration, with no server, and counts the decisions by rule.
Each line is a call, such as {"session": "s1", "tool": "payments.transfer", "arguments": {"amount": 40}}.
Give - for CALLS.jsonl to read standard input.

  --config FILE         The configuration to try
  --against FILE        List the calls that this one decides otherwise, and exit with 1 if there are any
  --each                List every call's decision
  --session-field NAME  The field that groups calls into sessions (default: session)
  --now TIME            The time until a line gives one (default: ${EXAMPLE_TIME})
  --json                Print one JSON object

Counters and influence carry on from call to call. A call that is allowed or needs confirmation is taken to have run,
and to have succeeded unless its line has "outcome": "failed" or "unknown".`;

const OPTIONS = { ...textOptions("config", "against", "session-field", "now"), each: { type: "boolean" } } as const;

const CALLS_PER_PROGRESS_LINE = 10_000;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 1);
  const { config, against, each, json, now, "session-field": sessionField } = values;
  const [path] = positionals;
  if (path === undefined) throw new WrongUse("Name the file of recorded calls, such as calls.jsonl.");
  if (config === undefined) throw new WrongUse("Name the configuration to try, as in --config countersign.yaml.");
  const time = readFormat(Timestamp, now ?? EXAMPLE_TIME);
  if (!time.ok) throw new WrongUse(`--now ${time.errors[0].message}`);

  const replay = new Replay(readAndWarn(config).draft);
  const old = against === undefined ? undefined : new Replay(readConfiguration(against).draft);

  const { file, bytes, progress } = openCalls(path);
  const listed: Replayed[] = [];
  let [calls, changed] = [0, 0];
  for await (const entry of readRecording(file, bytes, { sessionField, now, note: printError })) {
    const [verdict, before] = [replay.play(entry), old?.play(entry)];
    const was = before?.outcome === verdict.outcome ? undefined : before;
    if (was) changed++;
    if (was || each) {
      const replayed = { line: entry.line, session: entry.session.name, tool: entry.call.tool, ...verdict, was };
      if (json) listed.push(replayed);
      else print(decisionLine(file, replayed));
    }
    if (++calls % CALLS_PER_PROGRESS_LINE === 0) printError(`Replayed ${calls} calls${progress()}.`);
  }

  if (json) {
    const comparison = old && { against: old.summary(), changes: listed.filter(({ was }) => was) };
    printJson({ ...replay.summary(), ...comparison, decisions: each ? listed : undefined });
  } else {
    print(...(each || changed > 0 ? [""] : []), ...summaryLines(replay.summary()));
    if (old) print(`${counted(changed, "outcome")} would change from ${against}.`);
  }
  // The report is the whole answer, so this is no `Failure`, which would print a second one.
  if (changed > 0) process.exitCode = 1;
}

function openCalls(path: string): { file: string; bytes: AsyncIterable<Buffer>; progress: () => string } {
  if (path === "-") return { file: "stdin", bytes: process.stdin, progress: () => "" };
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new WrongUse(`There is no file ${path}.`);
  if (stats.isDirectory()) throw new WrongUse(`${path} is a folder. Name the file of recorded calls in it.`);
  const bytes = createReadStream(path);
  // A pipe has no size.
  const progress = () => (stats.isFile() ? ` (${Math.floor((100 * bytes.bytesRead) / stats.size)}%)` : "");
  return { file: path, bytes, progress };
}
