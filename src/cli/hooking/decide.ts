/** Decides one tool use. */
import type { Workspace } from "../../../schemas/resources.ts";
import { isLost } from "../../client/connection.ts";
import { failOpenWarning, isObservedOutage } from "../../client/fail-open.ts";
import { ApprovalPending, Denied, type Evaluation, type HostSession, type ToolDefinition } from "../../client/index.ts";
import { writeJson } from "../../lang/json/write.ts";
import { localWorkspace } from "../call-paths.ts";
import { Failure, failedWith } from "../command.ts";
import { type Call, followLinks, unclear } from "./links.ts";
import { findMcpTool, type McpTool, readMcpTool } from "./mcp.ts";
import type { Proposal } from "./payload.ts";
import { findRoots } from "./roots.ts";
import { addLabels, type HookRun, labelsOf, sessionOf } from "./session.ts";
import { type CachedTool, leaveLabels } from "./state.ts";

/** Why a call may not simply go on. The reason for a `deny` is the model's to read, and for an `ask` the user's. */
export interface Objection {
  readonly decision: "deny" | "ask";
  readonly reason: string;
}

interface Deciding extends HookRun {
  readonly session: HostSession;
  readonly workspace: Workspace;
}

/** A call passes undecided, and the user must be told. */
export interface Warning {
  readonly warning: string;
}

/** Gives nothing if the call may run. Throws if it cannot be decided, unless it may fail open. */
export async function decide(proposal: Proposal, run: HookRun): Promise<Objection | Warning | undefined> {
  const { state, options } = run;
  let session: HostSession | undefined;
  try {
    const opened = await sessionOf(proposal, run);
    session = opened.session;
    const objection = await decideIn(opened, proposal, run);
    if (options.failOpen) state.writeObservingUntil(session.observingUntil);
    return objection;
  } catch (error) {
    if (!options.failOpen) throw error;
    // Whatever else went wrong, such as a closed session or a revoked key, an outage must not undo it.
    if (session || !isLost(error)) state.writeObservingUntil(session?.observingUntil);
    if (!isObservedOutage(error, state.readObservingUntil())) throw error;
    return { warning: failOpenWarning(proposal.tool) };
  }
}

async function decideIn({ session, root }: { session: HostSession; root: string }, proposal: Proposal, run: HookRun) {
  const { countersign, state, options } = run;
  const roots = findRoots(proposal, root, [...options.addedDirectories, ...state.readDirectories()]);
  const deciding = { ...run, session, workspace: localWorkspace(root, roots) };
  const { callId, tool: name } = proposal;
  const mcp = readMcpTool(proposal, root);

  const decideAs = async (tool: CachedTool, id: string) => {
    const receipt = await consume({ ...proposal, tool: tool.name ?? name, callId: id }, tool, deciding);
    state.writeReceipt(callId, receipt);
    return undefined;
  };
  const lookUpAndDecide = async (id: string) => {
    const { tools } = await countersign.getRegistry();
    const exact = tools.find((each) => each.name === name);
    const tool = exact ?? (mcp && findMcpTool(mcp, tools, options.mcpPrefixes));
    if (!tool && session.observingUntil) return observeUnregistered({ ...proposal, callId: id }, mcp, deciding);
    if (!tool) return leaveToUser({ ...proposal, callId: id }, deciding);
    const isProxied = !exact && mcp?.proxyPrefix !== undefined;
    if (isProxied) {
      // This throws the mode's denial, unless the tool is observed.
      if (await isDeniedByMode(proposal, tool, deciding)) await decideAs(tool, id);
      return leaveToProxy(proposal, tool, session);
    }
    // Which tool an MCP name stands for depends on the whole registry, and on files that change.
    if (!mcp) state.writeTool(name, tool);
    return decideAs(tool, id);
  };

  try {
    const cached = mcp ? undefined : state.readTool(name);
    // A cached tool can be relied on because the call names its version, and the service denies any but the active one.
    return await (cached ? decideAs(cached, callId) : lookUpAndDecide(callId)).catch((error: unknown) => {
      if (!(error instanceof Denied) || !["definition_changed", "unknown_tool"].includes(error.code)) throw error;
      // The denial has bound the first id to its arguments, in which other links may now be followed.
      return lookUpAndDecide(`${callId}-2`);
    });
  } catch (error) {
    return objectionTo(error);
  }
}

/** The proxy has a mode of its own, which must not let through what the hook's mode forbids. */
async function isDeniedByMode(proposal: Proposal, tool: ToolDefinition, { session, workspace, options }: Deciding) {
  if (tool.effect === "read") return false;
  if (options.mode !== "workspace-write") return options.mode === "read-only";
  const { args, cwd } = await followLinks(proposal, tool.resources ?? [], workspace);
  const { reasons } = await session.evaluate(tool.name, args, { cwd, roots: workspace.roots });
  return reasons.some(({ code }) => code === "permission_mode");
}

