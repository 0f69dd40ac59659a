/** How a command that runs other programs comes to its end. */

/** Takes the place of other handlers. Miniflare's exit at once: before workerd is gone and the folder is released. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.removeAllListeners(signal).on(signal, () => resolve());
    }
  });
}

/** Exits after `ms`, once the output is written. Another process may hold a pipe open, and keep this one waiting for ever. */
export function exitAfter(ms: number): void {
  setTimeout(() => process.stdout.write("", () => process.stderr.write("", () => process.exit())), ms).unref();
}
