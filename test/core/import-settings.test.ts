import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readConfiguration } from "../../src/cli/configuration/file.ts";
import { draftTools } from "../../src/cli/importing/draft.ts";
import { editedText, merge } from "../../src/cli/importing/merge.ts";
import { permittedCommands, restrictedCommands } from "../../src/cli/importing/permission-patterns.ts";
import { placesOf, readPermissions } from "../../src/cli/importing/permissions.ts";
import { addPermissions } from "../../src/cli/importing/settings.ts";
import { CLAUDE_CODE_FILE } from "../../src/cli/package-files.ts";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { Rehearsal } from "../../src/core/rehearsal.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { openDraft } from "../../src/core/release/release.ts";
import { temporaryFolder } from "../e2e/server.ts";
import { judge } from "./resources/calls.ts";

const TEMPLATE = readConfiguration(CLAUDE_CODE_FILE).configuration;
const PLACES = { home: "/home/ada", project: "/build/app" };

const text = { type: "string", description: "Only within the allowed directories." };
const fileTool = (name) => ({ name, description: text.description, inputSchema: { properties: { path: text } } });
const WITH_FILES = merge(
  TEMPLATE,
  draftTools(["read_text_file", "write_file"].map(fileTool), "fs."),
  "fs.",
).configuration;

const add = (permissions, base = TEMPLATE, places = PLACES) =>
  addPermissions(base, readPermissions("settings.json", { permissions }), places);

/** Decides calls that are written as entries are: `Bash(ls)`, `Read(a.txt)` or `Agent({"model": "opus"})`. */
function decider(configuration, tolerated = []) {
  const { errors, warnings, draft } = checkConfiguration(configuration);
  expect(errors ?? warnings.filter(({ code }) => !tolerated.includes(code))).toEqual([]);
  const boundary = new HostCapabilityBoundary();
  const rehearsal = new Rehearsal(boundary, openDraft(boundary, draft));
  const main = { Bash: "command", Monitor: "command", PowerShell: "command", WebFetch: "url", Skill: "skill" };
  return (call: string) => {
    const [, tool, value] = /^(.+?)\((.*)\)$/s.exec(call);
    const name = main[tool] ?? (tool.startsWith("fs.") ? "path" : "file_path");
    const args = value.startsWith("{") ? JSON.parse(value) : { [name]: value };
    const session = rehearsal.open({ workspace: { root: PLACES.project } }, 0);
    return rehearsal.decide(session, { tool, arguments: args }, 0).outcome;
  };
}

test("the template's rules about files reach an imported server's tools", () => {
  const decide = decider(WITH_FILES);
  for (const tool of ["Read", "fs.read_text_file"]) {
    expect([".env", "a.txt", "/etc/hosts"].map((path) => decide(`${tool}(${path})`))).toEqual([
      "deny",
      "allow",
      "confirm",
    ]);
  }
  expect(decide("fs.write_file(.claude/settings.json)")).toBe("deny");
});

