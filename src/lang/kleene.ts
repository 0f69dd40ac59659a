/** Kleene's three values. `"opaque"` is a truthy string, so compare a value and never test it. */
export type Kleene = boolean | "opaque";

export function not(value: Kleene): Kleene {
  return value === "opaque" ? value : !value;
}

export function and(left: Kleene, right: Kleene): Kleene {
  return left === true || right === false ? right : left;
}

export function some<T>(items: Iterable<T>, test: (item: T) => Kleene): Kleene {
  let result: Kleene = false;
  for (const item of items) {
    const value = test(item);
    if (value === true) return true;
    if (value === "opaque") result = value;
  }
  return result;
}

export function every<T>(items: Iterable<T>, test: (item: T) => Kleene): Kleene {
  return not(some(items, (item) => not(test(item))));
}
