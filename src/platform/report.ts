/** The operator's log: one JSON object a line. Fields hold ids, codes and names from the registry, never what was sent. */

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

/** An error's message can quote a request, so only its kind and the frames of its stack are kept. */
export function reportFailure(event: FailureName, error: unknown, context: Fields = {}): void {
  const { name, message, stack = "" } = error instanceof Error ? error : new Error();
  // A stack begins with the message, whose own lines may look like frames.
  const lines = stack.split("\n").slice(message.split("\n").length);
  const frames = lines.filter((line) => /^ {4}at \S/.test(line)).map((line) => line.trim());
  reportEvent(event, { ...context, error: name, stack: frames });
}
