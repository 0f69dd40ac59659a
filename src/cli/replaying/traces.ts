/**
 * Finds the tool calls in OpenTelemetry traces, as a collector, Tempo or Jaeger saves them. A session is a
 * `gen_ai.conversation.id`, a `session.id`, or else the trace.
 */
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { memberAt } from "../hooking/settings.ts";
import { type Found, type FoundCall, listAt, textAt } from "./conversations.ts";

interface Span {
  readonly trace: string;
  readonly id: string;
  readonly startMs: number;
  readonly hasFailed: boolean;
  readonly attributes: JsonObject;
}

/** The conventions' own attribute comes first. The others are those of Google's ADK, Pydantic AI, the AI SDK and OpenInference. */
const TOOL = ["gen_ai.tool.name", "ai.toolCall.name", "tool.name"];
const CALL_ID = ["gen_ai.tool.call.id", "ai.toolCall.id"];
const ARGUMENTS = [
  "gen_ai.tool.call.arguments",
  "gcp.vertex.agent.tool_call_args",
  "tool_arguments",
  "ai.toolCall.args",
  "input.value",
];
const SESSION = ["gen_ai.conversation.id", "session.id"];
const SUBJECT = ["user.id", "enduser.id"];

export function inTraces(value: JsonObject): Found[] | undefined {
  const spans = (otlpSpans(value.trace ?? value) ?? jaegerSpans(value))?.sort((a, b) => a.startMs - b.startMs);
  if (!spans) return undefined;
  const traces = new Map<string, Span[]>();
  for (const span of spans) traces.get(span.trace)?.push(span) ?? traces.set(span.trace, [span]);
  return [...traces.values()].flatMap(inTrace);
}

/** A call is in the span of the model that proposed it, and again in that of the tool. Either may lack the arguments. */
function inTrace(spans: readonly Span[]): Found[] {
  const among = (names: readonly string[]) => spans.map((span) => firstOf(span, names)).find(Boolean);
  const [session = spans[0]?.trace, subject] = [among(SESSION), among(SUBJECT)];
  const call = (span: Span, id: Json | undefined, tool: Json | undefined, args: Json | undefined): FoundCall => {
    const time = new Date(span.startMs || Number.NaN).toJSON();
    const fields = { session: firstOf(span, SESSION) ?? session, subject, time, tool, arguments: args };
    return { type: "call", id: typeof id === "string" ? `${span.trace} ${id}` : undefined, isUnique: true, fields };
  };

  const proposed = spans.flatMap((span) =>
    proposalsIn(span).map((each) => call(span, each.id, each.name, each.arguments)),
  );
  const proposals = new Map(proposed.map(({ id, fields }) => [id, fields]));
  const ran = spans.flatMap((span): Found[] => {
    const tool = firstOf(span, TOOL);
    // The ADK adds a span of this name for calls that ran together.
    if (tool === undefined || tool === "(merged tools)") return [];
    const { id, fields } = call(span, firstOf(span, CALL_ID) ?? span.id, tool, firstOf(span, ARGUMENTS));
    const args = fields.arguments ?? proposals.get(id)?.arguments;
    return [
      { type: "call", id, isUnique: true, fields: { ...fields, arguments: args } },
      { type: "result", id, outcome: span.hasFailed ? "failed" : "succeeded" },
    ];
  });
  const isComplete = ran.some((found) => found.type === "call" && found.fields.arguments !== undefined);
  return isComplete || proposed.length === 0 ? ran : proposed;
}

function firstOf({ attributes }: Span, names: readonly string[]): Json | undefined {
  return names.map((name) => memberAt(attributes, name)).find((value) => value !== undefined && value !== null);
}

/** In the conventions' output messages, or in the numbered attributes that came before them. */
function proposalsIn({ attributes }: Span): JsonObject[] {
  const numbered = Object.keys(attributes).flatMap((key) => {
    const [, start] = /^(gen_ai\.completion\.0\.tool_calls\.\d+\.)name$/.exec(key) ?? [];
    const fields = ["id", "name", "arguments"].map((name) => [name, attributes[start + name] ?? null]);
    return start ? [Object.fromEntries(fields)] : [];
  });
  const output = attributes["gen_ai.output.messages"];
  const parsed = typeof output === "string" ? parseJson(output) : undefined;
  const [message] = listAt(parsed?.ok ? parsed.value : output);
  const parts = listAt(message, "parts").filter((part) => textAt(part, "type") === "tool_call");
  return numbered.length > 0 ? numbered : parts.filter(isJsonObject);
}

function otlpSpans(value: Json): Span[] | undefined {
  const batches = memberAt(value, "resourceSpans") ?? memberAt(value, "batches");
  if (!Array.isArray(batches)) return undefined;
  return batches
    .flatMap((batch) => [...listAt(batch, "scopeSpans"), ...listAt(batch, "instrumentationLibrarySpans")])
    .flatMap((scope) => listAt(scope, "spans"))
    .map((span) => ({
      trace: textAt(span, "traceId") ?? "",
      id: textAt(span, "spanId") ?? "",
      startMs: Number(memberAt(span, "startTimeUnixNano")) / 1e6,
      hasFailed: [2, "STATUS_CODE_ERROR"].some((code) => code === memberAt(span, "status", "code")),
      attributes: attributesOf(listAt(span, "attributes"), anyValue),
    }));
}

function anyValue(value: Json): Json {
  const [kind, held = null] = (isJsonObject(value) && Object.entries(value)[0]) || [];
  if (kind === "arrayValue") return listAt(held, "values").map(anyValue);
  if (kind === "kvlistValue") return attributesOf(listAt(held, "values"), anyValue);
  const integer = kind === "intValue" && typeof held === "string" ? parseJson(held) : undefined;
  return integer?.ok ? integer.value : held;
}

function jaegerSpans(value: JsonObject): Span[] | undefined {
  const traces = [value, ...listAt(value, "data")].filter((trace) => textAt(trace, "traceID") !== undefined);
  if (traces.length === 0) return undefined;
  return traces
    .flatMap((trace) => listAt(trace, "spans"))
    .map((span) => {
      const attributes = attributesOf(listAt(span, "tags"), (tag) => tag);
      return {
        trace: textAt(span, "traceID") ?? "",
        id: textAt(span, "spanID") ?? "",
        startMs: Number(memberAt(span, "startTime")) / 1e3,
        hasFailed: attributes.error === true || attributes["otel.status_code"] === "ERROR",
        attributes,
      };
    });
}

function attributesOf(pairs: readonly Json[], read: (value: Json) => Json): JsonObject {
  return Object.fromEntries(pairs.map((pair) => [textAt(pair, "key"), read(memberAt(pair, "value") ?? null)]));
}
