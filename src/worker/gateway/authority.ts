import type { GatewayNote } from "../../../durable-objects/contract.ts";
import type { Challenge } from "../../../schemas/challenges.ts";
import { addressOf, type ChallengeID, type ReceiptID } from "../../../schemas/ids.ts";
import { type CallOutcome, refusal } from "../../../schemas/problems.ts";
import { EVERYTHING } from "../../../schemas/scope.ts";
import { versionToCall } from "../../core/registry/unregistered.ts";
import type { ActiveRelease } from "../../core/release/release.ts";
import type { Proposal, Verdict } from "../../mcp/gate.ts";
import type { Notes } from "../../mcp/running.ts";
import { reportFailure } from "../../platform/report.ts";
import { type Caller, passFor } from "../credentials/caller.ts";
import { Refused, unauthenticated } from "../http/problem.ts";
import { ledgerAt } from "../objects.ts";
import { decideCalls } from "../routes/authorize.ts";
import { dryRun, prepareCalls } from "../routes/prepare.ts";
import type { Service } from "../service.ts";
import type { Access } from "./access.ts";

/** The gateway runs the tool, so its word on an outcome counts as an executor's and not as the agent's. */
const EXECUTOR = { scope: EVERYTHING, pass: undefined };

/** The service, as the gateway asks it from within. It also keeps the gateway's notes, in the caller's ledger. */
export class LocalAuthority implements Notes {
  readonly #service: Service;
  readonly #access: Access;

  constructor(service: Service, access: Access) {
    this.#service = service;
    this.#access = access;
  }

  async release(): Promise<ActiveRelease> {
    return this.#service.releases.of(this.#service, (await this.#access.caller()).head);
  }

  /** The call has no id and no idempotency key, so nothing that a client repeats can be given its receipt again. */
  decide({ tool, args }: Proposal): Promise<Verdict> {
    const call = { tool: tool.name, arguments: args, version: versionToCall(tool), consume: true };
    return this.#access.run(
      async (caller) =>
        (await decideCalls(this.#service, caller, this.#access.session, [call])).decisions[0] as Verdict,
      ({ reasons }) => reasons[0]?.code === "session_ended",
    );
  }

  rehearse({ tool, args }: Proposal) {
    const service = this.#service;
    const rehearse = async (caller: Caller) => {
      const prepared = await prepareCalls(service, caller, this.#access.session, [
        { tool: tool.name, arguments: args },
      ]);
      return (await dryRun(service, caller, prepared)).ruling.reasons;
    };
    return this.#access.run(rehearse, (reasons) => reasons[0]?.code === "session_ended");
  }

  /** Holds a request that is not a call to the session, its rate and the freeze switch. One that `readsText` labels the session. */
  async admit(readsText = false): Promise<void> {
    const { prefix, labels: ofText = [] } = this.#access.server;
    const labels = readsText ? ofText : [];
    const admit = (caller: Caller) => {
      if (caller.head.frozen) throw new Refused(refusal("forbidden", "An administrator has stopped all calls."));
      // Without a prefix, nothing says that a tool of the session's is this server's.
      if (readsText && !prefix && !this.#access.reaches(caller, "*"))
        throw new Refused(
          refusal("forbidden", "This server has no prefix, so only a session with every tool may read from it."),
        );
      return this.#ledger(caller).admitRequest(this.#pass, { kind: `mcp.${this.#access.name}`, labels: [...labels] });
    };
    const { isLive } = await this.#access.run(admit, ({ isLive }) => !isLive);
    if (!isLive) throw unauthenticated("This token's session has ended.");
  }

  readChallenge(id: string, waitMs: number): Promise<Challenge> {
    return this.#access.run((caller) => this.#ledger(caller).readChallenge(id as ChallengeID, this.#pass, waitMs));
  }

  cancel({ id }: { id: string }): Promise<Challenge> {
    return this.#access.run((caller) => this.#ledger(caller).cancelChallenge(id as ChallengeID, this.#pass));
  }

  /** Where a counter may turn on it, the report is made before the client hears, and so before its next call. */
  async report(receipt: string, status: CallOutcome): Promise<void> {
    const report = { receipt: receipt as ReceiptID, status };
    const reporting = this.#access
      .run((caller) => this.#ledger(caller).reportOutcome(report, EXECUTOR))
      .catch((error) => reportFailure("object.failed", error, { part: "outcome" }));
    this.#service.waitUntil(reporting);
    if ((await this.release().catch(() => undefined))?.policy.counters.length) await reporting;
  }

  async put(key: string, note: GatewayNote, joins = false): Promise<void> {
    await this.#access.run((caller) => this.#ledger(caller).putNote(this.#scoped(key), note, joins));
  }

  async get(key: string, spends: boolean): Promise<GatewayNote | undefined> {
    return (await this.getAll([key], spends))[0];
  }

  getAll(keys: readonly string[], spends: boolean): Promise<(GatewayNote | undefined)[]> {
    const scoped = keys.map((key) => this.#scoped(key));
    return this.#access.run((caller) => this.#ledger(caller).readNotes(scoped, spends));
  }

  #scoped(key: string): string {
    return `${key}/${this.#access.owner}/${this.#access.name}`;
  }

  get #pass() {
    return passFor(this.#access.session, true);
  }

  #ledger(caller: Caller) {
    return ledgerAt(this.#service, caller, addressOf(this.#access.session.id));
  }
}
