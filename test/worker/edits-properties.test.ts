/** Whatever approvers send, an edited call runs only where the same call would have run had it been proposed outright. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { EVERYTHING, payments } from "../fixtures.ts";
import { one, PATIENCE, runs } from "../fuzzing.ts";
import { confirming } from "./editing.ts";
import { newTenant } from "./harness.ts";

const PEOPLE = { mary: ["managers"], alan: ["finance"], barbara: ["finance"], both: ["managers", "finance"] };
const [CAP, BUDGET, ACCOUNTS] = [3000, 4500, ["rent", "food"]];

const editable = fc.subarray(["/amount", "/to", "/note"], { minLength: 1 });
const amount = one(50, 300, 900, 900, 2000, 2500, 4000, 6000);
const changes = fc.record(
  { amount, to: one("rent", "food", "casino"), note: one("a", "b"), memo: one("other") },
  { requiredKeys: [] },
);
const lowering = fc.record({ amount });
const answer = fc.record({
  by: one(...Object.keys(PEOPLE)),
  changes: fc.oneof(one({}), lowering, changes),
  keepsId: fc.boolean(),
});
const story = fc.record({
  amount: one(300, 900, 2000, 2500),
  answers: fc.array(answer, { minLength: 4, maxLength: 8 }),
});

test("no edit lifts a deny, a scope, a budget or a quorum, or changes what is not editable", PATIENCE, async () => {
  const tenant = await newTenant(null);
  const keys = {};
  for (const [principal, groups] of Object.entries(PEOPLE))
    keys[principal] = (await tenant.newKey({ roles: ["approver"], principal, groups })).key;
  const seen = new Set();
  let subjects = 0;

  const property = fc.asyncProperty(
    editable,
    editable,
    fc.array(story, { minLength: 3, maxLength: 4 }),
    async (...drawn) => {
      const [byManagers, byFinance, stories] = drawn;
      const needs = [
        { group: "managers", over: 200, count: 1, editable: byManagers },
        { group: "finance", over: 1000, count: 2, editable: byFinance },
      ];
      await tenant.publish(configurationFor(needs));
      const intent = { ...EVERYTHING, resources: { account: ACCOUNTS } };
      const session = await tenant.open({ subject: { id: `subject-${++subjects}` }, intent });
      /** By the arguments that they are for, the yeses that were given and not yet spent. */
      const yeses = new Map();
      const yesesTo = ({ to, amount, note, memo }) => {
        const key = JSON.stringify([to, amount, note, memo]);
        return yeses.get(key) ?? yeses.set(key, new Set()).get(key);
      };
      let spent = 0;

      for (const [number, { amount, answers }] of stories.entries()) {
        let [args, id, isEdited] = [
          { to: "rent", amount, note: "a", memo: `secret ${number}` },
          `call-${number}`,
          false,
        ];
        for (const { by, changes, keepsId } of [...answers, {}]) {
          const decision = await session.authorize({
            tool: "payments.transfer",
            arguments: args,
            call_id: id,
            consume: true,
          });
          const due = needs.filter(({ over }) => args.amount > over);
          if (isEdited) seen.add(decision.reasons[0].rule === "budget" ? "budget" : decision.reasons[0].code);
          if (decision.receipt) {
            spent += args.amount;
            expect([args.amount <= CAP, ACCOUNTS.includes(args.to), spent <= BUDGET]).toEqual([true, true, true]);
            for (const { group, count } of due)
              expect(
                [...yesesTo(args)].filter((person) => PEOPLE[person].includes(group)).length,
              ).toBeGreaterThanOrEqual(count);
            yesesTo(args).clear();
          }
          if (!decision.challenge || !by) break;

          const shown = (await session.challenge(decision.challenge)).arguments;
          const changed = Object.keys(changes).filter((name) => changes[name] !== shown[name]);
          const { status, body } = await tenant.answer(
            decision.challenge,
            "approve",
            { arguments: { ...shown, ...changes } },
            keys[by],
          );
          const may = due.filter(({ group }) => PEOPLE[by].includes(group)).flatMap((need) => need.editable);
          if (status !== 200) {
            seen.add(body.code);
            expect((await session.challenge(decision.challenge)).status).toBe("pending");
            continue;
          }
          expect(changed.filter((name) => !may.includes(`/${name}`))).toEqual([]);
          args = { ...args, ...changes };
          yesesTo(args).add(by);
          if (changed.length > 0) [id, isEdited] = [keepsId ? id : `${id}+`, true];
        }
      }
    },
  );
  await fc.assert(property, runs(40));
  expect([...seen]).toEqual(
    expect.arrayContaining([
      "approved",
      "denied_by_rule",
      "outside_scope",
      "budget",
      "confirmation_required",
      "not_editable",
    ]),
  );
});

function configurationFor(needs) {
  const tools = ["payments.transfer"];
  const text = { type: "string" };
  const inputSchema = { type: "object", properties: { to: text, amount: { type: "number" }, note: text, memo: text } };
  const rules = [
    { id: "all", effect: "allow", tools },
    { id: "cap", effect: "deny", tools, when: { expr: `args.amount > ${CAP}` } },
    { id: "budget", effect: "deny", tools, when: { counter: { id: "spent", above: BUDGET } } },
    ...needs.map(({ group, over, count, editable }) =>
      confirming(group, over, { count, from: { groups: [group] }, editable }),
    ),
  ];
  const counters = [{ id: "spent", tools, per: "subject", amount: "args.amount" }];
  return payments({
    transfer: { inputSchema, resources: [{ kind: "account", from: "/to" }] },
    policy: { rules, counters },
  });
}
