/** State that outlives a call, such as a REPL's. It belongs to one subject in one workspace. */
import { isSlug } from "../../schemas/primitives.ts";
import { CountersignError } from "../client/errors.ts";
import { digestJson } from "../core/digest.ts";
import { type Action, type Exposure, type Granted, spend } from "./action.ts";
import { defineDomain } from "./domain.ts";
import { ExecutionFailed } from "./errors.ts";
import { allow, type Policy } from "./policy.ts";

/** A stored session keeps the exposure of the call that saved it. */
export interface StoredSession extends Exposure {
  /** Rises by one with each save, from 1. */
  readonly version: number;
  readonly state: string;
}

/** Its resource has the kind `repl`, and the session's name as its value. */
interface SessionAction<Name extends string> extends Action<Name> {
  /** A digest of the subject, the workspace and the name. */
  readonly key: string;
}

export type SessionLoad = SessionAction<"session.load">;

export interface SessionSave extends SessionAction<"session.save"> {
  readonly session: StoredSession;
}

export interface SessionStore {
  load(grant: Granted<SessionLoad>): Promise<StoredSession | undefined>;
  /** Stores it whole, and only if it follows the stored version. Answers whether it did. */
  save(grant: Granted<SessionSave>): Promise<boolean>;
}

/** A tool's way to its subject's state. It can name no other subject's, and no other workspace's. */
export interface Sessions {
  /** The call takes on the classification and the labels of what it loads. */
  load(name: string): Promise<StoredSession | undefined>;
  /**
   * Replaces the version that was loaded, or 0 for a new session.
   *
   * @throws {ExecutionFailed} with the reason `conflict`, if another call has saved it since.
   */
  save(name: string, state: string, replaces: number): Promise<void>;
}

export const sessions = defineDomain("sessions", (store: SessionStore, mediator): Sessions => {
  const { subject, workspace, perform, exposure, expose } = mediator;

  function about(name: string) {
    if (!isSlug(name)) {
      const message = "A session's name must be letters, digits, dots, dashes or underscores.";
      throw new CountersignError("invalid_arguments", message);
    }
    return { resource: { kind: "repl", value: name }, key: digestJson({ v: 1, subject, root: workspace.root, name }) };
  }

  return {
    async load(name) {
      const action: SessionLoad = { name: "session.load", capabilities: ["data.read"], ...about(name) };
      return perform(action, async (grant) => {
        const stored = await store.load(grant);
        if (stored) expose(stored);
        return stored;
      });
    },
    async save(name, state, replaces) {
      const session = { version: replaces + 1, ...exposure(), state };
      const action: SessionSave = { name: "session.save", capabilities: ["data.write"], ...about(name), session };
      return perform(action, async (grant) => {
        if (!(await store.save(grant))) throw new ExecutionFailed("conflict", "Another call saved this session first.");
      });
    },
  };
});

/** Allows a call to load and save the sessions of its own subject and workspace, which are all that it can name. */
export function ownSessions(): Policy<SessionLoad | SessionSave> {
  const answer = allow("It is the subject's own session.", "session is the subject's, in this workspace");
  return { name: "own-sessions", actions: ["session.load", "session.save"], evaluate: () => answer };
}

/** A store that lasts as long as the process. */
export function memorySessions(): SessionStore {
  const stored = new Map<string, StoredSession>();
  return {
    load: async (grant) => stored.get(spend(grant, "session.load").key),
    async save(grant) {
      const { key, session } = spend(grant, "session.save");
      const follows = session.version === (stored.get(key)?.version ?? 0) + 1;
      if (follows) stored.set(key, session);
      return follows;
    },
  };
}
