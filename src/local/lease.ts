/** One session's lease, and the deciding of a read under it by `assess` and `settle`. */
import { LocalLease, LocalRead } from "../../schemas/backlog.ts";
import type { Decision } from "../../schemas/calls.ts";
import type { PolicyDocument, RegistryDocument } from "../../schemas/configuration.ts";
import { addressOf } from "../../schemas/ids.ts";
import { randomId } from "../client/json.ts";
import type { WireCall } from "../client/session.ts";
import { assess } from "../core/assess.ts";
import { type SessionClaim, type ValidatedSession, validateSession } from "../core/authority/claims.ts";
import { showReceipt } from "../core/authorization/validate.ts";
import type { HostCapabilityBoundary } from "../core/boundary.ts";
import type { Denial } from "../core/denial.ts";
import { expectUnderstood, readFormat } from "../core/format.ts";
import { idsOfRead, mayRunLocally, termsOfRead } from "../core/local.ts";
import { nameOfCall } from "../core/order.ts";
import { policySnapshot } from "../core/policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../core/registry/snapshot.ts";
import type { ActiveRelease } from "../core/release/release.ts";
import { settle } from "../core/settle.ts";
import { receiptIdOf } from "../core/state/consume.ts";
import { MemoryState, NO_LINK } from "../core/state/memory.ts";
import { reportWithinMs } from "../core/state/report.ts";
import type { View } from "../core/state/view.ts";
import { parseJson } from "../lang/json/parse.ts";
import { writeJson } from "../lang/json/write.ts";

export interface HeldRelease extends ActiveRelease {
  readonly digest: string;
}

export function openRelease(boundary: HostCapabilityBoundary, { digest, documents }: LocalLease): HeldRelease {
  if (!documents) throw new Error("The lease is for a release that this host does not hold.");
  return {
    digest,
    registry: new ToolRegistrySnapshot(boundary, documents.registry as unknown as RegistryDocument),
    policy: policySnapshot(boundary, documents.policy as unknown as PolicyDocument, documents.policy_digest),
  };
}

/** One clock can be set back, and the other stands still while the computer sleeps. A lease ends by either. */
type Instant = readonly [wall: number, monotonic: number];
export const now = (): Instant => [Date.now(), performance.now()];

/** A read uses up one of a lease's reads for each this many characters, so that all of them fit in one request. */
const CHARACTERS_PER_READ = 4096;

export interface DecidedRead {
  readonly decision: Decision;
  /** Its report, as JSON. */
  readonly text: string;
  /** How many of the lease's reads it uses up. */
  readonly cost: number;
}

export class Lease {
  readonly #boundary: HostCapabilityBoundary;
  readonly #terms: LocalLease;
  readonly #release: ActiveRelease;
  readonly #askedAt: Instant;
  readonly #issuedAt: number;
  readonly #claim: SessionClaim;
  readonly #session: ValidatedSession | Denial;
  readonly #view: View;
  /** Each read's nonce is this, and what the lease then had left. */
  readonly #nonce = randomId();
  #left: number;

  /**
   * @param unreported The cost of the reads that were made while the lease was on its way.
   * @throws if the lease has a term that this version does not know.
   */
  constructor(
    boundary: HostCapabilityBoundary,
    terms: LocalLease,
    release: ActiveRelease,
    askedAt: Instant,
    unreported: number,
  ) {
    expectUnderstood(LocalLease, terms, "The lease");
    this.#boundary = boundary;
    this.#terms = terms;
    this.#release = release;
    this.#askedAt = askedAt;
    this.#issuedAt = Date.parse(terms.issued_at);
    this.#claim = terms.session as unknown as SessionClaim;
    this.#session = validateSession(boundary, this.#claim, terms.ceilings, this.#issuedAt);
    this.#left = terms.reads - unreported;

    const { id, generation, expiresAt, claims } = this.#claim;
    const state = new MemoryState([]);
    const influenceComplete = claims.influence_complete ?? false;
    state.sessions.set(id, { id, generation, expiresAt, status: "open", labels: terms.labels, influenceComplete });
    this.#view = state.viewAt(this.#issuedAt);
  }

