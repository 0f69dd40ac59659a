import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { runTests } from "../../src/cli/configuration/test-files.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";

const page = readFileSync(new URL("../../docs/recipes.md", import.meta.url), "utf8");
const recipes = Array.from(page.matchAll(/^## (.+?)$.*?^```yaml\n(.*?)\n```$/gms), ([, title, text]) => [title, text]);

const string = { type: "string" };
const tool = (name, effect, properties, more = {}) => ({
  name,
  effect,
  capabilities: [`data.${effect}`],
  inputSchema: { type: "object", required: Object.keys(properties), properties },
  ...more,
});
const touching = (kind, from, more = {}) => [{ kind, from, ...more }];
const tools = [
  tool("pay", "write", { to: string, amount: { type: "number" } }),
  tool("get_order", "read", { order: string }),
  tool("refund", "write", { order: string }),
  tool(
    "read_file",
    "read",
    { path: string },
    { resources: touching("path", "/path", { access: "read" }), output: ["private"] },
  ),
  tool("shell", "write", { command: string }, { resources: touching("command", "/command") }),
  tool("fetch", "read", { url: string }, { resources: touching("url", "/url"), output: ["untrusted"] }),
  tool("send_email", "write", { to: { type: "array", items: string } }, { resources: touching("email", "/to/*") }),
];

const calling =
  (tool, field, others = {}) =>
  (value, expect, more = {}) => ({ tool, arguments: { ...others, [field]: value }, expect, ...more });
const pay = calling("pay", "amount", { to: "bob" });
const look = calling("get_order", "order");
const refund = calling("refund", "order");
const read = calling("read_file", "path");
const shell = calling("shell", "command");
const get = calling("fetch", "url");
const mail = calling("send_email", "to");
const payee = (source) => ({ provenance: [{ argument: "/to", source, verified: true }] });

/** The calls that show each recipe to work. They start on a Thursday, at 13:00 in Paris. */
const PROOFS = {
  "Allow reading, and ask before anything else": [look("a", "allow"), refund("a", "confirm")],
  "Ask above one amount, and deny above another": [pay(100, "allow"), pay(101, "confirm"), pay(10001, "deny")],
  "Keep a tool for one group": [
    pay(1, "deny"),
    { new_session: { subject: { id: "grace", groups: ["finance"] } } },
    pay(1, "allow"),
  ],
  "A daily budget": [
    pay(250, "allow", { repeat: 2 }),
    { new_session: {} },
    pay(0.01, "deny"),
    { wait: "24h" },
    pay(500, "allow"),
  ],
  "A rate limit": [
    mail(["a@b.org"], "allow", { repeat: 10 }),
    mail(["a@b.org"], "deny"),
    { wait: "1h" },
    mail(["a@b.org"], "allow"),
  ],
  "Once for each order": [
    refund("a", "allow", { outcome: "failed" }),
    refund("a", "allow"),
    refund("a", "deny"),
    refund("b", "allow"),
  ],
  "Only after a successful look-up": [
    look("a", "allow", { outcome: "failed" }),
    refund("a", "deny"),
    look("a", "allow"),
    refund("a", "allow"),
    refund("b", "deny"),
  ],
  "Only the subject's own records": [
    refund("a", "allow", { facts: { owner: "ada" } }),
    refund("a", "deny", { facts: { owner: "grace" } }),
    refund("a", "deny", { reason: "no_matching_rule" }),
  ],
  "Only in working hours": [
    pay(1, "allow"),
    { wait: "4h" },
    pay(1, "deny"),
    { wait: "16h" },
    pay(1, "allow"),
    { wait: "1d" },
    pay(1, "deny"),
  ],
  "Stay in the workspace, and away from .env": [
    read("src/a.ts", "allow"),
    read("/work2/a.ts", "deny"),
    read("src/../.env", "deny", { rule: "no-env" }),
  ],
  "Let some commands pass, and ask about the others": [
    shell("cd x && git status", "allow"),
    shell("git status && rm x", "confirm"),
    shell("git statusx", "confirm"),
    shell("$X", "confirm"),
  ],
  "Fetch only from some sites": [
    get("https://example.com/a", "allow"),
    get("https://docs.example.com", "allow"),
    get("https://example.com.example.org", "deny"),
    get("http://example.com", "deny"),
  ],
  "Ask before mail leaves the company": [
    mail(["a@example.com"], "allow"),
    mail(["a@example.com", "b@example.org"], "confirm"),
  ],
  "Ask unless the user named the payee": [
    pay(1, "allow", payee("user")),
    pay(1, "confirm", payee("retrieval")),
    pay(1, "confirm"),
  ],
  "Send nothing once private data and untrusted content have met": [
    get("https://example.org", "allow"),
    mail(["a@b.org"], "allow"),
    read("a", "allow"),
    mail(["a@b.org"], "deny"),
    get("https://example.org", "deny"),
  ],
  "Try a rule before it counts": [pay(51, "allow")],
};

test("every recipe has its proof", () => {
  expect(recipes.map(([title]) => title)).toEqual(Object.keys(PROOFS));
});

test.each(recipes)("%s: under ten lines, sound, and as it says", (name, text) => {
  expect(text.split("\n").length).toBeLessThan(10);
  const { errors, warnings, draft } = checkConfiguration({ tools, policy: parse(text) });
  expect(errors).toBeUndefined();
  expect(warnings.filter(({ code }) => code !== "tool_never_allowed")).toEqual([]);
  const scenario = { subject: { id: "ada" }, workspace: { root: "/work" } };
  expect(runTests({ scenario, tests: [{ name, steps: PROOFS[name] }] }, draft)).toEqual([]);
});
