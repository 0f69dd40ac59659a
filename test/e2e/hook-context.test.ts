/** What the hook learns beside a call: the agent's folders, its conversation's history and its MCP servers. */
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { Session } from "../../src/client/index.ts";
import { ASKS, newProject, PASSED, SECRET, template } from "./hook.ts";
import { configurationOf, connect, refusal } from "./mcp-harness.ts";
import { DESK_SERVER, DESK_TOOLS } from "./mcp-server.ts";
import { CLI, temporaryFolder } from "./server.ts";
import { url } from "./service.ts";

function save(file: string, ...values: unknown[]): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join("\n"));
  return file;
}

describe("the agent's roots", () => {
  it("take in its scratch folder and saved output, and not another conversation's", async () => {
    const { event, verdict } = await newProject();
    const [temporary, saved] = [temporaryFolder(), temporaryFolder()];
    const fields = { scratchpad_dir: join(temporary, "s1/scratchpad"), transcript_path: join(saved, "s1.jsonl") };
    const use = (tool, ...path) => verdict(event(tool, { file_path: join(...path) }, fields));
    expect(await use("Write", temporary, "s1/scratchpad/try.py")).toBe("pass");
    expect(await use("Read", temporary, "s1/tasks/b1.output")).toBe("pass");
    expect(await use("Read", saved, "s1/tool-results/b2.txt")).toBe("pass");
    expect(await use("Read", temporary, "s1/scratchpad/.env")).toContain(SECRET);
    expect(await use("Write", temporary, "s2/scratchpad/try.py")).toContain(ASKS);
    expect(await use("Write", saved, "s1.jsonl")).toContain(ASKS);

    const elsewhere = temporaryFolder();
    mkdirSync(join(temporary, "s1"));
    symlinkSync(elsewhere, fields.scratchpad_dir);
    expect(await use("Write", elsewhere, "a.py")).toContain(ASKS);
  });

  it("take in directories that are added by option, by setting or during the conversation", async () => {
    const { event, send, verdict, root } = await newProject();
    const [given, listed, added] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
    const write = (folder, flags = [], fields = {}) =>
      verdict(event("Write", { file_path: join(folder, "a.ts") }, fields), flags);
    expect(await write(added)).toContain(ASKS);

    save(join(root, ".claude/settings.json"), { permissions: { additionalDirectories: [listed] } });
    expect(await send({ session_id: "s1", hook_event_name: "DirectoryAdded", directory: added })).toEqual(PASSED);
    expect([await write(given, ["--add-dir", given]), await write(listed), await write(added)]).toEqual([
      "pass",
      "pass",
      "pass",
    ]);
    expect(await write(added, [], { session_id: "s2" })).toContain(ASKS);
  });

  it("take in the repository's worktrees as they are made, and no folder that only claims to be one", async () => {
    const { event, verdict, root } = await newProject();
    const [second, claimed] = [join(temporaryFolder(), "fix"), temporaryFolder()];
    const write = (folder) => verdict(event("Write", { file_path: join(folder, "a.ts") }));
    expect(await write(second)).toContain(ASKS);

    const git = (...args) => execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], { cwd: root });
    git("init", "-q");
    git("commit", "-q", "--allow-empty", "-m", "Start");
    git("worktree", "add", "-q", second);
    save(join(root, ".git/worktrees/claimed/gitdir"), join(claimed, ".git"));
    expect(await write(second)).toBe("pass");
    expect(await write(claimed)).toContain(ASKS);
  });

  it("are a host's to name, within limits, and hold for one call", async () => {
    const { host } = await newProject();
    const claims = { subject: { id: "ada" }, intent: { tools: "*", capabilities: "*", resources: "*" } } as const;
    const session = await host.openSession({ ...claims, workspace: { root: "/app" } });
    const write = (roots?, acting = session) => acting.authorize("Write", { file_path: "/lib/a.ts" }, { roots });
    expect((await write(["/lib"])).outcome).toBe("allow");
    expect((await write()).outcome).not.toBe("allow");

    const invalid = { outcome: "deny", reasons: [{ code: "invalid_request", path: "/roots" }] };
    expect(await write(["lib"])).toMatchObject(invalid);
    expect(await write([..."abcdefghi"].map((name) => `/${name.repeat(4000)}`))).toMatchObject(invalid);
    expect(await write(["/lib"], await host.openSession(claims))).toMatchObject(invalid);
    await expect(write(["/lib"], new Session({ url, token: session.token }))).rejects.toThrow("Only a host key");
  });
});

/** The template, in which a session's labels show as the rules that deny `TodoWrite`. */
function showingLabels(configuration = template()) {
  for (const label of ["private", "untrusted"]) {
    const when = { influence: [label] };
    configuration.policy.rules.push({ id: `has-${label}`, effect: "deny", tools: ["TodoWrite"], when });
  }
  return configuration;
}

