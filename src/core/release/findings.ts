import { toPointer } from "../../../schemas/json.ts";
import { type Limit, type LimitName, limit, pastLimit } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import type { Scope } from "../../../schemas/scope.ts";
import { didYouMean } from "../../lang/nearest.ts";
import { matchesName, patternFaults } from "../authority/scope.ts";

/** Collects what checks find at one path of a configuration. Those below it share its lists. */
export class Reporter {
  readonly path: string;
  readonly errors: Finding[];
  readonly warnings: Finding[];

  constructor(path = "", errors: Finding[] = [], warnings: Finding[] = []) {
    this.path = path;
    this.errors = errors;
    this.warnings = warnings;
  }

  at(...keys: (string | number)[]): Reporter {
    return this.below(toPointer(keys));
  }

  below(pointer: string): Reporter {
    return new Reporter(this.path + pointer, this.errors, this.warnings);
  }

  error(code: string, message: string, passed?: Limit): void {
    this.errors.push({ code, path: this.path, message, ...(passed && { limit: passed }) });
  }

  /** Reports a field here whose value makes no sense. */
  invalid(field: string, message: string): void {
    this.at(field).error("invalid_value", message);
  }

  /** Reports that the name here is none of the known names of a `kind`. */
  unknown(kind: "tool" | "counter", name: string, known: readonly string[]): void {
    this.error(`unknown_${kind}`, `No ${kind} is called "${name}".${didYouMean(name, known)}`);
  }

  warn(code: string, message: string): void {
    this.warnings.push({ code, path: this.path, message });
  }

  /** Reports the malformed patterns among the resources of the scope here. */
  expectPatterns({ resources }: Pick<Scope, "resources">): void {
    for (const { path, message } of patternFaults(resources))
      this.at("resources").below(path).error("invalid_pattern", `A pattern ${message}`);
  }

  overLimit(what: string, name: LimitName): void {
    this.error("limit", `${what} ${pastLimit(name)}.`, limit(name));
  }

  /** Reports each name or pattern in the list here that fits none of the known names of a `kind`. */
  expectKnown(kind: "tool" | "capability", patterns: "*" | readonly string[], known: ReadonlySet<string>): void {
    if (patterns === "*") return;
    patterns.forEach((pattern, index) => {
      if (known.has(pattern) || pattern === "*") return;
      if (pattern.includes("*") && [...known].some((name) => matchesName(pattern, name))) return;
      const otherwise = kind === "capability" ? " List the tenant's own under `capabilities`." : "";
      const hint = didYouMean(pattern, known) || otherwise;
      this.at(index).error(`unknown_${kind}`, `No ${kind} matches "${pattern}".${hint}`);
    });
  }

  /** Reports each item of the list here whose `key` an earlier item has. */
  expectUnique<Key extends string>(kind: string, items: readonly Record<Key, string>[], key: Key): void {
    const seen = new Set<string>();
    items.forEach((item, index) => {
      if (seen.has(item[key]))
        this.at(index, key).error(`duplicate_${kind}`, `Another ${kind} is called "${item[key]}".`);
      seen.add(item[key]);
    });
  }
}
