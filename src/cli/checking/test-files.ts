import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isJsonObject } from "../../../schemas/json.ts";
import { PolicyTests } from "../../../schemas/policy-tests.ts";
import { readFormat } from "../../core/format.ts";
import { toFinding } from "../../core/release/configuration.ts";
import type { ReleaseDraft } from "../../core/release/release.ts";
import { Failure } from "../command.ts";
import { findingLine, type LocatedFinding, readDocument } from "../configuration/document.ts";
import type { ConfigurationFile } from "../configuration/file.ts";
import { runTests, type TestFinding } from "./run.ts";

const DOCUMENT = /\.(ya?ml|jsonc?)$/i;
export const TEST_FILE = /\.test\.(ya?ml|jsonc?)$/i;

/** A test file, and how many tests it holds. */
interface TestedFile {
  readonly file: string;
  readonly tests: number;
}

type Fault = TestFinding & LocatedFinding;

/**
 * Runs the test files beside a configuration.
 *
 * @throws Failure with every test that fails, and every fault of a file that could not be run.
 */
export function runTestFiles(path: string, { draft, warnings }: ConfigurationFile): TestedFile[] {
  const results = testFilesBeside(path).map((file) => ({ file, ...runFile(file, draft) }));
  const errors = results.flatMap(({ faults }) => faults);
  if (errors.length === 0) return results.map(({ file, tests }) => ({ file, tests }));

  const lines = errors.flatMap((error) => [
    findingLine(error, "error"),
    ...(error.evidence ?? []).map((line) => `    ${line}`),
  ]);
  const total = results.reduce((sum, { tests }) => sum + tests, 0);
  const message = errors.every(({ code }) => code === "test_failed")
    ? `${errors.length} of ${total} tests failed.`
    : `Not all the tests of ${path} could be run.`;
  throw new Failure("tests_failed", message, { lines, details: { errors, warnings } });
}

/** One that is named after another document belongs to that: `staging.test.yaml`, `docker-compose.test.yml`. */
function testFilesBeside(path: string): string[] {
  const names = readdirSync(dirname(path)).filter((name) => DOCUMENT.test(name) && !name.startsWith("."));
  const others = new Set(names.map((name) => name.replace(DOCUMENT, "")));
  others.delete(basename(path).replace(DOCUMENT, ""));
  return names
    .filter((name) => TEST_FILE.test(name) && name !== basename(path) && !others.has(name.replace(TEST_FILE, "")))
    .sort()
    .map((name) => join(dirname(path), name));
}

function runFile(file: string, draft: ReleaseDraft): { tests: number; faults: Fault[] } {
  const unusable = (code: string, message: string) => ({
    tests: 0,
    faults: [{ file, line: 1, column: 1, code, path: "", message }],
  });
  try {
    const { value, locate, faults } = readDocument(file);
    if (faults.length > 0) return { tests: 0, faults };
    if (!isJsonObject(value)) return unusable("no_tests", "This file holds no tests. List them under `tests:`.");
    const read = readFormat(PolicyTests, value, "all");
    if (!read.ok) return { tests: 0, faults: read.errors.map(toFinding).map(locate) };
    return { tests: read.value.tests.length, faults: runTests(read.value, draft).map(locate) };
  } catch (error) {
    const { code, message } = Failure.from(error);
    if (code === "internal_error") throw error;
    return unusable("unreadable", message);
  }
}
