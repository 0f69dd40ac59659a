import { Alarm } from "./alarm.ts";
import { Database } from "./database.ts";
import { Fault } from "./network.ts";

/** One named object: its database and its alarm, which last, and the instance of its class, which does not. */
export class DurableObject {
  readonly name: string;
  readonly alarm: Alarm;
  failsNextCommit = false;
  readonly #class;
  readonly #world;
  #database = new Database();
  /** The instance, the ways to fail the calls that it has yet to answer, and what new calls must wait for. */
  #life;

  constructor(world, name: string, objectClass) {
    this.#world = world;
    this.name = name;
    this.#class = objectClass;
    this.alarm = new Alarm(world, name, async () => {
      await this.call("alarm", []);
      // Deleting the alarm that has run is a write too.
      if (this.alarm.get() === null) this.#commit();
    });
  }

  call(method: string, args: unknown[]) {
    return new Promise((resolve, reject) => {
      const life = this.#wake();
      life.unanswered.add(reject);
      const invoke = async () => {
        if (life.blocked) await life.blocked;
        return structuredClone(await life.instance[method](...args));
      };
      invoke()
        .then(resolve, (error) => {
          const isOwn = this.#life === life && !(error instanceof Fault);
          if (isOwn) this.#world.history.threw(`${this.name}.${method}`, error);
          reject(error);
        })
        .finally(() => life.unanswered.delete(reject));
    });
  }

  /** Ends the instance wherever it is. What it wrote stays, and whoever waits for it gets an error. */
  evict(): void {
    for (const fail of this.#life?.unanswered ?? []) fail(new Fault());
    this.#life = undefined;
  }

  backup() {
    return { image: this.#database.image(), alarmAt: this.alarm.time };
  }

  /** Every row, by table, with blobs as text. */
  dump() {
    const rowsOf = (query) => this.#database.exec(query).toArray();
    const readable = (value) => (value instanceof ArrayBuffer ? new TextDecoder().decode(value) : value);
    const tables = rowsOf("SELECT name FROM sqlite_master WHERE type = 'table'");
    const rows = Object.fromEntries(tables.map(({ name }) => [name, rowsOf(`SELECT * FROM ${name}`)]));
    return JSON.parse(JSON.stringify(rows, (_, value) => readable(value)));
  }

  restore({ image, alarmAt }): void {
    this.evict();
    this.#database.close();
    this.#database = new Database(image);
    this.alarm.set(alarmAt);
  }

  close(): void {
    this.#database.close();
  }

  get #cannotCommit(): boolean {
    return this.failsNextCommit || this.#world.diskIsFull;
  }

  /**
   * workerd commits the writes of one turn together, and holds back what the object says until then. If the commit fails
   * it resets the object. Failing at the turn's first write leaves the same: no write, no alarm, no message, no instance.
   */
  #commit(): void {
    if (!this.#cannotCommit) return;
    this.failsNextCommit = false;
    this.evict();
    throw new Fault();
  }

  #wake() {
    if (this.#life) return this.#life;
    const life = { instance: undefined, unanswered: new Set(), blocked: undefined };
    const alive = () => this.#life === life;
    const state = {
      storage: this.#storage(alive),
      getWebSockets: () => [],
      waitUntil: (work) => void work.catch(() => {}),
      blockConcurrencyWhile: (work) => {
        const done = (async () => work())();
        life.blocked = done.then(
          () => (life.blocked = undefined),
          () => alive() && this.evict(),
        );
        return done;
      },
    };
    this.#life = life;
    life.instance = new this.#class(state, this.#world.bindings({ alive }));
    if (!alive()) throw new Fault();
    return life;
  }

  /** Node cannot stop an evicted instance's code, so it is cut off from its storage and from the network. */
  #storage(alive: () => boolean) {
    const database = () => {
      if (!alive()) throw new Fault();
      return this.#database;
    };
    // In workerd this succeeds even when the commit will not.
    const setAlarm = async (time) => {
      if (!alive() || time === this.alarm.get()) return;
      try {
        this.#commit();
        this.alarm.set(time ?? undefined);
      } catch {}
    };
    return {
      sql: {
        exec: (query, ...bindings) => {
          if (this.#cannotCommit && database().wouldWrite(query, bindings)) this.#commit();
          return database().exec(query, bindings);
        },
        get databaseSize() {
          return database().size;
        },
      },
      transactionSync: (work) => database().transaction(work),
      deleteAll: async () => {
        database();
        this.#commit();
        this.#database.close();
        this.#database = new Database();
        this.alarm.set(undefined);
      },
      sync: () => this.#world.clock.sleep(0),
      getAlarm: async () => this.alarm.get(),
      setAlarm: (time) => setAlarm(Math.max(Number(time), this.#world.clock.now)),
      deleteAlarm: () => setAlarm(null),
    };
  }
}
