import { vi } from "vitest";
import { env, isolate, newTenant } from "./harness.ts";

export const COLLECTOR = "http://127.0.0.1:4318";
export const ON = { OTEL_EXPORTER_OTLP_ENDPOINT: COLLECTOR, COUNTERSIGN_LOG: "info" };

export const TRACE_ID = "0123456789abcdef0123456789abcdef";
export const SPAN_ID = "fedcba9876543210";
export const traceparent = (flags = "01") => ({ traceparent: `00-${TRACE_ID}-${SPAN_ID}-${flags}` });

/** Catches the log, and stands in for the collector. A batch is sent without its wait for other traces. */
export function listen(answer = async (_init) => new Response("{}")) {
  const heard = { lines: [], exports: [], spans: [] };
  for (const level of ["log", "info", "warn", "error"])
    vi.spyOn(console, level).mockImplementation((line) => heard.lines.push(JSON.parse(line)));
  vi.spyOn(scheduler, "wait").mockResolvedValue();
  vi.spyOn(globalThis, "fetch").mockImplementation(async (request, init) => {
    const body = await request.json();
    heard.exports.push({ url: request.url, headers: Object.fromEntries(request.headers), ...init, body });
    for (const span of body.resourceSpans[0].scopeSpans[0].spans)
      heard.spans.push({ ...span, attributes: plain(span.attributes) });
    return answer(init);
  });
  return heard;
}

/** OTLP's list of typed attributes, as an object. */
export function plain(attributes) {
  const read = ({ arrayValue, stringValue, intValue }) => arrayValue?.values.map(read) ?? stringValue ?? intValue;
  return Object.fromEntries(attributes.map(({ key, value }) => [key, read(value)]));
}

/** A session that was opened unobserved. From here on its isolate has `variables`, and `bindings` can change them. */
export async function observed(variables = ON, configuration?) {
  const bindings = { ...env };
  const tenant = await newTenant(configuration, {}, isolate(bindings));
  const session = await tenant.open();
  Object.assign(bindings, variables);
  return { tenant, session, bindings };
}

/** A namespace whose every object throws `error`. */
export function broken(error) {
  return { getByName: () => new Proxy({}, { get: () => () => Promise.reject(error) }) };
}
