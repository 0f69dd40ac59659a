/** Joins the files of a configuration into one value, and remembers which file each piece came from. */
import { fromPointer, type Json, type JsonObject, toPointer } from "../../../schemas/json.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { type LocatedFinding, placeText } from "./document.ts";
import { isPlain, type Part } from "./include.ts";

export interface Joined {
  readonly parts: readonly [Part, ...Part[]];
  readonly value: Json;
  /** Each setting or constant that two files define. Names that occur twice in a list are left to the checks. */
  readonly faults: readonly LocatedFinding[];
  /** Adds the place of the value at a finding's path, and makes the path the one within that file. */
  readonly locate: Part["locate"];
}

/** The objects to which several files may add fields. Any other is one value, such as `ceiling` or a constant. */
const SHARED = /^(\/policy(\/constants)?|\/environments(\/[^/]+(\/constants)?)?)$/;

/** Joining would let any file permit a mode that the first one leaves out. */
const WHOLE_LISTS = /^\/policy\/modes$|\/constants\//;

/** The fields that are about a file, and no part of what it adds. */
export const OWN_FIELDS: readonly string[] = ["include", "$schema"];

export function joinParts(parts: Joined["parts"]): Joined {
  const [root] = parts;
  if (isPlain(root.value)) return { parts, value: root.value, faults: [], locate: root.locate };

  /** By a pointer into the joined value: the first file that has it, and its pointer there. */
  const origins = new Map<string, { part: Part; path: string }>();
  const faults: LocatedFinding[] = [];

  function locate<F extends Finding>(finding: F): F & LocatedFinding {
    const keys = fromPointer(finding.path);
    for (let length = keys.length; length > 0; length--) {
      const origin = origins.get(toPointer(keys.slice(0, length)));
      if (origin) return origin.part.locate({ ...finding, path: origin.path + toPointer(keys.slice(length)) });
    }
    return root.locate(finding);
  }

  function add(known: Json | undefined, added: Json, path: string, part: Part): Json {
    if (known === undefined) origins.set(path, { part, path });
    // The format takes an empty list for an empty object.
    if (typeof added === "object" && added && (path === "" || SHARED.test(path))) {
      const fields = new Map(Object.entries(known ?? {}));
      for (const [key, value] of Object.entries(added)) {
        if (path === "" && OWN_FIELDS.includes(key)) continue;
        fields.set(key, add(fields.get(key), value, path + toPointer([key]), part));
      }
      return Object.fromEntries(fields);
    }
    if (known === undefined) return added;
    if (Array.isArray(known) && Array.isArray(added) && !WHOLE_LISTS.test(path)) {
      for (const index of added.keys())
        origins.set(`${path}/${known.length + index}`, { part, path: `${path}/${index}` });
      return [...known, ...added];
    }
    const twice = { code: "defined_twice", path, message: "" };
    const message = `${fromPointer(path).join(".")} is defined twice. It is also at ${placeText(locate(twice))}.`;
    faults.push(part.locate({ ...twice, message }));
    return known;
  }

  const joined = parts.reduce<Json>((known, part) => add(known, part.value, "", part), {}) as JsonObject;
  // No one file need have both.
  const value = { tools: [], ...joined, policy: { rules: [], ...(joined.policy as JsonObject | undefined) } };
  return { parts, value, faults, locate };
}