describe("an allow entry", () => {
  const before = decider(WITH_FILES);

  test.each([
    ["Bash(npm test:*)", ["Bash(npm test)", "Bash(ls && npm test -- -u)"], ["Bash(npm testx)", "Bash(npm test; make)"]],
    ["Bash(npm run *)", ["Bash(npm run)", "Monitor(npm run dev)"], ["Bash(npm install)", "PowerShell(npm run dev)"]],
    ["Bash(make build)", ["Bash(make build)", "Bash(make build | tail)"], ["Bash(make build clean)", "Bash(make)"]],
    ["Bash(make * test)", ["Bash(make -j 4 test)"], ["Bash(make test)", "Bash(make a test clean)"]],
    ["Bash(node scripts/*)", ["Bash(node scripts/a.js b)"], ["Bash(node a.js)", "Bash(sudo node scripts/a.js)"]],
    ['Bash(make "a b")', ["Bash(make 'a b')"], ["Bash(make a b)"]],
    ["Bash", ["Bash(make)"], ["Bash(make /etc/x)"]],
    ["Read(~/notes/*.md)", ["Read(/home/ada/notes/a.md)"], ["Read(/home/ada/notes/b/a.md)", "Read(/home/ada/a.md)"]],
    ["Read(//opt/data)", ["Read(/opt/data/a/b)"], ["Read(/opt/data2)"]],
    ["Read(../docs/**)", ["Read(/build/docs/a)"], ["Read(/build/other)"]],
    ["Read(//opt/\\[a\\]/**)", ["Read(/opt/[a]/b)"], ["Read(/opt/a/b)"]],
    ["Edit(//tmp/out/**)", ["Write(/tmp/out/a)"], ["Write(/tmp/a)"]],
    ["WebFetch(domain:Example.com)", ["WebFetch(https://example.com/a)"], ["WebFetch(https://a.example.com)"]],
    ["WebFetch(domain:*.example.com)", ["WebFetch(http://a.b.example.com)"], ["WebFetch(https://example.com)"]],
    ["Skill(commit)", ["Skill(commit)"], ["Skill(deploy)"]],
    ["CronCreate", ["CronCreate({})"], ["Skill(deploy)"]],
    ["mcp__fs__write_file", ["fs.write_file(a.txt)"], ["fs.write_file(.git/config)"]],
  ])("%s lets %j pass, and not %j", (entry, passing, asking) => {
    const { configuration, notes } = add({ allow: [entry] }, WITH_FILES);
    const decide = decider(configuration);
    expect(notes).toEqual([]);
    expect(passing.map(before)).toEqual(passing.map(() => "confirm"));
    expect(passing.map(decide)).toEqual(passing.map(() => "allow"));
    expect(asking.map(decide)).toEqual(asking.map(() => "confirm"));
  });

  test.each([
    "Bash(cd a && make)",
    "Bash(git commit -m ':*)",
    "Bash(rm $FILE)",
    "Bash(find:*)",
    "Bash()",
    "Read(//opt/?)",
    "Write(//tmp/**)",
    "WebFetch(domain:example.*)",
    "PowerShell(Get-ChildItem *)",
    "REPL",
    "mcp__github",
    "*",
    "Bash(ls",
  ])("%s is reported, and changes nothing", (entry) => {
    expect(add({ allow: [entry] })).toMatchObject({ configuration: TEMPLATE, notes: [{ entry, carried: false }] });
  });

  test("lifts no denial, and nothing that is asked of a tainted session", () => {
    const { configuration } = add({ allow: ["Bash", "Read", "Edit(//**)", "WebFetch"] });
    expect(["Bash(cat .env)", "Read(/home/ada/.ssh/id_rsa)"].map(decider(configuration))).toEqual(["deny", "deny"]);
    const wayOut = ({ policy }) => policy.rules.find(({ id }) => id === "way-out");
    expect(wayOut(configuration)).toEqual(wayOut(TEMPLATE));
  });

  test("is one of as many as people collect", () => {
    const allow = Array.from({ length: 900 }, (_, index) => `Bash(make t${index})`);
    expect(decider(add({ allow }).configuration)("Bash(make t899)")).toBe("allow");
  });
});

describe.each([
  ["deny", "deny"],
  ["ask", "confirm"],
])("an entry under %s", (list, outcome) => {
  test.each([
    ["Bash(git push:*)", ["Bash(git push)", "Bash(ls; A=1 git push x)", "Monitor(git push)"], ["Bash(git pushx)"]],
    ["Bash(git push *--force*)", ["Bash(git push origin main --force)"], ["Bash(git push origin main)"]],
    ["Bash(npm publish)", ["Bash(npm publish)"], ["Bash(npm publish --dry-run)"]],
    ["Bash(npm run deploy:*)", ["Bash(npm run deploy)", "Bash(npm run deploy:prod)"], ["Bash(npm run dev)"]],
    ["Bash(*DROP TABLE*)", ['Bash(psql -c "DROP TABLE a")'], ["Bash(psql -l)"]],
    ["Bash(make * | sh)", ["Bash(make a b | sh)"], ["Bash(make a | shasum)"]],
    ["Bash(make ~:*)", ["Bash(make ~)"], ["Bash(make a)"]],
    ["Bash(run_in_background:true)", ['Bash({"command": "ls", "run_in_background": true})'], ["Bash(ls)"]],
    [
      "Read(./private/**)",
      ["Read(private/a)", "Edit(a/private/b)", "fs.read_text_file(private/a)"],
      ["Read(privates)"],
    ],
    ["Read(notes.txt)", ["Read(a/notes.txt)", "Bash(cat notes.txt)", "Bash(sed --odd p notes.txt)"], ["Read(a.txt)"]],
    ["Read(build)", ["Read(build/a)"], ["Read(a.txt)", "Bash(npm run build)"]],
    ["Read(**/*.{crt,der})", ["Read(a.crt)", "Read(a/b.der)"], ["Read(a.txt)"]],
    ["Read(/conf/db?.yml)", ["Read(conf/db1.yml)"], ["Read(a/conf/db1.yml)"]],
    ["Read(~/.kube/**)", ["Read(/home/ada/.kube/config)", "Bash(cat ~/.kube/config)"], ["Read(/home/ada/a)"]],
    ["Edit(*.lock)", ["Write(a/yarn.lock)", "Bash(echo > yarn.lock)"], ["Read(yarn.lock)", "Bash(cat yarn.lock)"]],
    ["Write(docs/**)", ["Edit(docs/a)"], ["Read(docs/a)"]],
    ["WebFetch(domain:a.test)", ["WebFetch(http://A.test.:8080/x)"], ["WebFetch(https://b.test)"]],
    ["Agent(Plan)", ['Agent({"subagent_type": "Plan"})', 'Task({"subagent_type": "Plan"})'], ["Agent({})"]],
    ["Agent(model:op*)", ['Agent({"model": "opus"})'], ['Agent({"model": "haiku"})']],
    ["Skill(ops:deploy)", ["Skill(ops:deploy)"], ["Skill(ops)"]],
    ["Edit", ["Edit(a)", "Write(a)"], ["Read(a)"]],
    ["mcp__fs", ["fs.read_text_file(a)"], ["Read(a)"]],
    ["mcp__*", ["fs.read_text_file(a)"], ["Read(a)"]],
    ["mcp__files__read_text_file", ["fs.read_text_file(a)"], ["Read(a)"]],
  ])("%s stops %j whatever is allowed, and not %j", (entry, stopped, passing) => {
    const { configuration } = add({ allow: ["Bash", "Read", "WebFetch", "Skill"], [list]: [entry] }, WITH_FILES);
    // A tool that is always denied leaves the rules about it with nothing to do.
    const decide = decider(configuration, entry.startsWith("mcp__") ? ["never_fires"] : []);
    expect(stopped.map(decide)).toEqual(stopped.map(() => outcome));
    expect(passing.map(decide)).toEqual(passing.map(() => "allow"));
  });

  test("that no rule can say makes its tool ask, and is reported", () => {
    const { configuration, notes } = add({ allow: ["WebFetch"], [list]: ["WebFetch(domain:example.*)"] });
    expect(decider(configuration)("WebFetch(https://example.org)")).toBe("confirm");
    expect(notes).toMatchObject([{ list, carried: false }]);
  });
});

