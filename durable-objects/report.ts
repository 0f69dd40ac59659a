/**
 * Writes a failure to the operator's log under a stable name. An error's message can quote a request, so only its
 * kind and the frames of its stack are kept.
 */
export function reportFailure(event: string, error: unknown, context: Record<string, string> = {}): void {
  const { name, stack = "" } = error instanceof Error ? error : new Error();
  const frames = stack.split("\n").filter((line) => /^ {4}at \S/.test(line));
  console.error(JSON.stringify({ event, ...context, error: name, stack: frames.map((line) => line.trim()) }));
}
