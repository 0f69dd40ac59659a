/** Reads a configuration from its files, checks it, and says where each fault is written. */
import type { Configuration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject, type Json, toPointer } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { Failure, WrongUse } from "../command.ts";
import { printError } from "../terminal.ts";
import { findingLine, type LocatedFinding, placeText } from "./document.ts";
import { checkEnvironments, environmentsOf, inEnvironment } from "./environments.ts";
import { type Part, readParts } from "./include.ts";
import { type Joined, joinParts } from "./join.ts";

/** A configuration that passed every check, for one environment if it has any. */
export interface ConfigurationFile {
  readonly path: string;
  /** The document to publish: as written, with its files joined and its environment's constants. */
  readonly configuration: Configuration;
  /** The document as the service will store it, to compare. */
  readonly draft: ReleaseDraft;
  readonly warnings: LocatedFinding[];
  /** Adds the file, line and column of the value at a finding's path in `configuration`, such as `/invariants/0`. */
  readonly locate: Joined["locate"];
  /** The file at `path`, and then those that it includes. */
  readonly parts: Joined["parts"];
  /** Those files as one, before an environment is chosen. */
  readonly joined: Json;
  readonly environment?: string | undefined;
  readonly environments: readonly string[];
}

/**
 * Reads and checks a configuration in YAML or JSON. `environment` is what `--env` says. It must be given exactly when
 * the configuration has environments, even if only one, so that none is ever chosen by default.
 *
 * @throws Failure with every fault as `file:line:column: message`.
 */
export function readConfiguration(path: string, environment?: string): ConfigurationFile {
  return choose(readJoined(path), environment);
}

/** `readConfiguration`, for a command that shows the file's warnings. */
export function readAndWarn(path: string, environment?: string): ConfigurationFile {
  const file = readConfiguration(path, environment);
  printWarnings(file.warnings);
  return file;
}

/** The configuration in each of its environments, or just once if it has none. */
export function readEnvironments(path: string): readonly [ConfigurationFile, ...ConfigurationFile[]] {
  const joined = readJoined(path);
  const [first, ...others] = environmentsOf(joined.value);
  return [choose(joined, first), ...others.map((name) => choose(joined, name))];
}

/** A configuration and an older one to compare it with. One of them may be from before it had environments. */
export function readCompared(path: string, against: string | undefined, environment: string | undefined) {
  if (against === undefined) return [readConfiguration(path, environment), undefined] as const;
  const both = [readJoined(path), readJoined(against)] as const;
  const hasSome = ({ value }: Joined) => environmentsOf(value).length > 0;
  const read = (joined: Joined) => choose(joined, hasSome(joined) || !both.some(hasSome) ? environment : undefined);
  return [read(both[0]), read(both[1])] as const;
}

export function printWarnings(warnings: readonly LocatedFinding[]): void {
  printError(...warnings.map((warning) => findingLine(warning, "warning")));
}

/** The warnings of all these environments, each once. */
export function warningsOf(files: readonly ConfigurationFile[]): LocatedFinding[] {
  const all = files.flatMap(({ warnings }) => warnings);
  return files.length > 1 ? [...new Map(all.map((each) => [findingLine(each, "warning"), each])).values()] : all;
}

/** Such as "countersign.yaml for production". */
export function titleOf({ path, environment }: Pick<ConfigurationFile, "path" | "environment">): string {
  return environment === undefined ? path : `${path} for ${environment}`;
}

function readJoined(path: string): Joined {
  const { parts, faults } = readParts(path);
  if (faults.length > 0) throw invalid(path, faults, parts);
  if (parts[0].value === null) {
    throw new Failure("invalid_configuration", `${path} is empty. \`countersign init\` writes a starter.`);
  }
  const joined = joinParts(parts);
  const errors = joined.faults.length > 0 ? joined.faults : checkEnvironments(joined.value).map(joined.locate);
  if (errors.length > 0) throw invalid(path, errors, parts);
  return joined;
}

function choose(joined: Joined, environment: string | undefined): ConfigurationFile {
  const { parts, locate } = joined;
  const path = parts[0].file;
  const environments = environmentsOf(joined.value);
  const choices = environments.length > 0 ? `It has ${environments.join(", ")}.` : "It has none, so leave out --env.";
  if (environment === undefined && environments.length > 0) {
    throw new WrongUse(`Choose an environment of ${path} with --env. ${choices}`);
  }
  if (environment !== undefined && !environments.includes(environment)) {
    throw new WrongUse(
      `${path} has no environment "${environment}". ${choices}${didYouMean(environment, environments)}`,
    );
  }

  const value = inEnvironment(joined.value, environment);
  const checked = checkConfiguration(value);
  if (!checked.ok) {
    const errors = checked.errors.map((error) => locate(withAdvice(error, joined)));
    throw invalid(titleOf({ path, environment }), errors, parts);
  }
  const warnings = inOrder(checked.warnings.map(locate), parts);
  const [configuration, { draft }] = [value as Configuration, checked];
  return { path, configuration, draft, warnings, locate, parts, joined: joined.value, environment, environments };
}

/** Adds what only a reader of files can say: where a name's first use is, and that a part is no whole. */
function withAdvice(error: Finding, { value, locate }: Joined): Finding {
  const advised = (advice: string) => ({ ...error, message: `${error.message} ${advice}` });
  if (/^\/(tools|policy|policy\/rules)$/.test(error.path) && error.message.endsWith("is required.")) {
    return advised("If another file includes this one, name that file.");
  }
  if (!/^duplicate_(tool|rule|counter|invariant)$/.test(error.code)) return error;

  const keys = fromPointer(error.path);
  const [index, field = ""] = keys.splice(-2);
  const items = keys.reduce<Json | undefined>((node, key) => (isJsonObject(node) ? node[key] : undefined), value);
  const names = Array.isArray(items) ? items.map((item) => isJsonObject(item) && item[field]) : [];
  const first = toPointer([...keys, names.indexOf(names[Number(index)]), field]);
  return advised(`It is at ${placeText(locate({ ...error, path: first }))}.`);
}

function invalid(title: string, findings: readonly LocatedFinding[], parts: readonly Part[]): Failure {
  const errors = inOrder(findings, parts).slice(0, LIMITS.findings);
  const count = errors.length === 1 ? "an error" : `${errors.length} errors`;
  const lines = errors.map((error) => findingLine(error, "error"));
  return new Failure("invalid_configuration", `${title} has ${count}.`, { lines, details: { errors } });
}

function inOrder(findings: readonly LocatedFinding[], parts: readonly Part[]): LocatedFinding[] {
  const ranks = new Map(parts.map(({ file }, index) => [file, index]));
  const rank = ({ file }: LocatedFinding) => ranks.get(file) ?? 0;
  return findings.toSorted((a, b) => rank(a) - rank(b) || a.line - b.line || a.column - b.column);
}
