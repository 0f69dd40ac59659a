/** A new promise, which an abort also rejects with its reason. */
export function unlessAborted<Value>(
  signal: AbortSignal | undefined,
  start: (resolve: (value: Value) => void, reject: (error: unknown) => void) => void,
): Promise<Value> {
  let abort: () => void;
  return new Promise<Value>((resolve, reject) => {
    abort = () => reject(signal?.reason);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    start(resolve, reject);
  }).finally(() => signal?.removeEventListener("abort", abort));
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout>;
  return unlessAborted<void>(signal, (resolve) => {
    timer = setTimeout(resolve, ms);
  }).finally(() => clearTimeout(timer));
}

/** Whether the caller has called its work off. A timeout only ends a wait, and the work may be taken up again. */
export function isCancelled(signal: AbortSignal | undefined): boolean | undefined {
  return signal?.aborted && signal.reason?.name !== "TimeoutError";
}
