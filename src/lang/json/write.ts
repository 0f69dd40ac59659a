/** How deep the writers go, and so `parseStored`: stored documents wrap arguments, which may be 64 deep. Never lower it. */
export const STORED_DEPTH = 128;

/** Whether an integer lies in the signed or the unsigned 64-bit range. */
export function fits64Bits(integer: bigint | number): boolean {
  return integer >= -0x8000_0000_0000_0000n && integer <= 0xffff_ffff_ffff_ffffn;
}

/**
 * Writes the canonical form that digests and signatures cover: RFC 8785, with a `bigint` as its exact digits. Members
 * whose value is `undefined` are left out.
 *
 * @example
 * canonicalJson({ b: 1.0, a: 9007199254740993n }); // '{"a":9007199254740993,"b":1}'
 *
 * @throws TypeError if the value is not JSON. Nothing is coerced, and `toJSON` is not called.
 */
export function canonicalJson(value: unknown): string {
  return write(value, true, 0);
}

/**
 * Writes a value as `canonicalJson` does, but with each object's keys in their own order, and with an exponent on a
 * double beyond 2^53, so that it is read back as a double and not as an exact integer.
 *
 * @throws TypeError if the value is not JSON.
 */
export function writeJson(value: unknown): string {
  return write(value, false, 0);
}

/** The size of what `writeJson` writes, in UTF-8. */
export function jsonBytes(value: unknown): number {
  return new TextEncoder().encode(writeJson(value)).length;
}

function write(value: unknown, sorted: boolean, depth: number): string {
  switch (typeof value) {
    case "string":
      return writeString(value);
    case "boolean":
      return `${value}`;
    case "number":
      if (!Number.isFinite(value)) throw notJson("a number that is not finite");
      return sorted || Math.abs(value) <= Number.MAX_SAFE_INTEGER ? `${value}` : value.toExponential();
    case "bigint":
      if (!fits64Bits(value)) throw notJson("an integer that does not fit in 64 bits");
      return `${value}`;
    case "object":
      if (value === null) return "null";
      if (depth === STORED_DEPTH) throw notJson(`a cycle, or nesting deeper than ${STORED_DEPTH} levels,`);
      return Array.isArray(value) ? writeArray(value, sorted, depth + 1) : writeObject(value, sorted, depth + 1);
    default:
      throw notJson(`a value of type ${typeof value}`);
  }
}

function writeArray(array: readonly unknown[], sorted: boolean, depth: number): string {
  // Joined, not added up: a long sum of strings is kept as a tree, at many times the size of its text.
  const items: string[] = [];
  for (const item of array) items.push(write(item, sorted, depth));
  return `[${items.join()}]`;
}

function writeObject(object: object, sorted: boolean, depth: number): string {
  if (!isPlain(object)) throw notJson("an instance of a class");
  const keys = Object.keys(object);
  // The default order compares UTF-16 code units, as RFC 8785 asks.
  if (sorted) keys.sort();
  let members = "";
  for (const key of keys) {
    const value = object[key];
    if (value !== undefined) members += `${members && ","}${writeString(key)}:${write(value, sorted, depth)}`;
  }
  return `{${members}}`;
}

/** Looks at the length of the prototype chain, so that an object literal from another realm counts. */
export function isPlain(object: object): object is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(object);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Finds a control character, a quote, a backslash or a surrogate. */
const NEEDS_CARE = /[^ !#-[\]-\ud7ff\ue000-\uffff]/;

function writeString(text: string): string {
  if (!NEEDS_CARE.test(text)) return `"${text}"`;
  if (!text.isWellFormed()) throw notJson("a string with a lone surrogate");
  return JSON.stringify(text);
}

function notJson(what: string): TypeError {
  return new TypeError(`Cannot write ${what} as JSON.`);
}
