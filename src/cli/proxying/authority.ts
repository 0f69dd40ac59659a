import type { CallOutcome } from "../../../schemas/problems.ts";
import { failOpenWarning } from "../../client/fail-open.ts";
import type { ChallengeLink, Countersign, HostSession } from "../../client/index.ts";
import { randomId } from "../../client/json.ts";
import { versionToCall } from "../../core/registry/unregistered.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import type { Authority, Proposal, Verdict } from "../../mcp/gate.ts";
import { MCP_LIMITS, within } from "../../mcp/limits.ts";
import type { Note, Notes } from "../../mcp/running.ts";
import { reasonOf } from "../command.ts";
import { printError } from "../terminal.ts";
import type { LastingSession } from "./lasting-session.ts";
import { PROXY_LIMITS } from "./limits.ts";

/** The service, as the proxy asks it over HTTP. */
export class RemoteAuthority implements Authority {
  readonly #countersign: Countersign;
  readonly #session: LastingSession;
  readonly #cwd: string | undefined;
  /** The calls that wait for a person, oldest first, each with the digest of its tool and arguments. */
  readonly #waiting: { digest: string; callId: string }[] = [];
  readonly #sessionOf = new WeakMap<ChallengeLink, HostSession>();
  /** For each local read that is running, the way to report it with no request of its own. */
  readonly #local = new BoundedCache<(status: CallOutcome) => Promise<void>>(PROXY_LIMITS.open_requests);

  /** @param cwd Where a stdio server runs, and so where the paths in a shell line start. */
  constructor(countersign: Countersign, session: LastingSession, cwd: string | undefined) {
    this.#cwd = cwd;
    this.#countersign = countersign;
    this.#session = session;
  }

  /** An identical retry takes over a waiting call's id, in case a late copy of its request has consumed it. No two calls share an id. */
  async decide(proposal: Proposal, signal: AbortSignal): Promise<Verdict | undefined> {
    const { tool, args, digest, isStale } = proposal;
    const index = this.#waiting.findIndex((waiting) => waiting.digest === digest);
    const callId = (index >= 0 && this.#waiting.splice(index, 1)[0]?.callId) || randomId();
    const options = { callId, version: versionToCall(tool), cwd: this.#cwd, consume: true, signal };
    const answered = isStale
      ? undefined
      : await this.#session.authorize(tool.name, args, options).catch((error: unknown) => {
          if (!this.#session.failsOpen(error)) throw error;
        });
    if (!answered) return void printError(failOpenWarning(tool.name));

    const { decision, session } = answered;
    // A late copy consumed the waiting call too long ago for its receipt to be repeated. The tool has not run.
    if (index >= 0 && decision.reasons[0]?.code === "already_consumed") return this.decide(proposal, signal);
    const { receipt } = decision;
    if (receipt?.local) this.#local.set(receipt.id, (status) => session.reportOutcomeLater(receipt, status));
    if (decision.challenge) {
      this.#sessionOf.set(decision.challenge, session);
      if (this.#waiting.push({ digest, callId }) > PROXY_LIMITS.open_requests) this.#waiting.shift();
    }
    return decision;
  }

  async rehearse({ tool, args, isStale }: Proposal) {
    try {
      return (isStale ? undefined : await this.#session.evaluate(tool.name, args, { cwd: this.#cwd }))?.reasons ?? [];
    } catch (error) {
      if (this.#session.failsOpen(error)) return [];
      throw error;
    }
  }

  wait(link: ChallengeLink, wait: number, signal: AbortSignal) {
    return (this.#sessionOf.get(link) as HostSession).waitForChallenge(link, { wait, signal });
  }

  cancel(link: ChallengeLink) {
    return (this.#sessionOf.get(link) as HostSession).cancelChallenge(link.id);
  }

  /** Awaited before the client gets the result, so that a counter of successes is up to date for its next call. */
  async report(receipt: string, status: CallOutcome): Promise<void> {
    const reportLater = this.#local.get(receipt);
    this.#local.delete(receipt);
    if (reportLater) return reportLater(status);
    await within(MCP_LIMITS.report_ms, () => this.#countersign.reportOutcome({ receipt, status })).catch(
      (error: unknown) => printError(`The outcome of ${receipt} was not recorded. ${reasonOf(error)}`),
    );
  }
}

/** Past the limit the oldest key is forgotten, and its call's outcome stays unknown. */
export class NotesInMemory implements Notes {
  readonly #notes = new Map<string, Note[]>();

  async put(key: string, note: Note, joins = false): Promise<void> {
    this.#notes.set(key, [...(joins ? this.#live(key) : []), note]);
    if (this.#notes.size > PROXY_LIMITS.open_requests) this.#notes.delete(this.#notes.keys().next().value ?? "");
  }

  async get(key: string, spends: boolean): Promise<Note | undefined> {
    const [note, ...rest] = this.#live(key);
    if (spends && rest.length > 0) this.#notes.set(key, rest);
    else if (spends) this.#notes.delete(key);
    return note;
  }

  #live(key: string): Note[] {
    return this.#notes.get(key)?.filter(({ until }) => Date.now() < until) ?? [];
  }
}
