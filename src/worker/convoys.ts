/**
 * An RPC costs more than deciding the call that it carries, so calls that set out together for a busy ledger share one.
 * A call to an idle ledger leaves at once, and none ever waits for another's answer.
 */
import type { Remote } from "../../durable-objects/bindings.ts";
import type { Errand, ErrandAnswer, Ledger } from "../../durable-objects/ledger/ledger.ts";
import { BoundedCache } from "./cache/bounded.ts";
import type { Platform } from "./service.ts";

/** With these two, a convoy stays far below the 32 MiB that an RPC may carry. A heavier errand goes alone. */
const CONVOY_ERRANDS = 64;
const ERRAND_WEIGHT = 32 * 1024;

/** A request that is cut off runs no more code. So roads are bounded, and nobody joins a convoy that is overdue. */
const ROADS_KEPT = 10_000;
const JOINABLE_MS = 1000;

interface Convoy {
  readonly errands: Errand[];
  readonly answers: Promise<ErrandAnswer[]>;
  /** 0 once it has left. */
  joinableUntil: number;
}

/** The way to one ledger, while any errand of this isolate is on it. */
interface Road {
  travelling: number;
  convoy: Convoy | undefined;
}

export class Convoys {
  readonly #roads = new BoundedCache<Road>(ROADS_KEPT);

  /** `name` tells the ledger from every other tenant's and subject's. */
  async send(platform: Platform, name: string, ledger: Remote<Ledger>, errand: Errand): Promise<ErrandAnswer> {
    const road = this.#roads.get(name) ?? this.#roads.set(name, { travelling: 0, convoy: undefined });
    try {
      if (road.travelling++ === 0 || !isLight(errand)) return (await ledger.authorize([errand]))[0] as ErrandAnswer;
      if (!road.convoy || !hasRoom(road.convoy)) road.convoy = gather(platform, ledger);
      const { errands, answers } = road.convoy;
      const place = errands.push(errand) - 1;
      return (await answers)[place] as ErrandAnswer;
    } finally {
      if (--road.travelling === 0) this.#roads.delete(name);
    }
  }
}

/** A convoy leaves as soon as the isolate has nothing else to do. */
function gather(platform: Platform, ledger: Remote<Ledger>): Convoy {
  const convoy: Convoy = {
    errands: [],
    joinableUntil: Date.now() + JOINABLE_MS,
    answers: new Promise((leave) => setTimeout(leave, 0)).then(() => {
      convoy.joinableUntil = 0;
      return ledger.authorize(convoy.errands);
    }),
  };
  // Its first caller may hang up, and the others still need their answers.
  platform.waitUntil(convoy.answers.catch(() => {}));
  return convoy;
}

function hasRoom({ errands, joinableUntil }: Convoy): boolean {
  return errands.length < CONVOY_ERRANDS && Date.now() < joinableUntil;
}

function isLight(errand: Errand): boolean {
  let room = ERRAND_WEIGHT;
  const fits = (value: unknown): boolean => {
    room -= typeof value === "string" ? value.length + 16 : 16;
    if (typeof value !== "object" || value === null) return room > 0;
    for (const key in value) {
      room -= key.length;
      if (!fits(value[key as keyof typeof value])) return false;
    }
    return room > 0;
  };
  return fits(errand);
}
