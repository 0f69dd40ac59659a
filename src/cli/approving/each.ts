import { Failure } from "../command.ts";
import { printError, printJson } from "../terminal.ts";

/** Acts on each id in turn. A failure is reported and makes the exit code 1, and the rest are still tried. */
export async function forEachId(
  ids: readonly string[],
  json: boolean | undefined,
  act: (id: string) => Promise<void>,
): Promise<void> {
  for (const id of ids) {
    try {
      await act(id);
    } catch (error) {
      const { code, message, lines } = Failure.from(error);
      printError(`countersign: ${id}: ${message}`, ...lines);
      if (json) printJson({ id, error: { code, message } });
      process.exitCode = 1;
    }
  }
}
