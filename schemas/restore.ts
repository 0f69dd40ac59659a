/** `countersign restore` tells every object of a data folder this, before any of them is served. No route does. */
export interface Restore {
  /** When it began, which also tells it from any other. */
  readonly at: number;
  /** The time that the folder went back to, if that is known. */
  readonly takenAt?: string | undefined;
}
