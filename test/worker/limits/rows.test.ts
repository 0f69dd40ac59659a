/** Cloudflare refuses a row of more than 2 MB, and the local runtime does not. So every statement is weighed here. */
import { runInDurableObject } from "cloudflare:test";
import { expect, test, vi } from "vitest";
import { LIMITS } from "../../../schemas/limits.ts";
import { payments, tool, transfer } from "../../fixtures.ts";
import { ok, restoreAfterEach } from "../harness.ts";
import { hooked } from "../webhooks.ts";
import { times } from "./boundary.ts";

restoreAfterEach();

const ROW_BYTES = 2_000_000;

/** Each character takes three bytes, so that a bound which counts characters would show. */
const wide = (bytes) => "€".repeat(bytes / 3);
const bytesOf = (value) => value?.byteLength ?? new TextEncoder().encode(`${value}`).length;

const ALL = { resources: [{ kind: "path", from: "/all/*" }] };
const CONFIGURATION = payments({
  tools: ["payments.read", "payments.write"].map((name) => tool(name, { all: { type: "array" } }, ALL)),
  rules: [{ id: "write", effect: "confirm", tools: ["payments.write"] }],
});

test.each([
  [
    "the largest configuration",
    ({ tenant }) => {
      const half = wide(LIMITS.configuration_bytes / 2 - 1000);
      return tenant.publish(payments({ transfer: { description: half }, policy: { constants: { half } } }));
    },
  ],
  [
    "the largest call, from its challenge to its outcome",
    async ({ tenant, session }) => {
      const call = transfer(500, { consume: true });
      call.arguments.to = wide(LIMITS.call_body_bytes - 2000);
      await ok(tenant.answer((await session.authorize(call)).challenge));
      await session.report((await session.authorize(call)).receipt);
    },
  ],
  [
    "a batch of calls that each touch the most",
    async ({ session }) => {
      const cwd = `/${wide(LIMITS.resources_bytes / 44 - 100)}`;
      const calls = (tool) =>
        times(2, (n) => ({ tool, arguments: { all: times(44, (i) => `${n}-${i}`) }, cwd, consume: true }));
      const decisions = await session.batch([...calls("payments.read"), ...calls("payments.write")]);
      expect(decisions.map(({ outcome }) => outcome)).toEqual([
        ...times(2, () => "allow"),
        ...times(2, () => "confirm"),
      ]);
    },
  ],
])("no object stores a row past 2 MB for %s", async (_, act) => {
  const hook = await hooked();
  await hook.tenant.publish(CONFIGURATION);
  // The objects share this isolate, and so the class of their storage.
  const exec = await runInDurableObject(hook.inbox(), (_, { storage }) =>
    vi.spyOn(Object.getPrototypeOf(storage.sql), "exec"),
  );
  await act(hook);
  await hook.tenant.events();

  const sizes = exec.mock.calls.map(([, ...values]) => values.reduce((sum, value) => sum + bytesOf(value), 0));
  expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(ROW_BYTES);
  expect(exec.mock.calls.filter((_, n) => sizes[n] > ROW_BYTES).map(([statement]) => statement)).toEqual([]);
});
