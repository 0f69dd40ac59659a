import { beforeAll, describe, expect, test, vi } from "vitest";
import { LIMITS, limit } from "../../../schemas/limits.ts";
import { balance, payments, tool, transfer } from "../../fixtures.ts";
import { env, isolate, newTenant, ok } from "../harness.ts";
import { expectLimit, filling, padded, times } from "./boundary.ts";

const NUMBER = { n: { type: "number" } };
const touching = (name, kind) => tool(name, { all: { type: "array" } }, { resources: [{ kind, from: "/all/*" }] });
const only = (name, effect, fields) => ({ id: name, effect, tools: [name], ...fields });

const CONFIGURATION = payments({
  tools: [
    tool("any", { value: {} }),
    touching("name", "account"),
    touching("run", "command"),
    tool("count", NUMBER),
    tool("spend", NUMBER),
    tool("show", { text: { type: "string" } }),
  ],
  rules: [
    { id: "all", effect: "allow", tools: "*" },
    only("count", "deny", { when: { expr: "size(lists.range(args.n)) == 0" } }),
    only("show", "confirm", { approval: { show: { text: "args.text" } } }),
  ],
  policy: { counters: [{ id: "spent", tools: ["spend"], per: "session", amount: "args.n" }] },
});

/** The rule `count` spends a step on each item, and these on the rest. */
const OTHER_STEPS = 2;

const call = (name, args) => ({ tool: name, arguments: args });
const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
const claim = (n) => ({ argument: `/${n}`, source: "user", verified: true });

/** Accounts whose resources take so many bytes in all. */
function accounts(bytes) {
  const account = (n, size) => `${n}`.padEnd(filling((value) => ({ kind: "account", value }), size).length);
  return times(256, (n) => account(n, Math.floor((bytes + n) / 256)));
}

let tenant, session;
beforeAll(async () => {
  tenant = await newTenant(CONFIGURATION);
  session = await tenant.open();
});

test.each([
  ["call_body_bytes", "413 too_large", (n) => padded(balance(), n)],
  ["json_depth", "400 invalid_json", (n) => call("any", { value: nested(n - 2) })],
  [
    "json_depth",
    "deny invalid_arguments",
    (n) => ({ tool: "any", arguments_json: JSON.stringify({ value: nested(n - 1) }) }),
  ],
  ["json_values", "400 invalid_json", (n) => JSON.stringify(call("any", { value: Array(n - 4).fill(0) }))],
  ["name_length", "413 too_large", (n) => balance({ call_id: "c".repeat(n) })],
  ["resources", "deny invalid_arguments", (n) => call("name", { all: times(n, String) })],
  ["resources_bytes", "deny invalid_arguments", (n) => call("name", { all: accounts(n) })],
  ["resource_length", "deny invalid_arguments", (n) => call("name", { all: ["a".repeat(n)] })],
  ["operands", "deny invalid_arguments", (n) => call("run", { all: [`ls ${times(n, (i) => `/f${i}`).join(" ")}`] })],
  ["command_length", "deny invalid_arguments", (n) => call("run", { all: ["ls", "ls #".padEnd(n - 2)] })],
  ["cel_steps", "deny evaluation_error", (n) => call("count", { n: n - OTHER_STEPS })],
  ["counter_amount", "deny evaluation_error", (n) => call("spend", { n })],
  ["shown_bytes", "deny evaluation_error", (n) => call("show", { text: filling((text) => ({ text }), n) })],
])("a call is held to %s: %s", (name, refusal, make) => expectLimit(name, refusal, (n) => session.propose(make(n))));

const batch = (size, token) =>
  tenant.send("POST", "/v1/authorize/batch", token, { calls: times(size, () => balance()) });

/** Sixteen calls whose lists of resources take so many bytes in all. A list has 257 brackets and commas. */
function touchingInAll(bytes) {
  const calls = times(16, (n) => call("name", { all: accounts(Math.floor((bytes + n) / 16) - 257) }));
  return JSON.stringify({ calls });
}

/** The id of a challenge that has been answered, so that no poll of it is held. */
async function answered() {
  const { challenge } = await (await tenant.open()).authorize(transfer(500));
  return (await ok(tenant.answer(challenge))).id;
}

test.each([
  ["call_body_bytes", "413 too_large", (n) => session.propose(padded(balance(), n), { "Content-Length": `${n}` })],
  [
    "other_body_bytes",
    "413 too_large",
    (n) => tenant.send("PUT", "/v1/freeze", tenant.keys.admin, padded({ frozen: false }, n)),
  ],
  ["batch_calls", "413 too_large", (n) => batch(n, session.token)],
  [
    "batch_resources_bytes",
    "413 too_large",
    (n) => tenant.send("POST", "/v1/authorize/batch", session.token, touchingInAll(n)),
  ],
  ["provenance_records", "413 too_large", (n) => session.post(balance({ provenance: times(n, claim) }))],
  ["page_items", "400 invalid_request", (n) => tenant.send("GET", `/v1/challenges?limit=${n}`, tenant.keys.approver)],
  [
    "wait_seconds",
    "400 invalid_request",
    async (n) => tenant.send("GET", `/v1/challenges/${await answered()}?wait=${n}`, tenant.keys.host),
  ],
])("a request is held to %s: %s", (name, refusal, ask) => expectLimit(name, refusal, ask));

describe("a refusal is quick", () => {
  const CHUNK = 64 * 1024;

  test.each([
    ["unannounced, is read only up to the limit", {}, LIMITS.call_body_bytes + CHUNK],
    ["announced, is not read at all", { "Content-Length": `${2 ** 30}` }, 0],
  ])("an endless body, %s", async (_, headers, most) => {
    let read = 0;
    const pull = (controller) => {
      read += CHUNK;
      controller.enqueue(new Uint8Array(CHUNK));
    };
    const { body } = await session.propose(new ReadableStream({ pull }, { highWaterMark: 0 }), headers);
    expect(body.limit).toEqual(limit("call_body_bytes"));
    expect(read).toBeLessThanOrEqual(most);
  });

  test.each([
    ["json_depth", "[".repeat(LIMITS.json_depth + 1)],
    ["json_values", `[${"0,".repeat(LIMITS.json_values)}`],
    ["batch_calls", { calls: times(LIMITS.batch_calls + 1, () => "not a call") }],
  ])("past %s, nothing further is looked at and no ledger is asked", async (name, faulty) => {
    const getByName = vi.fn();
    const { body } = await isolate({ ...env, LEDGER: { getByName } })(
      "POST",
      "/v1/authorize/batch",
      session.token,
      faulty,
    );
    expect(body.limit).toEqual(limit(name));
    expect(getByName).not.toHaveBeenCalled();
  });
});
