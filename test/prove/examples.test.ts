/** The shipped examples: their invariants hold, and a one-line mistake in one is shown by a call. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { proveInvariant } from "../../src/prove/invariants.ts";
import { proveNoLooser } from "../../src/prove/prove.ts";
import { REPOSITORY, shipped } from "../repository.ts";
import { compare, draftOf, policyOf, prove, replayed, solver } from "./proving.ts";

const NAMES = readdirSync(join(REPOSITORY, "examples")).filter((name) =>
  readdirSync(join(REPOSITORY, "examples", name)).includes("countersign.yaml"),
);

function example(name, right = "", wrong = "") {
  const text = shipped(`examples/${name}/${name === "retail" ? "policy" : "countersign"}.yaml`);
  expect(text).toContain(right);
  const configuration = parse(text.replace(right, wrong), { merge: true, maxAliasCount: -1 });
  // The retail tools' own schemas are the benchmark's. What holds for any arguments holds for theirs.
  return { ...configuration, tools: configuration.tools.map((tool) => ({ inputSchema: { type: "object" }, ...tool })) };
}

test.each([...NAMES, "retail"])("the invariants of %s are proved", async (name) => {
  const configuration = example(name);
  const policy = policyOf(configuration);
  expect(configuration.invariants.length).toBeGreaterThan(0);
  for (const invariant of configuration.invariants)
    expect(await proveInvariant(solver, policy, invariant), invariant.id).toEqual({ status: "proved" });
});

test.each([
  [
    "a bound with two more zeros",
    "starter",
    "args.amount > 10000 }\n",
    "args.amount > 1000000 }\n",
    "no-millions",
    { arguments: { amount: 1e6 } },
  ],
  [
    "a gap between two bands",
    "support-chat",
    "args.amount <= 500",
    "args.amount < 500",
    "over-50-needs-a-yes",
    { arguments: { amount: 500 } },
  ],
  [
    "a bound in cents",
    "payments",
    "{ expr: args.amount > 200 }\n      message",
    "{ expr: args.amount >= 200.01 }\n      message",
    "large-needs-a-yes",
    { tool: "invoices.pay" },
  ],
  ["a budget that counts calls", "payments", "      amount: args.amount\n", "", "cap", { tool: "invoices.pay" }],
  [
    "a count that is off by one",
    "payments",
    "id: paid, above: 1 } }\n      message",
    "id: paid, above: 2 } }\n      message",
    "never-twice",
    { counters: { paid: 1 } },
  ],
  [
    "a rule on the wrong tool",
    "browser-agent",
    "tools: [mail.send], message",
    "tools: [page.draft], message",
    "mail-needs-a-yes",
    { tool: "mail.send" },
  ],
  [
    "a narrowed glob",
    "coding-agent",
    '"**/.env.*", ',
    '".env.*", ',
    "file-tools-never-touch-env",
    { arguments: { path: expect.stringMatching(/\/\.env\.local$/) } },
  ],
  [
    "a wide exception",
    "coding-agent",
    '["**/.env.example",',
    '["**/.env*",',
    "shell-never-reads-env-unasked",
    { arguments: { command: expect.stringContaining(".env") } },
  ],
  [
    "the wrong access",
    "coding-agent",
    "&outside { kind: path, access: write",
    "&outside { kind: path, access: read",
    "writes-outside-need-a-yes",
    { tool: "shell", workspace: { root: "/workspace" } },
  ],
  [
    "a capability left out",
    "claude-code",
    "capability: [code.run, network.send]",
    "capability: [network.send]",
    "unreadable-code-needs-a-yes",
    { tool: expect.any(String) },
  ],
  [
    "a role too many",
    "todo",
    "can_delete_todo: [admin]",
    "can_delete_todo: [admin, viewer]",
    "viewers-change-nothing",
    { subject: { id: "u3" } },
  ],
  [
    "a shadow rule",
    "support-chat",
    "- id: budget\n",
    "- id: budget\n      shadow: true\n",
    "within-budget",
    { tool: "refund" },
  ],
])("%s in %s breaks an invariant, by a call that replays", async (_, name, right, wrong, id, call) => {
  const configuration = example(name, right, wrong);
  const invariant = configuration.invariants.find((each) => each.id === id);
  const verdict = await prove(configuration, invariant);
  expect(verdict).toMatchObject({ status: "refuted", call });
  expect(invariant.never).toContain((await replayed(configuration, verdict.call)).outcome);
});

test.each([
  [
    "from: subject for a manager",
    "support-chat",
    "from: { groups: [managers] }",
    "from: subject",
    "refund",
    "approval is weaker: another audience",
  ],
  [
    "a higher bound",
    "starter",
    "args.amount > 100 } #",
    "args.amount > 100.5 } #",
    "payments.transfer",
    "got confirm, and now gets allow",
  ],
  [
    "a bound left out of a schema",
    "payments",
    "type: number, exclusiveMinimum: 0",
    "type: number, minimum: 0",
    "invoices.pay",
    "got deny, and now gets allow",
  ],
  ["a pattern with no end", "payments", "[0-9]*$", "[0-9]*", "invoices.pay", "got deny, and now gets"],
  ["a secret left out", "coding-agent", '"**/*.pem", ', "", "read_file", "got deny, and now gets"],
  [
    "one more site",
    "claude-code",
    '"https://nodejs.org"]',
    '"https://*.org"]',
    "WebFetch",
    "got confirm, and now gets allow",
  ],
  [
    "each_time left out",
    "coding-agent",
    "      approval: { each_time: true }\n",
    "",
    "write_file",
    /no longer firm|now gets allow/,
  ],
  [
    "a status left out",
    "retail",
    'facts.order.status != "pending"',
    'facts.order.status == "delivered"',
    "cancel_pending_order",
    "got deny, and now gets",
  ],
])("%s in %s is looser, and putting it right is not", async (_, name, right, wrong, tool, reason) => {
  const [before, after] = [example(name), example(name, right, wrong)];
  const verdict = await compare(before, after, tool);
  expect(verdict).toMatchObject({ status: "refuted", reason: expect.stringMatching(reason) });
  const [was, is] = [await replayed(before, verdict.call), await replayed(after, verdict.call)];
  expect([is.outcome, is.demands]).not.toEqual([was.outcome, was.demands]);
  // Two audiences may each have someone that the other lacks.
  if (!wrong.includes("subject")) expect(await compare(after, before, tool)).toEqual({ status: "proved" });
});

test("a tool that nothing changes for costs no query", async () => {
  const [before, after] = [
    example("claude-code"),
    example("claude-code", "message: This site is not on the list.", "message: Ask first."),
  ];
  const { queries } = solver;
  const { results, warnings } = await proveNoLooser(solver, draftOf(before), draftOf(after));
  expect([results.filter(({ status }) => status === "proved").length, warnings, solver.queries]).toEqual([
    before.tools.length,
    [],
    queries,
  ]);
});
