import fc from "fast-check";
import { expect, test } from "vitest";
import { EVERYTHING, tool } from "../fixtures.ts";
import { newTenant, ok } from "./harness.ts";

const MODES = ["read-only", "workspace-write", "prompt", "allow", "danger-full-access"];
const EFFECTS = ["read", "write", "destructive"];
const POLICIES = {
  none: [],
  allow: ["allow"],
  confirm: ["allow", "confirm"],
  firm: ["allow", "firm"],
  deny: ["allow", "deny"],
};
const GRANTS = { none: [], allow: ["allow"], deny: ["deny"], both: ["allow", "deny"] };

const rule = (kind, tools) => ({
  id: kind,
  tools,
  ...(kind === "firm" ? { effect: "confirm", approval: { each_time: true } } : { effect: kind }),
});

/** The manual's order of evaluation, said once more in its plainest form. */
function expected(mode, effect, policy, grant, inWorkspace) {
  if (mode === "read-only" && effect !== "read") return "read_only_runtime";
  if (mode === "workspace-write" && effect !== "read" && !inWorkspace) return "permission_mode";
  if (policy === "deny") return "denied_by_rule";
  if (policy === "none") return "no_matching_rule";
  if (GRANTS[grant].includes("deny")) return "denied_by_grant";
  if (policy === "firm") return "confirmation_required";
  const modeAsks = effect === "destructive" && ["prompt", "workspace-write"].includes(mode);
  if (policy === "allow" && !modeAsks) return "allowed_by_rule";
  if (mode === "danger-full-access") return "confirmation_waived";
  return grant === "allow" ? "allowed_by_grant" : "confirmation_required";
}

test("every mode, effect, policy outcome and grant together give the documented decision", async () => {
  const cells = EFFECTS.flatMap((effect) =>
    Object.keys(POLICIES).map((policy) => ({ effect, policy, name: `${effect}.${policy}` })),
  );
  const tools = cells.map(({ name, effect }) =>
    tool(
      name,
      { path: { type: "string" } },
      { effect, capabilities: ["fs.write"], resources: [{ kind: "path", from: "/path" }] },
    ),
  );
  const rules = ["allow", "confirm", "firm", "deny"].map((kind) =>
    rule(
      kind,
      cells.filter(({ policy }) => POLICIES[policy].includes(kind)).map(({ name }) => name),
    ),
  );
  const tenant = await newTenant({ tools, policy: { rules, modes: MODES } });

  const [actual, wanted] = [{}, {}];
  for (const [grant, effects] of Object.entries(GRANTS)) {
    await Promise.all(
      effects.flatMap((effect) => cells.map(({ name }) => ok(tenant.grant({ effect, tool: name, subject: grant })))),
    );
    for (const mode of MODES) {
      const session = await tenant.open({ subject: { id: grant }, mode, workspace: { root: "/w" } });
      for (const path of ["/w/a", "/elsewhere"]) {
        const decisions = await session.batch(cells.map(({ name }) => ({ tool: name, arguments: { path } })));
        for (const [n, { effect, policy }] of cells.entries()) {
          const label = `${mode}, ${effect} ${path}, policy ${policy}, grant ${grant}`;
          actual[label] = decisions[n].reasons[0].code;
          wanted[label] = expected(mode, effect, policy, grant, path === "/w/a");
        }
      }
    }
  }
  expect(Object.keys(actual)).toHaveLength(5 * 3 * 5 * 4 * 2);
  expect(actual).toEqual(wanted);
});

test("no sequence of grants, modes and responses lifts a deny, a ceiling or a quorum", async () => {
  const NAMES = ["denied", "outside", "quorum"];
  const tenant = await newTenant({
    tools: NAMES.map((name) => tool(name)),
    policy: {
      modes: MODES,
      ceiling: { ...EVERYTHING, tools: ["denied", "quorum"] },
      rules: [
        rule("allow", "*"),
        rule("confirm", "*"),
        rule("deny", ["denied"]),
        { id: "two", effect: "confirm", tools: ["quorum"], approval: { count: 2, from: { groups: ["finance"] } } },
      ],
    },
  });
  const key = async (fields) => (await tenant.newKey(fields)).key;
  const approver = (principal, groups) => key({ roles: ["approver"], principal, groups });
  const relay = await key({ roles: ["relay"], groups: ["finance"] });
  const through = (id) => ({ approver: { id, groups: ["finance"] } });
  /** Each way to answer, and whom it makes count toward the quorum. */
  const voices = [
    { key: await approver("alan", ["finance"]), counts: "alan" },
    { key: await approver("alan", ["finance"]), counts: "alan" },
    { key: relay, more: () => through("alan"), counts: "alan" },
    { key: await approver("barbara", ["finance"]), counts: "barbara" },
    { key: await approver("eve", ["sales"]) },
    { key: relay, more: through },
  ];

  const name = fc.constantFrom("quorum", "quorum", ...NAMES);
  const lifetime = fc.constantFrom("once", "session", "permanent");
  const step = fc.oneof(
    { weight: 3, arbitrary: fc.record({ call: name }) },
    {
      weight: 5,
      arbitrary: fc.record({ voice: fc.constantFrom(...voices), remember: fc.option(lifetime, { freq: 2 }) }),
    },
    { weight: 1, arbitrary: fc.record({ grant: name, lifetime, tenantWide: fc.boolean() }) },
  );

  let [subjects, allowed] = [0, 0];
  const holds = async (mode, steps) => {
    const subject = `subject-${++subjects}`;
    const session = await tenant.open({ subject: { id: subject }, mode });
    const propose = (tool) => session.authorize({ tool, arguments: {}, consume: true });
    let { challenge } = await propose("quorum");
    const yeses = new Set();

    for (const { call, voice, remember, grant, lifetime, tenantWide } of [
      ...steps,
      ...NAMES.map((call) => ({ call })),
    ]) {
      if (grant) {
        const { request_digest } = await session.evaluate({ tool: grant, arguments: {} });
        const whose =
          lifetime === "permanent" ? { subject: tenantWide ? undefined : subject } : { session_id: session.id };
        await ok(tenant.grant({ tool: grant, lifetime, request_digest, ...whose }, tenant.keys.admin));
      } else if (voice && challenge) {
        const more = { ...voice.more?.(subject), remember: remember ? { lifetime: remember } : undefined };
        const { status } = await tenant.answer(challenge, "approve", more, voice.key);
        if (status === 200 && voice.counts) yeses.add(voice.counts);
      } else if (call) {
        const decision = await propose(call);
        expect(decision.outcome).toBe(call !== "quorum" ? "deny" : yeses.size === 2 ? "allow" : "confirm");
        if (call === "quorum") challenge = decision.challenge;
        if (decision.receipt) {
          allowed++;
          yeses.clear();
        }
      }
    }
  };
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...MODES), fc.array(step, { minLength: 10, maxLength: 20 }), holds),
    { seed: 6, numRuns: 25 },
  );
  expect(allowed).toBeGreaterThan(2);
});
