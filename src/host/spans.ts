/** OpenTelemetry spans. Until the application registers a provider, the API makes none. */
import {
  type Attributes,
  context,
  isSpanContextValid,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { CountersignError } from "../client/errors.ts";

/** Runs `work` in a span below `parent`, or else below the application's active one. */
export async function inSpan<T>(
  tracer: Tracer,
  { name, attributes, parent }: { name: string; attributes: Attributes; parent: Span | undefined },
  work: (span: Span) => Promise<T>,
): Promise<T> {
  // The parent is named, since browsers and Workers may have no context that survives an await.
  const outer = parent ? trace.setSpan(context.active(), parent) : context.active();
  const span = tracer.startSpan(name, { attributes }, outer);
  try {
    return await context.with(trace.setSpan(outer, span), work, undefined, span);
  } catch (error) {
    span.setAttribute("error.type", codeOf(error)).setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    span.end();
  }
}

/** The header by which the service's spans become this one's children. */
export function traceparentOf(span: Span): string | undefined {
  const ids = span.spanContext();
  return isSpanContextValid(ids) ? `00-${ids.traceId}-${ids.spanId}-0${ids.traceFlags & 1}` : undefined;
}

/** All that a log or a span is told of an error. Its message can quote anything. */
export function codeOf(error: unknown): string {
  if (error instanceof CountersignError) return error.code;
  return error instanceof Error ? error.name : "unknown";
}
