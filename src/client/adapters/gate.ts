/**
 * What the three adapters have in common: each tool's terms and definition, and the gate before it.
 * A framework's call meets the gate twice. `ask` comes first, and only chooses whether the run pauses: a framework may
 * skip it, repeat it or overrule it. `consume` is inside the tool, and alone lets it run.
 */

import type { Decision, Receipt } from "../../../schemas/calls.ts";
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { Edit } from "../../../schemas/edits.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { CallOutcome } from "../../../schemas/problems.ts";
import { digestJson } from "../../core/digest.ts";
import { isCancelled } from "../abort.ts";
import type { RequestOptions, Sent } from "../connection.ts";
import { MOST_EDITS } from "../edits.ts";
import { type ChallengeLink, CountersignError, Denied } from "../errors.ts";
import { type Execution, runOnce, streamOnce } from "../execution.ts";
import type { HostSession } from "../host-session.ts";
import type { CallOptions, Session } from "../session.ts";
import { editNote, type Parse, type Version, versionOf, withEdit } from "./input.ts";
import { type PendingCall, pendingOf, type ToolCall } from "./pending.ts";

/** A call that is about to run as a person changed it. */
export interface EditedCall extends ToolCall {
  /** What the tool is given. */
  input: unknown;
  /** In the order in which they were made. */
  edits: readonly Edit[];
}

export type Attestation = Pick<CallOptions, "facts" | "provenance" | "cwd" | "roots" | "capabilities" | "parent">;
type Attest<Input> = (input: Input, call: ToolCall) => Attestation | PromiseLike<Attestation>;

interface GateOptions {
  /** Called when a call is found to need a person, perhaps again for one challenge: the place to show them the link. */
  onChallenge?: ((call: PendingCall) => unknown) | undefined;
  /** Called with what the model is told in place of a result: a denial, a pending approval or a failed request. */
  onError?: ((error: CountersignError, call: ToolCall) => unknown) | undefined;
  /** Run a call as an approver changed it, and tell the model so. Otherwise an edit is a rejection. */
  acceptEdits?: boolean | undefined;
  /** Called when an edited call has been consumed, just before its tool runs. If this throws, the tool does not run. */
  onEdit?: ((call: EditedCall) => unknown) | undefined;
  /** Keeps apart the runs of one session whose model may repeat call ids. A resumed run must be given the same. */
  runId?: string | undefined;
  /**
   * Calls the run off. Its abort cancels the challenges that these tools have opened, even once the run has paused,
   * unless the reason is a `TimeoutError`. In the AI SDK and LangChain the run's own signal does so until the pause.
   */
  signal?: AbortSignal | undefined;
  /** As for a host's `run`: while the policy has `observe: "*"`, tools run even if the service does not answer. */
  failOpen?: boolean | undefined;
}

/** A call, as a framework makes it. */
export interface FrameworkCall<Input> {
  id: string | undefined;
  /** How many earlier calls of the conversation had this id. Some models number each turn's calls from 0. */
  reuses?: number;
  /** After the framework's parsing, defaults and transforms. */
  input: Input;
  /** The framework's parsing, for edited input. Without it, an edit is a rejection. */
  parse: Parse | undefined;
  signal?: AbortSignal | undefined;
}

/** Permission to run a tool once, on the input that it hands over. Either method reports how the tool ended. */
export interface Permit<Input> {
  /** If a person changed the input: what the model must be told beside the result. */
  note: string | undefined;
  run<Result>(execute: (input: Input) => Result | PromiseLike<Result>): Promise<Result>;
  stream<Part, Result>(
    execute: (input: Input) => AsyncIterable<Part, Result>,
    outcomeOf?: Execution<Result>["outcomeOf"],
  ): AsyncGenerator<Part, Result>;
}

/** Guards one tool, for one session. It keeps nothing between calls, so any process can take one up. */
export class Gate {
  readonly #session: Session | HostSession;
  readonly #tool: string;
  readonly #attest: Attest<unknown> | undefined;
  readonly #options: GateOptions;

