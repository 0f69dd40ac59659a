import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { verifyExport } from "../../audit/index.ts";
import { type Decision, type HostSession, type LoggedEvent, Refused } from "../../client/index.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure, readArgs } from "../command.ts";
import { readConfiguration } from "../configuration/file.ts";
import { DataFolder } from "../local/data-folder.ts";
import { type LocalServer, startLocalServer } from "../local/server.ts";
import { STARTER_FILE } from "../package-files.ts";
import { print, printJson, table } from "../terminal.ts";

export const help = `Usage: countersign demo [--json]

Starts a throwaway server with the starter configuration, and plays an agent, an approver, an executor and an
auditor against it. Every answer shown is the server's. Exits with 1 if a step goes otherwise than it should.`;

const SUBJECT = "ada";
const TOOL = "payments.transfer";

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, {});
  const folder = new DataFolder(mkdtempSync(join(tmpdir(), "countersign-demo-")));
  // On exit and not in `finally`, since Miniflare answers Ctrl-C by stopping workerd and exiting.
  process.once("exit", () => rmSync(folder.path, { recursive: true, force: true, maxRetries: 3 }));
  const server = await startLocalServer(folder, 0);

  const story = startStory(values.json ? () => {} : print);
  try {
    const events = await tell(story, server);
    if (values.json) printJson({ steps: story.steps, events });
  } finally {
    await server.stop();
  }
}

async function tell(story: ReturnType<typeof startStory>, server: LocalServer): Promise<LoggedEvent[]> {
  const [host, approver] = [server.as("host"), server.as("approver")];
  const { release } = await server.as("admin").publish(readConfiguration(STARTER_FILE).configuration);
  const session = await host.openSession({
    subject: { id: SUBJECT },
    intent: { tools: ["payments.*"], capabilities: "*", resources: "*" },
  });
  story.show(`A throwaway server at ${server.url} has the starter configuration as release ${release}.`);
  story.show(`An agent acts for ${SUBJECT}, and may use payments.*.`);

  const propose = async (args: object, callId: string, expected: Decision["outcome"]) => {
    const decision = await session.authorize(TOOL, args, { callId });
    const reasons = decision.reasons.map(({ code, rule, message }) => `${code}, ${rule ?? "no rule"}: ${message}`);
    story.record("agent", `proposes ${TOOL} ${writeJson(args)}`, expected, decision.outcome, reasons.join(" "));
    return decision;
  };
  const execute = async ({ authorization }: Decision, args: object, expected: string) => {
    const action = `presents the authorization with ${writeJson(args)}`;
    try {
      const token = authorization?.token ?? "";
      const receipt = await host.consume({ token, subject: SUBJECT, tool: TOOL, arguments: args });
      story.record("executor", action, expected, "consumed", "the tool may run");
      await host.reportOutcome({ receipt: receipt.id, status: "succeeded" });
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      story.record("executor", action, expected, error.code, `refused with ${error.status}: ${error.message}`);
    }
  };

  story.begin("A small transfer is allowed");
  const small = { to: "acct_1", amount: 40 };
  await execute(await propose(small, "small", "allow"), small, "consumed");

  story.begin("A huge one is denied, and the answer names the rule");
  await propose({ to: "acct_1", amount: 50_000 }, "huge", "deny");

  story.begin("A large one waits for a person");
  const large = { to: "acct_2", amount: 500 };
  const { challenge } = await propose(large, "large", "confirm");
  const shown = await approver.getChallenge(challenge?.id ?? "");
  const { status } = await approver.respond(shown.id, { verdict: "approve", digest: shown.digest });
  story.record("approver", `is shown ${shown.tool} ${writeJson(shown.arguments)}, and says yes`, "approved", status);
  const approved = await propose(large, "large", "allow");

  story.begin("Changed arguments are refused: the yes was for that exact call");
  await execute(approved, { ...large, to: "acct_666" }, "binding_mismatch");
  await execute(approved, large, "consumed");

  story.begin("A replay is refused: an authorization is spent once");
  await execute(approved, large, "already_consumed");

  story.begin("The audit log has all of it, in a hash chain, and none of the arguments");
  const events = await eventsOf(server, session);
  const rows = events.map(({ seq, type, call_id = "", rules, reasons, outcome, hash }) => {
    const detail = rules?.length ? rules : (reasons ?? [outcome]);
    return [`   ${seq}`, type, call_id, detail.join(", "), `${hash.slice(0, 8)}…`];
  });
  story.show(...table([["   SEQ", "EVENT", "CALL", "WHY", "HASH"], ...rows]));
  const auditor = server.as("auditor");
  const { key } = await auditor.getAuditKey();
  const report = await verifyExport(await auditor.exportLog(), { keys: key });
  const { code = "linked", message = "each to its chain, and all to a signed checkpoint" } = report.faults[0] ?? {};
  story.record("auditor", `exports all ${report.events} events, and verifies them offline`, "linked", code, message);

  story.show("", "Next: `countersign init` writes this configuration, and `countersign serve` runs it.");
  return events;
}

/** Events reach the log in order and a moment late. Once the session's closing is there, all are. */
async function eventsOf(server: LocalServer, session: HostSession): Promise<LoggedEvent[]> {
  await session.close();
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(100)) {
    const { items } = await server.as("auditor").listEvents({ subject: SUBJECT });
    if (items.at(-1)?.type === "session.closed") return items;
  }
  throw new Failure("demo_failed", "The events did not reach the audit log within 30 s.");
}

/** Shows each exchange as it happens, and stops at the first whose answer is not the expected one. */
function startStory(show: (...lines: string[]) => void) {
  const steps: { title: string; exchanges: object[] }[] = [];
  const begin = (title: string) => {
    steps.push({ title, exchanges: [] });
    show("", `${steps.length}. ${title}`);
  };
  const record = (actor: string, action: string, expected: string, answer: string, detail?: string) => {
    steps.at(-1)?.exchanges.push({ actor, action, answer, detail });
    show(`   The ${actor} ${action}`, `     → ${answer}${detail ? ` (${detail})` : ""}`);
    if (answer === expected) return;
    const message = `Step ${steps.length} should give ${expected}, not ${answer}.`;
    throw new Failure("demo_failed", message, { details: { steps } });
  };
  return { steps, show, begin, record };
}
