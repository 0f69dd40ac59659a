/** Writes proposals into the text of a configuration, and their tests into that of a test file. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { isCollection, isMap, isSeq, type Node } from "yaml";
import { isJsonObject } from "../../../schemas/json.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import type { PolicyTest } from "../../../schemas/policy-tests.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { Failure, WrongUse } from "../command.ts";
import { findingLine, isJsonFile, readDocument } from "../configuration/document.ts";
import type { ConfigurationFile } from "../configuration/file.ts";
import { toNode } from "../importing/document.ts";
import { mergeRules, rewritten } from "../importing/merge.ts";
import { type EditedFile, editedParts, editedWhole } from "../importing/parts.ts";

/**
 * What to write so that `out` is the configuration with these rules in place of its own, and its comments kept. In place,
 * each rule changes in the file that holds it. Any other `out` is one file, since the included ones must stay as they are.
 */
export function withRules(existing: ConfigurationFile, rules: readonly PolicyRule[], out: string): EditedFile[] {
  const merged = mergeRules(existing.configuration, rules);
  const real = existsSync(out) && realpathSync(out);
  const at = existing.parts.findIndex(({ file }) => realpathSync(file) === real);
  if (at > 0) throw new WrongUse(`${existing.path} includes ${out}. Give --out ${existing.path}, or a new file.`);
  if (at < 0) return [{ path: out, text: editedWhole(existing, merged) }];
  const edited = editedParts(existing, merged);
  return edited.length > 0 ? edited : [{ path: out, text: readFileSync(out, "utf8") }];
}

/** The text of a test file, which need not exist yet, with those of the tests that it lacks. */
export function withTests(file: string, tests: readonly PolicyTest[]): string {
  const isNew = !existsSync(file);
  const { value, faults } = isNew ? { value: { tests: [] }, faults: [] } : readDocument(file);
  if (faults.length > 0 || !isJsonObject(value) || !Array.isArray(value.tests)) {
    const lines = faults.map((fault) => findingLine(fault, "error"));
    throw new Failure("invalid_tests", `${file} is not a test file with a list under \`tests:\`.`, { lines });
  }
  const present = new Set(value.tests.map((test) => canonicalJson(test)));
  const added = tests.filter((test) => !present.has(canonicalJson(test)) && present.add(canonicalJson(test)));
  const written = isNew ? (isJsonFile(file) ? "{}" : "tests: []\n") : readFileSync(file, "utf8");
  return rewritten(file, written, { ...value, tests: [...value.tests, ...added] }, (document) => {
    const list = document.get("tests");
    if (!isSeq(list)) return;
    list.flow = false;
    list.items.push(...added.map(testNode));
  });
}

/** With its scenario and each step on a line, as the examples' tests have them. */
export function testNode(test: PolicyTest): Node {
  const node = toNode(test);
  const [scenario, steps] = isMap(node) ? [node.get("scenario"), node.get("steps")] : [];
  for (const part of [scenario, ...(isSeq(steps) ? steps.items : [])]) if (isCollection(part)) part.flow = true;
  return node;
}
