/** All output goes through here, so that no text from a user, a model or a server can drive the terminal. */

import { visible } from "../core/visible.ts";
import { writeJson } from "../lang/json/write.ts";

/** Prints each argument as one line. A line break inside one is spelled out, and cannot forge another line. */
export function print(...lines: string[]): void {
  process.stdout.write(toText(lines));
}

export function printError(...lines: string[]): void {
  process.stderr.write(toText(lines));
}

export function printJson(value: unknown): void {
  print(writeJson(value));
}

/** Prints a command's result: the value with `--json`, or else the lines. */
export function printResult({ json }: { json?: boolean }, value: unknown, lines: readonly string[]): void {
  if (json) printJson(value);
  else print(...lines);
}

/** Shows how far a long job has come, in place of what it last showed, if a person is watching. `""` clears it. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r${visible(text)}\x1b[K`);
}

function toText(lines: readonly string[]): string {
  return lines.map((line) => `${visible(line)}\n`).join("");
}

/** Lines up rows in columns. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(visible));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** Quotes all but plain names, so that a user's text cannot pass for the words around it. */
export function word(text: string): string {
  return /^[\w.@:/-]+$/.test(text) ? text : writeJson(text);
}

/** Writes text as one word of a POSIX shell, for commands that are printed to be pasted. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
