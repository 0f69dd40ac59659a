/** This repository's own files, for the tests that run in Node. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("..", import.meta.url));

export function shipped(path: string): string {
  return readFileSync(join(REPOSITORY, path), "utf8");
}

/** The code blocks of one language on a page. */
export function blocksOf(page: string, language: string): string[] {
  const block = new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms");
  return Array.from(shipped(page).matchAll(block), ([, text = ""]) => text);
}
