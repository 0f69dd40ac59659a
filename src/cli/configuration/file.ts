import type { Configuration } from "../../../schemas/configuration.ts";
import { checkConfiguration } from "../../core/release/configuration.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { Failure } from "../command.ts";
import { findingLine, type LocatedFinding, readDocument } from "./document.ts";

/** A configuration file that passed every check. */
export interface ConfigurationFile {
  /** The document as written, to publish. */
  readonly configuration: Configuration;
  /** The document as the service will store it, to compare. */
  readonly draft: ReleaseDraft;
  readonly warnings: LocatedFinding[];
}

/**
 * Reads and checks a configuration in YAML or JSON.
 *
 * @throws Failure with every fault as `file:line:column: message`.
 */
export function readConfiguration(file: string): ConfigurationFile {
  const { value, faults, locate } = readDocument(file);
  if (faults.length > 0) throw invalid(file, faults);
  if (value === null) {
    throw new Failure("invalid_configuration", `${file} is empty. \`countersign init\` writes a starter.`);
  }

  const checked = checkConfiguration(value);
  if (!checked.ok) throw invalid(file, checked.errors.map(locate));
  const warnings = checked.warnings.map(locate).sort(byPosition);
  return { configuration: value as unknown as Configuration, draft: checked.draft, warnings };
}

function invalid(file: string, findings: LocatedFinding[]): Failure {
  const errors = findings.toSorted(byPosition);
  const count = errors.length === 1 ? "an error" : `${errors.length} errors`;
  const lines = errors.map((error) => findingLine(error, "error"));
  return new Failure("invalid_configuration", `${file} has ${count}.`, { lines, details: { errors } });
}

function byPosition(a: LocatedFinding, b: LocatedFinding): number {
  return a.line - b.line || a.column - b.column;
}
