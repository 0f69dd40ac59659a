import { type Span, type Tracer, trace } from "@opentelemetry/api";
import { Classification } from "../../schemas/actions.ts";
import type { Receipt } from "../../schemas/calls.ts";
import type { ToolDeclaration } from "../../schemas/configuration.ts";
import { LIMITS } from "../../schemas/limits.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import { OutputLabel } from "../../schemas/vocabulary.ts";
import { unlessAborted } from "../client/abort.ts";
import { ApprovalPending, CountersignError } from "../client/errors.ts";
import { runOnce } from "../client/execution.ts";
import { argumentsText } from "../client/json.ts";
import type { Arguments, RunOptions, Session } from "../client/session.ts";
import { parseStored } from "../lang/json/parse.ts";
import { didYouMean } from "../lang/nearest.ts";
import { exceeds } from "./action.ts";
import type { MountedDomain } from "./domain.ts";
import { LimitExceeded } from "./errors.ts";
import { type FileBackend, files } from "./files/facade.ts";
import { workspaceAt } from "./files/paths.ts";
import { Invocation, type Runtime } from "./invocation.ts";
import { type NetworkBackend, network } from "./network.ts";
import { inOrder, narrow, type Policy } from "./policy.ts";
import { type SessionStore, sessions } from "./sessions.ts";
import type { Invoke, NestedOptions, Tool, ToolOutcome } from "./tool.ts";
import { codeOf, type HostLog, inSpan, Trail, traceparentOf } from "./trail.ts";

export interface ToolHostOptions {
  /**
   * A host's session, one of its delegations, or in a page a `Session` whose `executes` covers the tools.
   * With a token, `root` must be the session's workspace, and the service judges each call with all of its tool's
   * capabilities, since a token cannot attest an override or a parent. The host still narrows them.
   */
  session: Session;
  /** The workspace: an absolute directory, in which relative paths start. */
  root: string;
  /** Further absolute directories that count as the workspace. Give the session the same `workspace.roots`. */
  roots?: readonly string[] | undefined;
  tools?: readonly Tool[] | undefined;
  /** What carries out granted actions. A facade with no backend throws `no_backend`. */
  backends?: { fs?: FileBackend; network?: NetworkBackend; sessions?: SessionStore } | undefined;
  /** Your own domains, each with its backend: `mail.on(smtp)`. */
  domains?: readonly MountedDomain[] | undefined;
  /** An action that none of them allows is denied. */
  policies?: readonly Policy[] | undefined;
  /** For calls that name no limit of their own. */
  maxClassification?: InvokeOptions["maxClassification"];
  log?: HostLog | undefined;
  /** That of OpenTelemetry's global provider, if absent. */
  tracer?: Tracer | undefined;
}

export interface InvokeOptions
  extends NestedOptions,
    Pick<RunOptions, "callId" | "version" | "wait" | "onChallenge" | "signal"> {}

/** One call, from the host's caller or from a running tool. */
interface Request {
  readonly tool: Tool;
  readonly text: string;
  readonly options: InvokeOptions;
  readonly parent: Invocation | undefined;
  readonly span: Span;
}

/**
 * Runs tools so that the service decides each call, and the host's policies each side effect within it.
 *
 * @example
 * const host = new ToolHost({ session, root, tools, backends: { fs: nodeFs() }, policies: [workspaceFiles()] });
 * const { output } = await host.invoke("read_file", { path: "notes.txt" });
 */
export class ToolHost {
  readonly #runtime: Runtime;
  readonly #session: Session;
  readonly #log: HostLog | undefined;
  readonly #maxClassification: InvokeOptions["maxClassification"];
  readonly #tools = new Map<string, Tool>();
  /** The labels that the session is known to carry. */
  readonly #labels = new Set<OutputLabel>();

