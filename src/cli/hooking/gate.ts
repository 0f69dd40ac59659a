/** One tool use, from the event before it to the event after. */
import { ApprovalPending, Denied, type Evaluation, type HostSession, type Workspace } from "../../client/index.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure } from "../command.ts";
import { withService } from "../service.ts";
import { type Call, followLinks, unclear } from "./links.ts";
import { Notebook, type NotedTool } from "./notebook.ts";
import type { HookOptions } from "./options.ts";
import type { Outcome, Proposal } from "./payload.ts";
import { sessionOf } from "./session.ts";
import { lightFetch } from "./transport.ts";

/** Why a call may not simply go on. The reason for a `deny` is the model's to read, and for an `ask` the user's. */
export interface Verdict {
  readonly decision: "deny" | "ask";
  readonly reason: string;
}

/** A request that hangs is given up while there is time to try again. */
const CONNECTION = { fetch: lightFetch, timeout: 4000, retries: 2 };

/** Gives nothing if the call has been consumed, and may run. Throws if it cannot be decided. */
export function decide(proposal: Proposal, options: HookOptions): Promise<Verdict | undefined> {
  return withService(
    "host",
    options.data,
    async (countersign, url, key) => {
      const notebook = new Notebook(url, key, proposal.conversation);
      const opened = await sessionOf(countersign, notebook, proposal, options);
      const { callId, tool: name } = proposal;
      const attempt = async (tool: NotedTool, id: string) =>
        notebook.writeReceipt(callId, await consume({ ...proposal, callId: id }, tool, opened, options));
      const lookUp = async () => {
        const tool = (await countersign.getRegistry()).tools.find((each) => each.name === name);
        if (tool) notebook.writeTool(name, tool);
        return tool ?? {};
      };

      try {
        // A note can be relied on because the call names its version, and the service denies any but the active one.
        await attempt(notebook.readTool(name) ?? (await lookUp()), callId).catch(async (error: unknown) => {
          if (!(error instanceof Denied) || error.code !== "definition_changed") throw error;
          // The denial has bound the first id to its arguments, in which other links may now be followed.
          await attempt(await lookUp(), `${callId}-2`);
        });
        return undefined;
      } catch (error) {
        return verdictOn(error, options);
      }
    },
    CONNECTION,
  );
}

/** Consumes the call as what it would really touch, so that this is approved, counted and recorded. Gives the receipt's id. */
async function consume(
  proposal: Proposal,
  { resources = [], version }: NotedTool,
  { session, workspace }: { session: HostSession; workspace: Workspace },
  { wait }: HookOptions,
): Promise<string> {
  const real = await followLinks(proposal, resources, workspace);
  if (!isSame(real, proposal)) await checkAsWritten(session, proposal, real);

  let hasWaited = false;
  const receipt = await session.obtainReceipt(proposal.tool, writeJson(real.args), {
    callId: proposal.callId,
    version,
    cwd: real.cwd,
    wait: wait * 1000,
    onChallenge: () => (hasWaited = true),
  });
  if (hasWaited && !isSame(real, await followLinks(proposal, resources, workspace))) {
    await session.reportOutcome({ receipt: receipt.id, status: "failed" });
    throw unclear();
  }
  return receipt.id;
}

/** Tells the service how a call ended, if it was this hook that let the call run. */
export function report({ conversation, callId, status }: Outcome, { data }: HookOptions): Promise<void> {
  return withService(
    "host",
    data,
    async (countersign, url, key) => {
      const receipt = new Notebook(url, key, conversation).takeReceipt(callId);
      if (receipt && status !== "unknown") await countersign.reportOutcome({ receipt, status });
    },
    CONNECTION,
  );
}

function isSame(one: Call, other: Call): boolean {
  return one.cwd === other.cwd && writeJson(one.args) === writeJson(other.args);
}

/** Throws unless the call as written needs no more than the real one, whose approval then answers for both. */
async function checkAsWritten(session: HostSession, { tool, args, cwd, callId }: Proposal, real: Call): Promise<void> {
  const written = await session.evaluate(tool, args, { cwd });
  if (written.outcome === "allow") return;
  if (written.outcome === "deny") {
    // A dry run leaves no record.
    throw new Denied(await session.authorize(tool, args, { cwd, callId }), written.reasons);
  }
  const asked = askingRules(await session.evaluate(tool, real.args, { cwd: real.cwd }));
  if (!askingRules(written).every((rule) => asked.includes(rule))) throw unclear();
}

function askingRules({ rules }: Evaluation): string[] {
  return rules.flatMap(({ id, effect, value, shadow }) => (effect === "allow" || shadow || value === false ? [] : id));
}

function verdictOn(error: unknown, { denyUnregistered }: HookOptions): Verdict {
  if (error instanceof ApprovalPending) {
    const reason =
      `This call needs a person's approval, and has not run. Ask the user to answer at ${error.challenge.url} or with ` +
      "`countersign approvals`. Then repeat the call with exactly the same arguments, its description too.";
    return { decision: "deny", reason };
  }
  if (error instanceof Failure) return { decision: "deny", reason: error.message };
  if (!(error instanceof Denied)) throw error;

  if (error.code === "unknown_tool" && !denyUnregistered) {
    return { decision: "ask", reason: "Countersign has no rules for this tool, so the decision is yours." };
  }
  const reasons = error.reasons.map(({ code, rule, message }) => `${message} (${rule ?? code})`);
  return { decision: "deny", reason: `Countersign denied this call. ${reasons.join(" ")}` };
}
