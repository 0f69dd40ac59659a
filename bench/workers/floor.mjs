// The least that any durable answer costs on this platform: a Worker, one RPC, and one transaction of two rows.
import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";

export class Floor extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    ctx.storage.sql.exec(`
      CREATE TABLE IF NOT EXISTS calls (id TEXT PRIMARY KEY, tool TEXT) WITHOUT ROWID;
      CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, id TEXT)`);
  }

  record(tool) {
    const { storage } = this.ctx;
    const id = crypto.randomUUID();
    storage.transactionSync(() => {
      storage.sql.exec("INSERT INTO calls VALUES (?, ?)", id, tool);
      storage.sql.exec("INSERT INTO events (id) VALUES (?)", id);
    });
    return id;
  }
}

export default new Hono().post("/", async (c) => {
  const { subject, tool } = await c.req.json();
  return c.json({ receipt: await c.env.FLOOR.getByName(subject).record(tool) });
});
