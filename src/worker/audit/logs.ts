import type { AuditLog } from "../../../durable-objects/audit-log/audit-log.ts";
import type { LogName } from "../../../durable-objects/audit-log/sequencer.ts";
import { type Home, homeOf, logOf, type Remote } from "../../../durable-objects/bindings.ts";
import type { Log } from "../../../schemas/logs.ts";
import { isRefusal, type Refusal } from "../../../schemas/problems.ts";
import { type LogPlace, placeOf } from "../../core/audit/logs.ts";
import { Refused, reach } from "../http/problem.ts";
import type { Service } from "../service.ts";

/** A tenant's logs. No directory lists them: each shard is walked from its first part to the one that is not sealed. */
export class Logs {
  readonly home: Home;
  readonly #service: Service;

  constructor(service: Service, home: Home) {
    this.home = homeOf(home);
    this.#service = service;
  }

  get shards(): number[] {
    return Array.from({ length: this.home.shards }, (_, shard) => shard);
  }

  /** One round trip to a log. */
  async ask<Answer>(place: LogPlace, ask: (log: Remote<AuditLog>, name: LogName) => Promise<Answer>) {
    const [{ env, trace }, home] = [this.#service, this.home];
    const answer = await reach(trace, "audit log", () => ask(logOf(env, home, place), { home, place }));
    if (isRefusal(answer)) throw new Refused(answer);
    return answer as Exclude<Answer, Refusal>;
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
    return this.ask(place, (log, name) => log.state(name));
  }
}
