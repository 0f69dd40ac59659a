/** A host's requests about one session. They carry its backlog, and wait for what other sessions may depend on. */
import type { BacklogAnswer } from "../../schemas/backlog.ts";
import type { Receipt } from "../../schemas/calls.ts";
import type { CallOutcome } from "../../schemas/problems.ts";
import { Backlog, type BacklogParts, type LocalReads, type ReadsBacklog } from "./backlog.ts";
import { Connection, type ConnectionOptions, type Exchange, isWorker, type PendingReport } from "./connection.ts";

/** A session's id without its prefix, which also begins each of its receipts. It starts with its subject's address. */
const sessionOf = (id: string) => id.slice(4, 48);
const subjectOf = (id: string) => id.slice(4, 28);

declare const process: { once?(event: "beforeExit", listener: () => void): unknown } | undefined;

/** The backlogs that wait for a timer, of every client in this process, by session. */
const waiting = new Map<string, Set<Backlog>>();
let hearsExit = false;

/** A backlog's timer does not keep Node alive, so all are sent when Node has nothing else to do. */
function flushBeforeExit(): void {
  if (hearsExit || typeof process === "undefined" || !process.once) return;
  hearsExit = true;
  process.once("beforeExit", () => {
    hearsExit = false;
    for (const backlogs of waiting.values()) for (const backlog of backlogs) void backlog.flush();
  });
}

/** What the sessions of one `Countersign` have in common. */
export class Backlogs {
  readonly local: LocalReads | undefined;
  /** The reports that went at once. A counter may span all of a subject's sessions. */
  readonly reports = new Set<PendingReport>();
  /** In a Worker, and where a platform must be told of work that outlasts its caller, an outcome is not kept back. */
  readonly keepsOutcomes: boolean;
  readonly #connection: Connection;
  readonly #waitUntil: ConnectionOptions["waitUntil"];
  /** The backlogs that hold anything, by subject and then by session. */
  readonly #held = new Map<string, Map<string, Backlog>>();

  constructor(connection: Connection, { waitUntil }: ConnectionOptions, local: LocalReads | undefined) {
    this.local = local;
    this.keepsOutcomes = !waitUntil && !isWorker();
    this.#connection = connection;
    this.#waitUntil = waitUntil && ((sending) => ignoring(() => waitUntil(sending)));
  }

  ofSubject(id: string): Backlog[] {
    return [...(this.#held.get(subjectOf(id))?.values() ?? [])];
  }

  /** @param id A session's, or that of one of its receipts. */
  find(id: string): Backlog | undefined {
    return this.#held.get(subjectOf(id))?.get(sessionOf(id));
  }

  /** A new backlog is kept only once it has an item, so add one before any await. */
  of(id: string): Backlog & Partial<ReadsBacklog> {
    const found = this.find(id);
    if (found) return found;
    const parts: BacklogParts = {
      post: (path, text) => this.#connection.request("POST", path, { text, repeatable: true }),
      waitUntil: this.#waitUntil,
      onChange: (isEmpty) => (isEmpty ? this.#drop(id, backlog) : this.#keep(id, backlog)),
    };
    const backlog = this.local?.newBacklog(parts) ?? new Backlog(parts);
    return backlog;
  }

  async flush(): Promise<void> {
    const held = [...this.#held.values()].flatMap((sessions) => [...sessions.values()]);
    const sent = isWorker() ? [] : Array.from(this.reports, ({ sent }) => sent);
    await Promise.all([...sent, ...held.map((backlog) => backlog.flush())]);
  }

  /** The service knows a local read's receipt only once it has the read. */
  async reportReadsOf(reports: readonly { readonly receipt: string }[]): Promise<void> {
    const backlogs = new Set(this.local && reports.map(({ receipt }) => this.of(`${receipt}`)));
    await Promise.all([...backlogs].map((backlog) => backlog.flushReads?.()));
  }

  #keep(id: string, backlog: Backlog): void {
    const sessions = this.#held.get(subjectOf(id)) ?? new Map<string, Backlog>();
    this.#held.set(subjectOf(id), sessions.set(sessionOf(id), backlog));
    if (!this.keepsOutcomes) return;
    waiting.set(sessionOf(id), (waiting.get(sessionOf(id)) ?? new Set<Backlog>()).add(backlog));
    flushBeforeExit();
  }

  #drop(id: string, backlog: Backlog): void {
    const ofSession = waiting.get(sessionOf(id));
    if (ofSession?.delete(backlog) && ofSession.size === 0) waiting.delete(sessionOf(id));
    const sessions = this.#held.get(subjectOf(id));
    if (sessions?.get(sessionOf(id)) !== backlog) return;
    sessions.delete(sessionOf(id));
    if (sessions.size === 0) this.#held.delete(subjectOf(id));
  }
}

/** If `waitUntil` throws, the request is under way all the same, and the error must not fail the tool's call. */
function ignoring(work: () => void): void {
  try {
    work();
  } catch {}
}

export class HostConnection extends Connection {
  readonly backlogs: Backlogs;
  readonly #session: string;

  constructor(options: ConnectionOptions, key: string, backlogs: Backlogs, session: string) {
    super(options, key, backlogs.reports, subjectOf(session));
    this.backlogs = backlogs;
    this.#session = session;
  }

  /** A traced outcome goes at once, so that its span has the right parent. */
  override report(receipt: Receipt, status: CallOutcome, traceparent?: string): Promise<void> | undefined {
    const { id, local, report_within_ms: waitMs } = receipt;
    const mayWait = local || (this.backlogs.keepsOutcomes && !traceparent);
    if (!mayWait || waitMs === undefined) return super.report(receipt, status, traceparent);
    const report = { receipt: id, status, authorization_id: local && receipt.authorization_id };
    this.backlogs.of(id).addOutcome(JSON.stringify(report), waitMs);
    return undefined;
  }

  /** Another session's outcomes bear on a request only through a counter. */
  override async flush(before?: Pick<Exchange, "token">): Promise<void> {
    const own = this.backlogs.find(this.#session);
    const isDue = (backlog: Backlog) => !before || (backlog === own ? !before.token : backlog.isUrgent);
    const due = this.backlogs.ofSubject(this.#session).filter(isDue);
    await Promise.all([super.flush(), ...due.map((backlog) => backlog.flush())]);
  }

  override send<Answer>(method: string, path: string, exchange: Exchange = {}): Promise<Answer> {
    const token = path === "/v1/authorize/batch" ? Object(exchange.body).session_token : undefined;
    return super.send(method, path, { ...exchange, token });
  }

  override request<Answer>(method: string, path: string, exchange: Omit<Exchange, "body">): Promise<Answer> {
    const { token, text = "" } = exchange;
    if (!token) return super.request(method, path, exchange);
    const send = (text: string) => super.request<BacklogAnswer>(method, path, { ...exchange, text });
    const all = waiting.get(sessionOf(this.#session)) ?? [];
    return this.backlogs.of(this.#session).carry(token, text, send, [...all]) as Promise<Answer>;
  }
}
