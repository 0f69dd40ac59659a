import { runDurableObjectAlarm } from "cloudflare:test";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { leafOf } from "../../src/core/audit/entry.ts";
import { provesConsistency, provesInclusion } from "../../src/core/audit/merkle.ts";
import { fromBase64 } from "../../src/core/base64.ts";
import { balance } from "../fixtures.ts";
import { treeOf } from "../trees.ts";
import { advance, drain, env, evict, isolate, MINUTE, newTenant, ok, refusalOf, restoreAfterEach } from "./harness.ts";
import { expectWholeChains, quietly, sealing, types } from "./logs.ts";
import { eventually, hooked, reply } from "./webhooks.ts";

restoreAfterEach();

const calls = (count) => Array(count).fill(balance({ consume: true }));
const rotate = ({ send, keys }) => ok(send("POST", "/v1/signing-keys/rotate", keys.admin));

/** Opens a note as C2SP describes, with nothing of the product's. Absent if `key` has not signed it. */
async function open(note, key) {
  const [, name, id, encoded] = /^([^+]+)\+(\w{8})\+(.+)$/.exec(key);
  const [text, signatures] = note.split(/(?<=\n)\n/);
  const publicKey = await crypto.subtle.importKey("raw", fromBase64(encoded).slice(1), "Ed25519", false, ["verify"]);
  const signed = [...signatures.matchAll(/^— (\S+) (\S+)\n/gm)]
    .filter(([, signer]) => signer === name)
    .map(([, , signature]) => fromBase64(signature))
    .find((bytes) => new DataView(bytes.buffer).getUint32(0) === Number.parseInt(id, 16));
  if (!signed || !(await crypto.subtle.verify("Ed25519", publicKey, signed.slice(4), new TextEncoder().encode(text)))) {
    return undefined;
  }
  const [origin, size, root] = text.split("\n");
  return { origin, size: Number(size), root: fromBase64(root) };
}

describe("a checkpoint", () => {
  test("signs the tree of all events, and each proof holds against it, across restarts", async () => {
    const tenant = await newTenant();
    const session = await tenant.open();
    const { key } = await ok(tenant.audit("key"));
    const heads = [];
    for (const count of [1, 20, 64, 3]) {
      await session.batch(calls(count));
      await tenant.events();
      heads.push(await open(await ok(tenant.audit("checkpoint")), key));
      await evict(tenant.log());
    }

    const events = await tenant.events();
    const latest = heads.at(-1);
    const { head } = treeOf(events.map(({ hash }) => leafOf(hash)));
    expect(heads).toEqual(heads.map(({ size }) => ({ origin: `countersign/${tenant.id}/0.0`, ...head(size) })));
    for (const index of [0, 63, 64, 127, 128, 255, 256, latest.size - 1]) {
      const { event, hashes, checkpoint } = await ok(tenant.audit(`proof?index=${index}`));
      expect([event, await open(checkpoint, key)]).toEqual([events[index], latest]);
      expect(provesInclusion(hashes.map(fromBase64), leafOf(event.hash), index, latest)).toBe(true);
    }
    for (const [earlier, later] of [...heads.map((each) => [each, latest]), heads.slice(1, 3)]) {
      const { hashes, checkpoint } = await ok(tenant.audit(`proof?from=${earlier.size}&size=${later.size}`));
      expect(await open(checkpoint, key)).toEqual(later);
      expect(provesConsistency(hashes.map(fromBase64), earlier, later)).toBe(true);
    }
  });

  test("is signed by each of the last sixteen keys, and by no other tenant's", async () => {
    const tenant = await newTenant();
    const keys = [];
    for (let generation = 1; generation <= LIMITS.checkpoint_signatures + 1; generation++) {
      keys.unshift((await ok(tenant.audit("key"))).key);
      // Only so many keys of authorizations may be live at once.
      if (generation % 4 === 0) advance(20 * MINUTE);
      if (generation <= LIMITS.checkpoint_signatures) await rotate(tenant);
    }
    const note = await ok(isolate()("GET", "/v1/audit/checkpoint", tenant.keys.auditor));
    const foreign = (await ok((await newTenant()).audit("key"))).key;
    const opened = await Promise.all([...keys, foreign].map((key) => open(note, key)));
    expect(opened.map(Boolean)).toEqual([...Array(16).fill(true), false, false]);
    expect(await ok(tenant.audit("key"))).toEqual({ key: keys[0], generation: 17, earlier: keys.slice(1, 16) });
  });
});

test("a proof of what the log lacks is refused, and opens no log", async () => {
  const tenant = await newTenant();
  const { length: size } = await tenant.events();
  const hash = "A".repeat(43);
  const missing = [`index=${size}`, `index=3&size=3`, `from=${size + 1}`, `from=1&size=${size + 1}`];
  for (const query of [...missing, `chain=a&seq=1&hash=${hash}`, "index=0&log=0.1", "index=0&log=1.0"]) {
    expect(await refusalOf(tenant.audit(`proof?${query}`)), query).toBe("404 not_found");
  }
  for (const query of [
    "",
    "index=1&from=1",
    "chain=a",
    `index=1&hash=${hash}`,
    "index=-1",
    "from=0&size=0",
    "index=0&log=00.0",
  ]) {
    expect(await refusalOf(tenant.audit(`proof?${query}`)), query).toBe("400 invalid_request");
  }
  expect((await ok(tenant.audit("logs"))).items.map(({ id }) => id)).toEqual(["0.0"]);
});

