import * as v from "valibot";
import type { UnsignedProof } from "../../../durable-objects/contract.ts";
import { EventPage, EventQuery } from "../../../schemas/audit.ts";
import { described } from "../../../schemas/fields.ts";
import {
  AuditKey,
  CheckpointQuery,
  EXPORT_FORMAT,
  type ExportHeader,
  ExportQuery,
  type Log,
  LogPage,
  Proof,
  ProofQuery,
} from "../../../schemas/logs.ts";
import { JSON_LINES, NOTE } from "../../../schemas/media-types.ts";
import { placeOf, shardOf } from "../../core/audit/logs.ts";
import type { CheckpointSigner } from "../../platform/derived-keys.ts";
import { catchUp } from "../audit/catch-up.ts";
import { queryEvents } from "../audit/events.ts";
import { Logs } from "../audit/logs.ts";
import type { Caller } from "../credentials/caller.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";

const headersFor = (type: string) => ({
  "Content-Type": type,
  "Cache-Control": "no-store",
  "X-Content-Type-Options": "nosniff",
});

function signerOf({ keyring, head }: Caller): Promise<CheckpointSigner> {
  return keyring.checkpointSigner(head.signing.generation);
}

/** A receipt does not say which log has its event, so each in its chain's shard is asked, the newest first. */
async function findProof(logs: Logs, query: ProofQuery): Promise<UnsignedProof> {
  const { log, chain } = query;
  const candidates =
    log === undefined && chain !== undefined
      ? await logs.allIn(shardOf(chain, logs.home.shards))
      : [await logs.one(log)];
  let missing: unknown;
  for (const { id } of candidates.reverse()) {
    const { log, name } = logs.at(placeOf(id));
    try {
      return await log.prove(name, query);
    } catch (error) {
      if (!(error instanceof Refused) || error.refusal.refused !== "not_found") throw error;
      missing = error;
    }
  }
  throw missing;
}

export const auditRoutes = [
  route({
    method: "GET",
    path: "/v1/audit/events",
    operation: "listEvents",
    summary: "Query all of the logs. Within a shard, events come in the order in which they reached it",
    allow: ["auditor"],
    query: EventQuery,
    response: EventPage,
    async handle(request) {
      await catchUp(request, request.query);
      return queryEvents(new Logs(request.service, request.caller.head), request.query);
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/logs",
    operation: "listLogs",
    summary: "List the logs, by shard and part",
    allow: ["auditor"],
    response: LogPage,
    handle: async ({ service, caller }) => ({ items: await new Logs(service, caller.head).all() }),
  }),

  route({
    method: "GET",
    path: "/v1/audit/key",
    operation: "getAuditKey",
    summary: "The key that verifies the tenant's checkpoints",
    allow: ["auditor"],
    fresh: true,
    response: AuditKey,
    async handle({ caller }) {
      const { generation, verifierKeys } = await signerOf(caller);
      const [key = "", ...earlier] = verifierKeys;
      return { key, generation, earlier };
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/checkpoint",
    operation: "getCheckpoint",
    summary: "A log's size and root, signed",
    allow: ["auditor"],
    fresh: true,
    query: CheckpointQuery,
    produces: NOTE,
    response: described(v.string(), "A C2SP checkpoint, as a signed note."),
    async handle({ c, service, caller, query }) {
      const log = await new Logs(service, caller.head).one(query.log);
      return c.body((await signerOf(caller)).sign(log), 200, headersFor(NOTE));
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/proof",
    operation: "getProof",
    summary: "Prove that a log holds an event, or that it has only grown",
    allow: ["auditor"],
    fresh: true,
    query: ProofQuery,
    response: Proof,
    async handle(request) {
      const { service, caller, query } = request;
      await catchUp(request, query);
      const { against, ...proof } = await findProof(new Logs(service, caller.head), query);
      return { log: against.id, checkpoint: (await signerOf(caller)).sign(against), ...proof };
    },
  }),

  route({
    method: "GET",
    path: "/v1/audit/export",
    operation: "exportLog",
    summary: "The logs as one file, streamed",
    allow: ["auditor"],
    fresh: true,
    query: ExportQuery,
    produces: JSON_LINES,
    response: described(v.string(), "For each log a header with its checkpoint, and then its entries, a line each."),
    async handle({ c, service, caller, query }) {
      const logs = new Logs(service, caller.head);
      const states = query.log === undefined ? await logs.all() : [await stateAsked(logs, query)];
      return c.body(exportLogs(logs, states, await signerOf(caller), query.from), 200, headersFor(JSON_LINES));
    },
  }),
];

/** A log as it stood at `size`. Proving that it grew from `from` to that refuses either if it is out of range. */
async function stateAsked(logs: Logs, { log: id, from = 0, size }: ExportQuery): Promise<Log> {
  const latest = await logs.one(id);
  const { log, name } = logs.at(placeOf(latest.id));
  return (await log.prove(name, { from, size: size ?? latest.size })).against;
}

/**
 * The logs as they stood, a piece at a time, each piece read only when the last has been taken. A log that fails breaks
 * the stream off, and since each checkpoint comes before its entries, what was received does not verify.
 */
function exportLogs(
  logs: Logs,
  states: readonly Log[],
  signer: CheckpointSigner,
  from = 0,
): ReadableStream<Uint8Array> {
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
      for (let start = from; start < state.size; ) {
        const { text, next } = await logs.at(placeOf(state.id)).log.export(start, state.size);
        // A log of version 1 starts with the whole segment that holds the entry.
        yield utf8.encode(text.slice(text.indexOf(`{"index":${start},`)));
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
