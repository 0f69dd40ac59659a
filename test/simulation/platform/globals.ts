/** What the product finds in place of the globals that would differ from one run of a seed to the next. */
import { createHash, createPrivateKey, createPublicKey, sign, timingSafeEqual, verify } from "node:crypto";

/** Node's WebCrypto answers from a thread pool, in no fixed order. This does the same sums at once. */
const subtle = {
  timingSafeEqual,
  digest: async (_algorithm, data) => createHash("sha256").update(data).digest(),
  sign: async (_algorithm, { material }, data) => sign(null, data, material),
  verify: async (_algorithm, { material }, signature, data) => verify(null, data, material, signature),
  async importKey(format, key, name, _extractable, usages) {
    const source = format === "pkcs8" ? { format: "der", type: format, key: Buffer.from(key) } : { format, key };
    const material = (usages.includes("sign") ? createPrivateKey : createPublicKey)(source);
    return { [Symbol.toStringTag]: "CryptoKey", type: material.type, algorithm: { name }, usages, material };
  },
  exportKey: async (format, { material }) => material.export({ format }),
};

/** Holds its body as text. Node's own streams it, which would take more time than the product does. */
class Response {
  readonly body: string;
  readonly status: number;

  constructor(body: string, { status = 200 } = {}) {
    this.body = body;
    this.status = status;
  }
}

/** The bundle reads each of these names from `host`, with `_` for a dot. */
export const REPLACED = [
  "Date.now",
  "performance.now",
  "process",
  "Math.random",
  "Map.groupBy",
  "setTimeout",
  "clearTimeout",
  "crypto",
  "console",
  "fetch",
  "Response",
];

export function globalsOf({ clock, random, history }) {
  const report = (line) => history.report(line);
  return {
    Date_now: () => clock.now,
    performance_now: () => clock.now,
    Math_random: () => random.fraction(),
    Map_groupBy: groupBy,
    setTimeout: (run, ms = 0) => clock.after(ms, run),
    clearTimeout: (timer) => clock.cancel(timer),
    crypto: {
      subtle,
      getRandomValues: (bytes) =>
        Object.assign(
          bytes,
          bytes.map(() => random.between(0, 255)),
        ),
    },
    console: { log: report, info: report, warn: report, error: report },
    fetch: () => Promise.reject(new Error("No request leaves the simulation.")),
    Response,
  };
}

/** Node 20 has no `Map.groupBy`. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
