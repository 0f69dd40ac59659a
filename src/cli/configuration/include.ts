/** Finds and reads the files of a configuration. One that cannot be read is a fault: it may hold a deny rule. */
import { readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, parse } from "node:path";
import { ConfigurationPart } from "../../../schemas/configuration.ts";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { LIMITS, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { matchesName } from "../../core/authority/scope.ts";
import { readFormat } from "../../core/format.ts";
import { toFinding } from "../../core/release/configuration.ts";
import { Failure, failedWith } from "../command.ts";
import { DOCUMENT_FILE, type LocatedFinding, readDocument, TEST_FILE } from "./document.ts";

/** One file of a configuration. */
export interface Part {
  readonly file: string;
  readonly value: Json;
  /** Adds the place where the value at a finding's path is written. */
  readonly locate: <F extends Finding>(finding: F) => F & LocatedFinding;
}

/** Whether a file is a configuration as it stands, with nothing for the command line to resolve. */
export function isPlain(value: Json): boolean {
  return !isJsonObject(value) || (value.include === undefined && value.environments === undefined);
}

/**
 * The file at `path`, and then what it includes, depth first. A pattern's files come in the order of their paths. A file
 * that is reached twice is read once. If there are no faults, each part but a plain one fits `ConfigurationPart`.
 *
 * @throws Failure if the first file cannot be read as text.
 */
export function readParts(path: string): { parts: readonly [Part, ...Part[]]; faults: LocatedFinding[] } {
  const root = readDocument(path);
  const parts: [Part, ...Part[]] = [{ file: path, ...root }];
  const faults: LocatedFinding[] = [...root.faults];
  if (faults.length > 0 || isPlain(root.value)) return { parts, faults };

  const seen = new Set<string>();
  const spend = budget();

  /** `chain` holds the files that lead to this one, and this one last, by their real paths. */
  function follow(part: Part, chain: ReadonlyMap<string, string>): void {
    const read = readFormat(ConfigurationPart, part.value, "all");
    if (!read.ok) return void faults.push(...read.errors.slice(0, LIMITS.findings).map(toFinding).map(part.locate));

    for (const [index, entry] of read.value.include?.entries() ?? []) {
      try {
        for (const file of filesOf(entry, part.file, spend)) include(file, chain);
      } catch (error) {
        const { code, message, details } = Failure.from(error);
        if (code === "internal_error") throw error;
        const isOwn = code === "limit" || code.startsWith("include_");
        faults.push(part.locate({ code: isOwn ? code : "unreadable", path: `/include/${index}`, message, ...details }));
        if (code === "limit") return;
      }
    }
  }

  function include(file: string, chain: ReadonlyMap<string, string>): void {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) throw new Failure("include_not_found", `There is no file ${file}.`);
    if (!stats.isFile()) {
      const what = stats.isDirectory() ? "a folder. End the entry in /*.yaml to include its files" : "not a plain file";
      throw new Failure("include_not_found", `${file} is ${what}.`);
    }
    const real = realpathSync(file);
    if (chain.has(real)) {
      const circle = [...chain.values()].slice([...chain.keys()].indexOf(real));
      throw new Failure("include_cycle", `This makes a cycle: ${[...circle, file].join(" -> ")}.`);
    }
    if (seen.has(real)) return;
    seen.add(real);
    if (chain.size >= LIMITS.include_depth) throw overLimit("The depth of included files", "include_depth");
    spend("The number of included files", "included_files", 1);
    spend("The size of the included files", "included_bytes", stats.size);

    const part = { file, ...readDocument(file) };
    parts.push(part);
    if (part.faults.length > 0) faults.push(...part.faults);
    else if (isJsonObject(part.value)) follow(part, new Map([...chain, [real, file]]));
    else
      faults.push(part.locate({ code: "invalid_value", path: "", message: part.value === null ? EMPTY : NO_OBJECT }));
  }

  follow(parts[0], new Map([[realpathSync(path), path]]));
  return { parts, faults };
}

const EMPTY = "This file is empty. If it is meant to add nothing yet, write {} in it.";
const NO_OBJECT =
  "An included file has the form of a configuration: tools under `tools`, and rules under `policy.rules`.";

type Spend = (what: string, name: LimitName, amount: number) => void;

function budget(): Spend {
  const spent = new Map<LimitName, number>();
  return (what, name, amount) => {
    const total = (spent.get(name) ?? 0) + amount;
    spent.set(name, total);
    if (total > LIMITS[name]) throw overLimit(what, name);
  };
}

function overLimit(what: string, name: LimitName): Failure {
  return new Failure("limit", `${what} ${pastLimit(name)}.`, { details: { limit: limit(name) } });
}

/** The files that an entry of `from` names. A pattern passes over test files, hidden ones, other kinds and `from` itself. */
function filesOf(entry: string, from: string, spend: Spend): string[] {
  if (!entry.includes("*")) return [isAbsolute(entry) ? entry : join(dirname(from), entry)];

  const { root } = parse(entry);
  const steps = entry.slice(root.length).split("/");
  const own = realpathSync(from);
  const found = [...new Set(matches(root || dirname(from), steps.at(-1) === "**" ? [...steps, "*"] : steps, spend))]
    .filter((file) => DOCUMENT_FILE.test(file) && !TEST_FILE.test(file))
    // A link that leads nowhere stays, to be reported.
    .filter((file) => !statSync(file, { throwIfNoEntry: false }) || realpathSync(file) !== own);
  if (found.length > 0) return found.sort();
  const hint = /[?[{\\]/.test(entry) ? " Only * and ** are special in a pattern, and / divides folders." : "";
  throw new Failure(
    "include_not_found",
    `No YAML or JSON file matches ${join(root || dirname(from), ...steps)}.${hint}`,
  );
}

/** Node 20 has no glob, and the libraries pass over a folder that they cannot read. */
function matches(path: string, steps: readonly string[], spend: Spend, above: readonly string[] = []): string[] {
  const [step, ...rest] = steps;
  if (step === undefined) return [path];
  if (!step.includes("*") && rest.length > 0) return matches(join(path, step), rest, spend, above);

  const names = namesIn(path).filter((name) => !name.startsWith(".") || step.startsWith("."));
  spend("The number of files that patterns look through", "include_entries", names.length);
  if (step !== "**") {
    return names
      .filter((name) => matchesName(step, name))
      .flatMap((name) => matches(join(path, name), rest, spend, above));
  }
  // A link may lead back to a folder above.
  const real = names.length > 0 ? realpathSync(path) : path;
  if (above.includes(real)) return [];
  const below = names.flatMap((name) => matches(join(path, name), steps, spend, [...above, real]));
  return [...matches(path, rest, spend), ...below];
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (failedWith(error, "ENOENT", "ENOTDIR")) return [];
    throw error;
  }
}
