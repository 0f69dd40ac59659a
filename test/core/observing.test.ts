import fc from "fast-check";
import { expect, test } from "vitest";
import { HostCapabilityBoundary } from "../../src/core/boundary.ts";
import { Rehearsal } from "../../src/core/rehearsal.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { openDraft, policyDocument } from "../../src/core/release/release.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import * as random from "../random-policies.ts";
import { NOW } from "./court.ts";

const one = fc.constantFrom;
const rarely = (usual, ...others) => one(...others, ...Array(4 * others.length).fill(usual));

function rehearse({ tools, policy }, changes, tenant) {
  const boundary = new HostCapabilityBoundary();
  const { draft } = checkConfiguration({ tools, policy: { ...policy, ...changes } });
  return new Rehearsal(boundary, openDraft(boundary, draft), tenant);
}

const MISTAKES = {
  none: (call) => call,
  type: (call) => ({ ...call, arguments: { ...call.arguments, amount: "1" } }),
  extra: (call) => ({ ...call, arguments: { ...call.arguments, more: [] } }),
  uncountable: (call) => ({ ...call, arguments: { ...call.arguments, amount: -1 } }),
  unregistered: (call) => ({ ...call, tool: "bank_new" }),
  unparsed: ({ arguments: _, ...call }) => ({ ...call, arguments_json: "{" }),
  version: (call) => ({ ...call, version: 2 }),
  capability: (call) => ({ ...call, capabilities: ["fs.write"] }),
};

test("observing lifts what the rules, the mode, the schema and the registry say, and nothing else", () => {
  const seen = new Set();
  const world = fc.record({
    configuration: random.configuration,
    claims: random.sessionClaims,
    interactive: rarely(true, false),
    observe: one("*", "*", ["bank_*"], ["web_wipe"]),
    frozen: rarely(false, true),
    forbidden: rarely(undefined, "bank_pay"),
    call: random.call,
    mistake: one("none", "none", "none", "none", ...Object.keys(MISTAKES)),
  });
  const property = fc.property(world, ({ configuration, claims, interactive, observe, frozen, ...rest }) => {
    const { forbidden, mistake } = rest;
    const call = MISTAKES[mistake](rest.call);
    const tenant = { frozen, grants: forbidden ? [{ id: "grt_1", effect: "deny", tool: forbidden }] : [] };
    const decide = (changes, made, session = {}) => {
      const rehearsal = rehearse(configuration, changes, tenant);
      return rehearsal.decide(rehearsal.open({ ...claims, interactive, ...session }, NOW), made, NOW);
    };
    const said = ({ outcome, would, reasons, shadow }) => ({ outcome, would, reasons, shadow });
    const [enforced, observed] = [decide({}, call), decide({ observe }, call)];

    const isUnregistered = mistake === "unregistered";
    const isObserved = observe === "*" || (!isUnregistered && call.tool.startsWith(observe[0].replace("*", "")));
    if (!isObserved) return void expect(said(observed)).toEqual(said(enforced));

    // What is never lifted is what still stops a well-formed call, with no rule, counter or mode in its way.
    const open = { rules: [{ id: "all", effect: "allow", tools: "*" }], counters: [] };
    const wellFormed = ["type", "extra"].includes(mistake) ? rest.call : call;
    const isUnbounded = ({ tools, capabilities, resources }) =>
      (tools === "*" || tools.includes("bank_*")) && capabilities === "*" && resources === "*";
    const isStopped = isUnregistered
      ? frozen || ![claims.intent, configuration.policy.ceiling ?? EVERYTHING].every(isUnbounded)
      : decide(open, wellFormed, { mode: "allow" }).outcome === "deny";

    if (isStopped) expect(said(observed)).toMatchObject({ outcome: "deny", would: undefined });
    else if (enforced.outcome === "allow") expect(said(observed)).toEqual(said(enforced));
    else expect(said(observed)).toEqual({ ...said(enforced), outcome: "allow", would: enforced.outcome });
    if (isStopped || observed.would) seen.add(`${isStopped ? "kept" : "lifted"} ${observed.reasons[0].code}`);
  });
  fc.assert(property, { seed: 15, numRuns: 500 });

  expect([...seen].sort()).toEqual([
    "kept capability_escalation",
    "kept definition_changed",
    "kept denied_by_grant",
    "kept frozen",
    "kept invalid_arguments",
    "kept outside_scope",
    "lifted confirmation_required",
    "lifted denied_by_rule",
    "lifted evaluation_error",
    "lifted facts_required",
    "lifted invalid_arguments",
    "lifted no_grant_found",
    "lifted no_matching_rule",
    "lifted read_only_runtime",
    "lifted unknown_tool",
  ]);
});

test("a policy that observes is stored in a format that the first version refuses", () => {
  const versionOf = (policy) => policyDocument(checkConfiguration(payments({ policy })).draft, 1).v;
  expect([versionOf({}), versionOf({ observe: ["payments.*"] })]).toEqual([1, 2]);
});

test("a misspelt tool under observe is an error", () => {
  expect(checkConfiguration(payments({ policy: { observe: ["payments.transfr"] } })).errors).toMatchObject([
    { code: "unknown_tool", path: "/policy/observe/0" },
  ]);
});
