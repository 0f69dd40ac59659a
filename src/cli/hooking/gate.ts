/** The hook's process, with one event in and one reply or exit code out, for each tool use and for its end. */

import { LIMITS } from "../../../schemas/limits.ts";
import { ApprovalPending, type Countersign, Denied, type Evaluation, type HostSession } from "../../client/index.ts";
import { writeJson } from "../../lang/json/write.ts";
import { localWorkspace } from "../call-paths.ts";
import { Failure, failedWith } from "../command.ts";
import { withService } from "../service.ts";
import { printError } from "../terminal.ts";
import { type Call, followLinks, unclear } from "./links.ts";
import { deadlineSeconds, type HookOptions, readHookOptions } from "./options.ts";
import { type Outcome, type Proposal, readEvent } from "./payload.ts";
import { type CachedTool, ConversationState } from "./state.ts";
import { lightFetch } from "./transport.ts";

/** The one exit code on which Claude Code stops a call. On any other failure, the tool runs. */
const BLOCK = 2;

export async function answerEvent(args: string[]): Promise<void> {
  let hasRun = false;
  const fail = (error: unknown): never => {
    const consequence = hasRun ? "The outcome was not reported." : "The call is blocked. Tell the user why:";
    printError(`countersign: ${consequence} ${Failure.from(error).message}`);
    process.exit(hasRun ? 0 : BLOCK);
  };
  const allow = (seconds: number) => {
    const late = () => fail(new Failure("timeout", `The hook did not finish within ${seconds} seconds.`));
    return setTimeout(late, (seconds - process.uptime()) * 1000);
  };
  process.on("uncaughtException", fail);
  process.stdout.prependListener("error", fail);
  for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"]) {
    process.on(signal, () => fail(new Failure("interrupted", `The hook received ${signal}.`)));
  }

  try {
    const reading = allow(deadlineSeconds(0));
    const event = await readEvent(process.stdin);
    clearTimeout(reading);
    hasRun = event?.kind !== "proposal";

    const options = readHookOptions(args);
    allow(deadlineSeconds(hasRun ? 0 : options.wait));
    const objection = event && (await handle(event, options));
    process.stdout.write(`${JSON.stringify(toReply(objection))}\n`, (error) => (error ? fail(error) : process.exit(0)));
  } catch (error) {
    fail(error);
  }
}

/** An `allow` would skip Claude Code's own prompt, so a call that may run gets no decision at all. */
function toReply(objection: Objection | undefined): object {
  if (!objection) return {};
  const { decision: permissionDecision, reason: permissionDecisionReason } = objection;
  return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, permissionDecisionReason } };
}

/** Why a call may not simply go on. The reason for a `deny` is the model's to read, and for an `ask` the user's. */
interface Objection {
  readonly decision: "deny" | "ask";
  readonly reason: string;
}

/** A request that hangs is given up while there is time to try again. */
const CONNECTION = { fetch: lightFetch, timeout: 4000, retries: 2 };

interface HookRun {
  readonly countersign: Countersign;
  readonly state: ConversationState;
  readonly options: HookOptions;
}

function handle(event: Proposal | Outcome, options: HookOptions): Promise<Objection | undefined> {
  const work = async (countersign: Countersign, url: string, key: string) => {
    const state = new ConversationState(url, key, event.conversation);
    if (event.kind === "proposal") return decide(event, { countersign, state, options });
    // The service is told how a call ended only if it was this hook that let the call run.
    const receipt = state.takeReceipt(event.callId);
    if (receipt && event.status !== "unknown") await countersign.reportOutcome({ receipt, status: event.status });
    return undefined;
  };
  return withService("host", options.data, work, CONNECTION);
}

/** Gives nothing if the call has been consumed, and may run. Throws if it cannot be decided. */
async function decide(proposal: Proposal, run: HookRun): Promise<Objection | undefined> {
  const { countersign, state, options } = run;
  const opened = await sessionOf(proposal, run);
  const { callId, tool: name } = proposal;
  const attempt = async (tool: CachedTool, id: string) =>
    state.writeReceipt(callId, await consume({ ...proposal, callId: id }, tool, opened, options.wait));
  const lookUp = async () => {
    const tool = (await countersign.getRegistry()).tools.find((each) => each.name === name);
    if (tool) state.writeTool(name, tool);
    return tool ?? {};
  };

  try {
    // A cached tool can be relied on because the call names its version, and the service denies any but the active one.
    await attempt(state.readTool(name) ?? (await lookUp()), callId).catch(async (error: unknown) => {
      if (!(error instanceof Denied) || error.code !== "definition_changed") throw error;
      // The denial has bound the first id to its arguments, in which other links may now be followed.
      await attempt(await lookUp(), `${callId}-2`);
    });
    return undefined;
  } catch (error) {
    return objectionTo(error, options);
  }
}

/**
 * The conversation's one session. Opening by `external_id` would replace a session that has ended, which would undo its
 * closing and shed its influence and counters. So only the first call opens, and the others ask by id.
 */
async function sessionOf({ conversation, cwd }: Proposal, { countersign, state, options }: HookRun) {
  const { subject, mode, workspace: named } = options;
  const opened = state.readSession();
  const root = named ?? (process.env.CLAUDE_PROJECT_DIR || opened?.root || cwd);
  const workspace = localWorkspace(root);
  const changed = () => over("The hook's subject, mode or workspace has changed since this session began.");
  if (opened && (opened.subject !== subject || opened.mode !== mode || opened.root !== root)) throw changed();

  try {
    if (opened) return { session: await countersign.session(opened.id), workspace };
    const session = await countersign.openSession({
      external_id: `claude-code:${conversation}`,
      subject: { id: subject },
      intent: { tools: "*", capabilities: "*", resources: "*" },
      ttl: `${LIMITS.session_seconds}s`,
      mode,
      workspace,
    });
    state.writeSession({ id: session.id, subject, mode, root });
    return { session, workspace };
  } catch (error) {
    if (failedWith(error, "session_conflict")) throw changed();
    if (opened && failedWith(error, "session_ended", "not_found")) {
      throw over(`The Countersign session ${opened.id} was closed or has expired.`);
    }
    throw error;
  }
}

type Opened = Awaited<ReturnType<typeof sessionOf>>;

function over(cause: string): Failure {
  return new Failure("session_ended", `${cause} No tool can run until a new Claude Code session is started.`);
}

/** Consumes the call as what it would really touch, so that this is approved, counted and recorded. Gives the receipt's id. */
async function consume(proposal: Proposal, tool: CachedTool, { session, workspace }: Opened, waitSeconds: number) {
  const { resources = [], version } = tool;
  const real = await followLinks(proposal, resources, workspace);
  if (!isSame(real, proposal)) await checkAsWritten(session, proposal, real);

  let hasWaited = false;
  const receipt = await session.obtainReceipt(proposal.tool, writeJson(real.args), {
    callId: proposal.callId,
    version,
    cwd: real.cwd,
    wait: waitSeconds * 1000,
    onChallenge: () => (hasWaited = true),
  });
  if (hasWaited && !isSame(real, await followLinks(proposal, resources, workspace))) {
    await session.reportOutcome({ receipt: receipt.id, status: "failed" });
    throw unclear();
  }
  return receipt.id;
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

function objectionTo(error: unknown, { denyUnregistered }: HookOptions): Objection {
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
