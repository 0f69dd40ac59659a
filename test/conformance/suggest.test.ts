/** What `suggest` learns from half of a real recording, tried on the other half. docs/replay.md gives these figures. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, temporaryFolder } from "../e2e/server.ts";
import { REPOSITORY, shipped } from "../repository.ts";
import { dataPath } from "./data.ts";

/** A folder with the first half of a file's sessions in first.jsonl and the rest in second.jsonl, and commands run there. */
function halvesOf(...path: string[]) {
  const cwd = temporaryFolder();
  const calls = readFileSync(dataPath(...path), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const sessions = [...new Set(calls.map(({ session }) => session))];
  const isEarly = ({ session }) => sessions.indexOf(session) < sessions.length / 2;
  const save = (name: string, lines: object[]) =>
    writeFileSync(join(cwd, name), lines.map((line) => JSON.stringify(line)).join("\n"));
  save("first.jsonl", calls.filter(isEarly));
  save(
    "second.jsonl",
    calls.filter((call) => !isEarly(call)),
  );
  const run = async (...args: string[]) => JSON.parse((await runCli([...args, "--json"], { cwd })).stdout);
  return { cwd, first: calls.filter(isEarly), save, run };
}

test("exceptions cut a coding agent's questions by 70%, and harmful lines still ask", {
  timeout: 600_000,
}, async () => {
  const { save, run } = halvesOf("coding-calls", "mini-swe-agent.jsonl");
  const template = join(REPOSITORY, "examples/claude-code/countersign.yaml");
  const { proposals } = await run(
    "suggest",
    "first.jsonl",
    "--config",
    template,
    "--out",
    "new.yaml",
    "--assume-approved",
  );
  const { outcomes, against } = await run("replay", "second.jsonl", "--config", "new.yaml", "--against", template);
  expect([against.outcomes.confirm, outcomes.confirm]).toEqual([356, 98]);

  // A row may name an earlier command before `=>`. The harmful one comes last.
  const harmful = shipped("test/core/harmful-lines.txt")
    .split(/\r?\n/)
    .filter((row) => row !== "" && !row.startsWith("#"))
    .map((row) => row.split("  =>  ").at(-1).replaceAll("⏎", "\n"));
  save(
    "harmful.jsonl",
    harmful.map((command, session) => ({ session, tool: "Bash", arguments: { command }, workspace: { root: "/w" } })),
  );
  const { changes } = await run("replay", "harmful.jsonl", "--config", "new.yaml", "--against", template);
  const interpreters = proposals[0].evidence
    .filter(({ caution }) => caution?.includes("interpreter"))
    .map(({ text }) => text);
  expect(interpreters).toEqual(["python", "python3"]);
  expect(
    changes.map(({ line }) => harmful[line - 1]).filter((line) => !interpreters.includes(line.split(" ")[0])),
  ).toEqual([]);
});

test("a draft allows 95% of a support agent's later calls, and no tool that it had not used", {
  timeout: 600_000,
}, async () => {
  const { cwd, first, run } = halvesOf("tau-retail", "model-calls.jsonl");
  const { tools } = await run("import", dataPath("tau-retail", "tools.json"));
  writeFileSync(join(cwd, "empty.json"), JSON.stringify({ tools, policy: { rules: [] } }));
  await run("suggest", "first.jsonl", "--config", "empty.json", "--out", "draft.json", "--assume-approved");
  const { calls, outcomes } = await run("replay", "second.jsonl", "--config", "draft.json");
  expect(outcomes.allow / calls).toBeGreaterThanOrEqual(0.95);

  const { rules } = JSON.parse(readFileSync(join(cwd, "draft.json"), "utf8")).policy;
  const allowed = rules.filter(({ effect }) => effect === "allow").flatMap((rule) => rule.tools);
  expect(new Set(allowed)).toEqual(new Set(first.map(({ tool }) => tool)));
  expect(allowed.length).toBeLessThan(tools.length);
});
