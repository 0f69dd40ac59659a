/** A tenant's events are spread over shards. A shard is a row of logs, of which all but the last are sealed. */

export interface LogPlace {
  readonly shard: number;
  readonly part: number;
}

export function logId({ shard, part }: LogPlace): string {
  return `${shard}.${part}`;
}

/** The place of an id that `LogID` accepted. */
export function placeOf(id: string): LogPlace {
  const [shard = 0, part = 0] = id.split(".").map(Number);
  return { shard, part };
}

/** A ledger's chains start with its address, which picks their shard. The tenant's own go to the first. */
export function shardOf(chain: string, shards: number): number {
  if (/^log-\d/.test(chain)) return placeOf(chain.slice("log-".length)).shard;
  return /^[0-9a-f]{6}/.test(chain) ? Number.parseInt(chain.slice(0, 6), 16) % shards : 0;
}

/** The chain of the events that a log records about itself. */
export function chainOfLog(id: string): string {
  return `log-${id}`;
}

/** The ledger's address, or `tenant`, or `log`. A restored object starts a new chain under the same one. */
export function ownerOf(chain: string): string {
  const dash = chain.indexOf("-");
  return dash < 0 ? chain : chain.slice(0, dash);
}
