import type { Span, Tracer } from "@opentelemetry/api";
import type { Classification } from "../../schemas/actions.ts";
import type { Receipt, ReceiptScope } from "../../schemas/calls.ts";
import type { Workspace } from "../../schemas/resources.ts";
import { CountersignError } from "../client/errors.ts";
import { isCutShort } from "../client/execution.ts";
import { type Action, type Exposure, exceeds, frozenCopy, type Granted, joined, withGrant } from "./action.ts";
import type { Domain, Mediator, MountedDomain } from "./domain.ts";
import { ActionDenied } from "./errors.ts";
import { files } from "./files/facade.ts";
import { isUnanswered, network } from "./network.ts";
import {
  capabilityEnvelope,
  classificationLimit,
  decide,
  type Policy,
  type PolicyContext,
  sessionScope,
} from "./policy.ts";
import { sessions } from "./sessions.ts";
import type { ToolContext } from "./tool.ts";
import { inSpan, type Trail } from "./trail.ts";

/** What all of a host's calls share. */
export interface Runtime {
  readonly workspace: Workspace;
  readonly policies: readonly Policy[];
  readonly domains: readonly MountedDomain[];
  readonly tracer: Tracer;
}

/** A call that the service has let through. */
interface ConsumedCall {
  readonly tool: string;
  readonly receipt: Receipt;
  readonly scope: ReceiptScope;
  readonly capabilities: readonly string[];
  /** How many calls enclose it. */
  readonly depth: number;
  /** The lowest `maxClassification` of this call and of those that enclose it. */
  readonly limit: Classification;
  readonly trail: Trail;
  readonly span: Span;
  readonly signal: AbortSignal | undefined;
}

/** One running call: the one way from its tool to a grant. */
export class Invocation {
  readonly call: ConsumedCall;
  /** Aborted when the caller gives up, and when the tool has returned. */
  readonly signal: AbortSignal;
  /** An action or a nested call of it was cut short, and may have had its effect. The call cannot then be said to have failed. */
  cutShort = false;
  readonly #runtime: Runtime;
  readonly #policies: readonly Policy[];
  readonly #ending = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  #exposure: Exposure = { classification: "public", labels: [] };
  #policyContext: PolicyContext;

  constructor(runtime: Runtime, call: ConsumedCall) {
    const { tool, scope, capabilities, limit, signal } = call;
    const { workspace } = runtime;
    this.call = call;
    this.signal = signal ? AbortSignal.any([signal, this.#ending.signal]) : this.#ending.signal;
    this.#runtime = runtime;
    this.#policies = [capabilityEnvelope, sessionScope(scope), ...classificationLimit(limit), ...runtime.policies];
    const { subject } = scope;
    this.#policyContext = frozenCopy({ tool, subject, workspace, capabilities, classification: "public" });
  }

  get exposure(): Exposure {
    return this.#exposure;
  }

  expose(to: Partial<Exposure>): void {
    this.#exposure = frozenCopy(joined(this.#exposure, to));
    this.#policyContext = Object.freeze({ ...this.#policyContext, classification: this.#exposure.classification });
  }

  /** What the tool is handed. Everything in it is a closure, so no backend, session or policy can be reached from it. */
  contextWith(invoke: ToolContext["invoke"]): ToolContext {
    const { tool, subject, workspace, capabilities } = this.#policyContext;
    const { signal } = this;
    const mediator: Mediator = {
      subject,
      workspace,
      signal,
      perform: (action, execute) => this.within(() => this.#perform(frozenCopy(action), execute)),
      exposure: () => this.#exposure,
      expose: (to) => this.expose(to),
    };
    const facades = new Map(this.#runtime.domains.map((each) => [each.domain, each.open(mediator)]));
    const use = <Facade>(domain: Domain<Facade>) => (facades.get(domain) ?? withoutBackend(domain)) as Facade;

    return Object.freeze({
      tool,
      subject,
      root: workspace.root,
      capabilities,
      signal,
      fs: use(files),
      network: use(network),
      sessions: use(sessions),
      use,
      invoke,
      classify: (classification: Classification) => this.expose({ classification }),
    });
  }

  /** Runs work that the call's outcome must wait for, even if its tool does not. */
  async within<T>(work: () => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    const running = work();
    this.#underWay.add(running);
    try {
      return await running;
    } finally {
      this.#underWay.delete(running);
    }
  }

  /** Once this has resolved, nothing more happens in the call's name, and its trail is whole. */
  async end(): Promise<void> {
    this.#ending.abort(new CountersignError("call_ended", "The call that this belongs to has ended."));
    await Promise.allSettled(this.#underWay);
  }

  #perform<A extends Action, Result>(action: A, execute: (grant: Granted<A>) => Result | PromiseLike<Result>) {
    const { trail, span: parent } = this.call;
    const entry = trail.open(action);

    const work = async (span?: Span): Promise<Result> => {
      const report = await decide(this.#policies, action, this.#policyContext, trail.listenerFor(entry));
      span?.setAttributes({ "countersign.phase": report.phase, "countersign.policy": report.policy });
      if (!report.allowed) {
        trail.denied(entry, report);
        throw new ActionDenied(action.name, report);
      }
      // It rises before the effect, since an error can tell as much as a result.
      if (exceeds(report.classification, this.#policyContext.classification)) this.expose(report);
      const ended = trail.allowed(entry, report);
      try {
        this.signal.throwIfAborted();
        const result = await withGrant(action, execute);
        ended("succeeded");
        return result;
      } catch (error) {
        this.cutShort ||= this.signal.aborted || isCutShort(error) || isUnanswered(error);
        ended("failed", error);
        throw error;
      }
    };
    if (!parent.isRecording()) return work();
    const attributes = { "countersign.action": action.name, "countersign.resource_kind": action.resource.kind };
    return inSpan(this.#runtime.tracer, { name: action.name, attributes, parent }, work);
  }
}

/** Stands for a facade that the host was not given. Each of its methods says so. */
function withoutBackend({ name }: Domain<unknown>): object {
  const refuse = () => Promise.reject(new CountersignError("no_backend", `This host has no backend for ${name}.`));
  return new Proxy({}, { get: (_, method) => (method === "then" ? undefined : refuse) });
}
