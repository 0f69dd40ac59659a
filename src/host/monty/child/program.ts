import type { Frame } from "@pydantic/monty";
import type { Job } from "../messages.ts";
import { isTaken, KEYWORDS } from "../names.ts";

/** The two functions that a program leaves undefined, so that Monty hands their calls over. */
export const HOST = "__host__";
export const REPLAYED = "__replayed__";

const SHOWN_FRAMES = 12;

/** Keywords go over as a dict, since Monty would lose one named `__proto__`. */
const PRELUDE = `from pathlib import Path
def __method__(path, name):
  def bound(*args, **keywords): return ${HOST}(name, [path] + list(args), keywords)
  return bound
def __open__(*args, **keywords):
  raise NotImplementedError("open() is not available. Use Path(...).read_text() or write_text().")`;

/** Where a line of the program came from. */
interface Origin {
  readonly file: string;
  readonly line: number;
  readonly text: string;
}

/** A job as the one program that Monty runs. */
export class Program {
  readonly #lines: string[] = [];
  readonly #origins = new Map<number, Origin>();

  constructor({ earlier, code, functions }: Job) {
    this.#add(PRELUDE);
    for (const name of functions)
      this.#add(`def ${name}(*args, **keywords): return ${HOST}("${name}", args, keywords)`);
    // In Monty a function sees only the globals that are bound above it.
    for (const name of globalsIn([...earlier.map((snippet) => snippet.code), code])) this.#add(`if False: ${name} = 0`);

    for (const [index, snippet] of earlier.entries()) {
      if (snippet.raised) this.#add("try:");
      this.#addSnippet(`<earlier call ${index + 1}>`, snippet.code, snippet.raised ? " " : "");
      if (snippet.raised) this.#add("except BaseException: pass");
      this.#add(`${REPLAYED}()`);
    }
    this.#addSnippet("<code>", code, "");
  }

  get text(): string {
    return this.#lines.join("\n");
  }

  /** The frames that lie in the snippets, each with its line as it was written. */
  traceback(frames: readonly Frame[]): string {
    const shown = frames.flatMap(({ line, functionName }) => {
      const origin = this.#origins.get(line);
      return origin ? [describeFrame(origin, functionName)] : [];
    });
    const hidden = shown.length - SHOWN_FRAMES;
    if (hidden > 0) shown.splice(SHOWN_FRAMES / 2, hidden, `  [${hidden} more frames]\n`);
    return shown.length > 0 ? `Traceback (most recent call last):\n${shown.join("")}` : "";
  }

  #add(text: string): void {
    for (const line of text.split("\n")) this.#lines.push(line);
  }

  #addSnippet(file: string, code: string, indent: string): void {
    const lines = code.split(/\r\n?|\n/);
    for (const [index, text] of lines.entries()) {
      this.#origins.set(this.#lines.length + index + 1, { file, line: index + 1, text });
    }
    this.#add(rewrite(lines.join("\n"), indent));
  }
}

export function describeFrame({ file, line, text }: Origin, functionName?: string): string {
  return `  File "${file}", line ${line}${functionName ? `, in ${functionName}` : ""}\n    ${text.trim()}\n`;
}

/** The names that an unindented `def` or `=` binds. One too many, from within a string, does no harm. */
function globalsIn(snippets: readonly string[]): Set<string> {
  const bindings = snippets.join("\n").matchAll(/^(?:async +)?def +([a-z_]\w*) *\(|^([a-z_]\w*) *(?::[^=\n]+)?=/gim);
  return new Set(Array.from(bindings, ([, defined, assigned = ""]) => defined ?? assigned).filter((n) => !isTaken(n)));
}

const FILE_METHODS =
  `read_text write_text read_bytes write_bytes open exists is_file is_dir is_symlink stat iterdir glob
  rglob mkdir rmdir touch unlink rename resolve absolute`.split(/\s+/);

const SPACE = /(?:[ \t\f]|\\\n|#[^\n]*)+/y;
const NAME = /\p{ID_Continue}+/uy;
const STRING_START = /[bfrtu]{0,2}(?:"""|'''|"|')/iy;
const ATTRIBUTE = /\.\s*\p{ID_Continue}+/uy;
const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };

/**
 * Monty's `pathlib` refuses all file access without asking the host, so a call such as `p.read_text()` is respelt to ask.
 * No line moves. Nothing rests on this but convenience: a call that it misses is refused by Monty.
 * Takes code that parses, and starts each of its statements' lines with `indent`.
 *
 * @example
 * rewrite("(a / b).read_text()", ""); // __method__((a / b), "Path.read_text")()
 */
function rewrite(code: string, indent: string): string {
  let at = 0;

  function take(pattern: RegExp): string {
    pattern.lastIndex = at;
    const [token = ""] = pattern.exec(code) ?? [];
    at += token.length;
    return token;
  }

  /** Code, up to one of the characters in `ends`. `operand` is what a dot that came next would apply to. */
  function source(ends: string): string {
    let [done, operand] = ["", ""];
    const finish = (token: string) => {
      done += operand + token;
      operand = "";
    };

    while (at < code.length && !ends.includes(code.charAt(at))) {
      const space = take(SPACE) || (ends && take(/\n/y));
      if (space) {
        if (operand) operand += space;
        else done += space;
        continue;
      }
      const opening = take(STRING_START);
      if (opening) {
        operand += opening + string(opening);
        continue;
      }
      const name = take(NAME);
      if (name) {
        finish(KEYWORDS.has(name) ? name : "");
        if (!KEYWORDS.has(name)) operand = name === "open" && code[at] === "(" ? "__open__" : name;
        continue;
      }
      const attribute = take(ATTRIBUTE);
      if (attribute) {
        const method = attribute.slice(1).trim();
        if (!FILE_METHODS.includes(method)) operand += attribute;
        else operand = `__method__(${operand}, ${attribute.slice(1, -method.length)}"Path.${method}")`;
        continue;
      }
      const mark = code.charAt(at++);
      const closer = CLOSERS[mark];
      if (closer) operand += mark + source(closer) + code.charAt(at++);
      else finish(mark === "\n" ? mark + indent : mark);
    }
    return done + operand;
  }

  /** The rest of a string, with its closing quotes. */
  function string(opening: string): string {
    const quotes = opening.replace(/^\w*/, "");
    const hasFields = /f/i.test(opening);
    let text = "";
    while (at < code.length && !code.startsWith(quotes, at)) {
      const piece = take(/\\[^{]|\{\{|./sy);
      text += hasFields && piece === "{" ? piece + field() : piece;
    }
    at += quotes.length;
    return text + quotes;
  }

  /** The rest of an f-string's `{expression:format}`. */
  function field(): string {
    let text = source(":}");
    while (at < code.length && code[at] !== "}") text += code[at] === "{" ? take(/./y) + field() : take(/./sy);
    return text + take(/\}/y);
  }

  return indent + source("");
}
