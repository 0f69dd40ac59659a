/** Kleene's three values. `"opaque"` is a truthy string, so compare a verdict and never test it. */
export type Verdict = boolean | "opaque";

export function not(verdict: Verdict): Verdict {
  return verdict === "opaque" ? verdict : !verdict;
}

export function and(left: Verdict, right: Verdict): Verdict {
  return left === true || right === false ? right : left;
}

export function some<T>(items: Iterable<T>, judge: (item: T) => Verdict): Verdict {
  let result: Verdict = false;
  for (const item of items) {
    const verdict = judge(item);
    if (verdict === true) return true;
    if (verdict === "opaque") result = verdict;
  }
  return result;
}

export function every<T>(items: Iterable<T>, judge: (item: T) => Verdict): Verdict {
  return not(some(items, (item) => not(judge(item))));
}
