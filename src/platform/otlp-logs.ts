/** Audit events as OpenTelemetry's log records. It is loaded by the first batch that needs it. */

import { millisToHrTime } from "@opentelemetry/core";
import { JsonLogsSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import type { LoggedEvent } from "../../schemas/audit.ts";

const INFO = { severityNumber: 9, severityText: "INFO" };
const WARN = { severityNumber: 13, severityText: "WARN" };

function severityOf({ type, outcome }: LoggedEvent) {
  return outcome === "deny" || type === "authorization.refused" || type === "chain.forked" ? WARN : INFO;
}

/** Backends search by attributes, and few can by a nested one. */
function attributesOf(event: LoggedEvent) {
  const isFlat = (value: unknown) => [value].flat().every((each) => typeof each !== "object");
  const fields = Object.entries(event).flatMap(([name, value]) =>
    isFlat(value) ? [[`countersign.${name}`, value]] : [],
  );
  return { "log.record.uid": event.hash, ...Object.fromEntries(fields) };
}

/** The body of an OTLP/HTTP request, in JSON. Each record's own body is its whole event, as JSON text. */
export function otlpLogs(service: string, tenant: string, events: readonly LoggedEvent[], now: number): string {
  const resource = resourceFromAttributes({ "service.name": service, "countersign.tenant": tenant });
  const instrumentationScope = { name: "countersign.audit" };
  const records = events.map((event) => ({
    resource,
    instrumentationScope,
    hrTime: millisToHrTime(Date.parse(event.time)),
    hrTimeObserved: millisToHrTime(now),
    eventName: `countersign.${event.type}`,
    ...severityOf(event),
    body: JSON.stringify(event),
    attributes: attributesOf(event),
    droppedAttributesCount: 0,
  }));
  return new TextDecoder().decode(JsonLogsSerializer.serializeRequest(records));
}
