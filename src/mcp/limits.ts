import { unlessAborted } from "../client/abort.ts";

/** The sizes and waits that the proxy and the gateway share. docs/mcp.md lists them. */
export const MCP_LIMITS = {
  list_pages: 200,
  /** Of all its pages. */
  list_bytes: 16 * 1024 * 1024,
  /** On one page of `tasks/list` through the gateway. */
  listed_tasks: 200,
  /** A server's list is read again, beside the next call, once it is this old. */
  list_ms: 60_000,
  /** For all that one decision needs: the registry, the server's list, a session and the answer. */
  decision_ms: 10_000,
  /** For reporting an outcome, and for closing the session. */
  report_ms: 2000,
  /** For all the rounds in which a server asks for input to one call. */
  rounds_ms: 600_000,
  /** For a task to end, and for its result to be fetched. */
  task_ms: 7 * 86_400_000,
  /** For asking again about a task whose outcome has been told. */
  ended_task_ms: 86_400_000,
} as const;

/** Runs `work` with a signal that aborts when `ms` are over or `outer` aborts, and stops waiting for it then. */
export async function within<Result>(
  ms: number,
  work: (signal: AbortSignal) => Promise<Result>,
  outer?: AbortSignal,
): Promise<Result> {
  const limit = new AbortController();
  const signal = outer ? AbortSignal.any([outer, limit.signal]) : limit.signal;
  const timer = setTimeout(() => limit.abort(new Error(`There was no answer in ${ms / 1000} s.`)), ms);
  return unlessAborted<Result>(signal, (resolve, reject) => work(signal).then(resolve, reject)).finally(() =>
    clearTimeout(timer),
  );
}
