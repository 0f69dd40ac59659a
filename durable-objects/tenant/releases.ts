import type { Release } from "../../schemas/configuration.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { milliseconds, timestamp } from "../../schemas/primitives.ts";
import { overLimit, type Refusal, refusal } from "../../schemas/problems.ts";
import { removedTools } from "../../schemas/removed-tools.ts";
import { digestJson, digestText } from "../../src/core/digest.ts";
import type { ReleaseDraft } from "../../src/core/release/release.ts";
import { policyDocument, registryDocument } from "../../src/core/release/release.ts";
import { canonicalJson } from "../../src/lang/json/write.ts";
import {
  type Activation,
  type Published,
  type ReleasePointer,
  releaseNumberOf,
  type SnapshotKind,
  type SnapshotPointer,
  type TenantState,
} from "../contract.ts";
import { deleteBlob, readBlob, replaceBlob, writeBlob } from "../storage/rows.ts";
import { first, hasTable, scalar } from "../storage/sql.ts";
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
export function publish(change: Change, draft: ReleaseDraft, expected: number | undefined): Published | Refusal {
  const { sql, now, head } = change;
  const conflict = checkExpected(head, expected);
  if (conflict) return conflict;
  if (scalar(sql, "SELECT count(*) FROM tool_versions") >= LIMITS.tool_versions) {
    return overLimit("too_many", "The number of definitions ever published", "tool_versions");
  }
  const { record } = draft.policy;
  if (record && neededByRecords(sql, now).length >= LIMITS.recorded_releases) {
    return overLimit("too_many", "The number of releases that records still need", "recorded_releases");
  }

  const { capabilities, tools } = draft;
  const active = head.release && readSnapshot(sql, "registry", head.release.registry.version);
  const removed = active ? removedTools(JSON.parse(active).tools, tools) : [];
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
  if (record)
    sql.exec("INSERT INTO recorded_releases (number, keep) VALUES (?, ?)", release.number, milliseconds(record.keep));
  noteActive(change, release.number);
  forgetOldReleases(change, release.number);

  recordRelease(change, "published", release);
  const latest = {
    release: release.number,
    registry: Math.max(head.latest.registry, registry.version),
    policy: Math.max(head.latest.policy, policy.version),
  };
  return { update: { release, latest }, removed };
}

export function activate(change: Change, number: number, expected: number | undefined): Activation | Refusal {
  const { sql, head } = change;
  const row = versionsOf(sql, number);
  if (!row) return refusal("not_found", `No release has this number. The last ${RELEASES_KEPT} are kept.`);
  const conflict = checkExpected(head, expected);
  if (conflict) return conflict;

  const pointer = (kind: SnapshotKind) => ({
    version: row[kind],
    digest: scalar<string>(sql, "SELECT digest FROM snapshots WHERE kind = ? AND version = ?", kind, row[kind]),
  });
  const release = { number, registry: pointer("registry"), policy: pointer("policy") };
  noteActive(change, number);
  recordRelease(change, "activated", release);
  return { update: { release } };
}

export function listReleases(sql: SqlStorage, { release, latest }: TenantState): Release[] {
  type Stored = { number: number; registry: number; policy: number; created_at: number };
  const { published, activated } = readHistory(sql);
  const activationsOf = (number: number) => {
    const own = activated.filter(({ to }) => to === number);
    return own.length > 0 ? own.map(({ from, at }) => ({ time: timestamp(at), replaced: from })) : undefined;
  };
  return Array.from(
    sql.exec<Stored>(
      "SELECT number, registry, policy, created_at FROM releases WHERE number > ? OR number = ? ORDER BY number DESC",
      latest.release - RELEASES_KEPT,
      release?.number ?? 0,
    ),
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

/** `ReleaseDocuments`, put together from the stored texts so that their digests hold. */
export function readDocuments(sql: SqlStorage, number: number): string | undefined {
  const row = versionsOf(sql, number);
  if (!row) return undefined;
  const [registry, policy] = [readSnapshot(sql, "registry", row.registry), readSnapshot(sql, "policy", row.policy)];
  return `{"release":${number},"registry":${registry},"policy":${policy}}`;
}

function versionsOf(sql: SqlStorage, number: number) {
  return first<Record<SnapshotKind, number>>(sql, "SELECT registry, policy FROM releases WHERE number = ?", number);
}

/** The release that was active can decide calls for a lease longer, and their records need it for its `keep` after that. */
function noteActive({ sql, now, head }: Change, number: number): void {
  if (!hasTable(sql, "recorded_releases")) return;
  const lastCall = now + LIMITS.lease_seconds * 1000;
  sql.exec("UPDATE recorded_releases SET needed_until = keep + ? WHERE number = ?", lastCall, releaseNumberOf(head));
  sql.exec("UPDATE recorded_releases SET needed_until = NULL WHERE number = ?", number);
}

function neededByRecords(sql: SqlStorage, now: number): number[] {
  if (!hasTable(sql, "recorded_releases")) return [];
  const query = "SELECT number FROM recorded_releases WHERE needed_until IS NULL OR needed_until > ?";
  return Array.from(sql.exec<{ number: number }>(query, now), ({ number }) => number);
}

function checkExpected(state: TenantState, expected: number | undefined): Refusal | undefined {
  const active = releaseNumberOf(state);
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
    replaceBlob(sql, HISTORY, JSON.stringify({ ...history, [how]: switches.slice(-RELEASES_KEPT) }));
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

function forgetOldReleases({ sql, now }: Change, newest: number): void {
  const needed = JSON.stringify(neededByRecords(sql, now));
  for (const table of ["releases", "recorded_releases"].filter((name) => hasTable(sql, name))) {
    const unneeded = "number <= ? AND number NOT IN (SELECT value FROM json_each(?))";
    sql.exec(`DELETE FROM ${table} WHERE ${unneeded}`, newest - RELEASES_KEPT, needed);
  }
  const unused = sql.exec<{ kind: string; version: number }>(
    `DELETE FROM snapshots WHERE version NOT IN (SELECT iif(kind = 'registry', registry, policy) FROM releases)
     RETURNING kind, version`,
  );
  for (const { kind, version } of unused.toArray()) deleteBlob(sql, `${kind}/${version}`);
}
