import { type ParseArgsConfig, parseArgs } from "node:util";

/** What each file in `commands/` exports. `run` throws a `Failure` to exit with a code other than 0. */
export interface Command {
  readonly help: string;
  run(args: string[]): Promise<void>;
  /** Whether the caller would take success for consent. If so, `--help` is left to `run`, which refuses it. */
  isCalledByAgent?(): Promise<boolean>;
}

/** A command could not do its job. The message names the cause and, where there is one, the fix. */
export class Failure extends Error {
  readonly exitCode: 1 | 2 = 1;
  readonly code: string;
  /** Printed below the message. */
  readonly lines: readonly string[];
  /** Given beside the code and the message with `--json`. */
  readonly details: object;

  constructor(code: string, message: string, { lines = [], details = {} }: Partial<Failure> = {}) {
    super(message);
    this.code = code;
    this.lines = lines;
    this.details = details;
  }

  /** An error with a code, as the system's and the client's have, explains itself. Any other is a bug. */
  static from(error: unknown): Failure {
    if (error instanceof Failure) return error;
    if (error instanceof Error && "code" in error) return new Failure(String(error.code), error.message);
    const lines = error instanceof Error ? error.stack?.split("\n").slice(1) : undefined;
    return new Failure("internal_error", String(error), { lines });
  }
}

/** The command line itself is wrong. */
export class WrongUse extends Failure {
  override readonly exitCode = 2;

  constructor(message: string, lines?: readonly string[]) {
    super("wrong_use", message, { lines });
  }
}

/** Declares options that each take one text. */
export function textOptions<Name extends string>(...names: Name[]) {
  return Object.fromEntries(names.map((name) => [name, { type: "string" }])) as Record<Name, { type: "string" }>;
}

/** What `readArgs` gives for these options. */
export type OptionValues<Options extends ParseArgsConfig["options"]> = ReturnType<typeof readArgs<Options>>["values"];

/** Reads a command's options, `--json` among them, and at most `operands` other arguments. */
export function readArgs<const Options extends ParseArgsConfig["options"]>(
  args: string[],
  options: Options,
  operands = 0,
) {
  try {
    const parsed = parseArgs({
      args: joinDashedValues(args),
      options: { ...options, json: { type: "boolean" } },
      allowPositionals: true,
    });
    const surplus = parsed.positionals[operands];
    if (surplus !== undefined) throw new WrongUse(`Unexpected argument "${surplus}".`);
    return parsed;
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    // Node goes on to explain how to pass an operand that starts with a dash, which is rarely what was meant.
    throw new WrongUse(`${error.message.split(/\.\s/)[0]}.`);
  }
}

type Run = Command["run"];

/**
 * Makes a command that runs the action which its first operand names, or without one `list`, if it has that. `options`
 * and `operands` are those of all the actions together. Each action reads the arguments again, with its own.
 */
export function withActions(options: ParseArgsConfig["options"], operands: number, actions: Record<string, Run>): Run {
  return async (args) => {
    const [name] = readArgs(args, options, operands).positionals;
    const action = new Map(Object.entries(actions)).get(name ?? "list");
    if (action) return action(args);
    const cause = name === undefined ? "Name an action." : `There is no action "${name}".`;
    const names = Object.keys(actions);
    throw new WrongUse(`${cause} The actions are ${names.slice(0, -1).join(", ")} and ${names.at(-1)}.`);
  };
}

/** One digest or public key in 64 starts with a dash, and would be taken for an option. */
function joinDashedValues(args: readonly string[]): string[] {
  const joinsNext = (index: number) => /^--(digest|public-key)$/.test(args[index] ?? "") && index + 1 < args.length;
  return args.flatMap((arg, index) =>
    joinsNext(index - 1) ? [] : joinsNext(index) ? `${arg}=${args[index + 1]}` : arg,
  );
}

export { reasonOf } from "../lang/reason.ts";

/** Whether a system call failed in one of these ways. */
export function failedWith(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** For `catch`: gives nothing for an error with one of these codes, and throws any other. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!failedWith(error, ...codes)) throw error;
    return undefined;
  };
}

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Removes other handlers, since Miniflare's would exit before workerd is gone and the folder is released. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) {
      process.removeAllListeners(signal).on(signal, () => resolve());
    }
  });
}

/** Exits after `ms`, once the output is written. Another process may hold a pipe open, and keep this one waiting for ever. */
export function exitAfter(ms: number): void {
  setTimeout(() => process.stdout.write("", () => process.stderr.write("", () => process.exit())), ms).unref();
}
