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
  /** Freezes the fields, and vouches for them under this boundary. A stage keeps this function to itself. */
  readonly seal: (boundary: HostCapabilityBoundary, fields: Omit<Value, typeof madeBy>) => Value;
  /** Throws unless `seal` made this very value under this very boundary. A copy does not pass. */
  readonly expect: (boundary: HostCapabilityBoundary, value: Value) => void;
}

/** Makes the brand of one stage, which holds at run time as well as in the types. */
export function stage<Value extends Sealed<string, object>>(name: Value[typeof madeBy]): Stage<Value> {
  const made = new WeakMap<object, HostCapabilityBoundary>();
  return {
    seal(boundary, fields) {
      if (!(boundary instanceof HostCapabilityBoundary))
        throw new BoundaryError(`A ${name} needs the host's boundary.`);
      made.set(deepFreeze(fields), boundary);
      return fields as Value;
    },
    expect(boundary, value) {
      if (boundary === undefined || made.get(value) !== boundary) {
        throw new BoundaryError(`This ${name} was not made by its validator under this boundary.`);
      }
    },
  };
}

/** Freezes plain data all the way down. What is frozen already is taken to be frozen throughout. */
export function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    for (const member of Object.values(Object.freeze(value))) deepFreeze(member);
  }
  return value;
}
