import { escapeStars, fits, isLiteral, toGlob } from "../../../lang/glob.ts";
import { foldCase, type ResourceKind, readOne } from "../kind.ts";

/** Any kind that is not built in: an exact string, in whose patterns `*` stands for any run of characters. */
export const names: ResourceKind = {
  read: readOne((text) => text),
  freeForm: true,
  syntaxFault: () => undefined,
  compile(patterns, manner) {
    const exact = patterns.map(toGlob);
    const caseless = exact.map((glob) => foldCase(glob, manner));
    return () =>
      ({ value, folded }) => {
        const name = folded ? foldCase(value, manner) : value;
        return (folded ? caseless : exact).some((glob) => fits(glob, name));
      };
  },
  partsOfPattern: (pattern) => [foldCase(toGlob(pattern), "generous")].filter(isLiteral),
  partsOf: ({ value }) => [foldCase(value, "generous")],
  extent: (pattern) => ({ value: toGlob(pattern) }),
  exactPattern: ({ value }) => escapeStars(value),
};
