import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, STARTER_FILE, temporaryFolder } from "./server.ts";

const STARTER = readFileSync(STARTER_FILE, "utf8");

function folder(configuration = STARTER) {
  const cwd = temporaryFolder();
  const calls = [240, 243, 260, 280, 900].map((amount, session) => ({
    session,
    tool: "payments.transfer",
    arguments: { to: "\u001b[2J", amount },
    time: "2026-01-01T12:00:00Z",
    answer: amount < 900 ? "approved" : "rejected",
    answered_at: "2026-01-01T12:00:40Z",
  }));
  writeFileSync(join(cwd, "countersign.yaml"), configuration);
  writeFileSync(join(cwd, "calls.jsonl"), calls.map((call) => JSON.stringify(call)).join("\n"));
  return {
    read: (name: string) => readFileSync(join(cwd, name), "utf8"),
    write: (name: string, text: string) => writeFileSync(join(cwd, name), text),
    run: (...args: string[]) => runCli(args, { cwd }),
    suggest: (...args: string[]) =>
      runCli(["suggest", "calls.jsonl", "--config", "countersign.yaml", ...args], { cwd }),
  };
}

test("a proposal is printed with its evidence, its effect and its tests, and nothing is written", async () => {
  const { read, suggest } = folder();
  const { code, stdout } = await suggest();
  expect(code).toBe(0);
  expect(stdout).toMatch(/^large-transfer +5 +4 +1 +80% +40 s$/m);
  expect(stdout).toMatch(/^ +4 +4 +amount up to 250$/m);
  expect(stdout).toContain("Replayed on 5 calls: 2 allow (now 0), 3 confirm (now 5), 0 deny.");
  expect(stdout).toContain("a rejected call of payments.transfer still asks");
  expect(stdout).not.toContain("\u001b");
  expect(read("countersign.yaml")).toBe(STARTER);
});

test("--out changes only the bound and its message in a file as Windows saves it, and the tests that are written pass", async () => {
  const saved = `\uFEFF${STARTER.replaceAll("\n", "\r\n")}`;
  const { read, run, suggest } = folder(saved);
  await suggest("--out", "countersign.yaml", "--tests", "countersign.test.yaml");
  const squeezed = (text: string) => text.replace(/ +/g, "");
  expect(squeezed(read("countersign.yaml"))).toBe(squeezed(saved.replace(/(>|over) 100 /g, "$1 250 ")));
  expect(await run("check")).toMatchObject({ code: 0, stdout: expect.stringContaining("2 tests passed") });
});

test("an answer that is neither yes nor no stops suggest, and means nothing to replay", async () => {
  const { write, run, suggest } = folder();
  const call = { tool: "payments.transfer", arguments: { to: "a", amount: 1 }, answer: "Paris", answered_at: 5 };
  write("calls.jsonl", JSON.stringify(call));
  expect(await suggest()).toMatchObject({ code: 1, stderr: expect.stringContaining("calls.jsonl:1: /answer must be") });
  const replayed = await run("replay", "calls.jsonl", "--config", "countersign.yaml");
  expect(replayed).toMatchObject({ code: 0, stdout: expect.stringContaining("1 allow") });
});

test("a long pattern widens no other line of the evidence", async () => {
  const { write, suggest } = folder(readFileSync("examples/claude-code/countersign.yaml", "utf8"));
  const calls = [0, 1, 2].flatMap((session) =>
    ["python a.py", `rm ${"long-".repeat(30)}name.tmp`].map((command) => ({
      session,
      tool: "Bash",
      arguments: { command },
    })),
  );
  write("calls.jsonl", JSON.stringify(calls));
  const { stdout } = await suggest("--assume-approved");
  expect(stdout).toContain("The approvals below include 6 calls that nobody answered.");
  expect(stdout).toMatch(/^ +3 +3 +python\n {25}\S.*interpreter/m);
  expect(stdout).toMatch(/^ +3 +3 +rm long-/m);
});
