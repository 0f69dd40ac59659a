import type { BacklogAnswer, OutcomeResult, OutcomeResults } from "../../schemas/backlog.ts";
import type { Receipt, RecordedOutcome, Verification } from "../../schemas/calls.ts";
import type { Challenge, NewResponse } from "../../schemas/challenges.ts";
import type { GrantQuery, ListedGrant, NewGrant, Person, RevokedGrant } from "../../schemas/grants.ts";
import { isJsonObject } from "../../schemas/json.ts";
import type { SessionRequest, SessionState } from "../../schemas/sessions.ts";
import { Administration, listPage, type Page, withQuery } from "./administration.ts";
import { isChallenge, isReceipt, isVerification } from "./answers.ts";
import type { LocalReads } from "./backlog.ts";
import { challengePath } from "./challenges.ts";
import { Connection, type ConnectionOptions, newAttempt, type RequestOptions, type Sent } from "./connection.ts";
import { Backlogs, HostConnection } from "./host-connection.ts";
import { HostSession, sessionPath } from "./host-session.ts";
import { argumentsText, compactArguments } from "./json.ts";
import type { Arguments, Report } from "./session.ts";

export interface CountersignOptions extends ConnectionOptions {
  /** An API key, or the root key. Its roles decide which methods succeed. */
  key: string;
  /** `localReads()`, from `countersign/local`. Its sessions then decide the policy's `local` reads in this process. */
  local?: LocalReads | undefined;
}

/** An authorization's token, and the call that its executor is about to run. */
export interface PresentedCall {
  token: string;
  /** The subject that the executor acts for, from its own knowledge. */
  subject: string;
  tool: string;
  arguments: Arguments;
  /** The authorization that the executor expects, if it has a second channel. */
  authorizationId?: string | undefined;
  /** Where it will run, for a tool that has paths or commands. The workspace's root, if absent. */
  cwd?: string | undefined;
}

/** Whom a grant is for, for how long, and for how much of its tool. With no subject and no session, it is tenant-wide. */
export type GrantTerms = Sent<Omit<NewGrant, "effect" | "tool" | "session_id"> & { session_id?: string | undefined }>;

/** Which grants to list. A relay names the person who asks, as `approver`. */
export type GrantFilter = { [Field in keyof GrantQuery]?: string | undefined };

/** Which page of the inbox to list. A relay may name a person, to see only what they may answer. */
export interface InboxFilter {
  approver?: Sent<Person> | undefined;
  limit?: number | undefined;
  cursor?: string | undefined;
}

/**
 * The service, as one key sees it. Keep it on a server: a browser gets a `Session` made from a token.
 *
 * @example
 * const countersign = new Countersign({ url, key });
 * const session = await countersign.openSession({ subject: { id: user.id }, intent });
 * await session.run("payments.transfer", args, { callId }, (approved) => bank.transfer(approved));
 */
export class Countersign extends Administration {
  readonly #options: ConnectionOptions;
  readonly #connection: Connection;
  readonly #key: string;
  readonly #backlogs: Backlogs;

  constructor({ key, local, ...options }: CountersignOptions) {
    const connection = new Connection(options, key);
    super(connection);
    this.#options = options;
    this.#connection = connection;
    this.#key = key;
    this.#backlogs = new Backlogs(connection, options, local);
  }

  // Hosts

  /** Opens a session for a subject whom the host has authenticated, or whom `subject_token` proves. */
  async openSession(claims: Sent<SessionRequest>): Promise<HostSession> {
    const open = (more?: object) => this.#state("POST", "/v1/sessions", { ...claims, ...more });
    return this.#session(await (this.#backlogs.local?.openSession(open) ?? open()));
  }

  /** Takes up an open session, in any process. Throws `session_ended` if it is closed or has expired. */
  async session(id: string): Promise<HostSession> {
    return this.#session(await this.#state("GET", sessionPath(id)));
  }

  /** A session's state, also once it has ended, until the service forgets it. */
  sessionState(id: string): Promise<SessionState> {
    return this.#connection.send("GET", sessionPath(id));
  }

