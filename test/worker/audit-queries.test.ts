import { runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { findEvents } from "../../durable-objects/audit-log/search.ts";
import { emptyChain, extendChain } from "../../src/core/audit/chain.ts";
import { balance, transfer } from "../fixtures.ts";
import { advance, drain, MINUTE, newTenant, ok, refusalOf, restoreAfterEach, setClock } from "./harness.ts";
import { quietly, sealing } from "./logs.ts";

restoreAfterEach();

const inLogOrder = (events) => events.toSorted((a, b) => a.log[0].localeCompare(b.log[0]));

test("a time that is not RFC 3339, or a cursor of other logs, is refused", async () => {
  const { audit } = await newTenant();
  for (const time of ["2026-01-01", "2026-01-01T00:00:00%2B01", "2026-13-01T00:00:00Z", "2026-02-30T00:00:00Z"]) {
    expect((await audit(`events?since=${time}`)).body).toMatchObject({ status: 400, path: "/since" });
  }
  for (const query of ["cursor=1", "cursor=0.0_0.0", "cursor=1.0&log=0.0"]) {
    expect((await audit(`events?${query}`)).body).toMatchObject({ status: 400, path: "/cursor" });
  }
  expect(await refusalOf(audit("events?cursor=7.0"))).toBe("404 not_found");
});

test.each([1, 3])("each filter pages without gaps, both ways, over %i shards and their parts", async (audit_shards) => {
  quietly();
  const tenant = await newTenant(undefined, { audit_shards });
  const subjects = ["ada", "bob' OR 1=1 --", "cy", "di"];
  const [ada, bob, cy, di] = await Promise.all(subjects.map((id) => tenant.open({ subject: { id } })));
  await ada.batch([transfer(1), balance(), transfer(50_000)]);
  await sealing(() => drain(ada.ledger));
  await di.authorize(transfer(50_000));
  advance(MINUTE);
  const since = new Date().toISOString();
  await bob.batch([transfer(50_000), balance()]);
  await cy.authorize(balance());
  await ada.authorize(transfer(50_000));

  const all = await tenant.events();
  const filters = [
    [`subject=${encodeURIComponent(bob.subject.id)}`, (event) => event.subject === bob.subject.id],
    [`session=${ada.id}&outcome=deny`, (event) => event.session === ada.id && event.outcome === "deny"],
    ["tool=payments.balance&type=call.allow", ({ tool, type }) => tool === "payments.balance" && type === "call.allow"],
    [`since=${since}&outcome=allow`, (event) => event.time >= since && event.outcome === "allow"],
    [`until=${since}&type=call.deny`, (event) => event.time < since && event.type === "call.deny"],
    ["log=0.0&type=log.opened", (event) => event.log === "0.0" && event.index === 0],
  ];
  for (const [filter, wanted] of filters) {
    const read = async (order) =>
      (await tenant.pages(`${filter}&limit=2&order=${order}`)).flatMap(({ items }) => items);
    const expected = inLogOrder(all.filter(wanted));
    expect(expected.length).toBeGreaterThan(0);
    expect(inLogOrder(await read("asc")), filter).toEqual(expected);
    expect(inLogOrder((await read("desc")).reverse()), filter).toEqual(expected);
  }
});

test("shards are merged by time, and `resume` leads to exactly what comes later", async () => {
  quietly();
  const tenant = await newTenant(undefined, { audit_shards: 4 });
  const open = async (ids) => {
    for (const id of ids) {
      advance(1000);
      await drain((await tenant.open({ subject: { id } })).ledger);
    }
  };
  const page = async (query) => {
    const { items, resume } = await ok(tenant.audit(`events?type=session.opened&${query}`));
    return [items.map(({ subject }) => subject).join(""), resume];
  };

  await open("abcde");
  const [[newest, fromNewest], [all, fromAll]] = [await page("order=desc&limit=3"), await page("")];
  await sealing(() => open("fg"));
  await open("h");
  const [later, resume] = await page(`cursor=${fromNewest}`);
  expect([newest, all, later]).toEqual(["edc", "abcde", "fgh"]);
  expect(await page(`cursor=${fromAll}`)).toEqual(["fgh", resume]);
  expect(await page(`cursor=${resume}`)).toEqual(["", resume]);
});

test("the rows that a page reads follow the page, and not the log", async () => {
  async function costsOf(segments) {
    const start = Date.now() + MINUTE;
    const time = (second) => new Date(start + second * 1000).toISOString();
    const tenant = await newTenant();
    const name = { home: { tenant: tenant.id, shards: 1 }, place: { shard: 0, part: 0 } };
    return runInDurableObject(tenant.log()(), async (log, { storage: { sql } }) => {
      let tail = emptyChain("a");
      for (let at = 0; at < segments; at++) {
        const isRare = at % (segments / 4) === 9;
        const body = { type: isRare ? "call.deny" : "call.allow", subject: at < segments / 2 ? "early" : "late" };
        // One event is dated a year ahead, and one arrives long after its time.
        const dated = at === 5 ? 365 * 86_400 : at === segments - 1 ? segments / 2 + 1 : at;
        const { line, link } = extendChain(tail, body, time(dated));
        setClock(Date.parse(time(at + 2)));
        await log.append(name, { chain: "a", lines: line });
        tail = link;
      }
      const [middle, after] = [time(segments / 2), time(segments / 2 + 2)];
      const searches = [
        { type: "call.allow" },
        { type: "call.deny" },
        { type: "call.deny", subject: "late" },
        { type: "call.deny", subject: "nobody" },
        { since: middle },
        { since: middle, until: after },
        { until: middle, order: "desc", from: Infinity },
      ];
      const state = await log.state(name);
      return searches.map((search) => {
        const counted = { exec: vi.fn((...args) => sql.exec(...args)) };
        const { items } = findEvents(counted, state, { limit: 3, from: 0, room: Infinity, ...search });
        return [items.length, counted.exec.mock.results.reduce((rows, { value }) => rows + value.rowsRead, 0)];
      });
    });
  }

  const [small, large] = [await costsOf(100), await costsOf(1000)];
  expect(large.map(([items]) => items)).toEqual([3, 3, 2, 0, 3, 3, 3]);
  // Ten times the segments add about three steps to each bisection.
  for (const [at, [, rows]] of large.entries()) expect(rows).toBeLessThanOrEqual(small[at][1] + 20);
});