  constructor(options: ToolHostOptions) {
    const { root, roots, tools = [], backends = {}, domains = [], policies = [] } = options;
    const builtIn = [
      backends.fs && files.on(backends.fs),
      backends.network && network.on(backends.network),
      backends.sessions && sessions.on(backends.sessions),
    ];
    this.#runtime = {
      workspace: workspaceAt(root, roots),
      policies: inOrder(policies),
      domains: [...builtIn.filter((domain) => domain !== undefined), ...domains],
      tracer: options.tracer ?? trace.getTracer("countersign/host"),
    };
    this.#session = options.session;
    this.#log = options.log;
    this.#maxClassification = options.maxClassification;
    for (const tool of tools) this.register(tool);
  }

  /** The registered tools, as a configuration's `tools`. */
  get definitions(): ToolDeclaration[] {
    return Array.from(this.#tools.values(), ({ definition }) => definition);
  }

  register(tool: Tool): this {
    const { name } = tool.definition;
    if (this.#tools.has(name)) throw new TypeError(`A tool named ${name} is already registered.`);
    this.#tools.set(name, tool);
    return this;
  }

  /**
   * Has a call authorized, waits for a person if asked to, runs its tool once, and reports all that it did.
   *
   * @throws {Denied} if the service or a person says no. What the tool throws, such as `ActionDenied`, is thrown unchanged.
   * @throws {ApprovalPending} if `wait` is over before a person answers.
   * @throws CountersignError `withheld` if the tool ran, and its result is above `maxClassification`.
   */
  readonly invoke: Invoke<InvokeOptions> = (tool, args, options = {}) => {
    const { maxClassification = this.#maxClassification, signal } = options;
    const outcome = this.#dispatch(tool, args, { ...options, maxClassification }, undefined);
    if (!signal) return outcome;
    // Frees the caller of a tool that ignores its signal. The outcome is still reported when that tool ends.
    outcome.catch(() => {});
    return unlessAborted(signal, (resolve, reject) => outcome.then(resolve, reject));
  };

  async #dispatch<Input extends Arguments, Output>(
    named: string | Tool<Input, Output>,
    args: Arguments,
    options: InvokeOptions,
    parent: Invocation | undefined,
  ): Promise<ToolOutcome<Output>> {
    const name = typeof named === "string" ? named : named.definition.name;
    const tool = this.#tools.get(name);
    if (!tool || (typeof named !== "string" && named !== tool)) {
      const hint = tool ? " Another has its name." : didYouMean(name, this.#tools.keys());
      throw new CountersignError("unknown_tool", `This host has no such tool.${hint}`);
    }
    expectUsable(args, options);
    // Taken before the first await. From here on, nothing that the caller does to `args` matters.
    const text = argumentsText(args);

    const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
    const about = { name: `execute_tool ${name}`, attributes, parent: parent?.call.span };
    const call = (span: Span) => this.#call({ tool, text, options, parent, span });
    return (await inSpan(this.#runtime.tracer, about, call)) as ToolOutcome<Output>;
  }

  async #call(request: Request): Promise<ToolOutcome> {
    const { tool, text, options, parent } = request;
    const { maxClassification = "sensitive" } = options;

    // 1. Narrow the envelope.
    if (parent) expectRoomBelow(parent);
    const narrowed = narrow(tool.definition.capabilities, parent?.call.capabilities, options.capabilities);
    parent?.call.trail.nestedScope(tool.definition.name, narrowed);
    if (narrowed.outcome === "deny") throw new CountersignError("capability_escalation", narrowed.reason);

    // 2. Have the service decide and consume the call. It must first know what the enclosing call has met.
    if (parent) await this.#label(parent);
    const receipt = await this.#obtainReceipt(request, narrowed.capabilities);
    const invocation = await this.#admit(request, receipt, narrowed.capabilities);

    // 3. Run the tool.
    const run = async () =>
      tool.run(parseStored(text) as Arguments, invocation.contextWith(this.#nestedIn(invocation, options)));
    let ended: CallOutcome = "unknown";
    const [result] = await Promise.allSettled([
      runOnce(run, { signal: invocation.signal, report: (outcome) => (ended = outcome) }),
    ]);
    await invocation.end();

    // 4. Report, and let the result out only as far as it may go.
    const status = result.status === "rejected" && invocation.cutShort ? "unknown" : ended;
    if (parent && status === "unknown") parent.cutShort = true;
    const [labelled] = await Promise.allSettled([this.#label(invocation)]);
    await this.#report(invocation, status, result.status === "rejected" ? codeOf(result.reason) : undefined);
    const { classification } = invocation.exposure;
    if (exceeds(classification, maxClassification))
      throw withheld(`it is ${classification}, above ${maxClassification}`);
    if (labelled.status === "rejected")
      throw withheld("the session could not be marked with what it met", labelled.reason);
    parent?.expose(invocation.exposure);
    if (result.status === "rejected") throw result.reason;
    return { output: result.value, classification, receipt };
  }

  /** Makes a running call of a receipt, unless that is not for what the host would do. */
  async #admit(request: Request, receipt: Receipt, asked: readonly string[]): Promise<Invocation> {
    const { tool, options, parent, span } = request;
    const { scope, cwd = this.#runtime.workspace.root } = receipt;
    if (!scope || cwd !== this.#runtime.workspace.root) {
      await this.#session.reportOutcome({ receipt: receipt.id, status: "failed" }).catch(() => {});
      if (scope) throw new TypeError("With a session's token, the host's root must be that session's workspace.");
      throw new CountersignError("session_ended", "The call's authority ended while its receipt was on the way.");
    }

    const { name } = tool.definition;
    const capabilities = asked.filter((capability) => receipt.capabilities.includes(capability));
    const trail = new Trail(this.#log, name, receipt);
    span.setAttribute("countersign.receipt_id", receipt.id);
    trail.note("tool.invoke", { capabilities, parent: parent?.call.receipt.id });
    if (options.capabilities) trail.override(capabilities);

    const { maxClassification = "sensitive", signal } = options;
    const limit = parent && exceeds(maxClassification, parent.call.limit) ? parent.call.limit : maxClassification;
    const depth = parent ? parent.call.depth + 1 : 0;
    const call = { tool: name, receipt, scope, capabilities, depth, limit, trail, span, signal };
    const invocation = new Invocation(this.#runtime, call);
    // Its arguments may hold whatever the session and the enclosing call have met.
    const labels = OutputLabel.options.filter((label) => scope.labels.includes(label));
    for (const label of labels) this.#labels.add(label);
    invocation.expose({ classification: parent?.exposure.classification, labels });
    return invocation;
  }

  #nestedIn(parent: Invocation, { wait, onChallenge }: InvokeOptions): Invoke<NestedOptions> {
    return (tool, args, { capabilities, maxClassification, facts, provenance } = {}) => {
      // A signal of its own, since Node warns of a leak when many calls listen to one.
      const signal = AbortSignal.any([parent.signal]);
      const options = { capabilities, maxClassification, facts, provenance, wait, onChallenge, signal };
      return parent.within(() => this.#dispatch(tool, args, options, parent));
    };
  }

  async #obtainReceipt(request: Request, capabilities: readonly string[]): Promise<Receipt> {
    const { tool, text, options, parent, span } = request;
    const session = this.#session;
    // A token can attest nothing, so the service takes each of its calls as a whole, and the narrowing is only the host's.
    const attested =
      session.id === undefined
        ? {}
        : { capabilities, cwd: this.#runtime.workspace.root, parent: parent?.call.receipt.id };
    let asked: string | undefined;
    try {
      return await session.obtainReceipt(tool.definition.name, text, {
        ...options,
        capabilities: undefined,
        ...attested,
        // Side effects are held to the session's labels as they are now, which a lease may not know.
        local: false,
        traceparent: traceparentOf(span),
        onChallenge(challenge) {
          asked = challenge.id;
          return options.onChallenge?.(challenge);
        },
      });
    } catch (error) {
      // A nested call cannot be taken up again without its parent, so nobody should still be asked about it.
      if (parent && asked) await session.cancelChallenge(asked).catch(() => {});
      if (!parent || !(error instanceof ApprovalPending)) throw error;
      throw new CountersignError("challenge_cancelled", "Nobody approved the nested call in time.");
    }
  }

  /** Gives the session the labels of all that a call has met. */
  async #label({ exposure, call }: Invocation): Promise<void> {
    const missing = exposure.labels.filter((label) => !this.#labels.has(label));
    if (missing.length > 0) await this.#session.reportLabels(call.receipt, missing);
    for (const label of missing) this.#labels.add(label);
  }

  /** The effects have happened by now. If the report is lost, the service keeps the outcome as unknown. */
  async #report({ call, exposure }: Invocation, status: CallOutcome, error: string | undefined): Promise<void> {
    const { receipt, trail, span } = call;
    const { classification } = exposure;
    const actions = trail.records.length > 0 ? trail.records : undefined;
    span.setAttribute("countersign.classification", classification);
    trail.note("tool.outcome", { outcome: status, classification, error });
    if (status === "unknown" && !actions) return;
    await this.#session
      .reportOutcome({ receipt: receipt.id, status, actions, classification }, { traceparent: traceparentOf(span) })
      .catch((error) => trail.note("outcome.lost", { error: codeOf(error) }));
  }
}

function withheld(why: string, cause?: unknown): CountersignError {
  return new CountersignError("withheld", `The tool ran, but its result is withheld: ${why}.`, { cause });
}

function expectUsable(args: Arguments, { capabilities = [], maxClassification = "sensitive" }: InvokeOptions): void {
  if (args === undefined) throw new TypeError("A call needs arguments. For none, pass {}.");
  if (!Array.isArray(capabilities)) throw new TypeError('capabilities must be a list, such as ["fs.read"].');
  if (!Classification.options.includes(maxClassification)) {
    throw new TypeError("maxClassification must be public, workspace or sensitive.");
  }
}

function expectRoomBelow({ call, exposure }: Invocation): void {
  if (call.depth === LIMITS.nesting_depth) throw new LimitExceeded("The depth of nested calls", "nesting_depth");
  if (exceeds(exposure.classification, call.limit)) {
    throw new CountersignError("withheld", "This call has met data that may not leave it, so it can call no other.");
  }
}