  #state(method: string, path: string, claims?: Sent<SessionRequest>) {
    return this.#connection.send<SessionState & BacklogAnswer>(method, path, {
      body: claims,
      repeatable: claims === undefined || claims.external_id !== undefined,
      expect: ({ id, status, subject }) =>
        typeof id === "string" && typeof status === "string" && isJsonObject(subject),
    });
  }

  #session(state: SessionState): HostSession {
    const connection = new HostConnection(this.#options, this.#key, this.#backlogs, state.id);
    return new HostSession(this.#options, connection, state);
  }

  /** As a session's `flush`, for all that this client has opened or taken up. Call it before `process.exit`. */
  flush(): Promise<void> {
    return this.#backlogs.flush();
  }

  // Executors

  /** Spends an authorization. Run the tool only if this returns, and with exactly the arguments presented. */
  async consume(call: PresentedCall, options?: RequestOptions): Promise<Receipt> {
    return this.#connection.send("POST", "/v1/consume", {
      ...options,
      body: toPresentation(call),
      headers: newAttempt([{ consume: true }]),
      repeatable: true,
      expect: isReceipt,
    });
  }

  /** Checks an authorization as `consume` does, and spends nothing. It does not permit the call. */
  async verify(call: PresentedCall, options?: RequestOptions): Promise<Verification> {
    const body = toPresentation(call);
    return this.#connection.send("POST", "/v1/verify", { ...options, body, repeatable: true, expect: isVerification });
  }

  /** Says how a consumed call ended. The first report stands, and is the one returned. */
  async reportOutcome(report: Report): Promise<RecordedOutcome> {
    await this.#backlogs.reportReadsOf([report]);
    return this.#connection.send("POST", "/v1/outcomes", { body: report, repeatable: true });
  }

  /** The same for up to 256 calls, of any subjects. Each result is the report that stands, or has a `problem`. */
  async reportOutcomes(reports: readonly Report[]): Promise<OutcomeResult[]> {
    await this.#backlogs.reportReadsOf(reports);
    const exchange = { body: { outcomes: reports }, repeatable: true };
    return (await this.#connection.send<OutcomeResults>("POST", "/v1/outcomes/batch", exchange)).outcomes;
  }

  // Approvers and relays

  /** The pending challenges that this key may answer, oldest first. Long arguments are left to `getChallenge`. */
  listChallenges({ approver, ...page }: InboxFilter = {}): Promise<Page<Challenge>> {
    const groups = approver?.groups?.join(",") || undefined;
    return listPage(this.#connection, "/v1/challenges", { ...page, approver: approver?.id, groups });
  }

  /** A challenge as it is now: what to show the person who is asked. */
  getChallenge(id: string): Promise<Challenge> {
    return this.#connection.send("GET", challengePath(id), { expect: isChallenge });
  }

  /** Approves or rejects a challenge. `digest` must be that of the challenge which the person was shown. */
  respond(id: string, response: Sent<NewResponse>): Promise<Challenge> {
    return this.#connection.send("POST", `${challengePath(id)}/responses`, { body: response, expect: isChallenge });
  }

  // Admins, approvers and relays

  /**
   * Answers a tool's confirmations in advance. It lifts no denial and meets no quorum.
   *
   * @example
   * await countersign.grant("payments.transfer", { lifetime: "session", session_id: session.id, uses: 3 });
   */
  grant(tool: string, terms: GrantTerms): Promise<ListedGrant> {
    return this.#connection.send("POST", "/v1/grants", { body: { ...terms, effect: "allow", tool } });
  }

  /** Denies a tool's calls, whatever else allows them. */
  deny(tool: string, terms: GrantTerms): Promise<ListedGrant> {
    return this.#connection.send("POST", "/v1/grants", { body: { ...terms, effect: "deny", tool } });
  }

  /** Revokes a grant of either effect, as its maker or an admin. A relay names the person, as `approver`. */
  revoke(id: string, query: Pick<GrantFilter, "approver"> = {}): Promise<RevokedGrant> {
    return this.#connection.send("DELETE", withQuery(`/v1/grants/${encodeURIComponent(id)}`, query));
  }

  /** Lists a subject's grants, a session's, or all of the tenant's. */
  listGrants(filter: GrantFilter = {}): Promise<Page<ListedGrant>> {
    return listPage(this.#connection, "/v1/grants", filter);
  }
}

function toPresentation({ token, subject, tool, arguments: args, authorizationId, cwd }: PresentedCall): object {
  return { token, subject, tool, ...compactArguments(argumentsText(args)), authorization_id: authorizationId, cwd };
}
