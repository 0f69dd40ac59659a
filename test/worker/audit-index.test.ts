import { runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { dropRanges } from "../../durable-objects/audit-log/dropping.ts";
import { findEvents } from "../../durable-objects/audit-log/search.ts";
import { emptyChain, extendChain } from "../../src/core/audit/chain.ts";
import { advance, HOUR, newTenant, restoreAfterEach, SECOND } from "./harness.ts";

restoreAfterEach();

const ODD_TOOL = 'odd="é\\';
const toolOf = (segment) => (segment % 90 === 7 ? ODD_TOOL : `tool_${segment % 3}`);

/** Runs `work` in a log of these many segments of 16 events, which came a second apart and each 25 s late. */
async function inLog(segments, work) {
  advance(HOUR);
  const tenant = await newTenant();
  const name = { home: { tenant: tenant.id, shards: 1 }, place: { shard: 0, part: 0 } };
  return runInDurableObject(tenant.log()(), async (log, { storage: { sql } }) => {
    let tail = emptyChain("a");
    const append = (segment) => {
      advance(SECOND);
      const time = new Date(Date.now() - 25 * SECOND).toISOString();
      const body = { type: "call.allow", outcome: "allow", subject: `s${segment % 5}`, tool: toolOf(segment) };
      const lines = Array.from({ length: 16 }, () => {
        const { line, link } = extendChain(tail, body, time);
        tail = link;
        return line;
      });
      return log.append(name, { chain: "a", lines: lines.join("\n") });
    };
    for (let segment = 0; segment < segments; segment++) await append(segment);
    const state = await log.state(name);
    const find = (search) => {
      const from = search.order === "desc" ? state.size : 0;
      return findEvents(sql, state, { limit: Infinity, from, room: Infinity, ...search }).items;
    };
    return work({ sql, find, append });
  });
}

/** What `work` costs, of `rowsRead` or `rowsWritten`. */
async function rows(sql, kind, work) {
  const spy = vi.spyOn(sql, "exec");
  await work();
  const sum = spy.mock.results.reduce((all, { value }) => all + value[kind], 0);
  spy.mockRestore();
  return sum;
}

/** The statement by which the first version finds a term's next segment. */
const earlierNext = (sql, term, end) =>
  sql
    .exec(
      "SELECT end_index AS end FROM postings WHERE term = ? AND end_index >= ? ORDER BY end_index LIMIT 1",
      term,
      end,
    )
    .toArray()[0]?.end;

test("a search over many blocks finds what reading every event does, also once some are dropped", () =>
  inLog(200, ({ sql, find }) => {
    const expectSame = () => {
      const all = find({});
      const { time } = all[1500];
      for (const [search, wanted] of [
        [{ tool: ODD_TOOL }, ({ tool }) => tool === ODD_TOOL],
        [{ tool: "tool_1", subject: "s2" }, ({ tool, subject }) => tool === "tool_1" && subject === "s2"],
        [{ category: "decision", outcome: "allow" }, ({ type }) => type === "call.allow"],
        [{ tool: "tool_2", until: time }, (event) => event.tool === "tool_2" && event.time < time],
      ]) {
        const expected = all.filter(wanted).map(({ index }) => index);
        expect(expected.length).toBeGreaterThan(0);
        expect(find(search).map(({ index }) => index)).toEqual(expected);
        expect(find({ ...search, order: "desc" }).map(({ index }) => index)).toEqual(expected.reverse());
      }
      expect(find({ tool: "tool" })).toEqual([]);
    };
    expectSame();
    dropRanges(sql, [
      [100, 300],
      [500, 1100],
    ]);
    expectSame();
  }));

test("a search for a rare tool reads no more in a longer log", async () => {
  const costs = (segments) =>
    inLog(segments, async ({ sql, find }) => {
      const cost = (search) => rows(sql, "rowsRead", () => find({ tool: ODD_TOOL, limit: 20, ...search }));
      return [await cost({}), await cost({ order: "desc", from: 3000 }), await cost({ order: "desc" })];
    });
  const [small, large] = [await costs(200), await costs(560)];
  expect(large.slice(0, 2)).toEqual(small.slice(0, 2));
  // The newest lie elsewhere in their blocks, which have 32 segments.
  expect(large[2]).toBeLessThanOrEqual(small[2] + 64);
});

test("a segment like the others of its block writes itself, its index entry, its chain, its counts and its subject", () =>
  inLog(10, async ({ sql, append }) => {
    expect(await rows(sql, "rowsWritten", () => append(0))).toBe(5);
  }));

test("an earlier version finds every segment of a term, and those that it takes for stray, at a bounded cost", () =>
  inLog(200, async ({ sql, find }) => {
    const ends = (search) => find(search).flatMap(({ index, seq }) => (seq % 16 === 0 ? index + 1 : []));
    for (const [term, search] of [
      [`tool=${ODD_TOOL}`, { tool: ODD_TOOL }],
      ["subject=s1", { subject: "s1" }],
      ["type=call.allow", { type: "call.allow" }],
      ["stray", { type: "call.allow" }],
    ])
      expect(ends(search).map((end) => earlierNext(sql, term, end))).toEqual(ends(search));
    for (const term of ["type=call.allow", "type=call.deny", "subject=s1"])
      expect(await rows(sql, "rowsRead", () => earlierNext(sql, term, 100))).toBeLessThan(10);
  }));

test("what an earlier version posts is found, until it deletes that", () =>
  inLog(10, ({ sql, find }) => {
    const [end, terms] = [find({ tool: ODD_TOOL }).at(-1).index + 1, JSON.stringify([`tool=${ODD_TOOL}`])];
    sql.exec("DELETE FROM block_postings");
    sql.exec("INSERT INTO postings SELECT value, ? FROM json_each(?)", end, terms);
    expect(find({ tool: ODD_TOOL })).toHaveLength(16);
    sql.exec("DELETE FROM postings WHERE term IN (SELECT value FROM json_each(?)) AND end_index = ?", terms, end);
    expect(find({ tool: ODD_TOOL })).toEqual([]);
  }));

test("an earlier version deletes a segment's postings at no more cost in a longer log", async () => {
  const [query, terms] = [
    "DELETE FROM postings WHERE term IN (SELECT value FROM json_each(?)) AND end_index = ?",
    JSON.stringify(["subject=s0", "tool=tool_0", "type=call.allow", "stray"]),
  ];
  const cost = (segments) =>
    inLog(segments, ({ sql, find }) => {
      const end = find({ subject: "s0" })[15].index + 1;
      return rows(sql, "rowsRead", () => sql.exec(query, terms, end));
    });
  expect(await cost(100)).toBeLessThanOrEqual((await cost(10)) + 4);
});