  constructor(session: Session, tool: string, attest: Attest<unknown> | undefined, options: GateOptions) {
    if (typeof session?.obtainReceipt !== "function") throw new TypeError("The tools need an open session.");
    if (options.failOpen && !("failsOpen" in session)) throw new TypeError("Only a host's session can fail open.");
    this.#session = session;
    this.#tool = tool;
    this.#attest = attest;
    this.#options = options;
  }

  get acceptsEdits(): boolean {
    return Boolean(this.#options.acceptEdits);
  }

  /** Opens the call's challenge, if it needs one. A denial or a failure is left for `consume` to meet and report. */
  async ask(request: FrameworkCall<unknown>): Promise<PendingCall | undefined> {
    const answer = await this.#ask(request);
    return answer instanceof CountersignError ? undefined : answer;
  }

  /** As `ask`, for a call that has paused. A failure is thrown, since resuming would meet it too and end the pause. */
  async askAgain(request: FrameworkCall<unknown>): Promise<PendingCall | undefined> {
    const answer = await this.#ask(request);
    if (!(answer instanceof CountersignError)) return answer;
    if (answer instanceof Denied || answer.code === "invalid_arguments") return undefined;
    throw answer;
  }

  async #ask(request: FrameworkCall<unknown>): Promise<PendingCall | CountersignError | undefined> {
    const session = this.#session;
    const { answer } = await this.#follow(request, async (text, options) => {
      if ("decidesLocally" in session && session.decidesLocally(this.#tool, text, options)) return undefined;
      // An authorization would hold budget and spend an approval, and could lapse while the framework waits.
      const dryRun = "evaluate" in session ? await session.evaluate(this.#tool, text, options) : undefined;
      const mayBeEdit = this.acceptsEdits && dryRun?.outcome === "deny";
      if (dryRun && dryRun.outcome !== "confirm" && !mayBeEdit) return undefined;
      const decision = await session.authorize(this.#tool, text, options);
      if (decision.outcome === "deny") throw new Denied(decision);
      return decision;
    });
    if (answer instanceof CountersignError) return answer;
    if (!answer?.challenge) return undefined;
    const pending = await this.#describe(request, answer.challenge, answer.reasons);
    await this.#announce(pending, request.signal);
    return pending;
  }

  /** The challenge is open by now, so the run pauses even if it cannot be read. */
  async #describe(
    request: FrameworkCall<unknown>,
    link: ChallengeLink,
    reasons?: Decision["reasons"],
  ): Promise<PendingCall> {
    const challenge = await this.#session.waitForChallenge(link, { wait: 0 }).catch(asValue);
    return pendingOf(
      this.#callOf(request),
      link,
      reasons,
      challenge instanceof CountersignError ? [] : challenge.requirements,
    );
  }

  /** The framework's signal counts only until the run pauses, since a framework may abort it as any run ends. */
  async #announce(pending: PendingCall, ofFramework: AbortSignal | undefined): Promise<void> {
    const { onChallenge, signal } = this.#options;
    const withdraw = () => this.withdraw(pending);
    onCancel(signal, withdraw);
    const stopListening = onCancel(ofFramework, withdraw);
    try {
      await onChallenge?.(pending);
    } finally {
      stopListening();
      if (isCancelled(signal) || isCancelled(ofFramework)) await withdraw();
    }
  }

