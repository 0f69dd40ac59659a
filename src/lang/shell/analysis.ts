/** Says what each command of a line does, by the table of programs. What the table does not know has no access. */
import type { Access } from "../../../schemas/resources.ts";
import { isLiteral, MANY } from "../glob.ts";
import { activatedScript, type ShellLine, type SimpleCommand } from "./line.ts";
import { changesPrograms, isHarmlessAssignment, pastHarmless } from "./programs/environment.ts";
import { handedFiles } from "./programs/find.ts";
import {
  derived,
  entryOf,
  lists,
  type Program,
  readOptions,
  spelling,
  splits,
  Usage,
  type Use,
} from "./programs/program.ts";
import { HARMFUL_WORD, isHarmfulVerb, PROGRAMS, REHEARSALS, VERSION_QUERIES } from "./programs/table.ts";
import { baseName, isAssignment, quote } from "./syntax.ts";
import { literal, type ShellWord } from "./words.ts";
import { isWrapper } from "./wrappers.ts";

export interface Analysis {
  readonly command: SimpleCommand;
  /** The words that a grant is matched with: those past harmless wrappers and variables. */
  readonly words: readonly ShellWord[];
  /** The directories that the program itself enters, in order. */
  readonly within: readonly ShellWord[];
  readonly access: Access | undefined;
  readonly uses: readonly Use[];
  /** What it deletes, searches in full or sends to. */
  readonly targets: readonly Use[];
  /** `uses` has the files that `find` supplies. */
  readonly namesSupplied: boolean;
  readonly hazards: readonly string[];
  readonly similar: string | undefined;
  readonly runsAnyCode: boolean;
}

/** What a program, and whatever it runs in its turn, does with its words. */
interface Behaviour {
  readonly access?: Access | undefined;
  readonly uses: readonly Use[];
  readonly hazards: readonly ShellWord[];
  /** How many leading words name what it does. Absent if nothing may be offered. */
  readonly head?: number | undefined;
  readonly code?: Program["code"];
  /** A variable's value would be printed or sent, though a grant for the program says nothing of that. */
  readonly discloses?: boolean;
}

/** The hazard of a word that is not known until the shell expands it. No pattern can have it. */
const UNSPELLABLE = "$…";

const SYSTEM_PROGRAM = /^((\/usr(\/local)?|\/opt\/homebrew)?\/s?bin\/)?[^/\\]+$/;
const MOST_DEPTH = 8;
const MOST_HAZARD_LENGTH = 1024;

/** The program that is not in the table. */
const OTHER: Program = { open: true, verbs: true };

export function analyzeLine({ commands, altered }: ShellLine): Analysis[] {
  const trusted = !altered && !commands.some(({ words = [] }) => changesPrograms(words));
  const read = commands.map((command) => {
    const { words, within } = trusted ? pastHarmless(command.words ?? []) : { words: command.words ?? [], within: [] };
    const supplied = trusted ? readerOfFound(words, command) : undefined;
    return { command, words, within, supplied, behaviour: supplied ?? behaviourOf(words, trusted, 0) };
  });
  // Whoever may run the project's code can already run whatever a crafted `activate` could.
  const lastCode = read.findLastIndex(({ behaviour }) => behaviour.code && !behaviour.access);

  return read.map(({ command, words, within, supplied, behaviour: own }, at) => {
    const script = trusted && at < lastCode ? activatedScript(words) : undefined;
    const behaviour: Behaviour = script ? { ...own, access: "read", uses: [{ word: script, role: "read" }] } : own;
    const leaks = command.seesEnvironment && behaviour.discloses;
    const access = leaks ? undefined : behaviour.access;
    const hazards = [...new Set([...behaviour.hazards.map(spell), ...(leaks ? [UNSPELLABLE] : [])])];
    const uses =
      within.length > 0 && !access
        ? [...behaviour.uses, { word: literal("."), role: "read" } as const]
        : behaviour.uses;
    return {
      command,
      words,
      within,
      access,
      uses: access ? uses : uses.map(asUnknown),
      targets: uses.flatMap(asTarget),
      namesSupplied: supplied !== undefined,
      hazards,
      similar: hazards.includes(UNSPELLABLE) ? undefined : similarTo(words, behaviour),
      runsAnyCode: behaviour.code === "any",
    };
  });
}

