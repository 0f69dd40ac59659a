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

/** Puts a ledger or a log back to an earlier moment, as an operator can. It answers with when it did. */
export async function restoreOne({ clock, random, objects, history }): Promise<number | undefined> {
  await clock.sleep(random.between(2000, 6000));
  const object = random.pick([...objects.values()].filter(({ name }) => /^(Ledger|AuditLog) /.test(name)));
  if (!object) return undefined;
  const [backup, wasSealed] = [object.backup(), isSealed(history, object)];
  await clock.sleep(random.between(500, 8000));
  // Undoing a seal cuts a log off from the parts after it, and nothing is promised then.
  if (isSealed(history, object) !== wasSealed) return undefined;
  object.restore(backup);
  history.fault(`${object.name.split(" ")[0]} restored`, object.name);
  return clock.now;
}

function isSealed(history, { name }): boolean {
  const reports = history.of("report").map(({ text }) => JSON.parse(text));
  return reports.some(({ event, tenant, log }) => event === "log.sealed" && name === `AuditLog ${tenant}/${log}`);
}
