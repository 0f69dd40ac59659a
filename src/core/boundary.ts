/**
 * The host's proof that it is the host. Every validator takes one, and refuses values that were made under another.
 * It has no content: only its identity counts, and no value gives it back. Keep it from code that a model controls.
 */
export class HostCapabilityBoundary {
  declare private readonly nominal: never;
}

/** Thrown when a stage is handed a value that the stage before did not make. That is a bug in the host, never a denial. */
export class BoundaryError extends Error {
  override readonly name = "BoundaryError";
}

declare const madeBy: unique symbol;

/** An immutable value that only the stage called `Name` can make. */
export type Sealed<Name extends string, Fields> = Readonly<Fields> & { readonly [madeBy]: Name };

export interface Stage<Value> {
  /**
   * Freezes the fields, and vouches for them under this boundary. A stage keeps this function to itself.
   * Copy with `Object.assign`: V8 gives each object that starts with a spread a new shape here, which slows every reader.
   */
  readonly seal: (boundary: HostCapabilityBoundary, fields: Omit<Value, typeof madeBy>) => Value;
  /** Throws unless `seal` made this very value under this very boundary. A copy does not pass. */
  readonly expect: (boundary: HostCapabilityBoundary, value: Value) => void;
}

/** Lets a subclass put its fields on an object that exists already. */
class Existing {
  constructor(value: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is its purpose
    return value;
  }
}

/** Makes the brand of one stage, which holds at run time as well as in the types. */
export function stage<Value extends Sealed<string, object>>(name: Value[typeof madeBy]): Stage<Value> {
  /** A private field is as hard to forge as an entry in a WeakMap, and costs the collector nothing. */
  class Brand extends Existing {
    readonly #boundary: HostCapabilityBoundary;

    constructor(value: object, boundary: HostCapabilityBoundary) {
      super(value);
      this.#boundary = boundary;
    }

    static isOn(value: object, boundary: HostCapabilityBoundary): boolean {
      return Object(value) === value && #boundary in value && value.#boundary === boundary;
    }
  }

  return {
    seal(boundary, fields) {
      if (!(boundary instanceof HostCapabilityBoundary))
        throw new BoundaryError(`A ${name} needs the host's boundary.`);
      return freezeAll(new Brand(fields, boundary)) as unknown as Value;
    },
    expect(boundary, value) {
      if (!Brand.isOn(value, boundary)) {
        throw new BoundaryError(`This ${name} was not made by its validator under this boundary.`);
      }
    },
  };
}

/** Freezes plain data all the way down. What is frozen already is taken to be frozen throughout. */
export function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) freezeAll(value);
  return value;
}

function freezeAll<T extends object>(value: T): T {
  Object.freeze(value);
  if (Array.isArray(value)) for (let at = 0; at < value.length; at++) deepFreeze(value[at]);
  else for (const key in value) deepFreeze(value[key]);
  return value;
}
