// What the Claude Code hook adds to a tool call, from the start of its process to the end, beside Node doing nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { Countersign } from "../dist/client.js";

const HOOK = [fileURLToPath(new URL("../dist/cli/hook.cjs", import.meta.url)), "claude-code"];
const POLICY = new URL("../examples/claude-code/countersign.yaml", import.meta.url);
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

export async function measureHook({ url, root_key }, { rounds }, spread) {
  const { admin_key } = await new Countersign({ url, key: root_key }).createTenant({ id: "hook" });
  const admin = new Countersign({ url, key: admin_key });
  await admin.publish(parse(readFileSync(POLICY, "utf8"), { merge: true }));
  const { key } = await admin.createKey({ name: "bench", roles: ["host", "executor"] });

  const state = mkdtempSync(join(tmpdir(), "countersign-bench-"));
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, XDG_STATE_HOME: state };
  const runs = [];
  try {
    // The first two runs warm up.
    for (let run = -2; run < rounds * RUNS_PER_ROUND; run++) {
      const times = [await time(["-e", "0"], env)];
      for (const [, call, event] of CASES) {
        times.push(await time(HOOK, env, { session_id: "bench", tool_use_id: `${call}${run}`, cwd: "/app", ...event }));
      }
      if (run >= 0) runs.push(times);
    }
  } finally {
    rmSync(state, { recursive: true, force: true });
  }
  return ["node -e 0", ...CASES.map(([name]) => name)].map((name, n) => ({
    name,
    ms: spread(runs.map((times) => times[n])),
    added_ms: spread(runs.map((times) => times[n] - times[0])),
  }));
}
