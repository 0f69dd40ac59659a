import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Denied } from "../../src/client/index.ts";
import { eventually, runCli, Server, temporaryFolder } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { attested, recordedCalls, retailConfiguration } from "./retail-host.ts";

const calls = ["calls.jsonl", "model-calls.jsonl"].flatMap((file) =>
  attested(recordedCalls(file)).map((call) => ({ ...call, session: `${file} ${call.session}` })),
);

/** Runs one conversation, and approves whatever it asks. Answers with the number of questions. */
async function converse(server: Server, conversation: string, subject: string): Promise<number> {
  const session = await server.as("host").openSession({ subject: { id: subject }, intent: EVERYTHING });
  const notFound = new Error("There is no such record.");
  let questions = 0;
  const onChallenge = ({ id }: { id: string }) => {
    questions++;
    return server.answer(id, "approve");
  };
  for (const { tool, arguments: args, facts, outcome } of calls.filter((call) => call.session === conversation)) {
    await session
      .run(tool, args, { facts, onChallenge }, () => (outcome === "failed" ? Promise.reject(notFound) : undefined))
      .catch((error: unknown) => (error === notFound || error instanceof Denied ? undefined : Promise.reject(error)));
    await session.flush();
  }
  return questions;
}

test("every retail call, sent to a real server, is derived again with the server gone", {
  timeout: 900_000,
}, async () => {
  const folder = temporaryFolder();
  const save = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const { policy, ...rest } = retailConfiguration();
  const config = save(
    "policy.json",
    JSON.stringify({ ...rest, policy: { ...policy, record: { tools: "*", keep: "1d" } } }),
  );
  const server = await Server.start({ config });
  onTestFinished(() => server.stop());

  const waiting = [...new Set(calls.map(({ session }) => session))];
  let questions = 0;
  const work = async (subject: string) => {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      const asked = await converse(server, next, subject);
      questions += asked;
    }
  };
  await Promise.all(["a", "b", "c", "d"].map(work));
  // A call that asks is decided again once it is approved.
  const decided = calls.length + questions;
  const auditor = server.as("auditor");
  await eventually(async () => {
    const { steps } = await auditor.getSummary("2h");
    expect(steps.reduce((sum, { allow, confirm, deny }) => sum + allow + confirm + deny, 0)).toBe(decided);
  });

  const audit = async (...args: string[]) => (await runCli(["audit", ...args, "--data", server.data])).stdout;
  const [log, records] = [
    save("log.jsonl", await audit("export", "--records")),
    save("calls.jsonl", await audit("records")),
  ];
  const { key } = await auditor.getAuditKey();
  await server.stop();

  const verified = await runCli(["audit", "verify", log, "--key", key, "--decisions", "--json"]);
  expect(JSON.parse(verified.stdout)).toMatchObject({ ok: true, decisions: { checked: decided, unchecked: 0 } });
  const replayed = await runCli(["replay", records, "--config", config, "--json"]);
  expect(JSON.parse(replayed.stdout)).toMatchObject({ calls: 1966 });
  console.info(`${calls.length} calls, ${questions} questions, ${decided} decisions`, replayed.stderr);
});