  /** Decides the call afresh and spends it. An error is returned, and is what the model should be told. */
  async consume<Input>(request: FrameworkCall<Input>): Promise<Permit<Input> | CountersignError> {
    const { answer: receipt, version } = await this.#follow(request, (text, options) =>
      this.#session.obtainReceipt(this.#tool, text, {
        ...options,
        wait: 0,
        onChallenge: async (link) => this.#announce(await this.#describe(request, link), undefined),
      }),
    );
    if (!version) return this.#refuse(request, receipt);
    const { input, edits } = version;
    const isUnchecked = receipt instanceof CountersignError;
    if (isUnchecked && (edits.length > 0 || !this.#failsOpen(receipt))) return this.#refuse(request, receipt);

    const execution: Execution<unknown> = {
      signal: request.signal,
      report: (status) => !isUnchecked && status !== "unknown" && this.#report(receipt, status),
    };
    if (edits.length > 0) {
      try {
        await this.#options.onEdit?.({ ...this.#callOf(request), input: structuredClone(input), edits });
      } catch (error) {
        await execution.report("failed");
        throw error;
      }
    }
    return {
      note: editNote(version),
      run: <Result>(execute: (input: Input) => Result | PromiseLike<Result>) =>
        runOnce<Result>(() => execute(input), execution),
      stream: (execute, outcomeOf) => streamOnce(() => execute(input), { ...execution, outcomeOf }),
    };
  }

  /** A framework's run may be its program's last line, so only a local read's report is not waited for. */
  #report(receipt: Receipt, status: CallOutcome): Promise<unknown> {
    const session = this.#session;
    return receipt.local && "reportOutcomeLater" in session
      ? session.reportOutcomeLater(receipt, status)
      : session.reportOutcome({ receipt: receipt.id, status }).catch(asValue);
  }

  #failsOpen(error: CountersignError): boolean {
    const session = this.#session;
    return Boolean(this.#options.failOpen) && "failsOpen" in session && session.failsOpen(this.#tool, error);
  }

  /** Cancels a challenge. One that has ended, or that cannot be reached and so will expire, is left as it is. */
  async withdraw({ challenge }: PendingCall): Promise<void> {
    await this.#session.cancelChallenge(challenge.id).catch(asValue);
  }

  async #refuse(request: FrameworkCall<unknown>, error: CountersignError): Promise<CountersignError> {
    await this.#options.onError?.(error, this.#callOf(request));
    return error;
  }

  /**
   * Proposes the call, and then each edit of it under the same id. The framework keeps only the model's input, so every
   * meeting with the gate starts from that. `version` is what was proposed last, unless the input was unfit.
   */
  async #follow<Input, Answer>(
    request: FrameworkCall<Input>,
    propose: (text: string, options: CallOptions & RequestOptions) => Promise<Answer>,
  ): Promise<
    { answer: Answer | CountersignError; version: Version<Input> } | { answer: CountersignError; version?: undefined }
  > {
    const { parse, signal } = request;
    const callId = this.#callIdOf(request);
    // Taken before the first await, so that the tool runs on exactly what was decided.
    let version = versionOf(request.input);
    while (!(version instanceof CountersignError)) {
      const attested = await this.#attest?.(structuredClone(version.input), this.#callOf(request));
      const { facts, provenance, cwd, roots, capabilities, parent } = attested ?? {};
      const options = { facts, provenance, cwd, roots, capabilities, parent, callId, signal };
      const answer: Answer | CountersignError = await propose(version.text, options).catch(asValue);
      const mayEdit = this.acceptsEdits && parse && version.edits.length < MOST_EDITS;
      if (!mayEdit || !(answer instanceof Denied) || !answer.edit) return { answer, version };
      version = await withEdit(version, answer.edit, answer.message, parse);
    }
    return { answer: version };
  }

  #callOf({ id = "" }: FrameworkCall<unknown>): ToolCall {
    return { tool: this.#tool, toolCallId: id };
  }

  /** The arguments are no part of it: a replay whose defaults come out differently must not be a new call. */
  #callIdOf({ id, reuses = 0 }: FrameworkCall<unknown>): string {
    if (!id) throw new TypeError(`The call of ${this.#tool} has no id, so a replay could not be told from a new call.`);
    const { runId } = this.#options;
    const name = `${runId === undefined ? "" : `${runId}/`}${id}${reuses > 0 ? `#${reuses + 1}` : ""}`;
    return name.length > LIMITS.name_length ? digestJson(name) : name;
  }
}

const cancelHandlers = new WeakMap<AbortSignal, Set<() => unknown>>();

