import type { Tracer } from "@opentelemetry/api";
import type { ToolDeclaration } from "../../schemas/configuration.ts";
import { unlessAborted } from "../client/abort.ts";
import type { Session } from "../client/session.ts";
import { Dispatcher, type InvokeOptions } from "./dispatcher.ts";
import type { MountedDomain } from "./domain.ts";
import { type FileBackend, files } from "./files/facade.ts";
import { workspaceAt } from "./files/paths.ts";
import type { HostLog } from "./log.ts";
import { type NetworkBackend, network } from "./network/facade.ts";
import { inOrder } from "./pipeline.ts";
import type { Policy } from "./policy.ts";
import { type SessionStore, sessions } from "./sessions/facade.ts";
import { defaultTracer } from "./spans.ts";
import type { Invoke, Tool } from "./tool.ts";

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
  maxClassification?: InvokeOptions["maxClassification"];
  log?: HostLog | undefined;
  /** That of OpenTelemetry's global provider, if absent. */
  tracer?: Tracer | undefined;
}

/**
 * Runs tools so that the service decides each call, and the host's policies each side effect within it.
 *
 * @example
 * const host = new ToolHost({ session, root, tools, backends: { fs: nodeFs() }, policies: [workspaceFiles()] });
 * const { output } = await host.invoke("read_file", { path: "notes.txt" });
 */
export class ToolHost {
  readonly #dispatcher: Dispatcher;
  readonly #maxClassification: InvokeOptions["maxClassification"];
  readonly #tools = new Map<string, Tool>();

  constructor(options: ToolHostOptions) {
    const { root, tools = [], backends = {}, domains = [], policies = [], tracer = defaultTracer() } = options;
    const builtIn = [
      backends.fs && files.on(backends.fs),
      backends.network && network.on(backends.network),
      backends.sessions && sessions.on(backends.sessions),
    ];
    const runtime = {
      workspace: workspaceAt(root),
      policies: inOrder(policies),
      domains: [...builtIn.filter((domain) => domain !== undefined), ...domains],
      tracer,
    };
    this.#dispatcher = new Dispatcher(runtime, this.#tools, options.session, options.log);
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
    const outcome = this.#dispatcher.invoke(tool, args, { ...options, maxClassification }, undefined);
    if (!signal) return outcome;
    // Frees the caller of a tool that ignores its signal. The outcome is still reported when that tool ends.
    outcome.catch(() => {});
    return unlessAborted(signal, (resolve, reject) => outcome.then(resolve, reject));
  };
}
