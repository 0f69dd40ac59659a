import { visible } from "../core/visible.ts";

/** Every event of a host's own log, with its level. */
const HOST_EVENTS = {
  "tool.invoke": "info",
  "tool.capabilities_override": "info",
  "tool.nested_scope": "info",
  "policy.evaluate": "debug",
  "policy.failed": "error",
  "grant.allow": "info",
  "grant.deny": "info",
  "action.result": "info",
  "tool.outcome": "info",
  "outcome.lost": "error",
} as const;

export type HostEvent = keyof typeof HOST_EVENTS;
export type LogFields = Readonly<Record<string, string | readonly string[] | undefined>>;

export type LogRecord = LogFields & {
  readonly time: string;
  readonly level: (typeof HOST_EVENTS)[HostEvent];
  readonly event: HostEvent;
};

/** Where a host's records go, beside the service's chain. */
export interface HostLog {
  /** With `debug`, it also gets each policy's answer. `info`, if absent. */
  readonly level?: "info" | "debug" | undefined;
  write(record: LogRecord): unknown;
}

export interface LogOptions {
  /** `text` for people, or `json` for one object a line. `text`, if absent. */
  format?: "text" | "json" | undefined;
  level?: HostLog["level"];
  /** Takes each line. `console.error`, if absent. */
  print?: ((line: string) => unknown) | undefined;
}

/**
 * A log of lines. Whatever a model wrote stays on its own line, with unseen characters spelt out.
 *
 * @example
 * new ToolHost({ ...options, log: lineLog({ format: "json", level: "debug" }) });
 */
export function lineLog({ format = "text", level, print = console.error }: LogOptions = {}): HostLog {
  return { level, write: (record) => print(visible(format === "json" ? JSON.stringify(record) : asText(record))) };
}

function asText({ time, level, event, ...fields }: LogRecord): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = String(value);
    return `${name}=${/^[\w./:,@-]+$/.test(text) ? text : JSON.stringify(text)}`;
  });
  return [time, level.toUpperCase().padEnd(5), event, ...pairs].join(" ");
}

/** A log that fails must not turn an effect that has happened into an error. */
export function writeLog(log: HostLog | undefined, event: HostEvent, fields: LogFields): void {
  try {
    const written = log?.write({ time: new Date().toISOString(), level: HOST_EVENTS[event], event, ...fields });
    if (written instanceof Promise) written.catch(() => {});
  } catch {}
}
