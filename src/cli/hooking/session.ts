/** A conversation's one session, and the labels of what its model has read without the service seeing it. */

import { createReadStream } from "node:fs";
import { userInfo } from "node:os";
import type { Json } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { OutputLabel } from "../../../schemas/vocabulary.ts";
import type { Countersign, HostSession, SessionState } from "../../client/index.ts";
import { orNothing } from "../../lang/or-nothing.ts";
import { localWorkspace } from "../call-paths.ts";
import { Failure, failedWith } from "../command.ts";
import { openOwnSession } from "../own-session.ts";
import type { HookOptions } from "./options.ts";
import type { Proposal } from "./payload.ts";
import { memberAt } from "./settings.ts";
import type { ConversationState } from "./state.ts";
import { readUpTo } from "./transport.ts";

export interface HookRun {
  readonly countersign: Countersign;
  readonly state: ConversationState;
  readonly options: HookOptions;
  /** Aborts when the user stops the call. */
  readonly stopped: AbortSignal;
}

/** What is assumed of a history that cannot be traced. */
const EVERY_LABEL: readonly OutputLabel[] = ["private", "untrusted"];
const MOST_TRANSCRIPT_BYTES = 64 * 2 ** 20;
const MOST_ANCESTORS = 16;

/**
 * Opening by `external_id` would replace a session that has ended, which would undo its closing and shed its influence
 * and counters. So only the first call opens, and the others ask by id.
 */
export async function sessionOf(proposal: Proposal, run: HookRun): Promise<{ session: HostSession; root: string }> {
  const { countersign, state, options } = run;
  const { subject = userInfo().username, mode, workspace: named } = options;
  const opened = state.readSession();
  const root = named ?? (process.env.CLAUDE_PROJECT_DIR || opened?.root || proposal.cwd);
  const changed = () => over("The hook's subject, mode or workspace has changed since this session began.");
  if (opened && (opened.subject !== subject || opened.mode !== mode || opened.root !== root)) throw changed();

  try {
    if (opened) {
      const session = await countersign.session(opened.id);
      state.writeLatestSession(session.id);
      return { session, root };
    }
    const session = await openOwnSession(countersign, {
      external_id: ["claude-code", proposal.conversation, ...state.signInIds].join(":"),
      subject: options.subject === undefined ? undefined : { id: subject },
      intent: { tools: "*", capabilities: "*", resources: "*" },
      ttl: `${LIMITS.session_seconds}s`,
      mode,
      workspace: localWorkspace(root),
    });
    // Before the note, which tells the next call that there is nothing left to inherit.
    await addLabels(session, "earlier_session", await inheritedLabels(proposal, run));
    state.writeSession({ id: session.id, subject, mode, root });
    state.writeLatestSession(session.id);
    return { session, root };
  } catch (error) {
    if (failedWith(error, "session_conflict")) throw changed();
    if (opened && failedWith(error, "session_ended", "not_found")) {
      throw over(`The Countersign session ${opened.id} was closed or has expired.`);
    }
    throw error;
  }
}

function over(cause: string): Failure {
  return new Failure("session_ended", `${cause} No tool can run until a new Claude Code session is started.`);
}

export async function labelsOf(session: HostSession): Promise<OutputLabel[]> {
  return labelsIn(await session.state());
}

function labelsIn({ influence }: SessionState): OutputLabel[] {
  return EVERY_LABEL.filter((label) => influence.includes(label));
}

/** Reports only what is new, since a session holds a limited number of influences. */
export async function addLabels(session: HostSession, kind: string, labels: readonly OutputLabel[]): Promise<void> {
  const known = labels.length > 0 ? await labelsOf(session) : [];
  if (labels.some((label) => !known.includes(label))) await session.reportInfluence({ kind, labels });
}

/**
 * After a new login or key, the conversation's earlier session has its labels, though that session may have ended.
 * A fork has a new id and its parent's content. No event names the parent, but the copied transcript may.
 */
async function inheritedLabels({ conversation, transcript }: Proposal, { countersign, state }: HookRun) {
  const labelsOfSession = (id: string) => countersign.sessionState(id).then(labelsIn, () => EVERY_LABEL);
  const earlier = state.readLatestSession();
  if (earlier?.isHere) return labelsOfSession(earlier.id);

  const entries = transcript === undefined ? [] : await readTranscript(transcript);
  if (!entries) return EVERY_LABEL;
  const named = entries.flatMap((entry) => [memberAt(entry, "forkedFrom", "sessionId"), memberAt(entry, "sessionId")]);
  const parents = [...new Set(named.filter((id): id is string => typeof id === "string" && id !== conversation))];
  if (parents.length === 0) return state.isFork() || entries.some(holdsToolOutput) ? EVERY_LABEL : [];
  if (parents.length > MOST_ANCESTORS) return EVERY_LABEL;

  const labelsOfParent = async (parent: string) => {
    const notes = state.of(parent);
    const latest = notes.readLatestSession();
    const id = latest?.isHere ? latest.id : notes.readSession()?.id;
    return id === undefined ? EVERY_LABEL : labelsOfSession(id);
  };
  return [...new Set((await Promise.all(parents.map(labelsOfParent))).flat())];
}

/** A transcript's entries, or nothing if it cannot be read. A new conversation may not have written one yet. */
async function readTranscript(file: string): Promise<Json[] | undefined> {
  try {
    const bytes = await readUpTo(createReadStream(file), MOST_TRANSCRIPT_BYTES);
    return bytes && new TextDecoder().decode(bytes).split("\n").flatMap(readEntry);
  } catch (error) {
    return failedWith(error, "ENOENT") ? [] : undefined;
  }
}

/** The last line may be half written. */
function readEntry(line: string): Json[] {
  return orNothing(() => [JSON.parse(line)]) ?? [];
}

/** An error does not count: that is how a first call ends if the hook blocks it. */
function holdsToolOutput(entry: Json): boolean {
  const content = memberAt(entry, "message", "content");
  const isOutput = (block: Json) => memberAt(block, "type") === "tool_result" && memberAt(block, "is_error") !== true;
  return Array.isArray(content) && content.some(isOutput);
}
