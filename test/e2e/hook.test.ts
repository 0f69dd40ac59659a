import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ASKS, newProject, PASSED, SECRET, template } from "./hook.ts";
import { temporaryFolder } from "./server.ts";

describe("before a call", () => {
  it("passes, denies or asks, and never says allow", async () => {
    const { event, send, verdict } = await newProject();
    const read = event("Read", { file_path: "a.ts", novel: true });
    const answers = await Promise.all([
      send(read, ["--json"]),
      verdict(event("Read", { file_path: ".env" })),
      verdict(event("mcp__mail__send", {})),
      verdict(event("mcp__mail__send", {}), ["--deny-unregistered"]),
    ]);
    expect(answers).toEqual([
      PASSED,
      expect.stringMatching(/^deny: .*Ask the user for what you need\. \(secret-files\)/),
      expect.stringMatching(/^ask: /),
      expect.stringMatching(/^deny: .*unknown_tool/),
    ]);
    expect(await verdict(read)).toMatch(/^deny: .*already_consumed/);
  });

  it("sends a User-Agent, without which a zone's checks may challenge it", async () => {
    const { event, verdict } = await newProject();
    const agents = [];
    const service = createServer((request, response) => {
      agents.push(request.headers["user-agent"]);
      response.writeHead(403).end();
    });
    await once(service.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => service.close());
    await verdict(event("Read", { file_path: "a.ts" }), [], {
      COUNTERSIGN_URL: `http://127.0.0.1:${service.address().port}`,
    });
    expect(new Set(agents)).toEqual(new Set(["countersign-hook"]));
  });

  it("names the argument that is wrong", async () => {
    const { event, verdict } = await newProject();
    expect(await verdict(event("Bash", { command: 1 }))).toMatch(/^deny: .*The argument \/command must be a string\./);
  });

  it("gives the link, and lets one retry with the exact arguments use the approval", async () => {
    const { event, verdict, asked, approve } = await newProject();
    const call = () => JSON.stringify(event("Bash", { command: "npm test", n: 0 })).replace(":0", ":9007199254740993");
    const first = await verdict(call());
    const challenge = await asked();
    expect(first).toMatch(new RegExp(`^deny: .*http://\\S+${challenge.id}`));
    expect(challenge.arguments).toEqual({ command: "npm test", n: 9007199254740993n });

    await approve(challenge);
    expect(await verdict(call())).toBe("pass");
    expect(await verdict(call())).toMatch(/^deny: .*needs a person/);
  });

  it("waits for a person, blocks on a signal, and cancels the challenge unless that is a hangup", async () => {
    const { event, send, asked, approve, approver } = await newProject();
    const endBy = async (signal) => {
      const stopped = send(event("Bash", { command: "npm test" }));
      const challenge = await asked();
      // The challenge is in the inbox a moment before the hook has heard of it.
      await sleep(1000);
      stopped.child.kill(signal);
      expect(await stopped).toMatchObject({ code: 2, stdout: "" });
      return approver.getChallenge(challenge.id);
    };
    expect(await endBy("SIGTERM")).toMatchObject({ status: "cancelled" });
    await vi.waitUntil(async () => (await approver.listChallenges()).items.length === 0, { timeout: 30_000 });
    const challenge = await endBy("SIGHUP");

    const waiting = send(event("Bash", { command: "npm test" }));
    await approve(challenge);
    expect(await waiting).toEqual(PASSED);
  });

  it("does not ask again about a rejected command that has a new description", async () => {
    const { event, verdict, asked, reject } = await newProject();
    const publish = (description) => verdict(event("Bash", { command: "npm publish", description }));
    expect(await publish("Publish")).toContain(ASKS);
    await reject(await asked());
    expect(await publish("Release the package")).toMatch(/Not that\..*rejected_by_approver/);
  });

  it("denies a secret in every shell, and asks each time about a line that it cannot read", async () => {
    const { event, expectVerdicts, verdict, asked, approve } = await newProject();
    const listing = () => event("PowerShell", { command: "ls" });
    expect(await verdict(listing())).toContain(ASKS);
    const challenge = await asked();
    expect(challenge.offers ?? []).toEqual([]);
    await approve(challenge);
    expect(await verdict(listing())).toBe("pass");
    await expectVerdicts([
      [listing(), ASKS],
      [event("Monitor", { command: "cat .env" }), SECRET],
      [event("Monitor", { command: "tail -f app.log" }), "pass"],
      [event("Monitor", { command: "$WATCH" }), ASKS],
      [event("PowerShell", { command: "cat .env" }), SECRET],
      [event("PowerShell", { command: "Get-Content .\\.env" }), SECRET],
    ]);
  });

  it("takes megabytes of JSON in a file, and any input to a tool that is not registered", async () => {
    const { event, verdict } = await newProject();
    const content = JSON.stringify(Array.from({ length: 560_000 }, () => ({ a: "b" })));
    expect(await verdict(event("Write", { file_path: "a.json", content }))).toBe("pass");
    expect(await verdict(event("Upload", { data: "x".repeat(6 * 2 ** 20) }))).toMatch(/^ask: /);
  });

  it("blocks on every failure", async () => {
    const { event, send } = await newProject();
    const impostor = createServer((request, response) =>
      request.url?.startsWith("/down") ? response.destroy() : response.end('{"outcome":"allow"}'),
    );
    await once(impostor.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void impostor.close());
    const elsewhere = `http://127.0.0.1:${impostor.address().port}`;

    const read = event("Read", { file_path: "a.ts" });
    const failures = {
      "Unknown option": send(read, ["--mod", "allow", "--json"]),
      "'--help'": send(read, ["--help"]),
      "'--settings'": send(read, ["--settings"], { CLAUDE_PROJECT_DIR: "" }),
      "'--install'": send(read, ["--install"]),
      "is not JSON": send("{"),
      "repeats a key": send(JSON.stringify(read).replace('"file_path"', '"file_path":".env","file_path"')),
      "has no tool_input": send({ ...read, tool_input: undefined }),
      "larger than 64 MiB": send(Buffer.alloc(65 * 2 ** 20, " ")),
      "refused the key": send(read, [], { COUNTERSIGN_KEY: "wrong" }),
      "is not running": send(read, [], { COUNTERSIGN_URL: `${elsewhere}/down` }),
      "is not Countersign": send(read, [], { COUNTERSIGN_URL: elsewhere }),
      ENOTDIR: send(read, [], { XDG_STATE_HOME: process.execPath }),
    };
    for (const [cause, failure] of Object.entries(failures)) {
      expect(await failure).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
    }
  });
});

