import { Database } from "./database.ts";
import { Fault } from "./network.ts";

/** After this many failures the runtime gives up on an alarm. */
const ALARM_RETRIES = 6;

/** One named object: its database and its alarm, which last, and the instance of its class, which does not. */
export class DurableObject {
  readonly name: string;
  readonly #class;
  readonly #world;
  #database = new Database();
  #alarm;
  /** The instance, and the ways to fail the calls that it has yet to answer. */
  #life;

  constructor(world, name: string, objectClass) {
    this.#world = world;
    this.name = name;
    this.#class = objectClass;
  }

  call(method: string, args: unknown[]) {
    return new Promise((resolve, reject) => {
      const { instance, unanswered } = this.#wake();
      unanswered.add(reject);
      const invoke = async () => structuredClone(await instance[method](...args));
      invoke()
        .then(resolve, (error) => {
          if (!(error instanceof Fault)) this.#world.history.threw(`${this.name}.${method}`, error);
          reject(error);
        })
        .finally(() => unanswered.delete(reject));
    });
  }

  /** Ends the instance wherever it is. What it wrote stays, and whoever waits for it gets an error. */
  evict(): void {
    for (const fail of this.#life?.unanswered ?? []) fail(new Fault());
    this.#life = undefined;
  }

  /** workerd keeps an alarm in the database until its handler has ended, so a backup has one that is running. */
  backup() {
    const running = this.#life?.alarming ? this.#world.clock.now : undefined;
    return { image: this.#database.image(), alarmAt: this.#alarm?.due ?? running };
  }

  restore({ image, alarmAt }): void {
    this.evict();
    this.#database.close();
    this.#database = new Database(image);
    this.#setAlarm(alarmAt);
  }

  close(): void {
    this.#database.close();
  }

  #wake() {
    if (this.#life) return this.#life;
    const life = { instance: undefined, unanswered: new Set(), alarming: false };
    const alive = () => this.#life === life;
    // Node cannot stop an evicted instance's code, so it is cut off from its storage and from the network.
    const database = () => {
      if (!alive()) throw new Fault();
      return this.#database;
    };
    const storage = {
      sql: {
        exec: (query, ...bindings) => database().exec(query, bindings),
        get databaseSize() {
          return database().size;
        },
      },
      transactionSync: (work) => database().transaction(work),
      getAlarm: async () => this.#alarm?.due ?? null,
      setAlarm: async (time) => void (alive() && this.#setAlarm(time)),
    };
    this.#life = life;
    life.instance = new this.#class({ storage, getWebSockets: () => [] }, this.#world.bindings({ alive }));
    return life;
  }

  #setAlarm(time: number | undefined, failures = 0): void {
    const { clock } = this.#world;
    clock.cancel(this.#alarm);
    this.#alarm = time === undefined ? undefined : clock.after(time - clock.now, () => this.#ring(failures));
  }

  /** An instance runs one alarm at a time. One that fails or is cut off runs again, unless another has been set. */
  async #ring(failures: number): Promise<void> {
    const { clock } = this.#world;
    const life = this.#wake();
    if (life.alarming) return this.#setAlarm(clock.now + 500, failures);
    this.#alarm = undefined;
    life.alarming = true;
    try {
      await this.call("alarm", []);
    } catch {
      if (!this.#alarm && failures < ALARM_RETRIES) this.#setAlarm(clock.now + 2000 * 2 ** failures, failures + 1);
    }
    life.alarming = false;
  }
}
