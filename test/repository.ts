/** This repository's own files, for the tests that run in Node. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("..", import.meta.url));

export function shipped(path: string): string {
  return readFileSync(join(REPOSITORY, path), "utf8");
}

/** The code blocks of one language on a page or under one of its second-level headings, less a list item's indentation. */
export function blocksOf(page: string, language: string, heading?: string): string[] {
  const whole = shipped(page);
  const part = heading ? (whole.split(/^## /m).find((section) => section.startsWith(`${heading}\n`)) ?? "") : whole;
  const block = new RegExp(`^( *)\`\`\`${language}\n(.*?)^\\1\`\`\``, "gms");
  return Array.from(part.matchAll(block), ([, indent, text = ""]) => text.replace(new RegExp(`^${indent}`, "gm"), ""));
}

/** The links and pictures of a Markdown file that lead to no file, or to no heading in it. */
export function brokenLinks(page: string): string[] {
  const prose = (file: string) => readFileSync(file, "utf8").replace(/```.*?```/gs, "");
  const anchors = (file: string) =>
    Array.from(prose(file).matchAll(/^#+ (.*)/gm), ([, heading = ""]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = prose(page)
    .replace(/`.*?`/gs, "")
    .matchAll(/(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)[)"]/g);
  return [...links]
    .filter(([, target, anchor]) => {
      const file = target ? join(page, "..", target) : page;
      return !existsSync(file) || (anchor && !anchors(file).includes(anchor));
    })
    .map(([link]) => link);
}
