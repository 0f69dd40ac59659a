// The built Worker, with a count of all that Cloudflare bills its objects for, and a clock that can be put forward.
// workerd runs every object of a Worker in one isolate, so this module's state sees them all.
import service, * as built from "../../dist/worker.js";

const counts = {};
/** Each alarm that is set, by its object's id: its time by the clock below, and how to reach the object. */
const alarms = new Map();
let ringing = 0;

const realNow = Date.now;
let aheadMs = 0;
Date.now = () => realNow() + aheadMs;

function metered(name, binding) {
  const Base = built[name];
  const count = { rows_written: 0, rows_read: 0, requests: 0, alarms: 0 };
  counts[name] = count;

  class Metered extends Base {
    #setRealAlarm;

    constructor(state, env) {
      const { storage, id } = state;
      const exec = storage.sql.exec.bind(storage.sql);
      storage.sql.exec = (...query) => {
        const cursor = exec(...query);
        // A cursor's counts are whole only once its rows have been read.
        queueMicrotask(() => {
          count.rows_written += cursor.rowsWritten;
          count.rows_read += cursor.rowsRead;
        });
        return cursor;
      };
      const setAlarm = storage.setAlarm.bind(storage);
      const setRealAlarm = (time) => setAlarm(time - aheadMs);
      storage.setAlarm = (time) => {
        // Setting an alarm is billed as a row written.
        count.rows_written++;
        alarms.set(String(id), { time, binding });
        return setRealAlarm(time);
      };
      // By the real clock's time, an object would take its alarm for one that the runtime has lost.
      const getRealAlarm = storage.getAlarm.bind(storage);
      storage.getAlarm = async () => alarms.get(String(id))?.time ?? getRealAlarm();
      super(state, env);
      this.#setRealAlarm = setRealAlarm;
    }

    async alarm() {
      count.alarms++;
      alarms.delete(String(this.ctx.id));
      ringing++;
      try {
        await super.alarm();
      } finally {
        ringing--;
      }
    }

    /** Not counted: it only makes the runtime follow the clock. */
    followClock() {
      const alarm = alarms.get(String(this.ctx.id));
      if (alarm) return this.#setRealAlarm(alarm.time);
    }
  }

  let depth = 0;
  for (const method of Object.getOwnPropertyNames(Base.prototype)) {
    if (Object.hasOwn(Metered.prototype, method)) continue;
    Metered.prototype[method] = function (...args) {
      // One method that calls another is one request.
      if (depth++ === 0) count.requests++;
      try {
        return Base.prototype[method].apply(this, args);
      } finally {
        depth--;
      }
    };
  }
  return Metered;
}

export const Tenant = metered("Tenant", "TENANT");
export const Ledger = metered("Ledger", "LEDGER");
export const AuditLog = metered("AuditLog", "AUDIT_LOG");
export const Counter = metered("Counter", "COUNTER");
export const Inbox = metered("Inbox", "INBOX");

/** Puts the clock forward to the next alarm, if none is running. Answers with whether any work is left. */
async function skipToAlarm(env) {
  if (ringing > 0 || alarms.size === 0) return ringing > 0;
  const wait = Math.min(...Array.from(alarms.values(), ({ time }) => time)) - Date.now();
  if (wait < 1000) return true;
  aheadMs += wait;
  await Promise.all(
    Array.from(alarms, ([id, { binding }]) => env[binding].get(env[binding].idFromString(id)).followClock()),
  );
  return true;
}

export default {
  async fetch(request, env, context) {
    if (request.url.endsWith("/meter/counts")) return Response.json(counts);
    if (request.url.endsWith("/meter/skip")) return Response.json(await skipToAlarm(env));
    return service.fetch(request, env, context);
  },
};
