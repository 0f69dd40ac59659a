import { unlessAborted } from "../../client/abort.ts";

/** Every size and wait of the proxy. docs/mcp.md lists them. */
export const PROXY_LIMITS = {
  message_bytes: 32 * 1024 * 1024,
  log_line_bytes: 16 * 1024,
  /** Of each: the client's unanswered requests, calls that wait for a person or for input, and tasks. */
  open_requests: 1024,
  /** For all that one decision needs: the registry, the server's list, a session and the answer. */
  decision_ms: 10_000,
  /** For reporting an outcome, and for closing the session. */
  report_ms: 2000,
  /** The most that `--wait` may be. */
  wait_ms: 3_600_000,
  /** For all the rounds in which a server asks for input to one call. */
  rounds_ms: 600_000,
  /** For a server to exit once its input is closed, and again after SIGTERM. */
  exit_ms: 500,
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
