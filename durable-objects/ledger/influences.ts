import type { Challenge } from "../../schemas/challenges.ts";
import type { SessionID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import type { NewInfluence, RecordedInfluence } from "../../schemas/sessions.ts";
import type { InfluenceLabel } from "../../schemas/vocabulary.ts";
import { accumulate, influenceOn } from "../../src/core/authority/influence.ts";
import type { Session } from "../../src/core/state/view.ts";
import { first, scalar } from "../storage/sql.ts";
import { findSession, NO_SESSION } from "./sessions.ts";
import type { Transaction } from "./transaction.ts";

const SOURCES_SHOWN = 10;

/** Adds labels to a session, and says whether any was new. */
function addLabels(tx: Transaction, session: Session, added: readonly InfluenceLabel[]): boolean {
  if (added.every((label) => session.labels.includes(label))) return false;
  const labels = JSON.stringify(accumulate(session.labels, added));
  tx.sql.exec("UPDATE sessions SET labels = ? WHERE id = ?", labels, session.id);
  return true;
}

/** Adds the labels of a tool's output. The tool that first brings one becomes a node, for an approver to see. */
export function addOutput(tx: Transaction, session: Session, tool: string, labels: InfluenceLabel[]): void {
  if (addLabels(tx, session, labels)) storeNode(tx, session.id, `inf_${tx.random(20)}`, { kind: tool, labels });
}

export function describeInfluence(tx: Transaction, session: Session): Challenge["influence"] {
  const kinds = tx.sql.exec<{ kind: string }>(
    "SELECT DISTINCT record ->> 'kind' AS kind FROM influences WHERE session = ? AND record ->> 'labels' != '[]' LIMIT ?",
    session.id,
    SOURCES_SHOWN,
  );
  return {
    labels: [...influenceOn(tx.boundary, session).labels],
    sources: Array.from(kinds, ({ kind }) => kind).sort(),
  };
}

function storeNode({ sql }: Transaction, session: SessionID, id: string, influence: NewInfluence): void {
  sql.exec("INSERT INTO influences (session, id, record) VALUES (?, ?, ?)", session, id, JSON.stringify(influence));
}

export function addInfluence(
  tx: Transaction,
  sessionId: SessionID,
  influence: NewInfluence,
): RecordedInfluence | Refusal {
  const session = findSession(tx, sessionId);
  if (!session) return NO_SESSION;
  if (session.status !== "open") return refusal("session_ended", "Open a new session.");

  // The labels count even if the node is refused: what reached the model cannot be taken back.
  const labelled = addLabels(tx, session, influence.labels);
  const refused = checkNode(tx, sessionId, influence);
  const node = { id: `inf_${tx.random(20)}`, ...influence };
  if (!refused) storeNode(tx, sessionId, node.id, influence);
  if (!refused || labelled) {
    tx.record({
      type: "session.influenced",
      session: sessionId,
      target: refused ? undefined : node.id,
      labels: node.labels,
    });
  }
  return refused ?? node;
}

function checkNode({ sql }: Transaction, session: SessionID, { parents = [] }: NewInfluence): Refusal | undefined {
  if (scalar(sql, "SELECT count(*) FROM influences WHERE session = ?", session) >= LIMITS.influences) {
    return overLimit("too_many", "The labels were added, but the number of this session's influences", "influences");
  }
  const unknown = parents.findIndex(
    (id) => !first(sql, "SELECT 1 FROM influences WHERE session = ? AND id = ?", session, id),
  );
  if (unknown < 0) return undefined;
  return refusal("invalid_request", "The labels were added, but a parent is not an influence on this session.", {
    path: `/parents/${unknown}`,
  });
}
