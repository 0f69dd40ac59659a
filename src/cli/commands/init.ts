import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Failure, failedWith, readArgs, WrongUse } from "../command.ts";
import { isJsonFile } from "../configuration/document.ts";
import { CLAUDE_CODE_FILE, MANIFEST_FILE, STARTER_FILE } from "../package-files.ts";
import { print, printJson, shellWord } from "../terminal.ts";

export const help = `Usage: countersign init [FILE] [--template NAME] [--json]

Writes a starter configuration to FILE, or to countersign.yaml. It never overwrites a file.

  --template claude-code   Start from Claude Code's built-in tools, for \`countersign hook\``;

const TEMPLATES = new Map([
  ["starter", STARTER_FILE],
  ["claude-code", CLAUDE_CODE_FILE],
]);

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, { template: { type: "string" } }, 1);
  const [file = "countersign.yaml"] = positionals;
  if (isJsonFile(file)) throw new WrongUse("The starter is YAML. Give it a name that ends in .yaml.");
  const template = TEMPLATES.get(values.template ?? "starter");
  if (!template) throw new WrongUse(`--template must be ${[...TEMPLATES.keys()].join(" or ")}.`);

  writeTemplate(file, template);
  if (values.json) return printJson({ file: resolve(file) });
  const word = shellWord(file);
  print(`Wrote ${file}. Check it and serve it with:`, "");
  print(`  countersign check ${word}`, `  countersign serve --config ${word}`);
}

export function writeTemplate(file: string, template: string): void {
  const starter = `${schemaComment(file)}\n${readFileSync(template, "utf8")}`;
  try {
    writeFileSync(file, starter, { flag: "wx" });
  } catch (error) {
    if (failedWith(error, "ENOENT")) throw new WrongUse(`There is no folder ${dirname(file)}.`);
    if (!failedWith(error, "EEXIST")) throw error;
    throw new Failure("file_exists", `${file} already exists, and was left as it is. Name another file.`);
  }
}

const SCHEMA = "dist/configuration.schema.json";

/** The first line of a YAML configuration, which leads an editor to its JSON Schema. */
export function schemaComment(file: string): string {
  const installed = installedAbove(dirname(resolve(file)), "./");
  return `# yaml-language-server: $schema=${installed ?? new URL(SCHEMA, pathToFileURL(MANIFEST_FILE))}`;
}

/** A relative path into the project's own packages also works in a colleague's checkout. */
function installedAbove(folder: string, way: string): string | undefined {
  const schema = `node_modules/countersign/${SCHEMA}`;
  if (existsSync(join(folder, schema))) return way + schema;
  return dirname(folder) === folder ? undefined : installedAbove(dirname(folder), way === "./" ? "../" : `${way}../`);
}
