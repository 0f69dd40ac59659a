/** What a released version stored must load and decide the same, whatever publication comes to refuse. */
import { readdirSync, readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { LIMITS, STORED_LIMITS } from "../../../schemas/limits.ts";
import { decisionsOf } from "./corpus.ts";

const HERE = new URL(".", import.meta.url);
const RELEASES = readdirSync(HERE)
  .filter((file) => file.endsWith(".json.br"))
  .flatMap((file) => JSON.parse(brotliDecompressSync(readFileSync(new URL(file, HERE))).toString()));
const named = (name) => RELEASES.find((release) => release.name === name);

test.each(RELEASES)("$name decides as it did when it was stored", (release) => {
  expect(decisionsOf(release)).toEqual(release.decisions);
});

test("publication accepts nothing that is too large to load", () => {
  for (const [name, most] of Object.entries(STORED_LIMITS)) expect(LIMITS[name]).toBeLessThanOrEqual(most);
});

describe("with the limits on a configuration lowered", () => {
  const LOWERED = {
    ...{ tools: 4, rules: 4, counters: 1, list_items: 4, quorum: 1, condition_depth: 2, condition_nodes: 4 },
    ...{ schema_nodes: 8, pattern_length: 8, cel_length: 16, message_length: 8, name_length: 8, json_depth: 4 },
    ...{ authorization_seconds: 1, challenge_seconds: 1, window_seconds: 1, configuration_bytes: 1 },
  };
  let lowered;

  // Formats take their limits when they are loaded, so all is loaded afresh.
  beforeAll(async () => {
    vi.resetModules();
    Object.assign((await import("../../../schemas/json.ts")).JSON_LIMITS, { json_depth: LOWERED.json_depth });
    Object.assign((await import("../../../schemas/limits.ts")).LIMITS, LOWERED);
    lowered = { ...(await import("./corpus.ts")), ...(await import("../../../src/core/release/configuration.ts")) };
  });
  afterAll(() => void vi.resetModules());

  test.each(RELEASES)("$name still decides the same", (release) => {
    expect(lowered.decisionsOf(release)).toEqual(release.decisions);
  });

  test.each([
    ["schema_nodes", { prefixItems: Array(8).fill(true) }, "true"],
    ["pattern_length", { pattern: "[aaaaaaa]" }, "true"],
    ["cel_length", {}, "true".padEnd(17)],
  ])("publication holds to the lower %s", (name, inputSchema, expr) => {
    const { errors } = lowered.checkConfiguration({
      tools: [{ name: "t", inputSchema, capabilities: ["fs.read"], effect: "read", skip_unsupported_patterns: true }],
      policy: { rules: [{ id: "r", effect: "allow", when: { expr } }] },
    });
    expect(errors).toMatchObject([{ limit: { name, value: LOWERED[name] } }]);
  });
});

describe("a release that a later version stored", () => {
  const release = named("predicates");

  /** The release after an edit to its documents, in which tools, rules and counters can be found by name. */
  function edited(edit) {
    const [registry, policy] = [JSON.parse(release.registry), JSON.parse(release.policy)];
    const items = [...registry.tools, ...policy.rules, ...policy.counters];
    edit({ ...Object.fromEntries(items.map((item) => [item.name ?? item.id, item])), registry, policy });
    return { ...release, registry: JSON.stringify(registry), policy: JSON.stringify(policy) };
  }

  test("decides the same with a new field on each document, tool and rule", () => {
    const later = edited(({ registry, policy }) => {
      for (const each of [registry, policy, ...registry.tools, ...policy.rules]) each.later = { a: 1 };
    });
    expect(decisionsOf(later)).toEqual(release.decisions);
  });

  test.each([
    ["The rule p0 was stored with /when/later", ({ p0 }) => Object.assign(p0, { when: { later: true } })],
    ["The rule p11 was stored with /when/all/1/later", ({ p11 }) => Object.assign(p11.when.all[1], { later: 1 })],
    ["/when/resource/later", ({ secrets }) => Object.assign(secrets.when.resource, { later: 1 })],
    ["/when/resource/access", ({ secrets }) => Object.assign(secrets.when.resource, { access: "run" })],
    ["/when/counter/at_least", ({ budget }) => Object.assign(budget.when, { counter: { id: "spent", at_least: 1 } })],
    ["/effect", ({ budget }) => Object.assign(budget, { effect: "later" })],
    ["/approval/later", ({ large }) => Object.assign(large.approval, { later: true })],
    ["/approval/from/later", ({ large }) => Object.assign(large.approval.from, { later: true })],
    ["The counter spent was stored with /per", ({ spent }) => Object.assign(spent, { per: "later" })],
    ["The ceiling was stored with /later", ({ policy }) => Object.assign(policy.ceiling, { later: [] })],
    [
      "The tool write was stored with /resources/0/later",
      ({ write }) => Object.assign(write.resources[0], { later: 1 }),
    ],
    ["/output/1/when/later", ({ read }) => Object.assign(read.output[1].when, { later: 1 })],
    ["/lifecycle", ({ pay }) => Object.assign(pay, { lifecycle: "suspended" })],
    ['There is no function "later"', ({ large }) => Object.assign(large.when, { expr: "later(1)" })],
    ["A schema must be an object or a boolean", ({ pay }) => Object.assign(pay.inputSchema, { contains: 1 })],
    ["a format that this version cannot read", ({ policy }) => Object.assign(policy, { v: 3 })],
  ])("decides nothing that it would have to guess at: %s", (words, edit) => {
    expect(() => decisionsOf(edited(edit))).toThrow(words);
  });

  test("goes on deciding the calls that such a rule is not about", () => {
    const calls = release.calls.filter(({ tool }) => tool !== "pay");
    const later = edited(({ large }) => Object.assign(large.approval, { later: true }));
    expect(decisionsOf({ ...later, calls })).toEqual(decisionsOf({ ...release, calls }));
  });
});
