import { LIMITS } from "../../../schemas/limits.ts";
import type { Countersign, HostSession, Workspace } from "../../client/index.ts";
import { localWorkspace } from "../call-paths.ts";
import { Failure, failedWith } from "../command.ts";
import type { Notebook } from "./notebook.ts";
import type { HookOptions } from "./options.ts";
import type { Proposal } from "./payload.ts";

/**
 * The conversation's one session. Opening by `external_id` would replace a session that has ended, which would undo its
 * closing and shed its influence and counters. So only the first call opens, and the others ask by id.
 */
export async function sessionOf(
  countersign: Countersign,
  notebook: Notebook,
  { conversation, cwd }: Proposal,
  { subject, mode, workspace: named }: HookOptions,
): Promise<{ session: HostSession; workspace: Workspace }> {
  const opened = notebook.readSession();
  const root = named ?? (process.env.CLAUDE_PROJECT_DIR || opened?.root || cwd);
  const workspace = localWorkspace(root);
  const changed = () => over("The hook's subject, mode or workspace has changed since this session began.");
  if (opened && (opened.subject !== subject || opened.mode !== mode || opened.root !== root)) throw changed();

  try {
    if (opened) return { session: await countersign.session(opened.id), workspace };
    const session = await countersign.openSession({
      external_id: `claude-code:${conversation}`,
      subject: { id: subject },
      intent: { tools: "*", capabilities: "*", resources: "*" },
      ttl: `${LIMITS.session_seconds}s`,
      mode,
      workspace,
    });
    notebook.writeSession({ id: session.id, subject, mode, root });
    return { session, workspace };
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
