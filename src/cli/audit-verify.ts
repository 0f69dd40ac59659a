/** `audit verify`: checks an export with no server, and words the findings for a person. */
import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { ExportQuery } from "../../schemas/logs.ts";
import { BOUNDS } from "../audit/bounds.ts";
import { readLines } from "../audit/entries.ts";
import { Halt } from "../audit/faults.ts";
import type {
  Bytes,
  DecisionsReport,
  DroppedReport,
  ExportReport,
  Fault,
  Progress,
  Signer,
  Unchecked,
  UncheckedCause,
  VerifiedLog,
} from "../audit/index.ts";
import { isAttachment, isEntry } from "../audit/lines.ts";
import { KeptReader, type Note, readKept, readKeys } from "../audit/notes.ts";
import { Verifier } from "../audit/verifier.ts";
import { counted } from "../core/counted.ts";
import { Failure, readArgs, WrongUse } from "./command.ts";
import { readOptions } from "./options.ts";
import { print, printJson, showProgress, word } from "./terminal.ts";

export const VERIFY_OPTIONS = {
  key: { type: "string", multiple: true },
  since: { type: "string", multiple: true },
  log: { type: "string" },
  decisions: { type: "boolean" },
} as const;

export async function verify(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, VERIFY_OPTIONS, 2);
  const [, path] = positionals;
  if (path === undefined) throw new WrongUse("Name the export to verify, or - for standard input.");
  if (!values.key)
    throw new WrongUse("Give the verifier key that you trust with --key. `countersign audit key` prints it.");
  const { log } = readOptions(ExportQuery, { log: ["--log", values.log] });
  const keys = await Promise.all(values.key.map(readKey));
  const since = await Promise.all((values.since ?? []).map(readSince));

  const onProgress = (progress: Progress) => showProgress(progressLine(progress));
  const report = await new Verifier({ keys, log, onProgress, decisions: values.decisions }, nativeDigest)
    .run(path === "-" ? process.stdin : open(path), since.flat())
    .finally(() => showProgress(""));

  if (values.json) printJson(report);
  else print(...reportLines(path === "-" ? "stdin" : path, report));
  // The report is the whole answer, so this is no `Failure`, which would print a second one.
  if (!report.ok) process.exitCode = 1;
}

/** Node hashes an event several times as fast as JavaScript can, which saves a fifth of a run. */
function nativeDigest(text: string): string {
  return createHash("sha256").update(text).digest("base64url");
}

async function readKey(given: string): Promise<string> {
  const isLiteral = given.includes("+") && !existsSync(given);
  try {
    const text = isLiteral ? given : await readWithoutEntries(given);
    readKeys(text);
    return text;
  } catch (error) {
    throw error instanceof Halt ? new WrongUse(`${isLiteral ? "--key" : given}: ${error.message}`) : error;
  }
}