test("a command's patterns permit no more than its entry does, and restrict no less", () => {
  const words = (...choices) =>
    fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 4 }).map((each) => each.join(" "));
  const entries = fc
    .tuple(words("a", "b", "ab", "*", "a*", "*b", "a*b"), fc.constantFrom("", ":*"))
    .map((each) => each.join(""));
  const sourceMatches = (entry, line) => {
    const spaced = entry.replace(/:\*$/, " *");
    const source = /^[^*]* \*$/.test(spaced) || entry !== spaced ? `${spaced.slice(0, -2)}( *)?` : spaced;
    return new RegExp(`^${source.replaceAll("*", ".*")}$`).test(line);
  };
  fc.assert(
    fc.property(entries, words("a", "b", "ab", "ba", "c"), (entry, line) => {
      if (sourceMatches(entry, line))
        expect(judge({ kind: "command", any: restrictedCommands(entry) }, line)).toBe(true);
      else expect(judge({ kind: "command", all: permittedCommands(entry) }, line)).toBe(false);
    }),
    { numRuns: 1000, seed: 1 },
  );
});

test("one slash starts at the user's own folder in the user's settings", () => {
  expect(placesOf("/build/app/.claude/settings.json")).toMatchObject({ project: "/build/app", anchor: undefined });
  const places = placesOf(join(homedir(), ".claude/settings.json"));
  const decide = decider(add({ deny: ["Read(/plans/**)"] }, TEMPLATE, places).configuration);
  expect([`Read(${homedir()}/.claude/plans/a.md)`, "Read(plans/a.md)"].map(decide)).toEqual(["deny", "allow"]);
});

test("an empty CLAUDE_CONFIG_DIR names no folder, as for the hook", () => {
  vi.stubEnv("CLAUDE_CONFIG_DIR", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(placesOf(join(homedir(), ".claude/settings.json")).anchor).toBe(join(homedir(), ".claude"));
  expect(placesOf("settings.json").anchor).toBeUndefined();
});

test("the other keys of the permissions are reported", () => {
  const { notes } = add({ defaultMode: "plan", additionalDirectories: ["../a"], disableAutoMode: "disable" });
  expect(notes.map(({ list }) => list)).toEqual(["defaultMode", "additionalDirectories", "disableAutoMode"]);
});

test.each([
  [{ hooks: {} }, "permissions is required"],
  [{ permissions: { deny: "Bash" } }, "permissions/deny must be a list"],
  [{ permissions: { deny: [1] } }, "permissions/deny/0 must be a string"],
])("the settings %j are refused with the cause", (settings, cause) => {
  expect(() => readPermissions("settings.json", settings)).toThrow(cause);
});

test("the edited template keeps its comments, and a second import finds nothing to add", () => {
  const permissions = {
    allow: ["Bash(make:*)", "Read(//opt/**)", "Edit(//tmp/**)", "WebFetch(domain:a.test)", "Skill(a)"],
    deny: ["Read(*.der)", "Bash(curl * | sh)"],
  };
  const file = join(temporaryFolder(), "countersign.yaml");
  const [template, added] = [readFileSync(CLAUDE_CODE_FILE, "utf8"), add(permissions)];
  const edited = editedText(file, template, added);
  writeFileSync(file, edited);
  const { configuration } = readConfiguration(file);
  expect(configuration).toEqual(added.configuration);
  expect(template.match(/# .*/g).filter((comment) => !edited.includes(comment))).toEqual([]);
  expect(add(permissions, configuration).configuration).toEqual(configuration);
});
