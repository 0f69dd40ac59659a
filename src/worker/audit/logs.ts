import { type Home, homeOf } from "../../../durable-objects/contract.ts";
import type { Log } from "../../../schemas/logs.ts";
import { type LogPlace, placeOf } from "../../core/audit/logs.ts";
import { logAt } from "../objects.ts";
import type { Platform } from "../service.ts";

/** A tenant's logs. No directory lists them: each shard is walked from its first part to the one that is not sealed. */
export class Logs {
  readonly home: Home;
  readonly #service: Platform;

  constructor(service: Platform, home: Home) {
    this.home = homeOf(home);
    this.#service = service;
  }

  get shards(): number[] {
    return Array.from({ length: this.home.shards }, (_, shard) => shard);
  }

  /** A log, and the name that its requests take. */
  at(place: LogPlace) {
    const name = { home: this.home, place };
    return { name, log: logAt(this.#service, name) };
  }

  /** The log with this id or, without one, the open log of the first shard. */
  one(id: string | undefined): Promise<Log> {
    return id === undefined ? this.openIn(0) : this.#stateAt(placeOf(id));
  }

  async openIn(shard: number): Promise<Log> {
    return (await this.allIn(shard)).at(-1) as Log;
  }

  async allIn(shard: number, part = 0): Promise<Log[]> {
    const log = await this.#stateAt({ shard, part });
    return log.sealed ? [log, ...(await this.allIn(shard, part + 1))] : [log];
  }

  async all(): Promise<Log[]> {
    return (await Promise.all(this.shards.map((shard) => this.allIn(shard)))).flat();
  }

  #stateAt(place: LogPlace): Promise<Log> {
    const { log, name } = this.at(place);
    return log.state(name);
  }
}
