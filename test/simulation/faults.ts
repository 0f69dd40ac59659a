/** What goes wrong in a run. Each seed draws its own mix, since a fault that is always there can hide another. */
import { MESSAGE_FAULTS } from "./platform/network.ts";

const LAST_UPSET_MS = 12;

/** Each does its harm, and says to what. */
const UPSETS = {
  "object evicted"({ random, objects }) {
    const object = random.pick([...objects.values()]);
    object.evict();
    return object.name;
  },

  "commit failed"({ random, objects }) {
    const object = random.pick([...objects.values()]);
    object.failsNextCommit = true;
    return object.name;
  },

  "alarm dropped"({ random, objects }) {
    const object = random.pick([...objects.values()]);
    object.alarm.drop();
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

export const FAULTS = [
  ...MESSAGE_FAULTS.map((fault) => `message ${fault}`),
  ...Object.keys(UPSETS),
  ...["disk full", "alarm given up", "alarm put off", "Ledger restored", "AuditLog restored"],
];

/** Starts the faults, and returns the way to stop them. */
export function startFaults(world): () => Promise<void> {
  const { clock, random, network, history } = world;
  network.rates = Object.fromEntries(MESSAGE_FAULTS.map((fault) => [fault, random.pick([0, 0.01, 0.03, 0.08])]));
  network.rates.cut = random.pick([0, 0.05, 0.3]);
  // A late copy does the most harm just after a person's yes, which it can spend.
  world.onAnswer = ({ step, body }) => step === "respond" && body.status === "approved" && network.deliverLateCopies();

  const weights = {
    "commit failed": random.pick([0, 3, 10]),
    "alarm dropped": random.pick([0, 0, 0, 3]),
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
    clock.after(random.between(0, LAST_UPSET_MS), () => history.fault(upset, UPSETS[upset](world)));
  };

  return async () => {
    network.rates = {};
    network.onSend = undefined;
    await clock.sleep(LAST_UPSET_MS + 1);
    for (const object of world.objects.values()) object.failsNextCommit = false;
  };
}

/** Fills the disk that all objects share, and frees it after `ms`. */
export async function fillDisk(world, ms: number): Promise<void> {
  await world.clock.sleep(world.random.span(500, 15_000));
  world.diskIsFull = true;
  world.history.fault("disk full", `for ${ms} ms`);
  await world.clock.sleep(ms);
  world.diskIsFull = false;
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
