/** The operator's log: one JSON object a line. Fields hold ids, codes and names from the registry, never what was sent. */
import { type Refusal, refusal } from "../../schemas/problems.ts";

/** Every event, with its level. Operators alert on these names, so none is ever renamed. */
export const EVENTS = {
  "request.failed": "error",
  "object.failed": "error",
  "kv.failed": "error",
  "alarm.failed": "error",
  "delivery.failed": "error",
  "export.failed": "error",
  "alarm.lost": "warn",
  "chain.forked": "warn",
  "chain.started": "warn",
  "log.sealed": "info",
  "request.served": "info",
  "call.decided": "info",
} as const;

type EventName = keyof typeof EVENTS;
type FailureName = Extract<EventName, `${string}.failed`>;
type Fields = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

export function reportEvent(event: EventName, fields: Fields = {}): void {
  const level = EVENTS[event];
  console[level](JSON.stringify({ level, event, ...fields }));
}

/** What the runtime says of an object's failure, by a flag on the error. */
function causeOf(error: unknown): "overloaded" | "reset" | "transient" | undefined {
  const { overloaded, durableObjectReset, retryable } = Object(error);
  if (overloaded) return "overloaded";
  return durableObjectReset ? "reset" : retryable ? "transient" : undefined;
}

/** The refusal for an object that failed. Asking an overloaded one again makes it worse, so that wait outlasts a client's retries. */
export function unanswered(part: string, error?: unknown): Refusal {
  return causeOf(error) === "overloaded"
    ? refusal("unavailable", `The ${part} is overloaded. Send it less.`, { retry_after: 30 })
    : refusal("unavailable", `The ${part} did not answer. Try again.`, { retry_after: 1 });
}

/** An error's message can quote a request, so only its kind and the frames of its stack are kept. */
export function reportFailure(event: FailureName, error: unknown, context: Fields = {}): void {
  const { name, message, stack = "" } = error instanceof Error ? error : new Error();
  // A stack begins with the message, whose own lines may look like frames.
  const lines = stack.split("\n").slice(message.split("\n").length);
  const frames = lines.filter((line) => /^ {4}at \S/.test(line)).map((line) => line.trim());
  reportEvent(event, { ...context, error: name, cause: causeOf(error), stack: frames });
}
