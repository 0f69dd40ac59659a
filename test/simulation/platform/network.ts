/** What the platform throws when it fails on purpose. Any other error is the product's own. */
export class Fault extends Error {
  override readonly name = "Fault";
}

export const MESSAGE_FAULTS = ["lost", "repeated", "delayed", "unanswered", "cut"];

/** Carries every message: from a client to the Worker, from the Worker to an object or KV, and between objects. */
export class Network {
  /** The probability of each of the `MESSAGE_FAULTS`. */
  rates = {};
  onSend: (() => void) | undefined;
  readonly #world;
  /** For each request that was cut, the way to deliver its copy. */
  readonly #lateCopies = new Set<() => void>();

  constructor(world) {
    this.#world = world;
  }

  /** Has `deliver` run at the other end: never, once or twice. A failure does not tell the sender which. */
  send(label: string, deliver: () => Promise<unknown>, { onRepeat = undefined, mayBeCut = false } = {}) {
    const { clock, random, history } = this.#world;
    const strikes = (fault) => {
      const struck = random.chance(this.rates[fault] ?? 0);
      if (struck) history.fault(`message ${fault}`, label);
      return struck;
    };
    const travel = (arrive) => clock.after(strikes("delayed") ? random.span(50, 30_000) : random.between(0, 8), arrive);

    this.onSend?.();
    return new Promise((resolve, reject) => {
      // The sender may give up while its message is still on the way.
      const fail = () => clock.after(random.span(1, 2000), () => reject(new Fault()));
      if (strikes("lost")) return fail();

      const unheard = () => deliver().catch(() => {});
      if (mayBeCut && strikes("cut")) {
        const arrive = () => this.#lateCopies.delete(arrive) && unheard();
        this.#lateCopies.add(arrive);
        clock.after(random.span(2000, 40_000), arrive);
        return fail();
      }
      if (strikes("repeated")) {
        onRepeat?.();
        clock.after(random.span(1, 10_000), unheard);
      }
      if (strikes("unanswered")) {
        travel(unheard);
        return fail();
      }
      travel(() =>
        deliver().then(
          (answer) => travel(() => resolve(answer)),
          (error) => travel(() => reject(error)),
        ),
      );
    });
  }

  /** The copies of the requests that were cut arrive now, and no later. */
  deliverLateCopies(): void {
    for (const arrive of [...this.#lateCopies]) arrive();
  }
}
