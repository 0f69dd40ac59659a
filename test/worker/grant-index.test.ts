/** A subject with many grants for one tool, which its ledger finds through an index. */
import { runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { tool } from "../fixtures.ts";
import { count, newTenant, ok, query, restoreAfterEach } from "./harness.ts";

restoreAfterEach();

const text = { type: "string" };
const CONFIGURATION = {
  tools: [
    tool("read", { path: text }, { resources: [{ kind: "path", from: "/path", access: "read" }] }),
    tool("sh", { line: text }, { resources: [{ kind: "command", from: "/line", analyze: true }] }),
  ],
  policy: {
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "reads", effect: "confirm", tools: ["read"] },
      { id: "outside", effect: "confirm", when: { resource: { kind: "operand", any: ["/etc/**"] } } },
    ],
  },
};

async function crowded(tool, effect, others = 20) {
  const tenant = await newTenant(CONFIGURATION);
  const session = await tenant.open({ workspace: { root: "/w" } });
  const grant = (terms) => ok(tenant.grant({ tool, effect, ...terms }, tenant.keys.admin));
  for (let n = 0; n < others; n++) await grant({ resources: { path: [`src/pkg-${n}/index.ts`] } });
  const outcomes = async (...calls) =>
    (await session.batch(calls.map((args) => ({ tool, arguments: args })))).map(({ outcome }) => outcome).join(" ");
  return { tenant, session, grant, outcomes };
}

const paths = (...names) => names.map((path) => ({ path }));

test("allow grants are found by their patterns, also those made or revoked since the index was", async () => {
  const { tenant, session, grant, outcomes } = await crowded("read", "allow");
  expect(await outcomes(...paths("src/pkg-7/index.ts", "src/pkg-70/index.ts", "a.md"))).toBe("allow confirm confirm");

  const made = await grant({ resources: { path: ["docs/**", "*.md"] } });
  expect(await outcomes(...paths("docs/a", "b.md", "c.ts"))).toBe("allow allow confirm");
  await ok(tenant.revoke(made));
  expect(await outcomes(...paths("docs/b", "d.md"))).toBe("confirm confirm");
  expect(await count(session.ledger, "grant_keys")).toBe(20);

  await grant({});
  expect(await outcomes(...paths("e.ts", "~/opaque"))).toBe("allow allow");
});

test("a grant is found by an operand that a rule asks about", async () => {
  const { grant, outcomes } = await crowded("sh", "allow");
  await grant({ resources: { command: ["other"] }, readable: ["/etc/hosts"] });
  expect(await outcomes({ line: "mytool /etc/hosts" }, { line: "mytool /etc/passwd" })).toBe("allow confirm");
});

test("deny grants are found for what matches, and for what may", async () => {
  const { outcomes } = await crowded("sh", "deny");
  const lines = ["cat src/pkg-3/index.ts", "cat src/*/index.ts", 'echo > "$FILE"', "cat src/other/index.ts"];
  expect(await outcomes(...lines.map((line) => ({ line })))).toBe("deny deny deny allow");
});

test("a call reads no more rows among 3,000 grants than among 30", async () => {
  const rowsRead = async (grants) => {
    const { session, outcomes } = await crowded("read", "allow", 1);
    await query(
      session.ledger,
      `WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
       INSERT INTO grants (id, tool, effect, record)
       SELECT id || n, tool, effect, replace(record, 'pkg-0', 'pkg-' || n) FROM grants, copies`,
      grants,
    );
    // The first call files only some, and still finds the last.
    for (const _ of [1, 2]) expect(await outcomes(...paths(`src/pkg-${grants}/index.ts`))).toBe("allow");
    const exec = await runInDurableObject(session.ledger(), (_, { storage }) => vi.spyOn(storage.sql, "exec"));
    await outcomes(...paths("src/pkg-20/index.ts"));
    const ofGrants = exec.mock.results.filter((_, at) => exec.mock.calls[at][0].includes("grant"));
    return runInDurableObject(session.ledger(), () => ofGrants.reduce((sum, { value }) => sum + value.rowsRead, 0));
  };
  expect(await rowsRead(3000)).toBeLessThanOrEqual(await rowsRead(30));
});
