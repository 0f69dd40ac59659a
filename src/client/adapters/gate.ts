/**
 * What the three adapters have in common: each tool's terms and definition, and the gate before it.
 * A framework's call meets the gate twice. `ask` comes first, and only chooses whether the run pauses: a framework may
 * skip it, repeat it or overrule it. `consume` is inside the tool, and alone lets it run.
 */

import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { digestJson } from "../../core/digest.ts";
import { writeJson } from "../../lang/json/write.ts";
import { isCancelled } from "../abort.ts";
import type { Sent } from "../connection.ts";
import { type ChallengeLink, CountersignError } from "../errors.ts";
import { type Execution, runOnce, streamOnce } from "../execution.ts";
import type { HostSession } from "../host-session.ts";
import type { CallOptions, Session } from "../session.ts";

/** A call, as the application is told of it. */
export interface ToolCall {
  /** The tool's published name. */
  tool: string;
  /** The framework's id for the call. */
  toolCallId: string;
}

/** A call that waits for a person. */
export interface PendingCall extends ToolCall {
  challenge: ChallengeLink;
}

export type Attestation = Pick<CallOptions, "facts" | "provenance" | "cwd" | "roots" | "capabilities" | "parent">;
type Attest<Input> = (input: Input, call: ToolCall) => Attestation | PromiseLike<Attestation>;

interface GateOptions {
  /** Called when a call is found to need a person: the place to show them the link. */
  onChallenge?: ((call: PendingCall) => unknown) | undefined;
  /** Called with what the model is told in place of a result: a denial, a pending approval or a failed request. */
  onError?: ((error: CountersignError, call: ToolCall) => unknown) | undefined;
  /** Keeps apart the runs of one session whose model may repeat call ids. A resumed run must be given the same. */
  runId?: string | undefined;
  /** Calls the run off. Its abort cancels the challenges that these tools have opened, even once the run has paused. */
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
  signal?: AbortSignal | undefined;
}

/** Leave to run a tool once, on the input that it hands over. Either method reports how the tool ended. */
export interface Permit<Input> {
  run<Result>(execute: (input: Input) => Result | PromiseLike<Result>): Promise<Result>;
  stream<Part, Result>(
    execute: (input: Input) => AsyncIterable<Part, Result>,
    outcomeOf?: Execution<Result>["outcomeOf"],
  ): AsyncGenerator<Part, Result>;
}

/** Stands before one tool, for one session. It keeps nothing between calls, so any process can take one up. */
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

  /** Opens the call's challenge, if it needs one. A denial or a failure is left for `consume` to meet and report. */
  async ask(request: FrameworkCall<unknown>): Promise<PendingCall | undefined> {
    const session = this.#session;
    const proposal = await this.#propose(request);
    if (proposal instanceof CountersignError) return undefined;
    const { call, text, options } = proposal;
    const decide = async () => {
      // An authorization would hold budget and spend an approval, and could lapse while the framework waits.
      const dryRun = "evaluate" in session ? await session.evaluate(this.#tool, text, options) : undefined;
      return !dryRun || dryRun.outcome === "confirm" ? session.authorize(this.#tool, text, options) : undefined;
    };
    const decision = await decide().catch(asValue);
    if (decision instanceof CountersignError || !decision?.challenge) return undefined;
    const pending = { ...call, challenge: decision.challenge };
    await this.#announce(pending, request.signal);
    return pending;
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
    const proposal = await this.#propose(request);
    if (proposal instanceof CountersignError) return this.#refuse(request, proposal);
    const { call, text, input, options } = proposal;
    const onChallenge = (challenge: ChallengeLink) => this.#announce({ ...call, challenge }, undefined);
    const receipt = await this.#session
      .obtainReceipt(this.#tool, text, { ...options, wait: 0, onChallenge })
      .catch(asValue);
    const isUnchecked = receipt instanceof CountersignError;
    if (isUnchecked && !this.#failsOpen(receipt)) return this.#refuse(request, receipt);

    const execution: Execution<unknown> = {
      signal: request.signal,
      report: (status) =>
        !isUnchecked &&
        status !== "unknown" &&
        this.#session.reportOutcome({ receipt: receipt.id, status }).catch(asValue),
    };
    return {
      run: <Result>(execute: (input: Input) => Result | PromiseLike<Result>) =>
        runOnce<Result>(() => execute(input), execution),
      stream: (execute, outcomeOf) => streamOnce(() => execute(input), { ...execution, outcomeOf }),
    };
  }

  #failsOpen(error: CountersignError): boolean {
    const session = this.#session;
    return Boolean(this.#options.failOpen) && "failsOpen" in session && session.failsOpen(this.#tool, error);
  }

  /** Cancels a challenge. One that has ended, or that cannot be reached and so will expire, is left as it is. */
  async withdraw({ challenge }: PendingCall): Promise<void> {
    await this.#session.cancelChallenge(challenge.id).catch(asValue);
  }

  async #refuse({ id = "" }: FrameworkCall<unknown>, error: CountersignError): Promise<CountersignError> {
    await this.#options.onError?.(error, { tool: this.#tool, toolCallId: id });
    return error;
  }

  async #propose<Input>({ id, reuses = 0, input: given, signal }: FrameworkCall<Input>) {
    if (!id) throw new TypeError(`The call of ${this.#tool} has no id, so a replay could not be told from a new call.`);
    // Both are taken before the first await, so that the tool runs on exactly what was decided.
    const text = textOf(given);
    if (text instanceof CountersignError) return text;
    const input = structuredClone(given);

    // The arguments are no part of the name: a replay whose defaults come out differently must not be a new call.
    const { runId } = this.#options;
    const name = `${runId === undefined ? "" : `${runId}/`}${id}${reuses > 0 ? `#${reuses + 1}` : ""}`;
    const callId = name.length > LIMITS.name_length ? digestJson(name) : name;

    const call = { tool: this.#tool, toolCallId: id };
    const attested = await this.#attest?.(structuredClone(input), call);
    const { facts, provenance, cwd, roots, capabilities, parent } = attested ?? {};
    return { call, text, input, options: { facts, provenance, cwd, roots, capabilities, parent, callId, signal } };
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

/** A model can write what strict JSON cannot hold, such as half of a surrogate pair, and that must not end the run. */
function textOf(input: unknown): string | CountersignError {
  try {
    return writeJson(withoutDates(input));
  } catch (cause) {
    const message = cause instanceof TypeError ? cause.message : "The arguments cannot be written as JSON.";
    return new CountersignError("invalid_arguments", message, { cause });
  }
}

/** A date is exactly its timestamp. No other class is known to be all in its JSON, so the rest are left to be refused. */
function withoutDates(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(withoutDates);
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutDates(member)]));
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
