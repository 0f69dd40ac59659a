/** Claude Code's side of the hook: its events, and a project with a tenant of its own. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, vi } from "vitest";
import { parse } from "yaml";
import { CLAUDE_CODE_FILE } from "../../src/cli/package-files.ts";
import { Countersign } from "../../src/client/index.ts";
import { spawnCli, temporaryFolder } from "./server.ts";
import { rootKey, url } from "./service.ts";

export const PASSED = { code: 0, stdout: "{}\n", stderr: "" };

export const ASKS = "needs a person";
export const SECRET = "Secrets and keys";

export function template() {
  return parse(readFileSync(CLAUDE_CODE_FILE, "utf8"), { merge: true });
}

export async function newProject(configuration = template()) {
  const { admin_key } = await new Countersign({ url, key: rootKey }).createTenant({ id: `t-${randomUUID()}` });
  const admin = new Countersign({ url, key: admin_key });
  if (configuration) await admin.publish(configuration);
  const { key } = await admin.createKey({ name: "hook", roles: ["host", "executor"] });
  const person = await admin.createKey({ name: "ada", roles: ["approver"], principal: "ada" });
  const approver = new Countersign({ url, key: person.key });
  const [root, state] = [temporaryFolder(), temporaryFolder()];
  const env = {
    COUNTERSIGN_URL: url,
    COUNTERSIGN_KEY: key,
    XDG_STATE_HOME: state,
    CLAUDE_PROJECT_DIR: root,
    CLAUDE_CONFIG_DIR: state,
  };

  const event = (tool_name, tool_input, fields = {}) => ({
    session_id: "s1",
    transcript_path: "/home/ada/.claude/projects/app/s1.jsonl",
    cwd: root,
    permission_mode: "default",
    effort: { level: "high" },
    hook_event_name: "PreToolUse",
    tool_name,
    tool_input,
    tool_use_id: `toolu_${randomUUID()}`,
    ...fields,
  });

  /** Runs the hook on an event, or on raw input. */
  function send(input, flags: string[] = [], variables = {}) {
    const child = spawnCli(["hook", "claude-code", ...flags], { env: { ...env, ...variables } });
    child.stdin.on("error", () => {}).end(input.session_id ? JSON.stringify(input) : input);
    const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return Object.assign(
      ended.then(([stdout, stderr]) => ({ code: child.exitCode, stdout, stderr })),
      { child },
    );
  }

  /** What Claude Code would make of the answer to a call, which does not wait: "pass", "deny: …" or "blocked: …". */
  async function verdict(input, flags: string[] = [], variables = {}) {
    const { code, stdout, stderr } = await send(input, ["--wait", "0", ...flags], variables);
    if (code === 2) return `blocked: ${stderr}`;
    if (stdout === "{}\n") return "pass";
    const { permissionDecision, permissionDecisionReason } = JSON.parse(stdout).hookSpecificOutput;
    return `${permissionDecision}: ${permissionDecisionReason}`;
  }

  /** The one challenge that is waiting, once it is. */
  async function asked() {
    const { id } = await vi.waitUntil(async () => (await approver.listChallenges()).items[0], { timeout: 30_000 });
    return approver.getChallenge(id);
  }

  const approve = ({ id, digest }) => approver.respond(id, { verdict: "approve", digest });
  const reject = ({ id, digest }) => approver.respond(id, { verdict: "reject", digest, message: "Not that." });

  /** Expects each call's verdict to hold its text, a few processes at a time. */
  async function expectVerdicts(cases: [call: object, text: string, flags?: string[]][]) {
    for (let at = 0; at < cases.length; at += 3) {
      const check = async ([call, text, flags]) =>
        expect.soft(await verdict(call, flags), JSON.stringify(call.tool_input)).toContain(text);
      await Promise.all(cases.slice(at, at + 3).map(check));
    }
  }

  return {
    expectVerdicts,
    approver,
    reject,
    root,
    state,
    env,
    admin,
    host: new Countersign({ url, key }),
    event,
    send,
    verdict,
    asked,
    approve,
  };
}
