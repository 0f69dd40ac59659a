/**
 * Monty's `pathlib` refuses all file access without asking the host, so a call such as `p.read_text()` is respelt to ask.
 * No line moves. Nothing rests on this but convenience: a call that it misses is refused by Monty.
 */
import { KEYWORDS } from "../names.ts";

const FILE_METHODS =
  `read_text write_text read_bytes write_bytes open exists is_file is_dir is_symlink stat iterdir glob
  rglob mkdir rmdir touch unlink rename resolve absolute`.split(/\s+/);

const SPACE = /(?:[ \t\f]|\\\n|#[^\n]*)+/y;
const NAME = /\p{ID_Continue}+/uy;
const STRING_START = /[bfrtu]{0,2}(?:"""|'''|"|')/iy;
const ATTRIBUTE = /\.\s*\p{ID_Continue}+/uy;
const CLOSERS: Record<string, string> = { "(": ")", "[": "]", "{": "}" };

/**
 * Takes code that parses, and starts each of its statements' lines with `indent`.
 *
 * @example
 * rewrite("(a / b).read_text()", ""); // __method__((a / b), "Path.read_text")()
 */
export function rewrite(code: string, indent: string): string {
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
