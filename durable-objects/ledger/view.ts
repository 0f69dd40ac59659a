/** A ledger's SQL as the core's steps read it, and the applying of what they decide. */

import type { ChainLink, Receipt } from "../../schemas/calls.ts";
import type { Grant } from "../../schemas/grants.ts";
import type { ChallengeID, DelegationID, GrantID, SessionID } from "../../schemas/ids.ts";
import type { Refusal } from "../../schemas/problems.ts";
import type { ApprovalChallenge } from "../../src/core/approval/challenge.ts";
import type { CallParts } from "../../src/core/approval/edit.ts";
import { consumptionReceipt, EXPIRED } from "../../src/core/authorization/validate.ts";
import type { Meter, PostedCharge } from "../../src/core/policy/counters.ts";
import type { BoundCall } from "../../src/core/policy/residual.ts";
import type { CounterLeaf } from "../../src/core/policy/truth.ts";
import type { DerivedResource } from "../../src/core/resources/resource.ts";
import { receiptIdOf, voidCall } from "../../src/core/state/consume.ts";
import type { CallRecord, Settlement, View } from "../../src/core/state/view.ts";
import { settlement } from "../../src/core/state/view.ts";
import { addCharge, refundCharge, totalOf } from "../storage/tallies.ts";
import { deleteReservation, findCall, reservedCalls, storeCall } from "./calls.ts";
import { challengesAbout, countOpenChallenges, storeChallenge, updateChallenge } from "./challenges.ts";
import { isLive } from "./delegations.ts";
import { editsTo, endEdit, findEdited, keepEdit, spendEdit } from "./edits.ts";
import { findGrant, grantsAbout, hasDenyGrants, useGrant } from "./grants.ts";
import { addOutput } from "./influences.ts";
import { noteAnswer, storeRecord } from "./records.ts";
import { findSession } from "./sessions.ts";
import { markUnsent } from "./shares.ts";
import type { TenantTotals } from "./tenant-totals.ts";
import type { Transaction } from "./transaction.ts";

/** Remembers what each call of a batch would read again. It lasts for one transaction. */
export class SqlView implements View {
  /** The totals that rules have compared since this was last cleared, by series. */
  readonly comparedTotals = new Map<string, bigint>();
  readonly #tx: Transaction;
  readonly #tenantTotals: TenantTotals | undefined;
  #session: ReturnType<typeof findSession>;
  #hasDenyGrants: boolean | undefined;

  /** @param tenantTotals For deciding calls. The other steps only move or give back what is already reserved. */
  constructor(tx: Transaction, tenantTotals?: TenantTotals) {
    this.#tx = tx;
    this.#tenantTotals = tenantTotals;
  }

