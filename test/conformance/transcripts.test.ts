/** `replay` on recordings that agents' own tools saved. */
import { expect, test } from "vitest";
import { runCli } from "../e2e/server.ts";
import { dataPath } from "./data.ts";

test.for([
  ["claude-code.jsonl", { allow: 11, confirm: 3, deny: 0 }, "TodoWrite"],
  ["openai-chat.jsonl", { allow: 0, confirm: 0, deny: 11 }, "create"],
  ["otel-otlp.json", { allow: 0, confirm: 0, deny: 1 }, "helm_list_releases"],
  ["otel-jaeger.json", { allow: 0, confirm: 0, deny: 1 }, "helm_list_releases"],
])("%s is read as it is saved", async ([file, outcomes, first]) => {
  const options = ["--config", "examples/claude-code/countersign.yaml", "--each", "--json"];
  const report = JSON.parse((await runCli(["replay", dataPath("transcripts", file), ...options])).stdout);
  expect([report.sessions, report.outcomes, report.decisions[0].tool]).toEqual([1, outcomes, first]);
});