/** A known program that only reads, run on the source files that `find` selects. */
function readerOfFound(words: readonly ShellWord[], { input }: SimpleCommand): Behaviour | undefined {
  const pipe: (readonly ShellWord[])[] = [];
  for (let from = input; from && pipe.length < MOST_DEPTH; from = from.input) pipe.unshift(from.words ?? []);
  const handed = handedFiles(words, pipe);
  const reader = handed && behaviourOf(handed.words, true, 1);
  if (!handed || reader?.access !== "read") return undefined;
  const uses = [...handed.listed.map((word): Use => ({ word, role: "list" })), ...reader.uses];
  if (handed.splitsAt === undefined) return { ...reader, uses, head: undefined };
  return { ...reader, uses, access: undefined, head: reader.head && handed.splitsAt + reader.head };
}

function asTarget({ word, role, recursive }: Use): Use[] {
  if (recursive && (role === "read" || role === "delete")) {
    return [{ word: derived(word.file && `${word.file}/${MANY}`), role }];
  }
  return role === "delete" || role === "url" ? [{ word, role }] : [];
}

/** A program with no access may do more to a file than read it. */
function asUnknown(use: Use): Use {
  return use.role === "read" && !use.recursive ? { ...use, role: "operand" } : use;
}

function spell({ glob }: ShellWord): string {
  return isLiteral(glob) && glob.length <= MOST_HAZARD_LENGTH ? quote(glob) : UNSPELLABLE;
}

function similarTo(words: readonly ShellWord[], { head, hazards }: Behaviour): string | undefined {
  const leading = words.slice(0, head).map(spell);
  if (head === undefined || leading.includes(UNSPELLABLE)) return undefined;
  const harmful = new Set(hazards);
  const isKept = (word: ShellWord) =>
    harmful.has(word) || REHEARSALS.test(word.glob) || (word.glob === "-n" && harmful.size > 0);
  const later = new Set(words.slice(head).filter(isKept).map(spell));
  if (later.has(UNSPELLABLE)) return undefined;
  return [...leading, ...Array.from(later, (word) => `** ${word}`)].join(" ");
}

function asOperands(words: readonly ShellWord[]): Use[] {
  return words.map((word) => ({ word, role: "operand" }));
}

/** `trusted` says that a program's name means what it usually does. */
function behaviourOf(words: readonly ShellWord[], trusted: boolean, depth: number): Behaviour {
  const start = words.findIndex(({ glob }) => !isAssignment(glob));
  const [first, ...rest] = words;
  if (start < 0 && trusted && first && words.every(isHarmlessAssignment)) {
    return { access: "read", uses: [], hazards: [] };
  }
  if (start < 0 || !first || depth > MOST_DEPTH || !isLiteral(words[start]?.glob ?? "")) {
    return { uses: asOperands(words), hazards: [] };
  }
  if (start > 0) {
    const inner = behaviourOf(words.slice(start), false, depth + 1);
    return around(start, { uses: asOperands(words.slice(0, start)), hazards: [], head: start }, inner);
  }

  const name = baseName(first.glob).replace(/^(python|pip)[\d.]+$/, "$1");
  const isSystem = SYSTEM_PROGRAM.test(first.glob) && first.glob.endsWith(baseName(first.glob));
  const isKnown = trusted && isSystem;
  if (rest.length === 1 && VERSION_QUERIES.has(`${name} ${rest[0]?.glob}`)) {
    return { access: isKnown ? "read" : undefined, uses: [], hazards: [], head: 2 };
  }

  // A project's own `bin/test` has nothing to do with the system's.
  const entry = entryOf(PROGRAMS, name);
  const program = entry && (isSystem || !entry.access) ? entry : undefined;
  if (!program) {
    const behaviour = apply(OTHER, words, 1, depth);
    const isScript = !isSystem || name.includes(".");
    return { ...behaviour, head: isWrapper(name.toLowerCase()) ? undefined : isScript ? 1 : headOfOther(rest) };
  }
  const behaviour = apply(program, words, 1, depth);
  if (isKnown) return behaviour;
  const doubted = behaviour.code || (isSystem && depth > 0) ? [] : asOperands(rest);
  return { ...behaviour, access: undefined, uses: [...behaviour.uses, ...doubted] };
}

/** Of a program that is not known, a first option or subcommand may say all that it does, and so may having none. */
function headOfOther([first]: readonly ShellWord[]): number | undefined {
  return first && (/^(-|[a-z][a-z\d:_-]*$)/.test(first.glob) ? 2 : 1);
}