async function labelsOf({ event, verdict }, fields = {}) {
  return Array.from(
    (await verdict(event("TodoWrite", {}, fields))).matchAll(/\(has-(\w+)\)/g),
    ([, label]) => label,
  ).sort();
}

it("gives a fork its parent's labels, or both if the parent cannot be traced", async () => {
  const project = await newProject(showingLabels());
  const { event, send } = project;
  await send(event("Read", { file_path: "a.ts" }));
  const labelsAfter = (session_id, ...entries) =>
    labelsOf(project, { session_id, transcript_path: save(join(temporaryFolder(), "t.jsonl"), ...entries, '{"cut') });
  const result = (more = {}) => ({ message: { content: [{ type: "tool_result", ...more }] } });

  expect(await labelsAfter("f1", { sessionId: "f1", forkedFrom: { sessionId: "s1" }, ...result() })).toEqual([
    "private",
  ]);
  expect(await labelsAfter("f2", { sessionId: "f1" })).toEqual(["private"]);
  expect(await labelsAfter("f3", { forkedFrom: { sessionId: "unknown" } })).toEqual(["private", "untrusted"]);
  expect(await labelsAfter("f4", { sessionId: "f4", ...result() })).toEqual(["private", "untrusted"]);
  expect(await send({ session_id: "f5", hook_event_name: "SessionStart", source: "fork" })).toEqual(PASSED);
  expect(await labelsAfter("f5")).toEqual(["private", "untrusted"]);
  expect(await labelsAfter("new", { sessionId: "new", ...result({ is_error: true }) })).toEqual([]);
});

describe("an MCP tool", () => {
  function withDesk() {
    const [configuration, desk] = [template(), configurationOf(DESK_TOOLS)];
    configuration.tools.push(...desk.tools);
    configuration.policy.rules.push(
      { id: "pay", effect: "confirm", tools: ["t.pay"] },
      { id: "leak", effect: "deny", tools: ["t.fail"], when: { influence: ["private"] } },
    );
    return newProject(showingLabels(configuration));
  }

  it("is decided as the tool registered under its server's name, or under a prefix that is given", async () => {
    const { event, expectVerdicts } = await withDesk();
    await expectVerdicts([
      [event("mcp__t__look", {}), "pass"],
      [event("mcp__t__look", { path: ".env" }), SECRET],
      [event("mcp__t__pay", { to: "ada" }), ASKS],
      [event("mcp__my_desk__look", {}), "pass", ["--mcp-prefix", "my desk=t."]],
      [event("mcp__other__look", {}), "ask: "],
      [event("mcp__other__TodoWrite", {}), "ask: "],
    ]);
  });

  it("labels the session untrusted if it is not registered, unless it is denied for that", async () => {
    const project = await withDesk();
    await project.verdict(project.event("mcp__mail__read", {}), ["--deny-unregistered"]);
    expect(await labelsOf(project)).toEqual([]);
    await project.verdict(project.event("mcp__mail__read", {}));
    expect(await labelsOf(project)).toEqual(["untrusted"]);
  });

  it("is left to the proxy that guards its server, and labels pass both ways", async () => {
    const project = await withDesk();
    const { event, verdict, expectVerdicts, root, env } = project;
    const desk = { command: process.execPath, args: [CLI, "mcp", "--prefix", "t.", "--", ...DESK_SERVER] };
    const mcpServers = {
      desk,
      fetched: { command: "npx", args: ["-y", "countersign@1", "mcp", "--prefix=t.", "--", "desk"] },
      t: { command: "desk", args: ["countersign", "mcp", "--prefix", "t."] },
    };
    save(join(root, ".mcp.json"), { mcpServers });
    const pay = (server, fields?) => event(`mcp__${server}__pay`, { to: "ada" }, fields);
    await expectVerdicts([
      [pay("desk"), "pass"],
      [pay("fetched", { mcp_server: { name: "fetched", source: "project" } }), "pass"],
      [pay("t"), ASKS],
      [pay("desk", { session_id: "s2", mcp_server: { name: "desk", source: "dynamic" } }), "ask: "],
      [pay("desk", { session_id: "s3" }), "read_only_runtime", ["--mode", "read-only"]],
      [pay("desk", { session_id: "s4" }), "permission_mode", ["--mode", "workspace-write"]],
    ]);

    expect(await verdict(event("mcp__desk__browse", {}))).toBe("pass");
    expect(await labelsOf(project)).toEqual(["untrusted"]);
    await verdict(event("Read", { file_path: "a.ts" }));
    expect(await verdict(event("mcp__desk__fail", {}))).toBe("pass");
    const proxy = await connect({ ...desk, env });
    expect(await proxy.call("fail")).toEqual(refusal("leak"));
  });
});
