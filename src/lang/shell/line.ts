/** Walks a shell line, and lists the commands that it may run and the files that it names, each with its directory. */
import {
  type AndOr,
  type Command,
  type For,
  forEachChild,
  type Pipeline,
  parse,
  type Redirect,
  type SyntaxNode,
  type Word,
} from "unbash";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Access } from "../../../schemas/resources.ts";
import { isLiteral, MANY, WILD } from "../glob.ts";
import { isAssignment } from "./syntax.ts";
import { expand, literal, type ShellWord, UNKNOWN } from "./words.ts";
import { handedOn, programOf } from "./wrappers.ts";

/** Each directory that the shell may be in. Undefined stands for one that is not known. */
export type Directories = readonly (string | undefined)[];

const LOST: Directories = [undefined];
const MOST_DIRECTORIES = 8;

export interface SimpleCommand {
  /** Absent if the command cannot be read. */
  readonly words?: readonly ShellWord[];
  readonly runs: (readonly string[])[];
  directories: Directories;
  /** Its words or its input may hold the value of a variable from the environment. */
  seesEnvironment?: boolean;
  /** The command whose output, and nothing else, is piped into it. */
  input?: SimpleCommand | undefined;
}

/** A word that may name a file: a redirection's target if it has an `access`, and otherwise an operand. */
interface FileMention {
  readonly word: ShellWord;
  readonly access?: Access;
  directories: Directories;
  /** The command of which it is a word. */
  owner?: SimpleCommand;
  /** The `find` or `xargs` that supplies it. */
  supplier?: SimpleCommand;
}

/** Resolves the argument of a `cd`. */
type Resolve = (target: string, directory: string | undefined) => string | undefined;

/** After these, the shell may be in another directory. */
const MOVES = /^(cd|chdir|pushd|popd|eval|source|\.)$/;
/** After these, `cd` and wildcards may not do what they usually do. */
const ALTERING_PROGRAM = /^(alias|enable|function|setopt|shopt|trap)$/;
const ALTERING_WORD = /^(BASHOPTS|CDPATH|GLOBIGNORE)\b|^(dotglob|nocaseglob)$/;

