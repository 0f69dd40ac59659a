import { EXPORT_FORMAT, type ExportHeader, type Log } from "../../../schemas/logs.ts";
import { placeOf } from "../../core/audit/logs.ts";
import type { CheckpointSigner } from "../../platform/derived-keys.ts";
import type { Logs } from "./logs.ts";

/**
 * The logs as they stood, a piece at a time, each piece read only when the last has been taken. A log that fails breaks
 * the stream off, and since each checkpoint comes before its entries, what was received does not verify.
 */
export function exportLogs(logs: Logs, states: readonly Log[], signer: CheckpointSigner): ReadableStream<Uint8Array> {
  const utf8 = new TextEncoder();

  async function* pieces() {
    for (const state of states) {
      const header: ExportHeader = {
        format: EXPORT_FORMAT,
        v: 1,
        tenant: logs.home.tenant,
        log: state.id,
        checkpoint: signer.sign(state),
        keys: signer.verifierKeys,
      };
      yield utf8.encode(`${JSON.stringify(header)}\n`);
      for (let start = 0; start < state.size; ) {
        const { text, next } = await logs.at(placeOf(state.id)).log.export(start, state.size);
        yield utf8.encode(text);
        start = next;
      }
    }
  }

  const source = pieces();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await source.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}
