import { CounterPage, CounterQuery, type CounterUsage } from "../../../schemas/counters.ts";
import { refusal } from "../../../schemas/problems.ts";
import { budgetOf } from "../../core/policy/caps.ts";
import { fromMillionths, keyedMeter, plainMeter } from "../../core/policy/counters.ts";
import { Refused } from "../http/problem.ts";
import { route } from "../http/route.ts";
import { counterAt } from "../objects.ts";

export const counterRoute = route({
  method: "GET",
  path: "/v1/counters",
  operation: "listCounters",
  summary: "What is used of each tenant-wide counter",
  allow: ["admin", "auditor"],
  query: CounterQuery,
  response: CounterPage,
  async handle({ service, caller: { head, key: reader }, query: { key } }) {
    // A key's value comes from a call's arguments, which the log keeps from auditors.
    const seesKeys = reader.roles.some((role) => role === "admin" || role === "records");
    if (key !== undefined && !seesKeys)
      throw new Refused(refusal("forbidden", "Asking by key needs the role admin or records.", { path: "/key" }));

    const release = await service.releases.of(service, head);
    const counters = release.policy.document.counters?.filter(({ per }) => per === "tenant") ?? [];
    const items = counters.map(async (counter): Promise<CounterUsage> => {
      const plain = plainMeter(counter, "");
      const object = counterAt(service, head, counter.id);
      if (counter.key === undefined) return budgetOf(counter, release, await object.total(plain));
      const budget = budgetOf(counter, release, undefined);
      if (key !== undefined)
        return { ...budget, keys: [{ key, total: fromMillionths(await object.total(keyedMeter(plain, key))) }] };

      const { totals, isPartial } = await object.largest(plain);
      const keys = totals.map((each) => ({ key: seesKeys ? each.key : undefined, total: fromMillionths(each.total) }));
      return { ...budget, keys, partial: isPartial || undefined };
    });
    return { items: await Promise.all(items) };
  },
});
