/** The sizes and waits of the proxy, beside those that it shares with the gateway. docs/mcp.md lists them. */
export const PROXY_LIMITS = {
  message_bytes: 32 * 1024 * 1024,
  log_line_bytes: 16 * 1024,
  /** Of each: the client's unanswered requests, calls that have a challenge, and calls or tasks that have not ended. */
  open_requests: 1024,
  /** The most that `--wait` may be. */
  wait_ms: 3_600_000,
  /** How often the proxy asks whether there is a new release. */
  release_ms: 5000,
  /** For a server to exit once its input is closed, and again after SIGTERM. */
  exit_ms: 500,
} as const;
