import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Replayed, Summary } from "../../src/cli/replaying/replay.ts";
import { Denied } from "../../src/client/index.ts";
import { runCli, Server, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { dataPath } from "./data.ts";
import { alteredCalls } from "./retail-alterations.ts";
import { attested, recordedCalls, retailConfiguration } from "./retail-host.ts";
import { type Judgement, judgeAll } from "./retail-rules.ts";

const groundTruth = recordedCalls("calls.jsonl");
const modelCalls = recordedCalls("model-calls.jsonl");
const { rules } = retailConfiguration().policy;
const EVERY_CHECK = [...rules.map(({ id }) => id), "invalid_arguments", "invalid_facts"].sort();

function save(...values: unknown[]): string {
  const file = join(temporaryFolder(), "saved.json");
  writeFileSync(file, values.map((value) => JSON.stringify(value)).join("\n"));
  return file;
}

async function replay(file: string, ...options: string[]) {
  const config = save(retailConfiguration());
  const { code, stdout, stderr } = await runCli(["replay", file, "--config", config, "--each", "--json", ...options]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const report: Summary & { decisions: Replayed[] } = JSON.parse(stdout);
  const judgements = report.decisions.map(({ outcome, reasons, shadow }): Judgement => {
    expect(reasons.map(({ code }) => code)).not.toContain("evaluation_error");
    return { outcome, by: reasons.map(({ rule, code }) => rule ?? code), shadow };
  });
  return { ...report, judgements };
}

/** One column of the example's table of counts, by the name in each row's first cell. */
function documented(column: number): Record<string, number> {
  const manual = readFileSync(new URL("../../examples/retail/README.md", import.meta.url), "utf8");
  const rows = [...manual.matchAll(/^\| \**`([\w-]+)`.* \| (\d+) \| (\d+) \|$/gm)];
  return Object.fromEntries(rows.map(([, name, ...counts]) => [name, Number(counts[column])]));
}

test.each([
  { file: "calls.jsonl", calls: groundTruth, column: 0 },
  { file: "model-calls.jsonl", calls: modelCalls, column: 1 },
])("on every call of $file each rule agrees with its function, and the README has the counts", async (each) => {
  const { judgements, outcomes, rules: counts } = await replay(save(...attested(each.calls)));
  expect(judgements).toEqual(judgeAll(each.calls));

  const byRule = Object.fromEntries(counts.map(({ rule, code, calls }) => [rule ?? code, calls]));
  const measured = { ...Object.fromEntries(EVERY_CHECK.map((name) => [name, 0])), ...byRule, ...outcomes };
  const lookUps = ["authenticate-first", "read-order-first"];
  const deniedForMore = judgements.filter(
    ({ outcome, by }) => outcome === "deny" && by.some((id) => !lookUps.includes(id)),
  );
  console.info(each.file, measured, `${deniedForMore.length} denied for more than a missing look-up`);
  expect(measured).toEqual(documented(each.column));
});

test("both files replay as they are, and with no facts every call is denied", async () => {
  const truth = await replay(dataPath("tau-retail", "calls.jsonl"), "--session-field", "task");
  const models = await replay(dataPath("tau-retail", "model-calls.jsonl"));
  expect(truth).toMatchObject({ sessions: 632, rules: [{ code: "facts_required", calls: 1375 }] });
  expect(models).toMatchObject({ sessions: 80, rules: [{ code: "facts_required", calls: 591 }] });
});

test("altered calls trip every rule, and each still agrees with its function", async () => {
  const calls = alteredCalls(modelCalls);
  const { judgements } = await replay(save(...attested(calls)));
  expect(judgements).toEqual(judgeAll(calls));
  expect([...new Set(judgements.flatMap(({ by, shadow }) => [...by, ...shadow]))].sort()).toEqual(EVERY_CHECK);
});

test("a real server decides the models' calls as the replay does", async () => {
  const server = await Server.start({ config: save(retailConfiguration()) });
  onTestFinished(() => server.stop());
  const host = server.as("host");
  const calls = attested(modelCalls);

  const served: { outcome: string; denials: (string | undefined)[] }[] = [];
  for (const { session: external_id, tool, arguments: args, facts, outcome: ended } of calls) {
    const session = await host.openSession({ subject: { id: "customer" }, intent: EVERYTHING, external_id });
    const decided = { outcome: "allow", denials: [] as string[] };
    const onChallenge = ({ id }: { id: string }) => {
      decided.outcome = "confirm";
      return server.answer(id, "approve");
    };
    const notFound = new Error("There is no such record.");
    await session
      .run(tool, args, { facts, onChallenge }, () => (ended === "failed" ? Promise.reject(notFound) : undefined))
      .catch((error: unknown) => {
        if (error === notFound) return;
        if (!(error instanceof Denied)) throw error;
        decided.outcome = "deny";
        decided.denials = error.reasons.map(({ rule, code }) => rule ?? code);
      });
    served.push(decided);
  }

  const { judgements } = await replay(save(...calls));
  expect(served).toEqual(judgements.map(({ outcome, by }) => ({ outcome, denials: outcome === "deny" ? by : [] })));
});
