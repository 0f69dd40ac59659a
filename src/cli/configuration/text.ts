/** How a file that a person saved becomes text, and that text YAML. Checking and editing must read it alike. */
import { readFileSync } from "node:fs";
import { Failure, failedWith, WrongUse } from "../command.ts";

/** What to tell the user about one kind of file. */
interface FileKind {
  /** The code of the failure if it is not UTF-8. */
  readonly code: string;
  readonly ifAbsent: string;
  readonly ifFolder: string;
}

/** @throws Failure if the file cannot be read as UTF-8. A byte order mark is dropped. */
export function readText(file: string, { code, ifAbsent, ifFolder }: FileKind): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (failedWith(error, "ENOENT")) throw new WrongUse(`There is no file ${file}. ${ifAbsent}`);
    if (failedWith(error, "EISDIR")) throw new WrongUse(`${file} is a folder. ${ifFolder}`);
    if (!failedWith(error, "ERR_ENCODING_INVALID_ENCODED_DATA")) throw error;
    throw new Failure(code, `${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Editors show a lone CR as a line break. The YAML parser does not, so it would hide a rule inside a comment. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

export function isJsonFile(file: string): boolean {
  return /\.jsonc?$/i.test(file);
}

export const YAML_DIALECT = { merge: true, intAsBigInt: true, stringKeys: true } as const;