async function readSince(given: string): Promise<Note[]> {
  const isLiteral = /^\{|\n/.test(given);
  try {
    if (isLiteral) return readKept(given);
    const reader = new KeptReader();
    for await (const line of readLines(open(given))) reader.take(line);
    return reader.end();
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    throw new Failure(error.fault.code, `${isLiteral ? "--since" : given}: ${error.message}`);
  }
}

/** An export that is named by mistake may be of any length. */
async function readWithoutEntries(path: string): Promise<string> {
  const lines: string[] = [];
  for await (const { text } of readLines(open(path))) if (!isEntry(text) && !isAttachment(text)) lines.push(text);
  return lines.join("\n");
}

function open(path: string): Bytes {
  if (!existsSync(path)) throw new WrongUse(`There is no file ${path}.`);
  if (statSync(path).isDirectory()) throw new WrongUse(`${path} is a folder. Name a file in it.`);
  return createReadStream(path);
}

function progressLine({ log, done, size }: Progress): string {
  return `Log ${log}: ${done.toLocaleString("en")} of ${counted(size, "event")} (${Math.floor((100 * done) / size)}%)`;
}

export function reportLines(file: string, report: ExportReport): string[] {
  const { ok, faults, logs, events, consumptions, signers, forks, restores, unchecked, decisions, dropped } = report;
  const forkLines = forks.items.map(
    ({ chain, time, log, index }) => `Fork: the chain ${word(chain)} forked at ${time} (log ${log}, entry ${index}).`,
  );
  if (!ok) {
    const found =
      faults.length < BOUNDS.faults ? counted(faults.length, "fault") : `stopped at ${faults.length} faults`;
    return [...faults.map((fault) => faultLine(file, fault)), ...forkLines, `Not verified: ${found}.`];
  }
  const withForks = forks.count > 0 ? `, with ${counted(forks.count, "fork")}: an object was restored` : "";
  const withRestores = restores ? `, after ${counted(restores.count, "restore")}` : "";
  const restoreLines = (restores?.items ?? []).map(
    ({ time, taken_at = "an earlier time" }) =>
      `Restore: at ${time} the service went back to ${taken_at}. What ran in between is not in this log, and may have run again.`,
  );
  return [
    ...logs.map(logLine),
    `${counted(consumptions, "authorization")} consumed, none twice${restores ? " in what the log still has" : ""}.`,
    ...signers.map(signerLine),
    ...(decisions ? decisionLines(decisions) : []),
    ...uncheckedLines(unchecked, dropped),
    ...forkLines,
    ...restoreLines,
    `Verified ${counted(events, "event")} of the tenant ${logs[0]?.tenant}${withRestores}${withForks}.`,
  ];
}

function faultLine(file: string, { code, message, log, index, line }: Fault): string {
  const within = log === undefined ? "" : `log ${log}${index === undefined ? "" : `, entry ${index}`}: `;
  return `${file}${line === undefined ? "" : `:${line}`}: ${within}${code}: ${message}`;
}

function logLine({ log, size, root, sealed, since }: VerifiedLog): string {
  const growth =
    since === size
      ? "It is unchanged since the earlier checkpoint."
      : `It has only grown since it had ${since?.toLocaleString("en")}.`;
  const facts = `Log ${log}${sealed ? " (sealed)" : ""}: ${counted(size, "event")}, signed root ${root}.`;
  return since === undefined ? facts : `${facts} ${growth}`;
}

function signerLine({ approver, public_key, signatures, registered }: Signer): string {
  const registration = registered ? "registered for them" : "which NO event in this export registers for them";
  return `${word(approver)} signed ${counted(signatures, "answer")} with the key ${public_key}, ${registration}.`;
}

const CAUSES: Record<UncheckedCause, string> = {
  not_recorded: "of calls that the policy did not record",
  expired: "whose record has expired",
  absent: "whose record is NOT in this export, and has not expired",
  secret: "with a masked secret",
  size: "of calls too large to record",
  release: "whose release, or its publication, is not in this export. `audit export --records` includes releases",
  approval: "whose approval is in an earlier part, was before a restore, or was dropped",
  unknown: "that need a later verifier",
};

function decisionLines({ checked, causes }: DecisionsReport): string[] {
  const unchecked = Object.entries(CAUSES).flatMap(([cause, words]) => {
    const count = causes[cause as UncheckedCause];
    return count ? `Not checked: ${counted(count, "decision")} ${words}.` : [];
  });
  return [`${counted(checked, "decision")} derived again, none differently.`, ...unchecked];
}

function uncheckedLines(
  { other_logs, chains, consumptions, challenges, since, unknown }: Unchecked,
  dropped?: DroppedReport,
): string[] {
  const orOther = `${dropped ? ", or in a dropped event" : ""}${unknown ? ", or in an unknown event" : ""}`;
  return [
    dropped?.retention && `what ${counted(dropped.retention, "event")} said, which retention has dropped`,
    dropped?.erasure && `what ${counted(dropped.erasure, "event")} said, which erasures have dropped`,
    other_logs && "the tenant's other logs, and the keys that they register",
    chains > 0 && `the start of ${counted(chains, "chain")}, which is in an earlier part`,
    consumptions > 0 &&
      `${counted(consumptions, "consumption")} of what may have been issued or spent in an earlier part, or in events that a restored log lost${orOther}`,
    challenges > 0 &&
      `the opening of ${counted(challenges, "signed challenge")}, in an earlier part or before a restore${orOther}`,
    since.length > 0 && `no earlier checkpoint of ${since.join(", ")}`,
    unknown &&
      `what this version does not know in ${counted(unknown.events, "event")}, beyond hash and chain: ${unknown.names.map(word).join(", ")}`,
    unknown?.signatures &&
      `${counted(unknown.signatures, "signature")} in such events, which this version cannot confirm`,
  ].flatMap((what) => (what ? `Not checked: ${what}.` : []));
}
