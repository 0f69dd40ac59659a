/** The form of an entry in the table of programs, and the reading of a command's options by it. */
import type { Access } from "../../../../schemas/resources.ts";
import { isLiteral, MANY, WILD } from "../../glob.ts";
import { literal, type ShellWord } from "../words.ts";
import { sourceSuffixes } from "./sources.ts";

/** What a program does with a word. `list` sees a file's name and size but not its content. `operand` is not known. */
export type Role = "text" | "read" | "list" | "write" | "delete" | "url" | "operand";

export interface Use {
  readonly word: ShellWord;
  readonly role: Role;
  /** The program takes all that lies below it too. */
  readonly recursive?: boolean;
}

/** Lists of options are names with spaces between. An option that no list names is a hazard, unless `open`. */
export interface Program {
  /** What it does in a form that is wholly understood. Without one, it always needs permission. */
  readonly access?: Access;
  /** Harmless options that take no further word. `-#` stands for a count such as `-20`. */
  readonly flags?: string;
  /** Harmless short options whose value, if they have one, is the rest of their word. */
  readonly attached?: string;
  /** Harmless options whose value is text, two words of text, a file read, a file written, or perhaps a file. */
  readonly text?: string;
  readonly pairs?: string;
  readonly reads?: string;
  readonly writes?: string;
  readonly values?: string;
  /** Options that a grant must spell. One that takes a value is also in the list for that value. */
  readonly hazards?: string;
  /** Options whose value is a command. They are hazards, and nothing similar is offered. */
  readonly runs?: string;
  /** Options that no list names are ordinary. */
  readonly open?: true;
  /** The roles of its other words, of which the last repeats. By default they are operands. */
  readonly operands?: readonly Role[];
  /** Options with which it takes all that lies below its operands. It then has no access. */
  readonly recursive?: string;
  /** With no file named, it takes the working directory. */
  readonly here?: true;
  /** It takes options after operands on every system. BSD's own programs take those for files. */
  readonly permutes?: true;
  /** Its options end at its first operand. */
  readonly stops?: true;
  /**
   * A wildcard can expand to a file name that looks like an option. With `safe` no option could do harm. With `mild`
   * one could at worst read, so the command has no access but a grant covers it. `source` is `mild`, and safe for
   * `*.py`, since such an option could read only a file of that suffix. Otherwise no pattern covers the command.
   */
  readonly wildcards?: "safe" | "mild" | "source";
  /** Its subcommands. Any other is offered by name, and is read as `otherwise` says. */
  readonly subcommands?: Programs;
  readonly otherwise?: Program;
  /** It does something of its own with no subcommand, so a grant must spell any subcommand. */
  readonly standsAlone?: true;
  /** Its operands are a command, which it runs. */
  readonly runner?: true;
  /** How many of its first operands say what it does, and so belong in an offer. `never` offers nothing. */
  readonly offer?: number | "never";
  /** Options that, in first place, have it check or explain and not run. An offer keeps such a one in that place. */
  readonly rehearses?: string;
  /** An operand such as `deploy` or `delete` is a hazard. */
  readonly verbs?: true;
  /** It runs the project's code, or any code that it is given. */
  readonly code?: "project" | "any";
  /** Reads a grammar that is not options and operands, in place of the lists. */
  readonly parse?: (words: readonly ShellWord[], usage: Usage) => void;
  /** Judges what the lists cannot, once they have been applied. */
  readonly check?: (usage: Usage) => void;
}

export type Programs = Readonly<Record<string, Program>>;

/** Gives several names one entry. */
export function each(names: string, program: Program): Programs {
  return Object.fromEntries(names.split(" ").map((name) => [name, program]));
}

export function entryOf(programs: Programs | undefined, name: string): Program | undefined {
  return programs && Object.hasOwn(programs, name) ? programs[name] : undefined;
}

interface Option {
  readonly name: string;
  /** The word that holds its name. */
  readonly word: ShellWord;
  /** That of `--` is the word after it. */
  readonly value?: ShellWord | undefined;
}

/** What one program makes of its words. */
export class Usage {
  readonly options: Option[] = [];
  operands: ShellWord[] = [];
  roles: readonly Role[];
  readonly uses: Use[] = [];
  readonly hazards = new Set<ShellWord>();
  access: Access | undefined;
  /** A word was not understood, so the roles of the others are guesses. */
  uncertain = false;
  recursive = false;
  offered: boolean;
  /** The command that it runs. If it is offered, that is the end of its own words. */
  inner: readonly ShellWord[] | undefined;

  constructor({ access, operands = ["operand"], offer }: Program) {
    this.access = access;
    this.roles = operands;
    this.offered = offer !== "never";
  }

  given(names: string): Option[] {
    return this.options.filter(({ name }) => lists(names, name));
  }

  has(names: string): boolean {
    return this.given(names).length > 0;
  }

  use(word: ShellWord, role: Role, recursive = false): void {
    this.uses.push({ word, role, recursive });
  }

  unknown(word: ShellWord): void {
    this.hazards.add(word);
    this.uncertain = true;
  }
}

