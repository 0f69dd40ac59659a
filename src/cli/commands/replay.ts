import { Timestamp } from "../../../schemas/primitives.ts";
import { counted } from "../../core/counted.ts";
import { readFormat } from "../../core/format.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import { readArgs, textOptions, WrongUse } from "../command.ts";
import { printWarnings, readCompared } from "../configuration/file.ts";
import { readRecordings } from "../replaying/recording.ts";
import { changeOf, decisionLine, Replay, type Replayed, summaryLines } from "../replaying/replay.ts";
import { print, printError, printJson } from "../terminal.ts";

export const help = `Usage: countersign replay FILE... --config NEW [--against OLD] [options]

Decides recorded calls under a configuration, with no server, and counts the decisions by rule.
Each line is a call, such as {"session": "s1", "tool": "payments.transfer", "arguments": {"amount": 40}}.
It also reads Claude Code's transcripts and hook payloads, OpenAI's and Anthropic's messages, and OpenTelemetry traces,
each as it is saved. Give - to read standard input.

  --config FILE         The configuration to try
  --against FILE        List the calls that this one decides otherwise or has others approve, and exit with 1 if there are any
  --env NAME            Which of their environments, if they have any
  --each                List every call's decision
  --session-field NAME  The field that groups calls into sessions (default: session)
  --workspace DIR       The root of each session that has no workspace
  --now TIME            The time until a line gives one (default: ${EXAMPLE_TIME})
  --json                Print {calls, sessions, outcomes, rules, silent_rules}. --against adds changes and against,
                        and --each adds decisions

Counters and influence carry on from call to call. A call that is allowed or needs confirmation is taken to have run,
and to have succeeded unless its line has "outcome": "failed" or "unknown". A call that two rules deny counts under both.`;

const OPTIONS = {
  ...textOptions("config", "against", "env", "session-field", "workspace", "now"),
  each: { type: "boolean" },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals: paths } = readArgs(args, OPTIONS, Number.POSITIVE_INFINITY);
  const { config, against, each, json, now, workspace, "session-field": sessionField } = values;
  if (paths.length === 0) throw new WrongUse("Name the file of recorded calls, such as calls.jsonl.");
  if (config === undefined) throw new WrongUse("Name the configuration to try, as in --config countersign.yaml.");
  const time = readFormat(Timestamp, now ?? EXAMPLE_TIME);
  if (!time.ok) throw new WrongUse(`--now ${time.errors[0].message}`);

  const namesFiles = paths.length > 1;
  const [tried, former] = readCompared(config, against, values.env);
  printWarnings(tried.warnings);
  const { draft } = tried;
  const replay = new Replay(draft, { namesFiles });
  const old = former && new Replay(former.draft, { namesFiles });

  const listed: Replayed[] = [];
  let [changed, askedOtherwise, weaker] = [0, 0, 0];
  const reading = { sessionField, now, workspace, tools: draft.tools, note: printError };
  for await (const entry of readRecordings(paths, reading)) {
    const [decided, before] = [replay.play(entry), old?.play(entry)];
    const change = before && changeOf(before, decided);
    if (change) changed++;
    if (change?.weaker) askedOtherwise++;
    if (change?.weaker?.length) weaker++;
    if (change || each) {
      const { file, line, session, call } = entry;
      const replayed = {
        file: namesFiles ? file : undefined,
        line,
        session: session.name,
        tool: call.tool,
        ...decided,
        ...change,
      };
      if (json) listed.push(replayed);
      else print(decisionLine(file, replayed));
    }
  }

  if (json) {
    const comparison = old && { against: old.summary(), changes: listed.filter(({ was }) => was) };
    printJson({ ...replay.summary(), ...comparison, decisions: each ? listed : undefined });
  } else {
    print(...(each || changed > 0 ? [""] : []), ...summaryLines(replay.summary()));
    if (old) print(`${counted(changed, "outcome")} would change from ${against}.`);
    if (askedOtherwise > 0)
      print(`In ${askedOtherwise} of them only the approval changes, and in ${weaker} it is weaker.`);
  }
  // The report is the whole answer, so this is no `Failure`, which would print a second one.
  if (changed > 0) process.exitCode = 1;
}
