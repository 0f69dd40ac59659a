import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { ExportQuery } from "../../../schemas/logs.ts";
import { isEntry, readLines } from "../../audit/entries.ts";
import { Halt } from "../../audit/faults.ts";
import type { Bytes, Progress } from "../../audit/index.ts";
import { KeptReader, readKept } from "../../audit/kept.ts";
import { type Note, readKeys } from "../../audit/notes.ts";
import { Verifier } from "../../audit/verifier.ts";
import { Failure, readArgs, WrongUse } from "../command.ts";
import { readOptions } from "../options.ts";
import { print, printJson, showProgress } from "../terminal.ts";
import { progressLine, reportLines } from "./report.ts";

export const VERIFY_OPTIONS = {
  key: { type: "string", multiple: true },
  since: { type: "string", multiple: true },
  log: { type: "string" },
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
  const report = await new Verifier({ keys, log, onProgress }, nativeDigest)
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
    throw error instanceof Halt
      ? new Failure(error.fault.code, `${isLiteral ? "--since" : given}: ${error.message}`)
      : error;
  }
}

/** An export that is named by mistake may be of any length. */
async function readWithoutEntries(path: string): Promise<string> {
  const lines: string[] = [];
  for await (const { text } of readLines(open(path))) if (!isEntry(text)) lines.push(text);
  return lines.join("\n");
}

function open(path: string): Bytes {
  if (!existsSync(path)) throw new WrongUse(`There is no file ${path}.`);
  if (statSync(path).isDirectory()) throw new WrongUse(`${path} is a folder. Name a file in it.`);
  return createReadStream(path);
}
