import type { Json } from "../../../schemas/json.ts";
import { LIMITS, type Limit, limit, pastLimit } from "../../../schemas/limits.ts";
import { writeJson } from "../json/write.ts";
import { arrayChecks, combinatorChecks, objectChecks, tagChecks } from "./applicators.ts";
import { findUnknownKey, unevaluatedChecks } from "./leftovers.ts";
import { inPlace, inside, isPresent, OutOfSteps, predicate, Run, type SchemaIssue, type SchemaNode } from "./node.ts";
import { SchemaDocument, tooLarge } from "./read.ts";
import { findLoop } from "./references.ts";
import { numberChecks, stringChecks, valueChecks } from "./values.ts";

export interface SchemaOptions {
  /** Gives plain JSON Schema, where an object may have keys that its schema does not name. */
  open?: boolean | undefined;
  /** Lets a `pattern` that cannot be run match every string, with a warning, where it would refuse the schema. */
  skipUnsupportedPatterns?: boolean | undefined;
}

export type CompiledSchema =
  { ok: true; validate: SchemaValidator; warnings: SchemaIssue[] } | { ok: false; errors: SchemaIssue[] };

/** Returns the first thing wrong with a value, or nothing if it fits. The value is never changed. */
export type SchemaValidator = (value: Json) => SchemaValidationError | undefined;

/** What a value must be like to pass. It holds nothing from the value, so it is safe to log and to show to a model. */
export interface SchemaValidationError {
  /** A JSON Pointer into the value, with `*` for a key that the schema does not name. */
  path: string;
  keyword: string;
  /** Words to follow the name of the part at fault, such as "must be an integer." */
  message: string;
  /** Set when the value was refused because checking it takes too much work. */
  limit?: Limit;
}

/**
 * Compiles a JSON Schema, of any draft from 4 to 2020-12, into a validator. A schema that cannot be enforced in full, or that
 * passes a limit, is refused with every reason.
 *
 * @example
 * const schema = compileSchema({ properties: { count: { type: "integer", maximum: 10 } } });
 * if (schema.ok) schema.validate({ count: 11 }); // { path: "/count", keyword: "maximum", message: "must be at most 10." }
 */
export function compileSchema(schema: Json, options: SchemaOptions = {}): CompiledSchema {
  const notJson = findNonJson(schema);
  if (notJson) return { ok: false, errors: [notJson] };

  const document = new SchemaDocument(schema);
  const compiled = compileDocument(document, options);
  const errors = compiled.ok ? limitsPassed(document) : [];
  return errors.length > 0 ? { ok: false, errors } : compiled;
}

/** Compiles a schema that `compileSchema` once accepted, whatever it would refuse today. */
export function loadSchema(schema: Json, options: SchemaOptions = {}): CompiledSchema {
  return compileDocument(new SchemaDocument(schema), options);
}

/** The reader holds a schema to the limits of the stored format. Those on a new schema may be lower. */
function limitsPassed({ size, patterns }: SchemaDocument): SchemaIssue[] {
  const long = [...patterns].filter(([source]) => source.length > LIMITS.pattern_length);
  const refusal = { message: `The pattern ${pastLimit("pattern_length")}.`, limit: limit("pattern_length") };
  const errors = long.map(([, { site }]) => ({ path: site.path, keyword: site.keyword, ...refusal }));
  return size > LIMITS.schema_nodes ? [...errors, tooLarge()] : errors;
}

function compileDocument(document: SchemaDocument, options: SchemaOptions): CompiledSchema {
  const { root, nodes, unsupportedPatterns } = document;
  const errors = [...document.errors, findLoop(nodes)].filter(isPresent);
  const warnings = [...document.warnings];

  const deciding = unsupportedPatterns.size > 0 ? decidingNodes(nodes) : undefined;
  for (const [node, issue] of unsupportedPatterns) {
    if (!options.skipUnsupportedPatterns) errors.push(issue);
    else if (deciding?.has(node)) errors.push(adding(issue, 'It cannot be skipped under "not" or "if".'));
    else warnings.push(adding(issue, "It is not enforced."));
  }
  if (errors.length > 0) return { ok: false, errors };

  for (const node of nodes) attachChecks(node);
  const closed = !options.open && nodes.some((node) => node.properties);
  return { ok: true, validate: (value) => validate(root, value, closed), warnings };
}

/** The error as a sentence that names the part at fault, since a message is often all that a model is shown. */
export function describeError({ path, message }: SchemaValidationError, noun: "argument" | "fact"): string {
  return `The ${path ? `${noun} ${path}` : `${noun}s object`} ${message}`;
}

function validate(root: SchemaNode, value: Json, closed: boolean): SchemaValidationError | undefined {
  try {
    const run = new Run();
    const failed = run.check(root, value) ?? (closed ? findUnknownKey([root], value, run) : undefined);
    return failed && { path: failed.path, keyword: failed.keyword, message: predicate(failed) };
  } catch (error) {
    if (!(error instanceof OutOfSteps)) throw error;
    const message = "is too large or too deeply nested to check against this schema.";
    return { path: "", keyword: "schema_steps", message, limit: limit("schema_steps") };
  }
}

function attachChecks(node: SchemaNode): void {
  const general = [...valueChecks(node)];
  node.screens = [...general, ...tagChecks(node)];
  node.checks = [
    ...general,
    ...numberChecks(node),
    ...stringChecks(node),
    ...arrayChecks(node),
    ...objectChecks(node),
    ...combinatorChecks(node),
    ...unevaluatedChecks(node),
  ];
}

/** A schema from YAML or from code can hold what JSON cannot, such as infinity or a cycle. */
function findNonJson(schema: Json): SchemaIssue | undefined {
  try {
    writeJson(schema);
    return undefined;
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    return { path: "", keyword: "", message: error.message };
  }
}

/** The nodes that `not` or `if` consult. A pattern skipped there would change how the rest of the value is judged. */
function decidingNodes(nodes: readonly SchemaNode[]): Set<SchemaNode> {
  const reached = new Set(nodes.flatMap((node) => [node.not, node.if]).filter(isPresent));
  for (const node of reached) for (const next of [...inPlace(node), ...inside(node)]) reached.add(next);
  return reached;
}

function adding(issue: SchemaIssue, remark: string): SchemaIssue {
  return { ...issue, message: `${issue.message} ${remark}` };
}