/** Gives the way to stop listening. A signal gets one listener, since Node warns of a leak when many calls each add one. */
function onCancel(signal: AbortSignal | undefined, handle: () => unknown): () => void {
  const handlers = (signal && cancelHandlers.get(signal)) ?? new Set();
  if (signal && !cancelHandlers.has(signal)) {
    cancelHandlers.set(signal, handlers);
    signal.addEventListener("abort", () => {
      if (isCancelled(signal)) for (const handler of handlers) handler();
    });
  }
  handlers.add(handle);
  return () => void handlers.delete(handle);
}

function asValue(error: unknown): CountersignError {
  if (error instanceof CountersignError) return error;
  throw error;
}

/** What a framework does not know about a tool. A name, description or schema given here replaces the framework's. */
export interface Terms extends Sent<Omit<ToolDeclaration, "name" | "inputSchema">> {
  readonly name?: string | undefined;
  readonly inputSchema?: object | undefined;
}

/** How one session's calls are made. `Inputs` has each tool's input under the tool's key. */
export interface GuardOptions<Inputs> extends GateOptions {
  /** For each tool that needs it, what the host knows about a call. It is asked before every decision. */
  attest?: { [Key in keyof Inputs]?: Attest<Inputs[Key]> } | undefined;
}

/** A framework's tools, each with its terms. It belongs to no session, so one serves a whole application. */
export interface Guarded<Tools, Inputs> {
  /** The `tools` of a configuration, to publish. */
  definitions(): Promise<ToolDeclaration[]>;
  /** The tools to give the framework. None of them runs without a receipt from this session, but by `failOpen`. */
  tools(session: Session, options?: GuardOptions<Inputs>): Tools;
}

/** One tool, as an adapter reads it. */
export interface Adapted<Tool> {
  name: string;
  description: string | undefined;
  inputSchema(): object | PromiseLike<object>;
  /** A copy of the tool that runs only through the gate. */
  behind(gate: Gate): Tool;
}

export function unguardable(key: string, why: string): TypeError {
  return new TypeError(`The tool ${key} cannot be guarded: ${why}.`);
}

/** Pairs each tool with its terms. Whatever cannot be guarded throws here, before any model is called. */
export function guardEach<Given, Tool, Inputs>(
  tools: Readonly<Record<string, Given>>,
  terms: Readonly<Record<string, Terms>>,
  adapt: (tool: Given, key: string) => Adapted<Tool>,
): Guarded<Record<string, Tool>, Inputs> {
  if (Array.isArray(tools)) throw new TypeError("Give the tools as an object, with the same keys as their terms.");
  const entries = Object.entries(tools).map(([key, given]) => {
    const tool = adapt(given, key);
    const declared = Object.hasOwn(terms, key) ? terms[key] : undefined;
    if (!declared) throw unguardable(key, "it has no terms, which give its capabilities and effect");
    return { key, tool, declared, name: declared.name ?? tool.name };
  });
  const twin = entries.find((entry) => entries.find(({ name }) => name === entry.name) !== entry);
  if (twin) throw unguardable(twin.key, `another tool is also named ${twin.name}`);

  return {
    definitions: () => Promise.all(entries.map(({ name, tool, declared }) => define(name, tool, declared))),
    tools(session, { attest, ...options } = {}) {
      const attesters = new Map(Object.entries(attest ?? {}) as [string, Attest<unknown>][]);
      return Object.fromEntries(
        entries.map(({ key, tool, name }) => [key, tool.behind(new Gate(session, name, attesters.get(key), options))]),
      );
    },
  };
}

async function define(name: string, tool: Adapted<unknown>, declared: Terms): Promise<ToolDeclaration> {
  const { description = tool.description, inputSchema = await tool.inputSchema() } = declared;
  // Through text, as it reaches a model: a framework's schema also holds members that are not JSON.
  const schema: JsonObject = JSON.parse(JSON.stringify(inputSchema));
  return { ...declared, name, description, inputSchema: schema } as ToolDeclaration;
}
