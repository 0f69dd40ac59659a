/** Finds the counters that are near a rule's bound, from the totals that deciding a call has read anyway. */

import { LIMITS } from "../../schemas/limits.ts";
import { isDenial } from "../../src/core/denial.ts";
import { shortDigest } from "../../src/core/digest.ts";
import { fromMillionths, seriesOf } from "../../src/core/policy/counters.ts";
import type { CounterLeaf, Reduced } from "../../src/core/policy/truth.ts";
import type { CallDecision, CallOrder } from "../../src/core/settle.ts";
import type { RaisedAlert } from "../contract.ts";
import type { Transaction } from "./transaction.ts";

const LEAST_QUIET_MS = 3_600_000;

type Near = CounterLeaf & { readonly rule: string; readonly session: string; readonly total: bigint };

/** The leaves by which a higher total makes a condition true, or with `rises` off, false. */
function boundsIn(condition: Reduced, rises: boolean): CounterLeaf[] {
  if (typeof condition !== "object") return [];
  if (condition.is === "not") return boundsIn(condition.operand, !rises);
  if ("operands" in condition) return condition.operands.flatMap((operand) => boundsIn(operand, rises));
  return "meter" in condition && (condition.is === "above") === rises ? [condition] : [];
}

/** Lasts for one transaction. */
export class BudgetWatch {
  readonly #percent: bigint;
  readonly #tx: Transaction;
  readonly #near = new Map<string, Near>();

  constructor(percent: number, tx: Transaction) {
    this.#percent = BigInt(percent);
    this.#tx = tx;
  }

  /** Looks at one call, and clears `compared`. Those totals include the call's own amount, which only an allow adds. */
  note(result: CallOrder["result"], { outcome }: CallDecision, compared: Map<string, bigint>): void {
    if (compared.size === 0 || isDenial(result)) return;
    for (const { rule, when } of result.rules.filter(({ rule }) => !rule.shadow)) {
      for (const leaf of boundsIn(when, rule.effect !== "allow")) {
        const { series } = leaf.meter;
        const own = result.charges.find(({ meter, keptBy }) => meter.series === series && keptBy !== "success");
        const total = (compared.get(series) ?? 0n) - (outcome === "allow" ? 0n : BigInt(own?.amount ?? 0));
        if (leaf.bound > 0n && total * 100n >= leaf.bound * this.#percent)
          this.#near.set(`${series} ${leaf.bound}`, { ...leaf, rule: rule.id, session: result.call.session, total });
      }
    }
    compared.clear();
  }

  /** A counter's key comes from a call's arguments, so no alert has it. */
  alerts(): RaisedAlert[] {
    const { tenant, subject, address } = this.#tx;
    return Array.from(this.#near, ([name, { meter, rule, session, ...amounts }]): RaisedAlert => {
      const { counter, series, isTenantWide, windowMs = LIMITS.delivery_log_seconds * 1000 } = meter;
      const [total, bound] = [fromMillionths(amounts.total), fromMillionths(amounts.bound)];
      const per = isTenantWide ? "tenant" : series.startsWith(seriesOf(session)) ? "session" : "subject";
      const message = `The ${per}'s counter ${counter} is at ${total}, and the rule ${rule} bounds it at ${bound}.`;
      const whose = { tenant: {}, subject: { subject }, session: { subject, session } }[per];
      return {
        alert: { kind: "budget", tenant, message, counter, per, rule, total, bound, ...whose },
        episode: shortDigest(isTenantWide ? name : `${address} ${name}`),
        quietMs: Math.max(windowMs, LEAST_QUIET_MS),
      };
    });
  }
}
