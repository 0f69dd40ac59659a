import { payments, transfer } from "../fixtures.ts";
import { newTenant, ok } from "./harness.ts";

export const confirming = (id, over, approval) => ({
  id,
  effect: "confirm",
  tools: ["payments.transfer"],
  when: { expr: `args.amount > ${over}` },
  approval,
});

/** A transfer over 200 needs a manager, who may change its amount. */
export const MANAGER = confirming("manager", 200, { from: { groups: ["managers"] }, editable: ["/amount"] });
/** One over 1,000 also needs two people of finance, who may change the amount and the account. */
export const FINANCE = confirming("finance", 1000, {
  count: 2,
  from: { groups: ["finance"] },
  editable: ["/amount", "/to"],
});

/** A tenant with these rules beside the usual ones, and a session in it. */
export async function editing(rules = [MANAGER, FINANCE], more = {}) {
  const tenant = await newTenant(payments({ rules, ...more }));
  const session = await tenant.open();
  const call = (amount, call_id = "a", args = {}) => ({
    ...transfer(amount, { call_id, consume: true }),
    arguments: { to: "acct_1", amount, ...args },
  });

  async function person(principal, groups, fields = {}) {
    const { key } = await tenant.newKey({ roles: ["approver"], principal, groups, ...fields });
    const answer = (challenge, body = {}, verdict = "approve") => tenant.answer(challenge, verdict, body, key);
    return {
      answer,
      /** Sends the challenge's arguments with these laid over them. */
      edit: async (challenge, changes, body = {}) =>
        answer(challenge, { arguments: { ...(await session.challenge(challenge)).arguments, ...changes }, ...body }),
    };
  }
  const ask = async (...which) => (await session.authorize(call(...which))).challenge;
  const mary = await person("mary", ["managers"]);
  return {
    ...{ tenant, session, call, person, ask, mary },
    decide: (...which) => session.decide(call(...which)),
    /** Proposes a transfer, and has the manager change its amount. */
    lowered: async (from, to, id = "a") => ok(mary.edit(await ask(from, id), { amount: to })),
    async progress(challenge) {
      const { status, requirements } = await session.challenge(challenge);
      return `${status} ${requirements.map(({ rule, have, need }) => `${rule} ${have}/${need}`).join(", ")}`;
    },
  };
}