  session(id: SessionID) {
    if (this.#session?.id !== id) this.#session = findSession(this.#tx, id);
    return this.#session;
  }

  isLive(delegation: DelegationID): boolean {
    return isLive(this.#tx, delegation);
  }

  call(key: string): CallRecord | undefined {
    return findCall(this.#tx, key);
  }

  total(meter: Meter): bigint {
    if (!meter.isTenantWide) return totalOf(this.#tx, meter);
    if (!this.#tenantTotals) throw new Error("This step cannot read a tenant-wide counter.");
    return this.#tenantTotals.total(meter);
  }

  compared(leaf: CounterLeaf, total: bigint): void {
    this.comparedTotals.set(leaf.meter.series, total);
    if (leaf.meter.isTenantWide) this.#tenantTotals?.compared(leaf, total);
  }

  grants(effect: Grant["effect"], call: BoundCall, asked: readonly DerivedResource[] = []): readonly Grant[] {
    // Most subjects have none.
    this.#hasDenyGrants ??= hasDenyGrants(this.#tx);
    const own = effect === "allow" || this.#hasDenyGrants ? grantsAbout(this.#tx, effect, call, asked) : [];
    return [...own, ...this.#tx.tenantGrants];
  }

  grant(id: GrantID): Grant | undefined {
    return findGrant(this.#tx, id) ?? this.#tx.tenantGrants.find((each) => each.id === id);
  }

  challenges(session: SessionID, requestDigest: string): readonly ApprovalChallenge[] {
    return challengesAbout(this.#tx, session, requestDigest);
  }

  countOpenChallenges(session: SessionID): number {
    return countOpenChallenges(this.#tx, session);
  }

  editsTo(session: SessionID, call: CallParts): readonly ApprovalChallenge[] {
    return editsTo(this.#tx, session, call);
  }

  edited(id: ChallengeID): ApprovalChallenge | undefined {
    return findEdited(this.#tx, id);
  }

  /**
   * 14. Records a settlement's events and makes its writes, in the transaction at hand. Answers with the receipt, if it
   * consumed a call.
   *
   * That transaction's commit is the commit point of "at most once". A crash before it leaves the call unspent and nobody
   * with a receipt. A crash after it leaves the call spent, whether or not its tool ever ran.
   */
  apply({ writes, events }: Settlement<unknown>): Receipt | undefined {
    const tx = this.#tx;
    const links = events.map(tx.record);
    let receipt: Receipt | undefined;
    for (const write of writes) {
      switch (write.type) {
        case "storeCall":
          storeCall(tx, write.call);
          break;
        case "consumeCall": {
          const { call, binding, attempt } = write;
          const audit = links[events.findIndex(({ type }) => type === "authorization.consumed")] as ChainLink;
          storeCall(tx, { ...call, consumed: { at: tx.now, audit, attempt } });
          for (const { challenge } of call.edits ?? []) endEdit(tx, challenge);
          receipt = consumptionReceipt(tx.boundary, binding, receiptIdOf(tx, call), audit);
          break;
        }
        case "charge":
          this.#charge(write.charge, write.at);
          break;
        case "refund":
          this.#refund(write.call);
          break;
        case "addLabels":
          addOutput(tx, write.session, write.tool, write.labels);
          this.#session = undefined;
          break;
        case "openChallenge":
          storeChallenge(tx, write.challenge, write.erasable);
          break;
        case "endChallenge":
          updateChallenge(tx, write.challenge, { ...write.challenge, status: write.status });
          break;
        case "answerChallenge":
          updateChallenge(tx, write.challenge, write.answered);
          noteAnswer(tx, write.answered);
          break;
        case "spendEdit":
          spendEdit(tx, write.challenge);
          break;
        case "endEdit":
          endEdit(tx, write.challenge);
          break;
        case "keepEdit":
          keepEdit(tx, write.challenge, write.until);
          break;
        case "useGrant":
          useGrant(tx, write.grant);
          break;
        case "storeRecord":
          storeRecord(tx, write);
          break;
        default:
          write satisfies never;
      }
    }
    return receipt;
  }

  #charge(charge: PostedCharge, at: number): void {
    addCharge(this.#tx, charge, at);
    if (!charge.meter.isTenantWide) return;
    this.#tenantTotals?.charged(charge, at);
    // A run that is to be rolled back may come before the ledger has the table.
    if (this.#tenantTotals?.hasReadings !== false) markUnsent(this.#tx, charge);
  }

  #refund(call: CallRecord): void {
    deleteReservation(this.#tx, call);
    for (const charge of call.held ?? []) {
      refundCharge(this.#tx, charge);
      if (!charge.meter.isTenantWide) continue;
      this.#tenantTotals?.refunded(charge, call.authorization?.expiresAt ?? 0);
      markUnsent(this.#tx, charge);
      this.#tx.released.add(charge.meter.counter);
    }
  }
}

/** Takes one step over a ledger's state, and applies what it decided. */
export function applied<Decision>(tx: Transaction, step: (view: View) => Settlement<Decision>): Decision {
  const view = new SqlView(tx);
  const settled = step(view);
  view.apply(settled);
  return settled.decision;
}

/** Voids the unspent authorizations that hold a budget and meet a condition on their reservations. */
export function voidReservations(tx: Transaction, why: Refusal, condition: string, ...bindings: unknown[]): void {
  for (const call of reservedCalls(tx, condition, ...bindings)) {
    const view = new SqlView(tx);
    view.apply(settlement(view, tx, (draft) => voidCall(draft, call, why)));
  }
}

/** Runs before any total is read, so that no budget waits for an alarm. */
export function voidExpired(tx: Transaction): void {
  // Nobody's key did this.
  voidReservations(
    { ...tx, record: (event) => tx.record({ ...event, key: undefined }) },
    EXPIRED,
    "expires_at <= ?",
    tx.now,
  );
}
