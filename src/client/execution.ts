/** Runs a consumed call's tool once, and reports how it ended. */
import type { CallOutcome } from "../../schemas/problems.ts";

export interface Execution<Result> {
  /** The caller's. A tool that fails once it has aborted may have acted. */
  signal?: AbortSignal | undefined;
  /** For a tool that can fail by what it returns. `succeeded`, if absent. */
  outcomeOf?: ((result: Result) => CallOutcome) | undefined;
  /** Called when the tool has ended. The service takes a call that has no report as `unknown`. */
  report(outcome: CallOutcome): unknown;
}

/**
 * `failed` gives budget back, so it is only for a tool that never started or that failed by itself. One that was aborted,
 * timed out or cut off may have acted, and its outcome is `unknown`.
 */
export async function runOnce<Result>(
  execute: () => Result | PromiseLike<Result>,
  { signal, outcomeOf, report }: Execution<Result>,
): Promise<Result> {
  let outcome: CallOutcome = "failed";
  try {
    signal?.throwIfAborted();
    outcome = "unknown";
    let result: Result;
    try {
      result = await execute();
    } catch (error) {
      if (!signal?.aborted && !isCutShort(error)) outcome = "failed";
      throw error;
    }
    const said = outcomeOf?.(result) ?? "succeeded";
    if (said !== "failed" || !signal?.aborted) outcome = said;
    return result;
  } finally {
    await report(outcome);
  }
}

/** `runOnce`, for a tool that streams. A stream that its reader leaves never ends the run, and so is not reported. */
export async function* streamOnce<Part, Result>(
  execute: () => AsyncIterable<Part, Result>,
  execution: Execution<Result>,
): AsyncGenerator<Part, Result> {
  let stream: { resolve(result: Result): void; reject(error: unknown): void } | undefined;
  const run = runOnce(() => new Promise<Result>((resolve, reject) => (stream = { resolve, reject })), execution);
  try {
    if (stream) stream.resolve(yield* execute());
  } catch (error) {
    stream?.reject(error);
  }
  return run;
}

/** Whether an error, or one of its first causes, has the name or code of an abort, a timeout or a broken connection. */
export function isCutShort(error: unknown, depth = 0): boolean {
  const { name, code, cause } = Object(error);
  return (
    /abort|cancell?ed|timed?out|connreset|epipe|socket/i.test(`${name} ${code}`) ||
    (depth < 8 && isCutShort(cause, depth + 1))
  );
}
