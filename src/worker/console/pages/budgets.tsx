import type { CounterUsage } from "../../../../schemas/counters.ts";
import { Card, Empty, Input, Notice, titled } from "../parts/blocks.tsx";
import { Budgets, Caps, Usage } from "../parts/budget.tsx";
import { Text } from "../parts/text.tsx";
import { field, get, type Visit } from "../visit.ts";

export const budgetPages = [
  get("/budgets", ["admin", "auditor"], async (visit) => {
    const { items } = await visit.api.listCounters({ key: field(visit, "key") });
    const [whole, keyed] = [items.filter(({ keys }) => !keys), items.filter(({ keys }) => keys)];
    return titled(
      "Budgets",
      items.length === 0 && (
        <div class="card">
          <Empty title="The policy has no tenant-wide counter">
            A counter with <code>per: tenant</code> keeps one budget for everyone. A subject's own are on its sessions'
            pages.
          </Empty>
        </div>
      ),
      whole.length > 0 && (
        <Card title="For everyone">
          <Budgets of={whole} href={visit.href} />
        </Card>
      ),
      keyed.length > 0 && visit.can("admin", "records") && (
        <form class="card stack" action={visit.href("/budgets")}>
          <Input visit={visit} name="key" label="Key, such as a customer's id" />
          <button type="submit">Look up</button>
        </form>
      ),
      ...keyed.map((counter) => <ByKey of={counter} href={visit.href} />),
    );
  }),
];

function ByKey({ of: counter, href }: Pick<Visit, "href"> & { of: CounterUsage }) {
  const { keys = [], cap, window, partial } = counter;
  return (
    <Card title={`${counter.counter}, by key${window ? `, ${window}` : ""}`}>
      {partial && <Notice tone="confirm">There are too many keys to rank them all. Look one up by its value.</Notice>}
      <ul class="ranking">
        {keys.length === 0 && <li class="muted">Nothing is used.</li>}
        {keys.map(({ key, total }) => (
          <li>
            <span>{key === undefined ? <small>A key that is not shown</small> : <Text>{key}</Text>}</span>
            <Usage total={total} cap={cap} />
          </li>
        ))}
        <li>
          <Caps of={counter} href={href} />
        </li>
      </ul>
    </Card>
  );
}