/** Variables that hold no secret. */
const PUBLIC_VARIABLE = /^([?#$!]|HOME|PWD|OLDPWD|PATH|USER|SHELL|LANG|TMPDIR|RANDOM|PIPESTATUS|VIRTUAL_ENV)$/;

const LOOPS: readonly SyntaxNode["type"][] = ["For", "ArithmeticFor", "Select", "While"];

const MOST_DEPTH = 128;

/** Wrappers and braces have the same text read many times over. Past this many characters, the rest is opaque. */
function allowance(length: number): number {
  return Math.min(4096 + 16 * length, 3 * LIMITS.command_length);
}

export class ShellLine {
  readonly commands: SimpleCommand[] = [];
  readonly files: FileMention[] = [];
  /** The line changes how the shell finds files, so only absolute and literal names can be trusted. */
  altered = false;

  readonly #resolve: Resolve;
  readonly #analyzes: boolean;
  #directories: Directories;
  /** The variables of the loops that are being read. */
  readonly #loopVariables: string[] = [];
  /** How often a variable from the environment was expanded, and how often inside a simple command. */
  #expansions = 0;
  #claimedExpansions = 0;
  /** The wrapper whose script is being read. What that script runs belongs to the wrapper. */
  #wrapper: SimpleCommand | undefined;
  #moves = 0;
  #depth = 0;
  #allowance: number;

  /** With `analyzes`, a `cd` that may have failed leaves two directories, where it otherwise leaves none. */
  constructor(text: string | undefined, directory: string | undefined, resolve: Resolve, analyzes = false) {
    this.#resolve = resolve;
    this.#analyzes = analyzes;
    this.#directories = [directory];
    this.#allowance = allowance(text?.length ?? 0);
    this.#read(text ?? WILD);
    // What a loop, a `case` or the input of a group expands can reach any command.
    if (this.#expansions > this.#claimedExpansions) for (const each of this.commands) each.seesEnvironment = true;
  }

  #read(text: string): void {
    if (isLiteral(text) && this.#affords(text.length)) this.#visit(parse(text));
    else this.#unreadable();
  }

  #affords(characters: number): boolean {
    this.#allowance -= characters;
    return this.#allowance >= 0 && this.#depth < MOST_DEPTH;
  }

  #unreadable(): void {
    if (this.#wrapper) this.#wrapper.runs.push([MANY]);
    else this.commands.push({ runs: [], directories: LOST });
    for (const access of [undefined, "read", "write"] as const) this.#mention(UNKNOWN, access);
  }

  #mention(word: ShellWord, access?: Access): void {
    this.files.push({ word, access, directories: this.#directories });
  }

  #loseDirectory(): void {
    this.#directories = LOST;
    this.#moves++;
  }

  /** The shell has moved, and is now in one of these. */
  #mayBeIn(directories: Directories): void {
    const distinct = [...new Set(directories)];
    this.#directories = this.#analyzes && distinct.length <= MOST_DIRECTORIES ? distinct : LOST;
    this.#moves++;
  }

  #visit(node: SyntaxNode): void {
    const affordable = this.#affords(0);
    if (!affordable || hidesEffects(node)) this.#unreadable();
    if (!affordable) return;
    this.#depth++;
    this.#enter(node);
    this.#depth--;
  }

  #enter(node: SyntaxNode): void {
    const children = () => forEachChild(node, (child) => this.#visit(child));
    const implied = impliedCommand(node);
    if (implied) this.#command(implied);
    const [expansions, claimed] = [this.#expansions, this.#claimedExpansions];
    const variable = variableOf(node);
    if (variable && !PUBLIC_VARIABLE.test(variable) && !this.#loopVariables.includes(variable)) this.#expansions++;

    if (node.type === "AndOr") this.#chain(node);
    else if (node.type === "Pipeline") this.#pipeline(node);
    else if (isSubshell(node)) this.#apart(children);
    else if (node.type === "For" && node.wordlist) this.#loop(() => this.#for(node));
    else if (LOOPS.includes(node.type)) this.#loop(children);
    // Files are opened before the body can change directory.
    else if (node.type === "Redirected") for (const child of [...node.redirects, node.command]) this.#visit(child);
    else children();

    if (node.type === "Command") {
      const first = this.commands.length;
      this.#simple(node);
      const command = this.commands[first];
      if (command) command.seesEnvironment = this.#expansions > expansions;
      this.#claimedExpansions = claimed + this.#expansions - expansions;
    }
    if (node.type === "Redirect") this.#redirect(node);
  }

  /** Runs in a shell of its own, whose directory is not ours. */
  #apart(read: () => void): void {
    const [directories, moves] = [this.#directories, this.#moves];
    read();
    [this.#directories, this.#moves] = [directories, moves];
  }

  /** A `cd` anywhere in a loop comes before all of the next round. */
  #loop(read: () => void): void {
    const [files, commands, moves] = [this.files.length, this.commands.length, this.#moves];
    read();
    if (this.#moves === moves) return;
    for (const each of [...this.files.slice(files), ...this.commands.slice(commands)]) each.directories = LOST;
    this.#directories = LOST;
  }

  #for(node: For): void {
    forEachChild(node, (child) => {
      if (child === node.body) this.#loopVariables.push(node.name.text);
      this.#visit(child);
      if (child === node.body) this.#loopVariables.pop();
    });
  }

  #pipeline({ commands, operators }: Pipeline): void {
    let input: SimpleCommand | undefined;
    for (const [at, node] of commands.entries()) {
      const count = this.commands.length;
      this.#visit(node);
      const isPlain = node.type === "Command" && node.redirects.every(discardsOutput) && operators[at] !== "|&";
      const command = isPlain && this.commands.length === count + 1 ? this.commands[count] : undefined;
      if (command) command.input = input;
      input = command;
    }
  }

  /** A `cd` is followed only as far as `&&` proves that it ran and succeeded. */
  #chain({ commands, operators }: AndOr): void {
    const moves = this.#moves;
    const passed = new Set<string | undefined>();
    for (const [at, command] of commands.entries()) {
      const mayBeSkipped = operators[at - 1] === "||";
      if (mayBeSkipped && this.#moves > moves) this.#mayBeIn([...passed]);
      const [from, before] = [this.#directories, this.#moves];
      this.#visit(command);
      for (const directory of this.#directories) passed.add(directory);
      const target = command.type === "Command" && !mayBeSkipped ? cdTarget(command) : undefined;
      if (target !== undefined && this.#moves === before + 1)
        this.#directories = from.map((each) => this.#resolve(target, each));
    }
    if (this.#moves > moves) this.#mayBeIn([...passed]);
  }

  #redirect({ operator, target }: Redirect): void {
    const [word = UNKNOWN, ...others] = target ? expand(target) : [];
    if (operator.endsWith("&") && /^(\d+-?|-)$/.test(word.glob)) return;
    const file =
      others.length === 0 && (isLiteral(word.glob) || word.file === "") ? word : { ...UNKNOWN, tail: word.tail };
    if (operator.startsWith("<")) this.#mention(file, "read");
    if (operator.includes(">")) this.#mention(file, "write");
  }

  #simple(node: Command): void {
    const { prefix, name, args } = node;
    const assignments = prefix.flatMap((item) => (item.type === "Assignment" ? expand(item) : []));
    const words: ShellWord[] = [];
    for (const written of name ? [name, ...args] : []) {
      const expanded = expand(written);
      const affordable = this.#affords(expanded.length * written.text.length);
      words.push(...(affordable ? expanded : [UNKNOWN]));
      if (!affordable) break;
    }
    const operands = this.files.length;
    for (const word of [...assignments, ...words.slice(1)]) this.#mention(word);

    const program = words[0]?.glob ?? "";
    if (!isLiteral(program) || isAssignment(program)) {
      this.#command(undefined);
      this.#mention(UNKNOWN);
      this.#loseDirectory();
    } else if (assignments.length + words.length > 0) {
      const [from, moves] = [this.#directories, this.#moves];
      this.#command([...assignments, ...words], operands);
      if (!this.#analyzes) return;
      const target = cdTarget(node);
      if (activatedScript([...assignments, ...words])) [this.#directories, this.#moves] = [from, moves];
      if (target === undefined) return;
      this.#moves = moves;
      this.#mayBeIn([...from, ...from.map((each) => this.#resolve(target, each))]);
    }
  }

  /** `operands` is where the command's own begin among the files. */
  #command(words: readonly ShellWord[] | undefined, operands = this.files.length): void {
    const globs = words?.map(({ glob }) => glob) ?? [MANY];
    const command = this.#wrapper ?? { words, runs: [], directories: this.#directories };
    if (!this.#wrapper) for (const file of this.files.slice(operands)) file.owner = command;
    if (this.#wrapper) command.runs.push(globs);
    else this.commands.push(command);
    this.altered ||= globs.some((word) => ALTERING_WORD.test(word));

    const start = globs.findIndex((word) => !isAssignment(word));
    if (start > 0) command.runs.push(globs.slice(start));
    if (words && start >= 0) this.#unwrap(globs.slice(start), command, operands);
  }

  /** Adds to `command` all that `words` may run. */
  #unwrap(words: readonly string[], command: SimpleCommand, operands: number): void {
    const { commands, lines, addsOperands, elsewhere } = handedOn(words);
    const program = programOf(words);
    const [directories, wrapper] = [this.#directories, this.#wrapper];
    this.altered ||= ALTERING_PROGRAM.test(program);
    if (addsOperands) this.files.push({ word: UNKNOWN, directories, supplier: command });
    if (elsewhere) {
      for (const each of [command, ...this.files.slice(operands)]) each.directories = LOST;
      this.#directories = LOST;
    }

    this.#wrapper = command;
    this.#depth++;
    for (const line of lines) this.#apart(() => this.#read(line));
    const moves = this.#moves;
    for (const inner of commands) {
      if (!this.#affords(inner.reduce((length, word) => length + word.length + 1, 0))) {
        this.#unreadable();
        break;
      }
      command.runs.push(inner);
      this.#unwrap(inner, command, operands);
    }
    this.#depth--;
    [this.#directories, this.#wrapper] = [directories, wrapper];
    if (this.#moves > moves || MOVES.test(program) || !isLiteral(program)) this.#loseDirectory();
  }
}

/** Syntax that does what a command does, and so needs permission like one. */
function impliedCommand(node: SyntaxNode): ShellWord[] | undefined {
  if (node.type === "Function") return [literal("function"), literal(node.name.text)];
  if (node.type === "TestCommand") return [{ shown: "[[", glob: "[[" }, UNKNOWN];
  if (node.type !== "For" && node.type !== "Select") return undefined;
  // A loop over PATH or IFS is an assignment like any other. Lower-case names are the line's own.
  const name = node.name.text;
  return /^(?!path$)[a-z_][a-z\d_]*$/.test(name) ? undefined : [{ shown: `${name}=…`, glob: `${name}=${WILD}` }];
}

/** Of the command substitutions, only the one in braces runs in the shell itself. */
function isSubshell(node: SyntaxNode): boolean {
  if (node.type === "CommandExpansion") return node.text[1] !== "{";
  return node.type === "Subshell" || node.type === "ProcessSubstitution";
}

function discardsOutput(redirect: Command["redirects"][number]): boolean {
  return redirect.type === "Redirect" && redirect.operator === ">" && redirect.target?.text === "/dev/null";
}

function variableOf(node: SyntaxNode): string | undefined {
  if (node.type === "SimpleExpansion") return node.text.slice(1);
  return node.type === "ParameterExpansion" ? node.parameter : undefined;
}

/** The script of `source .venv/bin/activate`. */
export function activatedScript([program, script, ...rest]: readonly ShellWord[]): ShellWord | undefined {
  const isSourced = (program?.glob === "source" || program?.glob === ".") && rest.length === 0;
  return isSourced && /^[\w./][\w./ -]*\/(bin|Scripts)\/activate$/.test(script?.glob ?? "") ? script : undefined;
}

/** The directory of a plain `cd dir`. */
function cdTarget({ name, prefix, args }: Command): string | undefined {
  if (name?.text !== "cd" || prefix.length > 0 || args.length !== 1) return undefined;
  const [target, ...others] = args.flatMap(expand);
  return target && others.length === 0 && /^[^-+]/.test(target.glob) && isLiteral(target.glob)
    ? target.glob
    : undefined;
}

const NUMBER = /^\s*-?\d+$/;

/**
 * Whether the shell may run code, or set a variable, that the syntax tree does not show. Bash evaluates a variable in
 * arithmetic as an expression, and a subscript in that expression can hold a command substitution.
 */
function hidesEffects(node: SyntaxNode): boolean {
  switch (node.type) {
    case "Script":
      return (node.errors?.length ?? 0) > 0;
    case "CommandExpansion":
    case "ProcessSubstitution":
      return node.script === undefined;
    case "HereDoc":
      return node.closing === undefined;
    case "ArithmeticWord":
      return !NUMBER.test(node.value);
    case "ArithmeticExpansion":
    case "ArithmeticCommand":
      return node.expression === undefined;
    case "Assignment":
      return !isNumber(node.index);
    case "ArrayValue":
      return node.elements.some(({ text }) => text.startsWith("["));
    case "ParameterExpansion":
      return node.prefix === "!" || !(isNumber(node.index) || /^[@*]$/.test(node.index?.text ?? ""));
    case "Slice":
      return !isNumber(node.offset) || !isNumber(node.length);
    case "Default":
      return node.operator.endsWith("=");
    case "TestUnary":
      return node.operator === "-v";
    case "TestBinary":
      return /^-(eq|ne|lt|le|gt|ge)$/.test(node.operator) && !(isNumber(node.left) && isNumber(node.right));
    case "ArithmeticCommandExpansion":
    case "Coproc":
    case "FileDescriptorVariable":
    case "Transform":
    case "Unknown":
      return true;
    default:
      return false;
  }
}

function isNumber(word: Word | undefined): boolean {
  return word === undefined || word.text === "$?" || NUMBER.test(word.text);
}
