/** What the host and the interpreter's process say to each other, in turns. Python's values travel as JSON text. */

interface Snippet {
  readonly code: string;
  /** It ended in an exception, so the snippet after it starts from there. */
  readonly raised: boolean;
}

/** Asks whether code parses. Only code that does may be in a job. */
export interface Parse {
  readonly parse: string;
}

/** Runs the earlier snippets in silence, and then the code. */
export interface Job {
  readonly earlier: readonly Snippet[];
  readonly code: string;
  /** The Python names of the tools. */
  readonly functions: readonly string[];
  readonly memory: number;
}

/** A tool's function, or a method such as `Path.read_text`, whose first argument is the path. */
export interface Call {
  readonly type: "call";
  readonly name: string;
  /** `[positional, keywords]` */
  readonly args: string;
}

export type Answer = { readonly json: string } | { readonly exception: { type: string; message: string } };

export interface Ended {
  readonly type: "ended";
  /** Code that was `stopped` took its process with it. */
  readonly how: "returned" | "raised" | "stopped";
  readonly json?: string;
  readonly error?: string;
}

/** `replayed` follows each earlier snippet. It is answered, like a call. */
export type Report = { readonly type: "ready" | "missing" | "replayed" } | Call | Ended;

export const NONE: Answer = { json: "null" };