  /** Whatever is in doubt is left to the service, which also says what is wrong with a call. */
  decide(call: WireCall, isDryRun: boolean): DecidedRead | undefined {
    const [wall, monotonic] = now();
    const ageMs = Math.max(wall - this.#askedAt[0], Math.ceil(monotonic - this.#askedAt[1]));
    if (!(ageMs < this.#terms.lasts_ms) || !this.#covers(call)) return undefined;
    try {
      const sent = asSent(call, this.#nonce + this.#left.toString(16));
      const decision = sent && this.#allow(sent.read, this.#issuedAt + ageMs);
      if (!sent || !decision) return undefined;
      const { resources = [] } = decision.receipt ?? {};
      const length = sent.text.length + (resources.length > 0 ? JSON.stringify(resources).length : 0);
      const cost = Math.ceil(length / CHARACTERS_PER_READ);
      if (cost > this.#left) return undefined;
      if (!isDryRun) this.#left -= cost;
      return { decision, text: sent.text, cost };
    } catch {
      return undefined;
    }
  }

  /** The registry has only the tools that may be local. A nested call depends on the state of its parent. */
  #covers({ tool, parent, facts }: WireCall): boolean {
    const { denied_tools, attests_facts } = this.#terms;
    const isListed = typeof tool === "string" && this.#release.registry.definition(tool) !== undefined;
    const isAttested = facts === undefined || attests_facts;
    return this.#left > 0 && isListed && !denied_tools.includes(tool) && parent === undefined && isAttested;
  }

  #allow(read: LocalRead, now: number): Decision | undefined {
    const [boundary, pass, { release, labels }] = [this.#boundary, this.#claim, this.#terms];
    const { decision } = idsOfRead(pass.id, read.nonce);
    const assessment = assess(boundary, this.#release, this.#session, decision, read, now);
    const terms = termsOfRead(this.#release, read.tool, assessment);
    if (!terms.isStateless) return undefined;

    const { request, result } = assessment;
    const name = nameOfCall(read.call_id);
    const context = {
      boundary,
      tenant: pass.tenant,
      address: addressOf(pass.id),
      chain: "",
      unfrozenAt: 0,
      now,
      random,
    };
    const order = {
      pass,
      release,
      decision,
      name,
      fingerprint: "",
      about: {},
      consume: true,
      isLocal: true,
      result,
    } as const;
    const settled = settle(order, this.#view, context);
    const consumed = settled.writes.find((write) => write.type === "consumeCall")?.call;
    if (!consumed || !mayRunLocally(terms, settled.decision, labels)) return undefined;

    const receipt = showReceipt(consumed.authorization, receiptIdOf(context, consumed), now, { ...NO_LINK });
    return {
      outcome: "allow",
      decision_id: decision,
      request_digest: request?.digest,
      release,
      reasons: settled.decision.reasons.map((reason) => ({ ...reason })),
      receipt: Object.assign(receipt, { report_within_ms: reportWithinMs(result), local: true as const }),
    };
  }
}

/** A local read opens no challenge, and its ids follow from its nonce. */
function random(): never {
  throw new Error("A local read has nothing random.");
}

/** The call as the service will read it, if that is in its format. What the caller later does to its facts does not matter. */
function asSent({ consume: _, parent: __, ...call }: WireCall, nonce: string) {
  const text = writeJson(Object.assign(call, { nonce }));
  const isFlat = Object.values(call).every((value) => typeof value !== "object");
  // It lies three levels deep in its request.
  const parsed = isFlat ? undefined : parseJson(`[[[${text}]]]`);
  if (parsed && !parsed.ok) return undefined;
  const read = readFormat(LocalRead, parsed ? (parsed.value as unknown[]).flat(2)[0] : call);
  return read.ok ? { text, read: read.value } : undefined;
}
