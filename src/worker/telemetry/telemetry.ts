import type { Env } from "../../platform/env.ts";
import { fetchCollector } from "../../platform/outbound.ts";
import { reportEvent } from "../../platform/report.ts";
import type { Platform } from "../service.ts";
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

/**
 * One export starts in each `GATHER_MS` and ends within `TIMEOUT_MS`, so at most 12 are in flight, of about a megabyte
 * each. That bound needs no counter, which a request that the platform cancels would never give back.
 */
const GATHER_MS = 250;
const TIMEOUT_MS = 3000;

/** A trace weighs one, and one more for each of its stages and decisions. */
export const BATCH_WEIGHT = 2000;

/** A batch that is still open after this long has lost the request that was to send it. */
const ABANDONED_MS = 5000;

const REPORT_EVERY_MS = 60_000;

interface Batch {
  readonly openedAt: number;
  readonly traces: FinishedTrace[];
  weight: number;
}

/**
 * Why traces were lost, as `export.failed` says it. `misconfigured` is a malformed endpoint or header, `overflow` a full
 * batch, and `abandoned` a batch whose request the platform cancelled.
 */
type Failure = {
  readonly reason: "misconfigured" | "unreachable" | "timeout" | "refused" | "overflow" | "abandoned";
  readonly status?: number;
};

/** Sends an isolate's traces to the collector, in batches. What cannot be sent at the first attempt is dropped. */
export class Exporter {
  #open: Batch | undefined;
  #dropped = 0;
  #quietUntil = 0;

  /** The request that opens a batch stays to send it, and the others leave at once. Never rejects. */
  async add(env: Env, trace: FinishedTrace): Promise<void> {
    const weight = 1 + trace.stages.length + trace.decisions.length;
    const open = this.#open;
    if (open && Date.now() < open.openedAt + ABANDONED_MS) {
      if (open.weight + weight > BATCH_WEIGHT) return this.#drop(1, { reason: "overflow" });
      open.traces.push(trace);
      open.weight += weight;
      return;
    }
    if (open) this.#drop(open.traces.length, { reason: "abandoned" });

    const batch = { openedAt: Date.now(), traces: [trace], weight };
    this.#open = batch;
    await scheduler.wait(GATHER_MS);
    if (this.#open !== batch) return;
    this.#open = undefined;
    const failure = await send(env, batch.traces);
    if (failure) this.#drop(batch.traces.length, failure);
  }

  #drop(traces: number, failure: Failure): void {
    this.#dropped += traces;
    if (Date.now() < this.#quietUntil) return;
    reportEvent("export.failed", { ...failure, dropped: this.#dropped });
    this.#dropped = 0;
    this.#quietUntil = Date.now() + REPORT_EVERY_MS;
  }
}

/** The headers hold the collector's secret, so no redirect is followed, and no error is quoted. */
async function send(env: Env, traces: readonly FinishedTrace[]): Promise<Failure | undefined> {
  const request = await import("./otlp.ts").then(({ exportRequest }) => exportRequest(env, traces)).catch(() => {});
  if (!request) return { reason: "misconfigured" };

  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const { ok, status, body } = await fetchCollector(env, request, { redirect: "manual", signal });
    body?.cancel().catch(() => {});
    return ok ? undefined : { reason: "refused", status };
  } catch {
    return { reason: signal.aborted ? "timeout" : "unreachable" };
  }
}