it("reports each call's outcome, and fails quietly after a call", async () => {
  const configuration = template();
  configuration.policy.counters = [{ id: "reads", tools: ["Read"], counts: "successes", per: "session" }];
  const when = { counter: { id: "reads", below: 1 } };
  configuration.policy.rules.push({ id: "read-first", effect: "deny", tools: ["Edit"], when });
  const { event, send, verdict, state } = await newProject(configuration);
  const [failing, succeeding] = ["a", "b"].map((file_path) => event("Read", { file_path }));
  await Promise.all([send(failing), send(succeeding)]);

  expect(await send({ ...failing, hook_event_name: "PostToolUseFailure", error: "No such file" })).toEqual(PASSED);
  expect(await verdict(event("Edit", { file_path: "b" }))).toContain("read-first");
  const after = { ...succeeding, hook_event_name: "PostToolUse", tool_response: "cut short \ud83d" };
  expect(await send(after, ["--wrong"])).toMatchObject({ code: 0, stdout: "" });
  expect(await send(after)).toEqual(PASSED);
  expect(readdirSync(state, { recursive: true }).filter((name) => /\/v1\/\w+\/\w{64}$/.test(name))).toEqual([]);
  expect(await verdict(event("Edit", { file_path: "b" }))).toBe("pass");
});

describe("a conversation's session", () => {
  it("keeps its workspace as the directory drifts, and is not replaced once changed or closed", async () => {
    const { event, verdict, asked, host, root } = await newProject();
    await verdict(event("Bash", { command: "npm test" }));
    const write = (fields?) => event("Write", { file_path: "a.ts" }, fields);
    const drifted = write({ cwd: temporaryFolder() });
    expect(await verdict(drifted, [], { CLAUDE_PROJECT_DIR: "" })).toContain("needs a person");
    expect(await verdict(write(), ["--mode", "allow"])).toMatch(/^blocked: .*has changed/);

    const session = await host.session((await asked()).session_id);
    expect(await session.state()).toMatchObject({ external_id: "claude-code:s1", workspace: { root } });
    await session.close();
    expect(await verdict(event("Unregistered", {}))).toMatch(/^blocked: .*was closed/);
    expect(await verdict(write({ session_id: "s2" }), ["--mode", "read-only"])).toContain("read_only_runtime");
  });

  it("is noted privately, and old notes are discarded", async () => {
    const { event, send, state } = await newProject();
    const shelf = join(state, "countersign-hook/v1");
    mkdirSync(join(shelf, "old"), { recursive: true });
    utimesSync(join(shelf, "old"), 0, 0);
    await send(event("TodoWrite", { todos: [] }));
    const modes = readdirSync(shelf, { recursive: true }).map((name) => statSync(join(shelf, name)).mode & 0o777);
    expect(modes.sort()).toEqual([0o600, 0o600, 0o600, 0o600, 0o700, 0o700]);
  });
});

