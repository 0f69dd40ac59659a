/** Walks a shell line, and lists the commands that it may run and the files that it names, each with its directory. */
import { type AndOr, type Command, forEachChild, parse, type Redirect, type SyntaxNode, type Word } from "unbash";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Access } from "../../../schemas/resources.ts";
import { isLiteral, MANY, WILD } from "../glob.ts";
import { isAssignment } from "./syntax.ts";
import { expand, literal, type ShellWord, UNKNOWN } from "./words.ts";
import { handedOn, programOf } from "./wrappers.ts";

export interface SimpleCommand {
  /** Absent if the command cannot be read. */
  readonly words?: readonly ShellWord[];
  readonly runs: (readonly string[])[];
}

/** A word that may name a file: a redirection's target if it has an `access`, and otherwise an operand. */
interface FileMention {
  readonly word: ShellWord;
  readonly access?: Access;
  directory: string | undefined;
}

/** Resolves the argument of a `cd`. */
type Resolve = (target: string, directory: string | undefined) => string | undefined;

/** After these, the shell may be in another directory. */
const MOVES = /^(cd|chdir|pushd|popd|eval|source|\.)$/;
/** After these, `cd` and wildcards may not do what they usually do. */
const ALTERING_PROGRAM = /^(alias|enable|function|setopt|shopt|trap)$/;
const ALTERING_WORD = /^(BASHOPTS|CDPATH|GLOBIGNORE)\b|^(dotglob|nocaseglob)$/;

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
  #directory: string | undefined;
  /** The wrapper whose script is being read. What that script runs belongs to the wrapper. */
  #wrapper: SimpleCommand | undefined;
  #moves = 0;
  #depth = 0;
  #allowance: number;

  constructor(text: string | undefined, directory: string | undefined, resolve: Resolve) {
    this.#resolve = resolve;
    this.#directory = directory;
    this.#allowance = allowance(text?.length ?? 0);
    this.#read(text ?? WILD);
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
    else this.commands.push({ runs: [] });
    for (const access of [undefined, "read", "write"] as const) this.#mention(UNKNOWN, access);
  }

  #mention(word: ShellWord, access?: Access): void {
    this.files.push({ word, access, directory: this.#directory });
  }

  #loseDirectory(): void {
    this.#directory = undefined;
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

    if (node.type === "AndOr") this.#chain(node);
    else if (isSubshell(node)) this.#apart(children);
    else if (LOOPS.includes(node.type)) this.#loop(children);
    // Files are opened before the body can change directory.
    else if (node.type === "Redirected") for (const child of [...node.redirects, node.command]) this.#visit(child);
    else children();

    if (node.type === "Command") this.#simple(node);
    if (node.type === "Redirect") this.#redirect(node);
  }

  /** Runs in a shell of its own, whose directory is not ours. */
  #apart(read: () => void): void {
    const [directory, moves] = [this.#directory, this.#moves];
    read();
    [this.#directory, this.#moves] = [directory, moves];
  }

  /** A `cd` anywhere in a loop comes before all of the next round. */
  #loop(read: () => void): void {
    const [first, moves] = [this.files.length, this.#moves];
    read();
    if (this.#moves > moves) for (const file of this.files.slice(first)) file.directory = undefined;
  }

  /** A `cd` is followed only as far as `&&` proves that it ran and succeeded. */
  #chain({ commands, operators }: AndOr): void {
    const moves = this.#moves;
    for (const [at, command] of commands.entries()) {
      const mayBeSkipped = operators[at - 1] === "||";
      if (mayBeSkipped && this.#moves > moves) this.#loseDirectory();
      const [from, before] = [this.#directory, this.#moves];
      this.#visit(command);
      const target = command.type === "Command" && !mayBeSkipped ? cdTarget(command) : undefined;
      if (target !== undefined && this.#moves === before + 1) this.#directory = this.#resolve(target, from);
    }
    if (this.#moves > moves) this.#loseDirectory();
  }

  #redirect({ operator, target }: Redirect): void {
    const [word = UNKNOWN, ...others] = target ? expand(target) : [];
    if (operator.endsWith("&") && /^(\d+-?|-)$/.test(word.glob)) return;
    const file = others.length === 0 && (isLiteral(word.glob) || word.file === "") ? word : UNKNOWN;
    if (operator.startsWith("<")) this.#mention(file, "read");
    if (operator.includes(">")) this.#mention(file, "write");
  }

  #simple({ prefix, name, args }: Command): void {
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
      this.#command([...assignments, ...words], operands);
    }
  }

  /** `operands` is where the command's own begin among the files. */
  #command(words: readonly ShellWord[] | undefined, operands = this.files.length): void {
    const globs = words?.map(({ glob }) => glob) ?? [MANY];
    const command = this.#wrapper ?? { words, runs: [] };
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
    const [directory, wrapper] = [this.#directory, this.#wrapper];
    this.altered ||= ALTERING_PROGRAM.test(program);
    if (addsOperands) this.#mention(UNKNOWN);
    if (elsewhere) {
      for (const file of this.files.slice(operands)) file.directory = undefined;
      this.#directory = undefined;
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
    [this.#directory, this.#wrapper] = [directory, wrapper];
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
