import { describe, expect, test } from "vitest";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { judge } from "./resources/calls.ts";

const tool = (name, kind, access?, more = {}) => ({
  name,
  capabilities: ["data.write"],
  effect: access === "read" ? "read" : "write",
  inputSchema: { type: "object", required: ["value"], properties: { value: { type: "string" } } },
  resources: [{ kind, from: "/value", access }],
  ...more,
});
const EVERYTHING = { id: "everything", effect: "allow", tools: "*" };

function findings(tools, rules, policy = {}) {
  const { errors, warnings } = checkConfiguration(JSON.parse(JSON.stringify({ tools, policy: { rules, ...policy } })));
  return errors ?? warnings;
}

describe("another tool's pattern syntax", () => {
  const denying = (kind, ...any) =>
    findings([tool("a", kind)], [{ id: "no", effect: "deny", when: { resource: { kind, any } } }, EVERYTHING]);

  test.each([
    ["command", "git push:*", "foreign_pattern", "git push origin main"],
    ["command", "git push *--force*", "foreign_pattern", "git push origin main --force"],
    ["command", "*sudo*", "doubtful_pattern", "echo a sudo b"],
    ["command", "git push.*--force", "foreign_pattern", "git push origin --force"],
    ["command", "^rm\\s+-rf", "foreign_pattern", "rm -rf a"],
    ["command", "git {push,pull}", "foreign_pattern", "git pull"],
    ["command", "Bash(git push:*)", "invalid_pattern", "git push"],
    ["command", "^git (push|pull)$", "invalid_pattern", "git pull"],
    ["command", "git * --force", "doubtful_pattern", "git push origin --force"],
    ["command", "git push *", "doubtful_pattern", "git push"],
    ["command", "npm run deploy:*", "doubtful_pattern", "npm run deploy"],
    ["path", "Read(./.env)", "foreign_pattern", "/w/.env"],
    ["path", "Edit(//etc/**)", "invalid_pattern", "/etc/hosts"],
    ["path", ".*\\.pem$", "foreign_pattern", "/w/keys/a.pem"],
    ["path", "**/id_?sa", "foreign_pattern", "/w/id_rsa"],
    ["path", "logs/[0-9].txt", "foreign_pattern", "/w/logs/1.txt"],
    ["path", "$HOME/.ssh/**", "foreign_pattern", "/home/ada/.ssh/config"],
    ["path", "~/.aws/**", "invalid_pattern", "/home/ada/.aws/config"],
    ["path", "**/*.{pem,key}", "invalid_pattern", "/w/a.key"],
    ["path", "secrets/", "doubtful_pattern", "/w/secrets/a"],
    ["url", "domain:example.com", "invalid_pattern", "http://example.com:8080/a"],
    ["url", "WebFetch(domain:*.example.com)", "invalid_pattern", "https://a.example.com"],
    ["url", "https://example.com/.*", "foreign_pattern", "https://example.com/a/b"],
    ["email", "@example.com", "invalid_pattern", "ada@example.com"],
    ["repo", "acme/.*", "foreign_pattern", "acme/site"],
  ])("in the %s %j gets a %s, with a spelling that matches %j", (kind, pattern, code, value) => {
    const found = denying(kind, pattern);
    expect(found).toMatchObject([{ code, path: "/policy/rules/0/when/resource/any/0" }]);
    const any = Array.from(found[0].message.split(" Write ")[1].matchAll(/"(.*?)"/g), ([, each]) => each);
    expect(judge({ kind, any }, value)).toBe(true);
    expect(denying(kind, ...any)).toEqual([]);
  });

  test.each([
    ["path", "!.env.example", "`except`"],
    ["path", "$PROJECT/secrets/**", "not expanded"],
  ])("in the %s %j, which has no spelling here, is explained", (kind, pattern, advice) => {
    expect(denying(kind, pattern)).toMatchObject([{ message: expect.stringContaining(advice) }]);
  });

  test.each([
    ["command", ["git ** --force*", "rm .*", "git -C * push", "grep '^a.*b?'", "curl https://a.test/?q=1", "ls $"]],
    ["command", ["npm run deploy", "npm run deploy:*", "*npx tool*", "node *tool/dist/*"]],
    ["path", ["**/.env.*", ".*/**", "**/.*.swp", "app/[id]/**", "C:\\Users\\*\\secrets\\**", "\\\\?\\C:\\a"]],
    ["url", ["https://*.example.com/v1/**"]],
    ["repo", ["acme/*", "acme/site.*"]],
  ])("is not seen in the %s patterns %j", (kind, patterns) => {
    expect(denying(kind, ...patterns)).toEqual([]);
  });

  test("is found in exceptions, allow rules, labels and the ceiling", () => {
    const resource = (test) => ({ resource: { kind: "command", ...test } });
    const output = [{ label: "untrusted", when: resource({ any: ["curl:*"] }) }];
    const rules = [
      { id: "a", effect: "allow", when: resource({ all: ["ls:*", "cat *"] }) },
      { id: "b", effect: "confirm", when: resource({ any: ["**"], except: ["ls:*"] }) },
    ];
    const ceiling = { tools: "*", capabilities: "*", resources: { command: ["git:*"] } };
    expect(findings([tool("a", "command", undefined, { output })], rules, { ceiling }).map(({ path }) => path)).toEqual(
      [
        "/policy/rules/0/when/resource/all/0",
        "/policy/rules/1/when/resource/except/0",
        "/tools/0/output/0/when/resource/any/0",
        "/policy/ceiling/resources/command/0",
      ],
    );
  });
});