/**
 * The proxy decides in a session of its own, yet one model reads for both. So the hook leaves this session's
 * labels for the proxy, and this session takes every label that the tool's output can have.
 */
async function leaveToProxy(
  { args }: Proposal,
  { name, output = [] }: Pick<ToolDefinition, "name" | "output">,
  session: HostSession,
) {
  leaveLabels(name, args, await labelsOf(session));
  const labels = output.map((each) => (typeof each === "string" ? each : each.label));
  await addLabels(session, "mcp_tool", labels);
  return undefined;
}

/** The call is consumed like any other, by the proxy if one will see it. Claude Code still asks whatever it would have. */
async function observeUnregistered(proposal: Proposal, mcp: McpTool | undefined, deciding: Deciding) {
  const { tool, args, callId } = proposal;
  const { session, state } = deciding;
  if (mcp?.proxyPrefix !== undefined)
    return leaveToProxy(proposal, { name: mcp.proxyPrefix + mcp.tool, output: ["untrusted"] }, session);

  const decision = await session.authorize(tool, args, { callId, consume: true }).catch((error: unknown) => {
    if (!failedWith(error, "too_large")) throw error;
  });
  if (!decision) return leaveToUser(proposal, deciding);
  // A tool that was registered a moment ago has been judged with its links not followed.
  if (!decision.receipt || decision.reasons[0]?.code !== "unknown_tool") throw new Denied(decision);
  await addLabels(session, "unregistered_tool", ["untrusted"]);
  state.writeReceipt(callId, decision.receipt.id);
  return undefined;
}

/** Has the service log its denial. No rule reads the arguments, so they are left out, whatever their size. */
async function leaveToUser({ tool, callId }: Proposal, { session, options }: Deciding): Promise<Objection> {
  const decision = await session.authorize(tool, {}, { callId });
  const isUnknown = decision.reasons.some(({ code }) => code === "unknown_tool");
  if (!isUnknown || options.denyUnregistered) return objectionTo(new Denied(decision));
  // Now, since the event after the call may never reach the service.
  await addLabels(session, "unregistered_tool", ["untrusted"]);
  return { decision: "ask", reason: "Countersign has no rules for this tool, so the decision is yours." };
}

/** Consumes the call as what it would really touch, so that this is approved, counted and recorded. Gives the receipt's id. */
async function consume(proposal: Proposal, { resources = [], version }: CachedTool, deciding: Deciding) {
  const { session, workspace, options, stopped } = deciding;
  const real = await followLinks(proposal, resources, workspace);
  if (!isSame(real, proposal)) await checkAsWritten(proposal, real, deciding);

  let hasWaited = false;
  const receipt = await session.obtainReceipt(proposal.tool, writeJson(real.args), {
    callId: proposal.callId,
    version,
    cwd: real.cwd,
    roots: workspace.roots,
    wait: options.wait * 1000,
    signal: stopped,
    onChallenge: () => (hasWaited = true),
  });
  if (hasWaited && !isSame(real, await followLinks(proposal, resources, workspace))) {
    await session.reportOutcome({ receipt: receipt.id, status: "failed" });
    throw unclear();
  }
  return receipt.id;
}

function isSame(one: Call, other: Call): boolean {
  return one.cwd === other.cwd && (one.args === other.args || writeJson(one.args) === writeJson(other.args));
}

/** Throws unless the call as written needs no more than the real one, whose approval then answers for both. */
async function checkAsWritten({ tool, args, cwd, callId }: Proposal, real: Call, { session, workspace }: Deciding) {
  const { roots } = workspace;
  const written = await session.evaluate(tool, args, { cwd, roots });
  if (written.outcome === "allow") return;
  if (written.outcome === "deny") {
    // A dry run leaves no record.
    throw new Denied(await session.authorize(tool, args, { cwd, roots, callId }), written.reasons);
  }
  const asked = askingRules(await session.evaluate(tool, real.args, { cwd: real.cwd, roots }));
  if (!askingRules(written).every((rule) => asked.includes(rule))) throw unclear();
}

function askingRules({ rules }: Evaluation): string[] {
  return rules.flatMap(({ id, effect, value, shadow }) => (effect === "allow" || shadow || value === false ? [] : id));
}

function objectionTo(error: unknown): Objection {
  if (error instanceof ApprovalPending) {
    const reason =
      `This call needs a person's approval, and has not run. Ask the user to answer at ${error.challenge.url} or with ` +
      "`countersign approvals`. Then repeat the call with exactly the same arguments.";
    return { decision: "deny", reason };
  }
  if (error instanceof Failure) return { decision: "deny", reason: error.message };
  if (!(error instanceof Denied)) throw error;
  const reasons = error.reasons.map(({ code, rule, message }) => `${message} (${rule ?? code})`);
  return { decision: "deny", reason: `Countersign denied this call. ${reasons.join(" ")}` };
}
