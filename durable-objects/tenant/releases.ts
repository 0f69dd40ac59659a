import type { Release } from "../../schemas/configuration.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { digestJson, digestText } from "../../src/core/digest.ts";
import type { ReleaseDraft } from "../../src/core/release/release.ts";
import { policyDocument, registryDocument } from "../../src/core/release/release.ts";
import { canonicalJson } from "../../src/lang/json/write.ts";
import type { Activation, ReleasePointer, SnapshotKind, SnapshotPointer, TenantState } from "../contract.ts";
import { deleteBlob, readBlob, writeBlob } from "../storage/rows.ts";
import { first, scalar } from "../storage/sql.ts";
import type { Change } from "./changes.ts";

/** How many releases can be rolled back to, and how many of a tool's definitions keep their numbers. */
const RELEASES_KEPT = 100;

/** Which release each one took the place of. It is a blob, since an earlier version refuses a database with a new table. */
interface History {
  readonly published: readonly Switch[];
  readonly activated: readonly Switch[];
}

interface Switch {
  readonly from: number;
  readonly to: number;
  readonly at: number;
}

const HISTORY = "release-history";

/** Stores a release and makes it the active one. `expected` is the number that the caller takes to be active. */
export function publish(change: Change, draft: ReleaseDraft, expected: number | undefined): Activation | Refusal {
  const { sql, now, head } = change;
  const conflict = checkExpected(head, expected);
  if (conflict) return conflict;
  if (scalar(sql, "SELECT count(*) FROM tool_versions") >= LIMITS.tool_versions) {
    return overLimit("too_many", "The number of definitions ever published", "tool_versions");
  }

  const { capabilities, tools } = draft;
  const registry = store(
    change,
    "registry",
    [capabilities, tools.map(({ digest, lifecycle }) => [digest, lifecycle])],
    (version) => registryDocument(draft, version, (tool) => numberTool(sql, tool)),
  );
  const policy = store(change, "policy", draft.policy, (version) => policyDocument(draft, version));
  const release = { number: head.latest.release + 1, registry, policy };
  sql.exec(
    "INSERT INTO releases (number, registry, policy, created_at) VALUES (?, ?, ?, ?)",
    release.number,
    registry.version,
    policy.version,
    now,
  );
  forgetOldReleases(sql, release.number);

  recordRelease(change, "published", release);
  const latest = {
    release: release.number,
    registry: Math.max(head.latest.registry, registry.version),
    policy: Math.max(head.latest.policy, policy.version),
  };
  return { update: { release, latest } };
}

export function activate(change: Change, number: number, expected: number | undefined): Activation | Refusal {
  const { sql, head } = change;
  const row = first<Record<SnapshotKind, number>>(
    sql,
    "SELECT registry, policy FROM releases WHERE number = ?",
    number,
  );
  if (!row) return refusal("not_found", `No release has this number. The last ${RELEASES_KEPT} are kept.`);
  const conflict = checkExpected(head, expected);
  if (conflict) return conflict;

  const pointer = (kind: SnapshotKind) => ({
    version: row[kind],
    digest: scalar<string>(sql, "SELECT digest FROM snapshots WHERE kind = ? AND version = ?", kind, row[kind]),
  });
  const release = { number, registry: pointer("registry"), policy: pointer("policy") };
  recordRelease(change, "activated", release);
  return { update: { release } };
}

export function listReleases(sql: SqlStorage, { release }: TenantState): Release[] {
  type Stored = { number: number; registry: number; policy: number; created_at: number };
  const { published, activated } = readHistory(sql);
  const activationsOf = (number: number) => {
    const own = activated.filter(({ to }) => to === number);
    return own.length > 0 ? own.map(({ from, at }) => ({ time: timestamp(at), replaced: from })) : undefined;
  };
  return Array.from(
    sql.exec<Stored>("SELECT number, registry, policy, created_at FROM releases ORDER BY number DESC"),
    (row) => ({
      release: row.number,
      registry_version: row.registry,
      policy_version: row.policy,
      created_at: timestamp(row.created_at),
      active: row.number === release?.number,
      replaced: published.find(({ to }) => to === row.number)?.from,
      activations: activationsOf(row.number),
    }),
  );
}

export function readSnapshot(sql: SqlStorage, kind: SnapshotKind, version: number): string | undefined {
  return readBlob(sql, `${kind}/${version}`);
}

function checkExpected({ release }: TenantState, expected: number | undefined): Refusal | undefined {
  const active = release?.number ?? 0;
  if (expected === undefined || expected === active) return undefined;
  return refusal("release_changed", `The active release is ${active}.`);
}

function readHistory(sql: SqlStorage): History {
  return { published: [], activated: [], ...JSON.parse(readBlob(sql, HISTORY) ?? "{}") };
}

function recordRelease({ sql, now, head, record }: Change, how: keyof History, release: ReleasePointer): void {
  if (head.release && head.release.number !== release.number) {
    const history = readHistory(sql);
    const switches = [...history[how], { from: head.release.number, to: release.number, at: now }];
    deleteBlob(sql, HISTORY);
    writeBlob(sql, HISTORY, JSON.stringify({ ...history, [how]: switches.slice(-RELEASES_KEPT) }));
  }
  record({
    type: `release.${how}`,
    release: release.number,
    registry_digest: release.registry.digest,
    policy_digest: release.policy.digest,
  });
}

/** Content that is already stored keeps its version, so a change of tools alone voids no authorization of another. */
function store(
  { sql, head }: Change,
  kind: SnapshotKind,
  identity: unknown,
  document: (version: number) => unknown,
): SnapshotPointer {
  const content = digestJson(identity);
  const stored = first<{ version: number; digest: string }>(
    sql,
    "SELECT version, digest FROM snapshots WHERE kind = ? AND content = ?",
    kind,
    content,
  );
  if (stored) return stored;

  const version = head.latest[kind] + 1;
  const text = canonicalJson(document(version));
  const digest = digestText(text);
  sql.exec(
    "INSERT INTO snapshots (kind, version, content, digest) VALUES (?, ?, ?, ?)",
    kind,
    version,
    content,
    digest,
  );
  writeBlob(sql, `${kind}/${version}`, text);
  return { version, digest };
}

/** A name and a version always mean one definition: a number is never given to a second one. */
function numberTool(sql: SqlStorage, { name, digest }: { name: string; digest: string }): number {
  const known = first<{ version: number }>(
    sql,
    "SELECT version FROM tool_versions WHERE name = ? AND digest = ?",
    name,
    digest,
  );
  if (known) return known.version;
  const version = scalar(sql, "SELECT coalesce(max(version), 0) + 1 FROM tool_versions WHERE name = ?", name);
  sql.exec("INSERT INTO tool_versions (name, digest, version) VALUES (?, ?, ?)", name, digest, version);
  sql.exec("DELETE FROM tool_versions WHERE name = ? AND version <= ?", name, version - RELEASES_KEPT);
  return version;
}

function forgetOldReleases(sql: SqlStorage, newest: number): void {
  sql.exec("DELETE FROM releases WHERE number <= ?", newest - RELEASES_KEPT);
  const unused = sql.exec<{ kind: string; version: number }>(
    `DELETE FROM snapshots WHERE version NOT IN (SELECT iif(kind = 'registry', registry, policy) FROM releases)
     RETURNING kind, version`,
  );
  for (const { kind, version } of unused.toArray()) deleteBlob(sql, `${kind}/${version}`);
}