describe("a rule about a resource that misses a tool", () => {
  const TOOLS = [tool("Read", "path", "read"), tool("fs.read", "path", "read"), tool("Write", "path", "write")];
  const guard = (id, effect, tools, test = {}) => ({
    id,
    effect,
    tools,
    when: { resource: { kind: "path", any: ["**/.env"], ...test } },
  });
  const secrets = guard("secrets", "deny", ["Read"]);
  const outside = { any: ["/**"], except: ["**"] };

  test("is warned of, with the tools that use the resource in the same way", () => {
    expect(findings(TOOLS, [secrets, EVERYTHING])).toMatchObject([
      {
        code: "unreached_tool",
        path: "/policy/rules/0/tools",
        message: expect.stringContaining("reach fs.read, whose"),
      },
    ]);
  });

  test.each(["command", "url"])("is warned of for a %s too", (kind) => {
    const rule = guard("no", "confirm", ["a"], { kind, any: ["**"] });
    expect(findings([tool("a", kind), tool("b", kind)], [rule, EVERYTHING])).toMatchObject([
      { code: "unreached_tool" },
    ]);
  });

  test("is warned of where the other tool only asks", () => {
    const asks = { id: "asks", effect: "confirm", tools: ["fs.read"] };
    expect(findings(TOOLS, [secrets, asks, EVERYTHING])).toMatchObject([{ code: "unreached_tool" }]);
  });

  test.each([
    ["names no tools", [guard("secrets", "deny", undefined)]],
    ["has a twin for that tool", [secrets, guard("twin", "deny", ["fs.*"])]],
    ["misses only a tool that is denied", [secrets, { id: "never", effect: "deny", tools: ["fs.read"] }]],
    ["is about writers", [guard("secrets", "deny", ["Write"])]],
    ["is a shadow", [{ ...secrets, shadow: true }]],
    [
      "fences one tool in more firmly",
      [guard("a", "deny", ["Read"], outside), guard("b", "confirm", undefined, outside)],
    ],
  ])("is not warned of if the rule %s", (_, rules) => {
    expect(findings(TOOLS, [...rules, EVERYTHING])).toEqual([]);
  });
});
