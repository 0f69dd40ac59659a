/** Globs and RE2 patterns, as the solver's regular expressions. */
import { WILD } from "../../lang/glob.ts";
import { character, LAST_CHARACTER, or, string, type Term, term, Untranslatable } from "./terms.ts";

const ANYTHING = "re.all";
const ANY_CHARACTER = "re.allchar";
const LAST_CODE_POINT = 0x10ffff;

const literal = (text: string) => term("str.to_re", string(text));
const joined = (operator: string, parts: readonly Term[], none: Term) =>
  parts.length > 1 ? term(operator, ...parts) : (parts[0] ?? none);
const sequence = (parts: readonly Term[]) => joined("re.++", parts, literal(""));
const union = (parts: readonly Term[]) => joined("re.union", parts, "re.none");
const allBut = (set: Term) => term("re.diff", ANY_CHARACTER, set);

/** Whether a text fits one of the globs. @throws Untranslatable */
export function fitsGlobs(text: Term, globs: readonly string[]): Term {
  const regexOf = (glob: string) =>
    sequence(glob.split(WILD).flatMap((piece, at) => [...(at > 0 ? [ANYTHING] : []), literal(piece)]));
  return or(...globs.map((glob) => term("str.in_re", text, regexOf(glob))));
}

/**
 * Whether a pattern that RE2 accepts is found in a text.
 *
 * @throws Untranslatable for flags, `\b`, named classes, and an anchor that is not at an end.
 */
export function isFoundIn(text: Term, pattern: string): Term {
  return term("str.in_re", text, new Reader(pattern).whole());
}

function range(first: number, last: number): Term {
  // The solver's last character stands for all those beyond it, so a range must have all of them or none.
  if (first >= LAST_CHARACTER || (last >= LAST_CHARACTER && last < LAST_CODE_POINT)) throw new Untranslatable();
  return term("re.range", character(first), character(Math.min(last, LAST_CHARACTER)));
}

/** Each two characters are the ends of a range. */
const SHORTHANDS: Readonly<Record<string, string>> = { d: "09", w: "09AZ__az", s: "\t\n\f\r  " };
const CONTROLS: Readonly<Record<string, number>> = { t: 9, n: 10, v: 11, f: 12, r: 13 };
const REPEATS: Readonly<Record<string, string>> = { "*": "re.*", "+": "re.+", "?": "re.opt" };

class Reader {
  #rest: string;

  constructor(pattern: string) {
    this.#rest = pattern;
  }

  whole(): Term {
    const branches: Term[] = [];
    do {
      const before = this.#take(/^(\^|\\A)/) ? [] : [ANYTHING];
      const middle = this.#sequence();
      const after = this.#take(/^(\$|\\z)/) ? [] : [ANYTHING];
      branches.push(sequence([...before, middle, ...after]));
    } while (this.#take(/^\|/));
    if (this.#rest !== "") throw new Untranslatable();
    return union(branches);
  }

  #sequence(): Term {
    const parts: Term[] = [];
    while (!/^($|[|)$]|\\z)/.test(this.#rest)) parts.push(this.#repeated(this.#atom()));
    return sequence(parts);
  }

  #repeated(atom: Term): Term {
    const [, sign, least, comma, most] = this.#take(/^(?:([*+?])|\{(0|[1-9]\d*)(?:(,)(0|[1-9]\d*)?)?\})\??/) ?? [];
    if (sign) return term(REPEATS[sign] as string, atom);
    if (!least) return atom;
    const loop = (last: string) => (last === "0" ? literal("") : term(`(_ re.loop ${least} ${last})`, atom));
    return comma && !most ? sequence([loop(least), term("re.*", atom)]) : loop(most ?? least);
  }

  #atom(): Term {
    if (this.#take(/^\((\?:|\?P?<\w+>|(?!\?))/)) {
      const branches = [this.#sequence()];
      while (this.#take(/^\|/)) branches.push(this.#sequence());
      if (!this.#take(/^\)/)) throw new Untranslatable();
      return union(branches);
    }
    if (this.#take(/^\./)) return allBut(literal("\n"));
    if (this.#take(/^\[\^/)) return allBut(this.#set());
    if (this.#take(/^\[/)) return this.#set();
    if (/^[(^*+?{]/.test(this.#rest)) throw new Untranslatable();
    return this.#shorthand() ?? literal(String.fromCodePoint(this.#character()));
  }

  #set(): Term {
    const parts: Term[] = [];
    do {
      if (this.#rest.startsWith("[:")) throw new Untranslatable();
      parts.push(this.#shorthand() ?? this.#range());
    } while (!this.#take(/^\]/));
    return union(parts);
  }

  #range(): Term {
    const first = this.#character();
    return range(first, this.#take(/^-(?!\])/) ? this.#character() : first);
  }

  #shorthand(): Term | undefined {
    const [, letter] = this.#take(/^\\([dwsDWS])/) ?? [];
    if (!letter) return undefined;
    const ends = SHORTHANDS[letter.toLowerCase()]?.match(/../gs) ?? [];
    const set = union(ends.map((pair) => range(pair.charCodeAt(0), pair.charCodeAt(1))));
    return letter in SHORTHANDS ? set : allBut(set);
  }

  #character(): number {
    const [, long, short, control, escaped, plain] =
      this.#take(/^(?:\\x\{(\w+)\}|\\x(\w\w)|\\([tnvfr])|\\([ -/:-@[-`{-~])|([^\\]))/u) ?? [];
    const hex = long ?? short;
    const code = hex ? Number.parseInt(hex, 16) : control ? CONTROLS[control] : (escaped ?? plain)?.codePointAt(0);
    if (code === undefined) throw new Untranslatable();
    return code;
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    const match = pattern.exec(this.#rest);
    this.#rest = this.#rest.slice(match?.[0].length ?? 0);
    return match;
  }
}
