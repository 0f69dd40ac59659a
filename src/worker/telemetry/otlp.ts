/** Traces as OpenTelemetry's spans. Only this file imports its packages, and it is loaded by the first export. */

import {
  type Attributes,
  trace as contexts,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  type Tracer,
} from "@opentelemetry/api";
import { parseKeyPairsIntoRecord } from "@opentelemetry/core";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { RandomIdGenerator, type ReadableSpan, TracerProvider } from "@opentelemetry/sdk-trace";
import type { Env } from "../../platform/env.ts";
import type { FinishedTrace, Notes } from "./trace.ts";

/**
 * The OTLP/HTTP request that delivers these traces, in JSON.
 *
 * @throws TypeError if the endpoint is no URL, or a header is malformed.
 */
export function exportRequest(env: Env, traces: readonly FinishedTrace[]): Request {
  const url = new URL(env.OTEL_EXPORTER_OTLP_ENDPOINT ?? "");
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("The endpoint must start with http:// or https://.");
  url.pathname = `${url.pathname.replace(/\/$/, "")}/v1/traces`;
  const headers = new Headers(parseKeyPairsIntoRecord(env.OTEL_EXPORTER_OTLP_HEADERS));
  headers.set("Content-Type", "application/json");
  const spans = spansOf(env.OTEL_SERVICE_NAME || "countersign", traces);
  return new Request(url, { method: "POST", headers, body: JsonTraceSerializer.serializeRequest(spans) });
}

/** The provider is this batch's own: nothing is registered globally. */
function spansOf(service: string, traces: readonly FinishedTrace[]): ReadableSpan[] {
  const spans: ReadableSpan[] = [];
  const done = async () => {};
  let traceId = "";
  const tracer = new TracerProvider({
    resource: resourceFromAttributes({ "service.name": service }),
    // A trace has its id already, and log lines have named it.
    idGenerator: { generateTraceId: () => traceId, generateSpanId: new RandomIdGenerator().generateSpanId },
    spanProcessors: [{ onStart() {}, onEnd: (span) => spans.push(span), forceFlush: done, shutdown: done }],
  }).getTracer("countersign");

  for (const trace of traces) {
    traceId = trace.id;
    recordStages(tracer, trace, recordRequest(tracer, trace));
  }
  return spans;
}

function recordRequest(tracer: Tracer, trace: FinishedTrace): Span {
  const { parent, method, route, status, notes, decisions } = trace;
  const attributes = {
    "http.request.method": method,
    "http.route": route,
    "http.response.status_code": status,
    // A lone decision is repeated on the span, since few backends can search by an event's attributes.
    ...attributesOf(decisions.length === 1 ? { ...notes, ...decisions[0] } : notes),
  };
  const caller = parent && { ...parent, traceFlags: TraceFlags.SAMPLED, isRemote: true };
  const span = tracer.startSpan(
    route ? `${method} ${route}` : method,
    { kind: SpanKind.SERVER, startTime: new Date(trace.startedAt), attributes },
    caller ? contexts.setSpanContext(ROOT_CONTEXT, caller) : ROOT_CONTEXT,
  );
  for (const call of decisions) span.addEvent("call.decided", attributesOf(call), new Date(trace.endedAt));
  markFailure(span, trace);
  span.end(new Date(trace.endedAt));
  return span;
}

function recordStages(tracer: Tracer, trace: FinishedTrace, request: Span): void {
  const context = contexts.setSpan(ROOT_CONTEXT, request);
  for (const { name, startedAt, endedAt, interrupted } of trace.stages) {
    const span = tracer.startSpan(name, { startTime: new Date(startedAt) }, context);
    if (interrupted) markFailure(span, trace);
    span.end(new Date(endedAt));
  }
}

/** Only the service's own failure is an error. A denial or a 4xx is the service at work. */
function markFailure(span: Span, { status, notes }: FinishedTrace): void {
  if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR }).setAttribute("error.type", `${notes.problem}`);
}

function attributesOf(notes: Notes): Attributes {
  return Object.fromEntries(
    Object.entries(notes).map(([name, value]) => [
      `countersign.${name}`,
      typeof value === "object" ? [...value] : value,
    ]),
  );
}
