/** Whether a script in one of the small languages only turns its input into output. Each errs toward no. */

const ADDRESS = /\d+(~\d+)?|\$|[+~]\d+/y;
const PLAIN_COMMAND = /[pPdDnNgGhHxz=}]|[qQl] *\d*/y;
const END = /[ \t]*(?=[;\n}]|$)/y;

/** No `e`, `r`, `R`, `w` or `W`, as a command or as a flag of `s`. */
export function isPlainSed(script: string): boolean {
  let at = 0;
  const skip = (pattern: RegExp): boolean => {
    pattern.lastIndex = at;
    const found = pattern.test(script);
    if (found) at = pattern.lastIndex;
    return found;
  };

  /** Passes the next `delimiter` that no backslash escapes. */
  function delimited(delimiter: string, isPattern: boolean): boolean {
    for (; at < script.length && script[at] !== "\n"; at++) {
      if (script[at] === "\\") at++;
      else if (script[at] === delimiter) return ++at > 0;
      else if (isPattern && script[at] === "[") {
        const start = at;
        if (!skip(/\[\^?\]?(\[:[a-z]+:\]|\[(?![:.=])|[^[\]\n])*\]/y)) return false;
        // Versions differ on whether a delimiter, or a backslash, counts inside brackets.
        const inside = script.slice(start, at--);
        if (inside.includes(delimiter) || (inside.endsWith("\\]") && script[at + 1] === "\\")) return false;
      }
    }
    return false;
  }

  function address(): boolean {
    if (!skip(/\//y)) return skip(ADDRESS) || true;
    return delimited("/", true) && skip(/[IM]*/y);
  }

  function command(): boolean {
    if (skip(/\{/y)) return true;
    if (skip(/[aic]/y)) {
      while (at < script.length && script[at] !== "\n") at += script[at] === "\\" ? 2 : 1;
      return true;
    }
    // BSD's label runs to the end of its line, and GNU's to a semicolon.
    if (skip(/[:btT] *\w*/y)) return skip(/(?=\n|$)/y) || (script[at] === ";" && !script.includes("\n", at));
    const [name, delimiter = ""] = script.slice(at, at + 2);
    if (name !== "s" && name !== "y") return skip(PLAIN_COMMAND) && skip(END);
    if (!/^[/|#@,:;!%~_=+]$/.test(delimiter)) return false;
    at += 2;
    return delimited(delimiter, name === "s") && delimited(delimiter, false) && skip(/[gpiImM\d]*/y) && skip(END);
  }

  while (skip(/[\s;]*/y) && at < script.length) {
    if (!address() || (skip(/ *, */y) && !address())) return false;
    skip(/[ \t]*!?[ \t]*/y);
    if (!command()) return false;
  }
  return true;
}

/** No command, no other input, no environment, and nothing after a `print` that could redirect it. */
export function isPlainAwk(script: string): boolean {
  if (/system|getline|extension|ENVIRON|ARG[VC]|SYMTAB|PROCINFO|@|\\\r?\n/.test(script)) return false;
  // A quote is sure to open a string only where no regular expression or comment can hold one.
  const code = /[/#]/.test(script) ? script : script.replace(/"(\\.|[^"\\\n])*"/g, '""');
  return !code.includes("print") || !/[>|]/.test(code.slice(code.indexOf("print")).replaceAll("||", ""));
}

/** No environment and no module. A field may have any name. */
export function isPlainJq(filter: string): boolean {
  return !/(?<![.\w])(env|import|include|modulemeta)\b|(?<![.\w])ENV\b/.test(filter);
}
