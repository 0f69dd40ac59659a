import type { Json } from "../../../schemas/json.ts";

const HIGH_INDEX = 2 ** 30;

/** Adds a member whose key an outsider chose. */
export function addMember(object: Record<string, Json>, key: string, value: Json): void {
  if (key === "__proto__") {
    // Assignment would set the prototype.
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
    return;
  }
  // V8 keeps integer keys in an array, so `{"999":0}` takes 6 kB. Once an object has had a very high one, it uses a table.
  if (beginsWithDigit(key) && !(HIGH_INDEX in object)) {
    object[HIGH_INDEX] = null;
    delete object[HIGH_INDEX];
  }
  object[key] = value;
}

function beginsWithDigit(key: string): boolean {
  const code = key.charCodeAt(0);
  return code >= 0x30 && code <= 0x39;
}
