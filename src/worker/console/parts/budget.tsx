import type { Budget } from "../../../../schemas/oversight.ts";
import type { Visit } from "../visit.ts";
import { Badge } from "./blocks.tsx";
import { RuleLink } from "./events.tsx";
import { Codes } from "./text.tsx";

const figure = (number: number) => number.toLocaleString("en", { maximumFractionDigits: 6 });

export function Budgets({ of: budgets, href }: Pick<Visit, "href"> & { of: readonly Budget[] }) {
  return (
    <ul class="ranking">
      {budgets.map((budget) => (
        <li>
          <span>
            {budget.counter}{" "}
            <small>
              per {budget.per}
              {budget.window && `, ${budget.window}`}
            </small>
          </span>
          <Usage total={budget.total} cap={budget.cap} />
          <Caps of={budget} href={href} />
        </li>
      ))}
    </ul>
  );
}

/** A total can pass its cap, as when a release lowers the cap. It then gets no bar. */
export function Usage({ total, cap }: Pick<Budget, "total" | "cap">) {
  const isShare = total !== undefined && cap !== undefined && total <= cap;
  return (
    <>
      <span>
        {total === undefined ? <small>by key</small> : `${figure(total)} ${isShare ? `of ${figure(cap)}` : "used"}`}
      </span>
      {isShare && <progress value={total} max={cap} aria-hidden="true" />}
    </>
  );
}

export function Caps({ of: { caps, total }, href }: Pick<Visit, "href"> & { of: Budget }) {
  return (
    <>
      {caps.map(({ rule, above, tools }) => (
        <small class="cap">
          <RuleLink id={rule} href={href} /> denies {tools === "*" ? "every call" : <Codes of={tools} />} above{" "}
          {figure(above)}. {total !== undefined && total > above && <Badge of="deny">exceeded</Badge>}
        </small>
      ))}
    </>
  );
}