/** A command that starts at word `start` of another. */
function around(start: number, outer: Behaviour, inner: Behaviour): Behaviour {
  return {
    ...inner,
    access: undefined,
    uses: [...outer.uses, ...inner.uses],
    hazards: [...outer.hazards, ...inner.hazards],
    head: outer.head === undefined || inner.head === undefined ? undefined : start + inner.head,
    code: inner.code ?? (inner.access ? undefined : outer.code === "any" ? "project" : outer.code),
  };
}

/** Reads the words from `start` on by one entry of the table. */
function apply(program: Program, words: readonly ShellWord[], start: number, depth: number): Behaviour {
  const own = words.slice(start);
  const usage = new Usage(program);
  if (program.parse) program.parse(own, usage);
  else readOptions(program, own, usage);
  if (program.runner) usage.inner = usage.operands.splice(0);
  program.check?.(usage);

  if (program.subcommands && usage.operands.length > 0) return applySubcommand(program, usage, words, start, depth);

  const { operands, roles, hazards, inner } = usage;
  if (program.verbs) for (const word of harmfulWords(words, start, operands)) hazards.add(word);
  for (const [at, word] of operands.entries()) {
    if (at < roles.length - 1 && splits(word)) usage.unknown(word);
    const role = roles[Math.min(at, roles.length - 1)] ?? "operand";
    if (word.glob !== "-" || role !== "read") usage.use(word, role, usage.recursive);
  }
  if (program.here && operands.length < roles.length) usage.use(literal("."), "read", usage.recursive);

  const writes = usage.uses.some(({ role }) => role === "write");
  const named = namingWords(program, own, usage);
  const behaviour: Behaviour = {
    access: usage.access && hazards.size === 0 && !usage.recursive ? (writes ? "write" : usage.access) : undefined,
    uses: usage.uncertain ? [...usage.uses, ...asOperands(own)] : usage.uses,
    hazards: [...hazards],
    head: named === undefined ? undefined : start + named,
    code: program.code,
    discloses: program.access !== undefined || usage.uses.some(({ role }) => role === "url"),
  };
  if (!inner) return behaviour;
  const outer = usage.uncertain ? { ...behaviour, head: undefined } : behaviour;
  return around(words.length - inner.length, outer, behaviourOf(inner, true, depth + 1));
}

/** Goes on from a program's own options, which `usage` holds, to the subcommand that is its first operand. */
function applySubcommand(
  program: Program,
  usage: Usage,
  words: readonly ShellWord[],
  start: number,
  depth: number,
): Behaviour {
  const at = words.length - usage.operands.length;
  const name = words[at] as ShellWord;
  // `git stash -- list` stashes a file of that name.
  for (const { word } of usage.given("--")) usage.unknown(word);
  const entry = entryOf(program.subcommands, name.glob);
  const inner = apply(entry ?? program.otherwise ?? {}, words, at + 1, depth);
  const access = usage.hazards.size === 0 ? inner.access : undefined;
  const isHazard = !access && (program.standsAlone || isHarmfulVerb(name.glob) || !isLiteral(name.glob));
  // After an option that is not known, this word may be that option's value and the next the subcommand.
  const isCertain = !usage.uncertain && !usage.uses.some(({ word }) => spelling(word).startsWith("-"));
  return {
    ...inner,
    access,
    uses: [...usage.uses, ...inner.uses, ...asOperands(isCertain ? (entry ? [] : [name]) : words.slice(start))],
    hazards: [...usage.hazards, ...(isHazard ? [name] : []), ...inner.hazards],
    head: isCertain && usage.offered ? inner.head : undefined,
  };
}

/** What follows `delete` or `install` says what is deleted or installed, so a grant must spell that too. */
function harmfulWords(words: readonly ShellWord[], start: number, operands: readonly ShellWord[]): ShellWord[] {
  const followsVerb = start > 1 && isHarmfulVerb(words[start - 1]?.glob ?? "");
  const from = followsVerb ? 0 : operands.findIndex(({ glob }) => isHarmfulVerb(glob));
  return [
    ...(from < 0 ? [] : operands.slice(from)),
    ...words.slice(start).filter(({ glob }) => HARMFUL_WORD.test(glob)),
  ];
}

/** How many of a program's own words belong in an offer. Undefined if nothing may be offered. */
function namingWords(program: Program, own: readonly ShellWord[], { offered, operands }: Usage): number | undefined {
  if (!offered || (program.subcommands && !program.standsAlone)) return undefined;
  if (typeof program.offer !== "number") return lists(program.rehearses, own[0]?.glob ?? "") ? 1 : 0;
  const leading = own.slice(0, program.offer);
  return leading.length === program.offer && leading.every((word, at) => word === operands[at])
    ? program.offer
    : undefined;
}
