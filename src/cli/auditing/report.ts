/** A verification's findings, for a person. */
import { BOUNDS } from "../../audit/bounds.ts";
import type { ExportReport, Fault, Progress, Signer, Unchecked, VerifiedLog } from "../../audit/index.ts";
import { counted } from "../../core/counted.ts";
import { word } from "../terminal.ts";

export function progressLine({ log, done, size }: Progress): string {
  return `Log ${log}: ${done.toLocaleString("en")} of ${counted(size, "event")} (${Math.floor((100 * done) / size)}%)`;
}

export function reportLines(file: string, report: ExportReport): string[] {
  const { ok, faults, logs, events, consumptions, signers, forks, unchecked } = report;
  const forkLines = forks.items.map(
    ({ chain, time, log, index }) => `Fork: the chain ${word(chain)} forked at ${time} (log ${log}, entry ${index}).`,
  );
  if (!ok) {
    const found =
      faults.length < BOUNDS.faults ? counted(faults.length, "fault") : `stopped at ${faults.length} faults`;
    return [...faults.map((fault) => faultLine(file, fault)), ...forkLines, `Not verified: ${found}.`];
  }
  const withForks = forks.count > 0 ? `, with ${counted(forks.count, "fork")}: an object was restored` : "";
  return [
    ...logs.map(logLine),
    `${counted(consumptions, "authorization")} consumed, none twice.`,
    ...signers.map(signerLine),
    ...uncheckedLines(unchecked),
    ...forkLines,
    `Verified ${counted(events, "event")} of the tenant ${logs[0]?.tenant}${withForks}.`,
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

function uncheckedLines({ other_logs, chains, consumptions, challenges, since, unknown }: Unchecked): string[] {
  const orUnknown = unknown ? ", or in an unknown event" : "";
  return [
    other_logs && "the tenant's other logs, and the keys that they register",
    chains > 0 && `the start of ${counted(chains, "chain")}, which is in an earlier part`,
    consumptions > 0 &&
      `${counted(consumptions, "consumption")} of what may have been issued or spent in an earlier part, or in events that a restored log lost${orUnknown}`,
    challenges > 0 &&
      `the opening of ${counted(challenges, "signed challenge")}, in an earlier part or before a restore${orUnknown}`,
    since.length > 0 && `no earlier checkpoint of ${since.join(", ")}`,
    unknown &&
      `what this version does not know in ${counted(unknown.events, "event")}, beyond hash and chain: ${unknown.names.map(word).join(", ")}`,
    unknown?.signatures &&
      `${counted(unknown.signatures, "signature")} in such events, which this version cannot confirm`,
  ].flatMap((what) => (what ? `Not checked: ${what}.` : []));
}
