// Sets of characters, each written as the inside of an RE2 class.

const LAST_CODE_POINT = 0x10ffff;

type Ranges = readonly (readonly [first: number, last: number])[];

/** ECMA-262's white space and line terminators. RE2's `\s` has only five of them. */
const SPACE: Ranges = [
  [0x09, 0x0d],
  [0x20, 0x20],
  [0xa0, 0xa0],
  [0x1680, 0x1680],
  [0x2000, 0x200a],
  [0x2028, 0x2029],
  [0x202f, 0x202f],
  [0x205f, 0x205f],
  [0x3000, 0x3000],
  [0xfeff, 0xfeff],
];

const ASCII: Ranges = [[0, 0x7f]];

export const EVERYTHING = range(0, LAST_CODE_POINT);

/** What `.` matches. RE2's leaves out only the line feed. */
export const NOT_LINE_TERMINATOR = write(
  [
    [0x0a, 0x0a],
    [0x0d, 0x0d],
    [0x2028, 0x2029],
  ],
  true,
);

/** RE2 knows the general categories by their short names alone. */
const CATEGORIES: ReadonlyMap<string, string> = new Map(
  Object.entries({
    Letter: "L",
    Cased_Letter: "LC",
    Uppercase_Letter: "Lu",
    Lowercase_Letter: "Ll",
    Titlecase_Letter: "Lt",
    Modifier_Letter: "Lm",
    Other_Letter: "Lo",
    Mark: "M",
    Combining_Mark: "M",
    Nonspacing_Mark: "Mn",
    Spacing_Mark: "Mc",
    Enclosing_Mark: "Me",
    Number: "N",
    Decimal_Number: "Nd",
    digit: "Nd",
    Letter_Number: "Nl",
    Other_Number: "No",
    Punctuation: "P",
    punct: "P",
    Connector_Punctuation: "Pc",
    Dash_Punctuation: "Pd",
    Open_Punctuation: "Ps",
    Close_Punctuation: "Pe",
    Initial_Punctuation: "Pi",
    Final_Punctuation: "Pf",
    Other_Punctuation: "Po",
    Symbol: "S",
    Math_Symbol: "Sm",
    Currency_Symbol: "Sc",
    Modifier_Symbol: "Sk",
    Other_Symbol: "So",
    Separator: "Z",
    Space_Separator: "Zs",
    Line_Separator: "Zl",
    Paragraph_Separator: "Zp",
    Other: "C",
    Control: "Cc",
    cntrl: "Cc",
    Format: "Cf",
    Surrogate: "Cs",
    Private_Use: "Co",
    Unassigned: "Cn",
  }),
);

export function range(first: number, last: number): string {
  return first === last ? character(first) : `${character(first)}-${character(last)}`;
}

/** Written as an escape, so that no character can take on a meaning in RE2 that it lacks in ECMA-262. */
export function character(codePoint: number): string {
  return `\\x{${codePoint.toString(16)}}`;
}

/** The set for `\d`, `\s`, `\w` or their capitals. Digits and word characters are ASCII in both syntaxes. */
export function shorthandSet(letter: string): string {
  return letter === "s" || letter === "S" ? write(SPACE, letter === "S") : `\\${letter}`;
}

/** The set for `\p{name}`, or for `\P{name}`, if ECMA-262 has it. The engine may still lack it. */
export function propertySet(name: string, negated: boolean): string | undefined {
  if (!isProperty(name)) return undefined;
  if (name === "ASCII") return write(ASCII, negated);
  const value = name.replace(/^(General_Category|gc|Script|sc)=/, "");
  const known = CATEGORIES.get(value) ?? value;
  return `\\${negated ? "P" : "p"}{${known}}`;
}

function isProperty(name: string): boolean {
  try {
    return new RegExp(`\\p{${name}}`, "u").unicode;
  } catch {
    return false;
  }
}

function write(ranges: Ranges, negated: boolean): string {
  if (!negated) return ranges.map(([first, last]) => range(first, last)).join("");
  let gaps = "";
  let next = 0;
  for (const [first, last] of ranges) {
    if (first > next) gaps += range(next, first - 1);
    next = last + 1;
  }
  return gaps + range(next, LAST_CODE_POINT);
}
