import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { MANIFEST_FILE } from "../package-files.ts";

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
