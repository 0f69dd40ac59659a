import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSchema } from "../../../src/lang/schema/compile.ts";
import { translate } from "../../../src/lang/schema/pattern.ts";
import { one, PATIENCE, perhapsMutated, repeated, runs, sequence } from "../../fuzzing.ts";

const words = (text) => text.split(" ");

const TOKEN = /\\[pPu]\{[^}]*\}|\\.|\(\?<\w+>|\(\?:|\{[\d,]+\}|./gsu;
const PIECES = [..."()[]{}|^$*+?.-,\\012abcdkuxBP:<>=!é😀\n", ...words(String.raw`(?: [^ {1,2} \b \d \u{ \p{`)];

const LETTERS = words(String.raw`a a b A 0 _ é 😀 \n \cJ \0 \x61 \u0062 \u{1F600} \ud83d\ude00 \. \\ \]`);
const SETS = words(String.raw`\d \D \w \W \s \S \p{L} \P{Ll} \p{Any} \P{Any} \p{sc=Latn} \p{Emoji} \P{Assigned}`);
const member = one(...LETTERS, ...SETS, ...words(String.raw`a-z 0-9 \0-a é-😀 - ^ [ . \b \-`));
const quantifier = one("", "", "", ...words("* + ? +? {0} {2} {0,1} {1,3}? {2,}"));

const { pattern } = fc.letrec((tie) => ({
  pattern: repeated(repeated(tie("term"), 3), 2, "|", 1),
  term: fc.oneof(
    { maxDepth: 2 },
    sequence(one(...LETTERS, ...SETS, "."), quantifier),
    sequence(one("[", "[^"), repeated(member, 3), "]", quantifier),
    one("^", "$", "\\b", "\\B"),
    sequence(one("(", "(?:", "(?<n>"), tie("pattern"), ")", quantifier),
  ),
}));
const sources = perhapsMutated(fc.oneof(pattern, sequence("^(?:", pattern, ")$")), PIECES, TOKEN);
const subjects = fc.array(repeated(one(..."aaabbA0_é😀 \n\0\b-.\\]^{},"), 4), { minLength: 20, maxLength: 20 });

/** What schemas write, and Unicode mode refuses: escaped punctuation, a dash beside a set, a bare brace, a name twice. */
const TOLERATED = /\\[ !"#%&',:;<=>@_`~-]|(\\[dsw]|\})-|-\\[dswp]|\}|\(\?<.*\(\?</isu;

function native(source) {
  try {
    // V8 would also try an empty match between the halves of a surrogate pair, which ECMA-262 does not.
    return new RegExp(source, "u") && new RegExp(`^[^]*?(?:${source})`, "u");
  } catch {
    return undefined;
  }
}

test("a schema's pattern means what it does to RegExp in Unicode mode, or is refused", PATIENCE, () => {
  const seen = new Set();
  const agrees = (source, texts) => {
    const [{ ok, validate, errors }, oracle] = [compileSchema({ pattern: source }), native(source)];
    seen.add(`${ok ? "run" : "refused"}, ${oracle ? "valid" : "invalid"}`);
    if (ok && oracle)
      expect(texts.filter((text) => !validate(text))).toEqual(texts.filter((text) => oracle.test(text)));
    else if (ok) expect(source).toMatch(TOLERATED);
    else if (oracle) expect(errors[0].message).not.toContain("not a valid regular expression");
  };
  fc.assert(fc.property(sources, subjects, agrees), runs(400));
  expect([...seen]).toEqual(expect.arrayContaining(["run, valid", "refused, invalid"]));
});

test("the lengths from which a pattern's cost is reckoned hold for every match", PATIENCE, () => {
  const bounds = (source, texts) => {
    fc.pre(native(source) !== undefined);
    const { shortest, longest, anchored } = translate(source);
    for (const match of texts.map((text) => new RegExp(source, "u").exec(text)).filter(Boolean)) {
      const { length } = [...match[0]];
      expect(shortest <= length && length <= longest && (!anchored || match.index === 0), match.input).toBe(true);
    }
  };
  fc.assert(fc.property(pattern, subjects, bounds), runs(200));
});