describe("shards and parts", () => {
  test("their number is bounded", async () => {
    const create = (audit_shards) =>
      isolate()("POST", "/v1/tenants", env.ROOT_KEY, { id: crypto.randomUUID(), audit_shards });
    await ok(create(LIMITS.audit_shards));
    expect((await create(LIMITS.audit_shards + 1)).text).toContain("audit_shards (64)");
  });

  test("a full log seals itself, its successor names its last checkpoint, and chains go on there", async () => {
    const reported = quietly();
    const tenant = await newTenant();
    const session = await tenant.open();
    const [{ receipt: first }] = await session.batch(calls(1));
    await sealing(() => tenant.events());
    const [{ receipt: second }] = await session.batch(calls(1));
    await (await tenant.open({ subject: { id: "new" } })).batch(calls(1));

    const events = await tenant.events();
    const { items: logs } = await ok(tenant.audit("logs"));
    expectWholeChains(events);
    expect(logs.map(({ id, sealed }) => `${id} ${sealed}`)).toEqual(["0.0 true", "0.1 true", "0.2 false"]);
    for (const [part, { id, size, root }] of logs.slice(0, -1).entries()) {
      const last = events.findLastIndex(({ log }) => log === id);
      expect(events.slice(last, last + 2)).toMatchObject([
        { type: "log.sealed", index: size - 1, target: `0.${part + 1}` },
        { type: "log.opened", index: 0, follows: { log: id, size, root } },
      ]);
    }
    const proofOf = ({ audit }) => ok(tenant.audit(`proof?${new URLSearchParams(audit)}`));
    expect(await proofOf(first)).toMatchObject({ log: "0.1", event: first.audit });
    expect(await proofOf(second)).toMatchObject({ log: "0.2", event: second.audit });
    expect(reported(tenant)).toEqual(["log.sealed", "log.sealed"]);
  });

  test("an export has each log's checkpoint, and then exactly its entries", async () => {
    quietly();
    const tenant = await newTenant(undefined, { audit_shards: 3 });
    await sealing(() => tenant.events());
    for (const id of "abcdef") await (await tenant.open({ subject: { id } })).batch(calls(2));
    const events = await tenant.events();
    const { key } = await ok(tenant.audit("key"));

    const lines = (await ok(tenant.audit("export"))).trimEnd().split("\n");
    const { items: logs } = await ok(tenant.audit("logs"));
    expect(logs.map(({ id }) => id)).toEqual(["0.0", "0.1", "1.0", "2.0"]);
    for (const { id, size, root, origin } of logs) {
      const section = lines.splice(0, size + 1);
      const [header, ...entries] = section.map((line) => JSON.parse(line));
      expect(await open(header.checkpoint, key)).toEqual({ origin, size, root: fromBase64(root) });
      expect(entries.map((entry) => ({ log: id, ...entry }))).toEqual(events.filter(({ log }) => log === id));
      expect(await ok(tenant.audit(`export?log=${id}`))).toBe(`${section.join("\n")}\n`);
    }
    expect(lines).toEqual([]);
    for (const { log, chain, seq, hash } of events.filter(({ type }) => type.startsWith("log."))) {
      expect((await ok(tenant.audit(`proof?${new URLSearchParams({ chain, seq, hash })}`))).log).toBe(log);
    }
  });
});

describe("a webhook", () => {
  test("that asks for checkpoints gets one at once and one as the log grows, and no challenges", async () => {
    const { tenant, webhook, received, ask, log } = await hooked({ events: ["audit.checkpoint"] });
    const { key } = await ok(tenant.audit("key"));
    await eventually(() => received).not.toEqual([]);
    await ask();
    await rotate(tenant);
    const { length: size } = await tenant.events();
    await runDurableObjectAlarm(tenant.log()());

    await eventually(() => received.at(-1).data.size).toBe(size);
    const { body, headers } = received.at(-1);
    const { data } = new Webhook(webhook.secret).verify(body, headers);
    expect(data.checkpoint).toBe(await ok(tenant.audit("checkpoint")));
    expect(await open(data.checkpoint, key)).toMatchObject({ size, origin: data.origin });
    expect(new Set(types(received))).toEqual(new Set(["audit.checkpoint"]));
    expect(new Set(received.map((each) => each.headers["webhook-id"])).size).toBe(received.length);
    expect((await log())[0]).toMatchObject({ type: "audit.checkpoint", log: "0.0" });
  });

  test("gets every log's at once, idle and sealed ones too", async () => {
    quietly();
    const { tenant, admin, url, received } = await hooked({ settings: { audit_shards: 2 } });
    await sealing(() => drain(tenant.object));
    await ok(admin("POST", "", { kind: "standard", url, events: ["audit.checkpoint"] }));
    await eventually(() => new Set(received.map(({ data }) => data.id))).toEqual(new Set(["0.0", "0.1", "1.0"]));
  });

  test("that was down gets only the newest", async () => {
    const replies = [reply(503, { "Retry-After": "300" })];
    const { tenant, received, logged, later } = await hooked({ events: ["audit.checkpoint"], replies });
    await logged("pending 1");
    await tenant.freeze(true);
    const { length: size } = await tenant.events();
    await runDurableObjectAlarm(tenant.log()());
    await later(6 * MINUTE);
    await eventually(() => received.slice(1).map(({ data }) => data.size)).toEqual([size]);
  });

  test("that does not ask gets none", async () => {
    const { tenant, log } = await hooked();
    await tenant.events();
    await runDurableObjectAlarm(tenant.log()());
    expect(await log()).toEqual([]);
  });
});
