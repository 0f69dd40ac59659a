// What the Claude Code hook adds to a tool call, from the start of its process to the end, beside Node doing nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { parse } from "yaml";
import { printTable, show, spread } from "../figures.mjs";
import { newTenant, startWorkers } from "../servers.mjs";
import { inBench } from "../source.mjs";

const HOOK = [inBench("../dist/cli/hook.cjs"), "claude-code"];
const POLICY = inBench("../examples/claude-code/countersign.yaml");
const RUNS_PER_ROUND = 6;

const READ = { tool_name: "Read", tool_input: { file_path: "src/a.ts" } };
const CASES = [
  ["Before a Read", "read", { hook_event_name: "PreToolUse", ...READ }],
  ["Before a Bash", "bash", { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command: "ls src" } }],
  ["After a call", "read", { hook_event_name: "PostToolUse", ...READ }],
];

/** Milliseconds for one process. */
async function time(args, env, event) {
  const start = performance.now();
  const child = spawn(process.execPath, args, { env });
  child.stdin.end(event && JSON.stringify(event));
  const [reply, errors] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (errors || (event && reply !== "{}\n")) throw new Error(`A call went wrong. ${errors}${reply}`);
  return performance.now() - start;
}

export async function measure({ rounds }, lab) {
  const { url, key } = await newTenant(await startWorkers(lab), parse(readFileSync(POLICY, "utf8"), { merge: true }));
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, XDG_STATE_HOME: lab.folder() };
  const runs = [];
  // The first two runs warm up.
  for (let run = -2; run < rounds * RUNS_PER_ROUND; run++) {
    const times = [await time(["-e", "0"], env)];
    for (const [, call, event] of CASES) {
      times.push(await time(HOOK, env, { session_id: "bench", tool_use_id: `${call}${run}`, cwd: "/app", ...event }));
    }
    if (run >= 0) runs.push(times);
  }
  const cases = ["node -e 0", ...CASES.map(([name]) => name)].map((name, n) => ({
    name,
    ms: spread(runs.map((times) => times[n])),
    added_ms: spread(runs.map((times) => times[n] - times[0])),
  }));
  return { cases };
}

export function print({ cases }) {
  printTable(
    ["Claude Code's hook", "Start to exit, ms", "Added to Node, ms"],
    cases.map(({ name, ms, added_ms }) => [name, show(ms), show(added_ms)]),
  );
}
