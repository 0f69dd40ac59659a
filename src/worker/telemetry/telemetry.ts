import type { Env } from "../../platform/env.ts";
import { reportEvent } from "../../platform/report.ts";
import type { Platform } from "../service.ts";
import { Exporter } from "./exporter.ts";
import { type FinishedTrace, type Parent, readTraceparent, Trace } from "./trace.ts";

/** Decides which requests are traced, and where their traces go: to the log, to a collector, or to both. */
export class Telemetry {
  readonly #exporter = new Exporter();

  /** Nothing, if nobody would read it. The request then takes no notes at all. */
  begin(env: Env, request: Request, route: string | undefined): Trace | undefined {
    if (!logsRequests(env) && !env.OTEL_EXPORTER_OTLP_ENDPOINT) return undefined;
    return new Trace(request.method, route, readTraceparent(request.headers.get("traceparent")));
  }

  end({ env, waitUntil }: Platform, trace: FinishedTrace): void {
    const exported = isExported(env, trace.parent);
    // An id that is neither the caller's nor the collector's would lead nowhere.
    if (logsRequests(env)) logRequest(trace, exported || trace.parent ? trace.id : undefined);
    if (exported) waitUntil(this.#exporter.add(env, trace));
  }
}

function logsRequests(env: Env): boolean {
  return env.COUNTERSIGN_LOG === "info";
}

function isExported(env: Env, parent: Parent | undefined): boolean {
  return Boolean(env.OTEL_EXPORTER_OTLP_ENDPOINT) && parent?.sampled !== false;
}

function logRequest(trace: FinishedTrace, trace_id: string | undefined): void {
  const { method, route, status, notes, decisions, startedAt, endedAt } = trace;
  for (const call of decisions) reportEvent("call.decided", { tenant: notes.tenant, ...call, trace_id });
  reportEvent("request.served", { method, route, status, duration_ms: endedAt - startedAt, ...notes, trace_id });
}