/** A check that makes a hazard of each operand that `isHarmful` picks. */
export function spelled(isHarmful: (text: string, at: number, usage: Usage) => boolean = () => true) {
  return (usage: Usage): void => {
    for (const [at, word] of usage.operands.entries()) {
      if (isHarmful(spelling(word), at, usage)) usage.hazards.add(word);
    }
  };
}

export function lists(names: string | undefined, name: string): boolean {
  return names !== undefined && !name.includes(" ") && ` ${names} `.includes(` ${name} `);
}

/** A word as far as it is known, with a wildcard for the rest. */
export function spelling({ file, glob }: ShellWord): string {
  return file || glob;
}

/** Whether the shell may make several words of it, or none. */
export function splits({ glob, rooted, file }: ShellWord): boolean {
  return glob === MANY && !(rooted && file === undefined);
}

/** Whether the shell may make an option of it. */
export function mayBeOption(word: ShellWord): boolean {
  return !word.rooted && word.file !== "" && spelling(word).startsWith(WILD);
}

/** A word that names a file which the program derives, such as a backup. */
export function derived(file: string | undefined): ShellWord {
  return file !== undefined && isLiteral(file) ? literal(file) : { shown: "…", glob: MANY, file };
}

function valueRole({ text, pairs, reads, writes, values, runs }: Program, name: string): Role | undefined {
  if (lists(text, name) || lists(pairs, name)) return "text";
  if (lists(reads, name)) return "read";
  if (lists(writes, name)) return "write";
  return lists(values, name) || lists(runs, name) ? "operand" : undefined;
}

/** Sorts words into options and operands, as `getopt_long` does. */
export function readOptions(program: Program, words: readonly ShellWord[], usage: Usage): void {
  const { flags, attached, hazards, runs, open } = program;
  const stops = program.stops || program.runner || program.subcommands !== undefined;
  const harmful = [hazards, runs].flatMap((names) => names?.split(" ") ?? []);
  let at = 0;

  function takeValue(name: string, word: ShellWord, role: Role, joined: string | undefined): void {
    const rest = joined === undefined ? undefined : derived(word.file === undefined ? undefined : joined);
    const value = rest ?? words[at++];
    usage.options.push({ name, word, value });
    for (const taken of lists(program.pairs, name) ? [value, words[at++]] : [value]) {
      if (!taken) {
        usage.unknown(word);
        return;
      }
      usage.use(taken, role);
      if (rest) continue;
      const mayBeFile = usage.operands.length > 0 && !program.permutes && !/^[+-]?\d+$/.test(taken.glob);
      if (splits(taken) && open) usage.use(taken, "operand");
      else if (splits(taken) || (mayBeFile && program.access)) usage.unknown(taken);
    }
  }

  /** Says whether the option has used up its word. */
  function take(name: string, word: ShellWord, joined: string | undefined): boolean {
    const role = valueRole(program, name);
    if (harmful.includes(name)) usage.hazards.add(word);
    if (lists(runs, name)) usage.offered = false;
    if (lists(program.recursive, name)) usage.recursive = true;
    if (role) takeValue(name, word, role, joined);
    else if (lists(attached, name)) usage.options.push({ name, word, value: derived(joined ?? "") });
    else if (lists(flags, name) || lists(program.recursive, name) || harmful.includes(name)) {
      const value = name.startsWith("--") && joined !== undefined ? derived(joined) : undefined;
      usage.options.push({ name, word, value });
      if (value && harmful.includes(name)) usage.use(word, "operand");
      return false;
    } else if (open) {
      usage.use(word, "operand");
      const isLong = name.startsWith("--");
      const hidden = (other: string) =>
        isLong ? other.startsWith(name) : other.length === 2 && joined?.includes(other.slice(1));
      if (harmful.some(hidden) || (harmful.length > 0 && !isLiteral(name))) usage.hazards.add(word);
    } else usage.unknown(word);
    return true;
  }

  while (at < words.length) {
    const word = words[at++] as ShellWord;
    const text = spelling(word);
    if (text === "--") {
      usage.options.push({ name: text, word, value: words[at] });
      break;
    }
    if (!text.startsWith("-") || text === "-") {
      if (mayBeOption(word)) doubt(program, word, usage);
      usage.operands.push(word);
      if (stops) break;
    } else if (text.startsWith("--")) {
      const [name = ""] = text.split("=", 1);
      take(name, word, name === text ? undefined : text.slice(name.length + 1));
    } else if (!(/^-\d+$/.test(text) && lists(flags, "-#"))) {
      // With a wildcard, one word may become many, each with other letters.
      if (splits(word) && !open) usage.unknown(word);
      else
        for (let letter = 1; letter < text.length; letter++)
          if (take(`-${text[letter]}`, word, text.slice(letter + 1) || undefined)) break;
    }
  }
  usage.operands = usage.operands.concat(words.slice(at));
}

function doubt({ wildcards, open }: Program, word: ShellWord, usage: Usage): void {
  if (open || wildcards === "safe" || (wildcards === "source" && sourceSuffixes(word.file ?? ""))) return;
  if (wildcards && word.file !== undefined) usage.access = undefined;
  else usage.unknown(word);
}
