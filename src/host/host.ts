import type { Span, Tracer } from "@opentelemetry/api";
import type { Receipt } from "../../schemas/calls.ts";
import type { ToolDeclaration } from "../../schemas/configuration.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { ApprovalPending, CountersignError } from "../client/errors.ts";
import type { Arguments, RunOptions, Session } from "../client/session.ts";
import { parseStored } from "../core/json/parse.ts";
import { writeJson } from "../core/json/write.ts";
import { didYouMean } from "../core/nearest.ts";
import { exceeds } from "./classification.ts";
import type { MountedDomain } from "./domain.ts";
import { narrow } from "./envelope.ts";
import { LimitExceeded } from "./errors.ts";
import { type FileBackend, files } from "./files/facade.ts";
import { workspaceAt } from "./files/paths.ts";
import { Invocation, type Runtime } from "./invocation.ts";
import type { HostLog } from "./log.ts";
import { type NetworkBackend, network } from "./network/facade.ts";
import { inOrder } from "./pipeline.ts";
import type { Policy } from "./policy.ts";
import { type SessionStore, sessions } from "./sessions/facade.ts";
import { codeOf, defaultTracer, inSpan, traceparentOf } from "./spans.ts";
import type { Invoke, NestedOptions, Tool, ToolOutcome } from "./tool.ts";
import { Trail } from "./trail.ts";

export interface ToolHostOptions {
  /** A host's session, one of its delegations, or in a page a `Session` whose `executes` covers the tools. */
  session: Session;
  /** The workspace: an absolute directory, in which relative paths start. */
  root: string;
  tools?: readonly Tool[] | undefined;
  /** What carries out granted actions. A facade with no backend throws `no_backend`. */
  backends?: { fs?: FileBackend; network?: NetworkBackend; sessions?: SessionStore } | undefined;
  /** Your own domains, each with its backend: `mail.on(smtp)`. */
  domains?: readonly MountedDomain[] | undefined;
  /** An action that none of them allows is denied. */
  policies?: readonly Policy[] | undefined;
  /** For calls that name no limit of their own. */
  maxClassification?: NestedOptions["maxClassification"];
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
}

/**
 * Runs tools so that the service decides each call, and the host's policies each side effect within it.
 *
 * @example
 * const host = new ToolHost({ session, root, tools, backends: { fs: nodeFs() }, policies: [workspaceFiles()] });
 * const { output } = await host.invoke("read_file", { path: "notes.txt" });
 */
export class ToolHost {
  readonly #options: ToolHostOptions;
  readonly #runtime: Runtime;
  readonly #tools = new Map<string, Tool>();
  #isPrivate = false;

  constructor(options: ToolHostOptions) {
    const { root, tools = [], backends = {}, domains = [], policies = [], tracer = defaultTracer() } = options;
    const builtIn = [
      backends.fs && files.on(backends.fs),
      backends.network && network.on(backends.network),
      backends.sessions && sessions.on(backends.sessions),
    ];
    this.#options = { ...options };
    this.#runtime = {
      workspace: workspaceAt(root),
      policies: inOrder(policies),
      domains: [...builtIn.filter((domain) => domain !== undefined), ...domains],
      tracer,
    };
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
    const { maxClassification = this.#options.maxClassification } = options;
    return this.#invoke(tool, args, { ...options, maxClassification }, undefined);
  };

  async #invoke<Output>(named: string | Tool, args: Arguments, options: InvokeOptions, parent: Invocation | undefined) {
    const name = typeof named === "string" ? named : named.definition.name;
    const tool = this.#tools.get(name);
    if (!tool)
      throw new CountersignError("unknown_tool", `This host has no such tool.${didYouMean(name, this.#tools.keys())}`);
    // Taken before the first await. From here on, nothing that the caller does to `args` matters.
    const text = typeof args === "string" ? args : writeJson(args);

