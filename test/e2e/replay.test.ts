import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, STARTER_FILE, temporaryFolder } from "./server.ts";

const transfer = (amount: number) => ({ session: "s1", tool: "payments.transfer", arguments: { to: "a", amount } });

/** Replays calls in a folder where old.yaml is the starter, and new.yaml asks from 50 up. */
function replay(calls: object[], ...options: string[]) {
  const cwd = temporaryFolder();
  const starter = readFileSync(STARTER_FILE, "utf8");
  writeFileSync(join(cwd, "old.yaml"), starter);
  writeFileSync(join(cwd, "new.yaml"), starter.replace("args.amount > 100 ", "args.amount > 50 "));
  writeFileSync(join(cwd, "calls.jsonl"), calls.map((call) => JSON.stringify(call)).join("\n"));
  return runCli(["replay", "calls.jsonl", ...options], { cwd });
}

test("a denial is no failure, and a model's text cannot drive the terminal", async () => {
  const calls = [transfer(40), { ...transfer(1), tool: "\u001b[2J\nforged" }];
  const { code, stdout } = await replay(calls, "--config", "old.yaml", "--against", "new.yaml", "--each");
  expect(code).toBe(0);
  expect(stdout).toContain("calls.jsonl:2: \\u001b[2J\\u000aforged: deny (unknown_tool");
  expect(stdout).toMatch(/^\(no rule\) +unknown_tool +1 +2$/m);
  expect(stdout).toContain("2 calls in 1 session: 1 allow, 0 confirm, 1 deny.\n0 outcomes would change");
});

test("a changed outcome is listed with its line and rules, and fails the check", async () => {
  const { code, stdout } = await replay([transfer(40), transfer(80)], "--config", "new.yaml", "--against", "old.yaml");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^calls.jsonl:2: payments.transfer: allow \(payments\) -> confirm \(large-transfer\)\n\n/);
});

test("with --json a long file yields one object, and progress on standard error", async () => {
  const calls = [transfer(80), ...Array(9999).fill({ ...transfer(1), tool: "gone" })];
  const { code, stdout, stderr } = await replay(calls, "--config", "new.yaml", "--against", "old.yaml", "--json");
  expect([code, stderr]).toEqual([1, "Replayed 10000 calls (100%).\n"]);
  expect(JSON.parse(stdout)).toMatchObject({
    outcomes: { allow: 0, confirm: 1, deny: 9999 },
    against: { outcomes: { allow: 1, confirm: 0, deny: 9999 } },
    changes: [{ line: 1, session: "s1", outcome: "confirm", was: { outcome: "allow" } }],
  });
});

test("a faulty line exits with 1, and wrong use with 2", async () => {
  const faulty = await replay([transfer(1), { tool: 7 }], "--config", "old.yaml", "--json");
  expect([faulty.code, JSON.parse(faulty.stdout).error]).toMatchObject([1, { code: "invalid_calls", line: 2 }]);
  expect(await replay([transfer(1)])).toMatchObject({ code: 2, stderr: expect.stringContaining("--config") });
});

test("several files are one run, in which each place names its file and a file may hold no call", async () => {
  const other = join(temporaryFolder(), "chat.json");
  const content = [{ type: "tool_use", id: "a", name: "payments.transfer", input: { to: "a", amount: 500 } }];
  writeFileSync(other, JSON.stringify([{ role: "assistant", content }], null, 2));
  writeFileSync(`${other}l`, '{"type":"summary","leafUuid":"1"}');
  const { code, stdout } = await replay([transfer(40)], other, `${other}l`, "--config", "old.yaml");
  expect([code, stdout]).toEqual([0, expect.stringContaining("2 calls in 2 sessions: 1 allow, 1 confirm, 0 deny.")]);
  expect(stdout).toMatch(/^large-transfer .*chat\.json:1$/m);
});
