import { orNothing } from "./or-nothing.ts";

const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** The text without its byte order mark, or nothing if the bytes are not UTF-8. */
export function readUtf8(bytes: Uint8Array): string | undefined {
  return orNothing(() => strict.decode(bytes));
}