    const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
    const outcome = inSpan(
      this.#runtime.tracer,
      { name: `execute_tool ${name}`, attributes, parent: parent?.call.span },
      (span) => this.#call({ tool, text, options, parent }, span),
    );
    return outcome as Promise<ToolOutcome<Output>>;
  }

  async #call(request: Request, span: Span): Promise<ToolOutcome> {
    const { tool, text, options, parent } = request;
    const { name, capabilities: declared } = tool.definition;

    // 1. Narrow the envelope.
    if (parent?.call.depth === LIMITS.nesting_depth)
      throw new LimitExceeded("The depth of nested calls", "nesting_depth");
    const narrowed = narrow(declared, parent?.call.capabilities, options.capabilities);
    parent?.call.trail.nestedScope(name, narrowed);
    if (narrowed.refused) throw new CountersignError("capability_escalation", narrowed.refused);

    // 2. Have the service decide and consume the call. It must first know what the enclosing call has seen.
    if (parent) await this.#markIfSensitive(parent);
    const receipt = await this.#obtainReceipt(request, narrowed.capabilities, span);
    const capabilities = narrowed.capabilities.filter((capability) => receipt.capabilities.includes(capability));
    const trail = new Trail(this.#options.log, name, receipt);
    span.setAttribute("countersign.receipt_id", receipt.id);
    trail.note("tool.invoke", { capabilities, parent: parent?.call.receipt.id });
    if (options.capabilities) trail.override(capabilities);

    // 3. Run the tool. With no scope, the session ended while the receipt was on its way, and nothing is in scope.
    const { scope = { subject: "", resources: [{}] } } = receipt;
    const [depth, signal] = [parent ? parent.call.depth + 1 : 0, options.signal];
    const invocation = new Invocation(this.#runtime, {
      tool: name,
      receipt,
      scope,
      capabilities,
      depth,
      trail,
      span,
      signal,
    });
    // Its arguments may hold whatever the enclosing call has seen.
    if (parent) invocation.classify(parent.classification);
    const run = async () => {
      if (!receipt.scope)
        throw new CountersignError("session_ended", "The call's authority ended before it could run.");
      invocation.signal.throwIfAborted();
      return tool.run(parseStored(text) as Arguments, invocation.contextWith(this.#nestedIn(invocation, options)));
    };
    const [result] = await Promise.allSettled([run()]);
    await invocation.end();

    // 4. Report, and let the result out only as far as it may go.
    const [marked] = await Promise.allSettled([this.#markIfSensitive(invocation)]);
    await this.#report(invocation, result);
    const { classification } = invocation;
    const { maxClassification = "sensitive" } = options;
    if (exceeds(classification, maxClassification))
      throw withheld(`it is ${classification}, above ${maxClassification}`);
    if (marked.status === "rejected")
      throw withheld("it is sensitive, and the session could not be marked private", marked.reason);
    parent?.classify(classification);
    if (result.status === "rejected") throw result.reason;
    return { output: result.value, classification, receipt };
  }

  #nestedIn(parent: Invocation, { wait, onChallenge }: InvokeOptions): Invoke<NestedOptions> {
    return (tool, args, { capabilities, maxClassification, facts, provenance } = {}) => {
      const options = { capabilities, maxClassification, facts, provenance, wait, onChallenge, signal: parent.signal };
      return parent.within(() => this.#invoke(tool, args, options, parent));
    };
  }

  async #obtainReceipt(
    { tool, text, options, parent }: Request,
    capabilities: readonly string[],
    span: Span,
  ): Promise<Receipt> {
    const { session } = this.#options;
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

  async #markIfSensitive({ classification, call }: Invocation): Promise<void> {
    if (classification !== "sensitive" || this.#isPrivate) return;
    await this.#options.session.reportLabels(call.receipt, ["private"]);
    this.#isPrivate = true;
  }

  /** The effects have happened by now. If the report is lost, the service keeps the outcome as unknown. */
  async #report({ call, classification }: Invocation, result: PromiseSettledResult<unknown>): Promise<void> {
    const { receipt, trail, span } = call;
    const status = result.status === "fulfilled" ? "succeeded" : "failed";
    const actions = trail.records.length > 0 ? trail.records : undefined;
    span.setAttribute("countersign.classification", classification);
    trail.note("tool.outcome", {
      outcome: status,
      classification,
      error: "reason" in result ? codeOf(result.reason) : undefined,
    });
    await this.#options.session
      .reportOutcome({ receipt: receipt.id, status, actions, classification }, { traceparent: traceparentOf(span) })
      .catch((error) => trail.note("outcome.lost", { error: codeOf(error) }));
  }
}

function withheld(why: string, cause?: unknown): CountersignError {
  return new CountersignError("withheld", `The tool ran, but its result is withheld: ${why}.`, { cause });
}
