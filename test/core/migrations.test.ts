import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY, shipped } from "../repository.ts";

/** Of each released migration's statements, without comments and with single spaces. */
const RELEASED = {
  ledger: ["ebc5e497db25862e"],
  tenant: ["279ae1c5b26a5ca8"],
  inbox: ["fa06626f8c40e4ec"],
  "audit-log": ["0004233b6dde803c"],
};

test.for(Object.keys(RELEASED))("the released migrations of the %s are as they were", async (object) => {
  const { MIGRATIONS } = await import(`../../durable-objects/${object}/migrations.ts`);
  const digestOf = (sql) =>
    createHash("sha256").update(sql.replace(/--.*/g, "").replace(/\s+/g, " ").trim()).digest("hex").slice(0, 16);
  expect(MIGRATIONS.slice(0, RELEASED[object].length).map(digestOf)).toEqual(RELEASED[object]);
  expect(shipped(`durable-objects/${object}/migrations.ts`)).not.toMatch(/\$\{|^import /m);
});

test("every statement names its columns, so that a table can gain one", () => {
  const files = readdirSync(join(REPOSITORY, "durable-objects"), { recursive: true });
  const byPosition = files
    .filter((file) => file.endsWith(".ts") && !file.endsWith("migrations.ts"))
    .filter((file) => /INTO \w+\s+(VALUES|SELECT)|SELECT \*/.test(shipped(`durable-objects/${file}`)));
  expect(byPosition).toEqual([]);
});