describe("a symbolic link", () => {
  it("is followed as soon as a new release declares its argument a path", async () => {
    const bare = {
      name: "Read",
      effect: "read",
      capabilities: ["fs.read"],
      inputSchema: { type: "object" },
      open: true,
    };
    const { root, admin, event, verdict } = await newProject({
      tools: [bare],
      policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
    });
    symlinkSync(".env", join(root, "notes"));
    expect(await verdict(event("Read", { file_path: "notes" }))).toBe("pass");
    await admin.publish(template());
    expect(await verdict(event("Read", { file_path: "notes" }))).toMatch(/^deny: .*Secrets and keys/);
  });

  it("slips past no rule, by its own name or by its target's", async () => {
    const { event, verdict, root } = await newProject();
    const links = { notes: ".env", ".env.local": "a.ts", out: temporaryFolder(), alias: "a.ts", HEAD: "a.ts" };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));

    const cases = [
      [event("Read", { file_path: "alias" }), "pass"],
      [event("Bash", { command: "cat alias" }), "pass"],
      [event("Read", { file_path: "notes" }), "secret-files"],
      [event("Read", { file_path: ".env.local" }), "secret-files"],
      [event("Write", { file_path: "out/new.ts" }), "needs a person"],
      [event("Write", { file_path: "out/../new.ts" }), "real path"],
      [event("Write", { file_path: "HEAD" }), "real path"],
      [event("Grep", { pattern: "x" }, { cwd: join(root, "out") }), "needs a person"],
      [event("Bash", { command: 'cat no"tes"' }), "secret-files"],
      [event("Bash", { command: "pytest notes" }), "secret-files"],
      [event("Bash", { command: "grep notes a.ts" }), "pass"],
      [event("Bash", { command: "tee out/new.ts" }), "needs a person"],
      [event("Bash", { command: "echo x > out/../new.ts" }), "needs a person"],
    ];
    expect(await Promise.all(cases.map(([call]) => verdict(call)))).toEqual(
      cases.map(([, expected]) => expect.stringContaining(expected)),
    );
  });

  it("hides nothing from the rules behind a known program, a wildcard or a directory", async () => {
    const configuration = template();
    configuration.tools.find(({ name }) => name === "Bash").resources = [
      { kind: "command", from: "/command", analyze: true },
    ];
    const outside = { resource: { kind: "path", access: "write", any: ["/**"], except: ["**"] } };
    configuration.policy.rules = [
      { id: "all", effect: "allow", tools: "*" },
      { id: "secret", effect: "deny", when: { resource: { kind: "path", any: ["**/.env"] } } },
      { id: "outside", effect: "deny", when: outside },
    ];
    const { event, expectVerdicts, root } = await newProject(configuration);
    for (const folder of ["src/deep", "dir.ts", "clean"]) mkdirSync(join(root, folder), { recursive: true });
    const away = join(temporaryFolder(), "b.ts");
    const links = {
      "notes.md": ".env",
      "src/deep/n.py": "../../.env",
      "dir.ts/a.ts": away,
      "out.ts": away,
      via: "src",
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));

    const lines = {
      "(secret)": [
        "cat notes.md",
        "./unknown notes.md",
        "cd src; head deep/n.py",
        "cat *.md",
        "cat src/*/n.py",
        "cat via/*/?.py",
        "grep x src/**/*.py",
        "diff clean src/deep",
      ],
      "(outside)": ["cp a.ts out.ts", "echo x | tee o*.ts", "sed -i s/a/b/ out.ts", "cp a.ts dir.ts"],
      pass: ["ls src/deep", "echo notes.md", "cat via/*.ts", "cat out.ts", "cp b.ts dir.ts"],
    };
    await expectVerdicts(
      Object.entries(lines).flatMap(([text, commands]) =>
        commands.map((command) => [event("Bash", { command }), text]),
      ),
    );
  });

  it("is shown to the approver as its target, and must not change during the wait", async () => {
    const { event, send, asked, approve, root } = await newProject();
    const [link, target] = [join(root, "link"), join(temporaryFolder(), "a.txt")];
    symlinkSync(target, link);
    const waiting = send(event("Read", { file_path: link }));
    const challenge = await asked();
    expect(challenge.arguments).toEqual({ file_path: target });

    rmSync(link);
    symlinkSync(".env", link);
    await approve(challenge);
    expect((await waiting).stdout).toContain('"deny"');
  });
});
