/** What goes wrong in a run. Each seed draws its own mix, since a fault that is always there can hide another. */
import { MESSAGE_FAULTS } from "./platform/network.ts";

/** Each does its harm, and says to what. */
const UPSETS = {
  "object evicted"({ random, objects }) {
    const object = random.pick([...objects.values()]);
    object.evict();
    return object.name;
  },

  "isolate restarted"(world) {
    world.restartIsolate();
  },

  "clock jumped"({ random, clock }) {
    const ms = random.span(100, 120_000);
    clock.now += ms;
    return `${ms} ms`;
  },

  /** The key goes missing, or holds some other snapshot. */
  "KV entry spoiled"({ random, kv }) {
    const key = random.pick([...kv.keys()]);
    if (key) kv.set(key, random.pick([null, ...kv.values()]));
    return key;
  },
};

export const FAULTS = [...MESSAGE_FAULTS.map((fault) => `message ${fault}`), ...Object.keys(UPSETS)];

/** Starts the faults, and returns the way to stop them. */
export function startFaults(world): () => void {
  const { clock, random, network, history } = world;
  network.rates = Object.fromEntries(MESSAGE_FAULTS.map((fault) => [fault, random.pick([0, 0.01, 0.03, 0.08])]));
  const weights = {
    "object evicted": random.pick([1, 10, 30]),
    "isolate restarted": random.pick([0, 1]),
    "clock jumped": random.pick([0, 1, 2]),
    "KV entry spoiled": random.pick([0, 2]),
  };

  // Upsets come with the traffic, so that they strike objects that are in the middle of something.
  const rate = random.pick([0, 0.03, 0.1, 0.2]);
  network.onSend = () => {
    if (!random.chance(rate)) return;
    const upset = random.weighted(weights);
    clock.after(random.between(0, 12), () => history.fault(upset, UPSETS[upset](world)));
  };

  return () => {
    network.rates = {};
    network.onSend = undefined;
  };
}
