import type { JsonObject } from "../../../schemas/json.ts";
import { OutputLabel } from "../../../schemas/vocabulary.ts";
import { isObservedOutage } from "../../client/fail-open.ts";
import type { AuthorizeOptions, CallOptions, Countersign, HostSession, RequestOptions } from "../../client/index.ts";
import { MCP_LIMITS, within } from "../../mcp/limits.ts";
import { failedWith, ignoring, reasonOf } from "../command.ts";
import { type OwnClaims, openOwnSession } from "../own-session.ts";
import { printError } from "../terminal.ts";

interface Opened {
  readonly session: HostSession;
  readonly expiresAt: number;
}

/**
 * The proxy's session, opened by its first call. The model remembers what it read for longer than a session lasts, so
 * one that expires hands its influence to the next. One that somebody closed has no successor.
 */
export class LastingSession {
  readonly #countersign: Countersign;
  readonly #claims: OwnClaims;
  readonly #failOpen: boolean;
  #opened: Opened | undefined;
  #opening: Promise<Opened> | undefined;
  #wasClosed = false;
  /** What the model has read through other tools or as resources and prompts, and how much of that each session has been told. */
  readonly #elsewhere = new Set<OutputLabel>();
  readonly #told = new WeakMap<HostSession, number>();

  constructor(countersign: Countersign, claims: OwnClaims, failOpen = false) {
    this.#failOpen = failOpen;
    this.#countersign = countersign;
    this.#claims = claims;
  }

  /** Whether calls may run undecided after this error. */
  failsOpen(error: unknown): boolean {
    return this.#failOpen && isObservedOutage(error, this.#opened?.session.observingUntil);
  }

  /** Adds labels to the session before its next decision. */
  learn(labels: readonly OutputLabel[]): void {
    for (const label of labels) this.#elsewhere.add(label);
  }

  /** A decision, and the session that it was made in. */
  async authorize(tool: string, args: JsonObject, options: AuthorizeOptions & RequestOptions) {
    const ask = async ({ session }: Opened) => {
      await this.#tell(session);
      return { session, decision: await session.authorize(tool, args, options) };
    };
    const opened = this.#opened ?? (await this.#advance());
    const first = await ask(opened);
    if (!first.decision.reasons.some(({ code }) => code === "session_ended")) return first;
    const next = this.#opened === opened || !this.#opened ? await this.#advance() : this.#opened;
    return next === opened ? first : ask(next);
  }

  /** A dry run in the session that there is, if there is one. */
  evaluate(tool: string, args: JsonObject, options: CallOptions) {
    return this.#opened?.session.evaluate(tool, args, options);
  }

  async close(): Promise<void> {
    await within(MCP_LIMITS.report_ms, async () => {
      const opened = (await this.#opening) ?? this.#opened;
      await opened?.session.close();
    }).catch((error: unknown) => printError(`The session was not closed, and will expire. ${reasonOf(error)}`));
  }

  async #tell(session: HostSession): Promise<void> {
    const labels = [...this.#elsewhere];
    if (labels.length === (this.#told.get(session) ?? 0)) return;
    try {
      await session.reportInfluence({ kind: "other_tools", labels });
      this.#told.set(session, labels.length);
    } catch (error) {
      // The decision will say the same, and the next session is told in its turn.
      if (!failedWith(error, "session_ended", "not_found")) throw error;
    }
  }

  /** Calls that arrive together share one new session. A failure leaves things as they were, for the next call. */
  #advance(): Promise<Opened> {
    this.#opening ??= this.#successor(this.#opened)
      .then((opened) => {
        this.#opened = opened;
        return opened;
      })
      .finally(() => {
        this.#opening = undefined;
      });
    return this.#opening;
  }

  async #successor(ended: Opened | undefined): Promise<Opened> {
    if (!ended) return this.#open([]);
    const state = await ended.session.state().catch(ignoring("not_found"));
    this.#wasClosed ||= state ? state.status === "closed" : Date.now() < ended.expiresAt;
    // An open session refuses a token whose intent was replaced or whose key was revoked, and that stands too.
    if (this.#wasClosed || state?.status === "open") return ended;

    // The service forgets a session soon after its end, and then the worst is assumed.
    const labels = OutputLabel.options.filter((label) => state?.influence.includes(label) ?? true);
    printError(`Session ${ended.session.id} has expired. Influence carried over: ${labels.join(", ") || "none"}.`);
    return this.#open(labels);
  }

  async #open(labels: readonly OutputLabel[]): Promise<Opened> {
    const session = await openOwnSession(this.#countersign, this.#claims);
    if (labels.length > 0) await session.reportInfluence({ kind: "earlier_session", labels });
    const { expires_at } = await session.state();
    printError(`Opened session ${session.id}.`);
    return { session, expiresAt: Date.parse(expires_at) };
  }
}
