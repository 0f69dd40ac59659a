/** Says what each command of a line does, by the table of programs. What the table does not know has no access. */
import type { Access } from "../../../schemas/resources.ts";
import { isLiteral } from "../glob.ts";
import { activatedScript, type ShellLine, type SimpleCommand } from "./line.ts";
import { changesPrograms, isHarmlessAssignment, pastHarmless } from "./programs/environment.ts";
import { entryOf, lists, type Program, readOptions, spelling, splits, Usage, type Use } from "./programs/program.ts";
import { HARMFUL_VERBS, PROGRAMS, TELL_VERSION } from "./programs/table.ts";
import { baseName, isAssignment, quote } from "./syntax.ts";
import { literal, type ShellWord } from "./words.ts";
import { handedOn } from "./wrappers.ts";

export interface Analysis {
  readonly command: SimpleCommand;
  /** The words that a grant is matched with: those past harmless wrappers and variables. */
  readonly words: readonly ShellWord[];
  /** The directories that the program itself enters, in order. */
  readonly within: readonly ShellWord[];
  readonly access: Access | undefined;
  readonly uses: readonly Use[];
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
export const UNSPELLABLE = "$…";

const SYSTEM_PROGRAM = /^((\/usr(\/local)?|\/opt\/homebrew)?\/s?bin\/)?[^/\\]+$/;
const SUBCOMMAND = /^[a-z][a-z\d:_-]*$/;
const MOST_DEPTH = 8;
const MOST_HAZARD_LENGTH = 1024;

/** The program that is not in the table. */
const OTHER: Program = { open: true, verbs: true };

export function analyzeLine({ commands, altered }: ShellLine): Analysis[] {
  const trusted = !altered && !commands.some(({ words = [] }) => changesPrograms(words));
  const read = commands.map((command) => {
    const { words, within } = trusted ? pastHarmless(command.words ?? []) : { words: command.words ?? [], within: [] };
    return { command, words, within, behaviour: behaviourOf(words, trusted, 0) };
  });
  // Whoever may run the project's code can already run whatever a crafted `activate` could.
  const lastCode = read.findLastIndex(({ behaviour }) => behaviour.code && !behaviour.access);

  return read.map(({ command, words, within, behaviour: own }, at) => {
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
      hazards,
      similar: hazards.includes(UNSPELLABLE) ? undefined : similarTo(words, behaviour),
      runsAnyCode: behaviour.code === "any",
    };
  });
}

/** A program with no access may do more to a file than read it. */
function asUnknown(use: Use): Use {
  return use.role === "read" || use.role === "list" ? { ...use, role: "operand" } : use;
}

function spell({ glob }: ShellWord): string {
  return isLiteral(glob) && glob.length <= MOST_HAZARD_LENGTH ? quote(glob) : UNSPELLABLE;
}

function similarTo(words: readonly ShellWord[], { head, hazards }: Behaviour): string | undefined {
  const leading = words.slice(0, head).map(spell);
  if (head === undefined || leading.includes(UNSPELLABLE)) return undefined;
  const harmful = new Set(hazards);
  const later = new Set(
    words
      .slice(head)
      .filter((word) => harmful.has(word))
      .map(spell),
  );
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
    return { access: "read", uses: [], hazards: [], head: words.length };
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
  if (rest.length === 1 && rest[0]?.glob === "--version" && lists(TELL_VERSION, name)) {
    return { access: isKnown ? "read" : undefined, uses: [], hazards: [], head: 2 };
  }

  // A project's own `bin/test` has nothing to do with the system's.
  const entry = entryOf(PROGRAMS, name);
  const program = entry && (isSystem || !entry.access) ? entry : undefined;
  if (!program) {
    const { commands, lines } = handedOn(words.map(({ glob }) => glob));
    const [wrapped] = commands;
    const offer = wrapped || lines.length > 0 ? "never" : Number(isSystem && SUBCOMMAND.test(rest[0]?.glob ?? ""));
    return apply({ ...OTHER, offer }, words, 1, depth);
  }
  const behaviour = apply(program, words, 1, depth);
  if (isKnown) return behaviour;
  const doubted = behaviour.code || (isSystem && depth > 0) ? [] : asOperands(rest);
  return { ...behaviour, access: undefined, uses: [...behaviour.uses, ...doubted] };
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

  const [next] = usage.operands;
  if (program.subcommands && next) {
    const at = words.length - usage.operands.length;
    const entry = entryOf(program.subcommands, next.glob);
    const inner = apply(entry ?? program.otherwise ?? {}, words, at + 1, depth);
    const isPlain = usage.hazards.size === 0 && !usage.uncertain;
    const access = isPlain ? inner.access : undefined;
    const isHazard = !access && (program.standsAlone || lists(HARMFUL_VERBS, next.glob) || !isLiteral(next.glob));
    // After an option that is not known, this word may be that option's value and the next the subcommand.
    const isCertain = !usage.uncertain && !usage.uses.some(({ word }) => spelling(word).startsWith("-"));
    return {
      ...inner,
      access,
      uses: [...usage.uses, ...inner.uses, ...asOperands(isCertain ? (entry ? [] : [next]) : own)],
      hazards: [...usage.hazards, ...(isHazard ? [next] : []), ...inner.hazards],
      head: isCertain && usage.offered ? inner.head : undefined,
    };
  }

  const { operands, roles, hazards, inner } = usage;
  for (const [at, word] of operands.entries()) {
    if (at < roles.length - 1 && splits(word)) usage.unknown(word);
    if (program.verbs && lists(HARMFUL_VERBS, word.glob)) hazards.add(word);
    const role = roles[Math.min(at, roles.length - 1)] ?? "operand";
    if (word.glob !== "-" || role !== "read") usage.use(word, role);
  }
  if (program.verbs) for (const word of own) if (/^--(force|delete|prune)\b/.test(word.glob)) hazards.add(word);
  if (program.here && operands.length < roles.length) usage.use(literal("."), "read");

  const writes = usage.uses.some(({ role }) => role === "write");
  const named = typeof program.offer === "number" ? program.offer : 0;
  const last = named > 0 ? operands[named - 1] : undefined;
  const isNamed = named === 0 || (last !== undefined && own.slice(0, named).every((word, at) => word === operands[at]));
  const isOffered = usage.offered && isNamed && (!program.subcommands || program.standsAlone);
  const behaviour: Behaviour = {
    access: usage.access && hazards.size === 0 ? (writes ? "write" : usage.access) : undefined,
    uses: usage.uncertain ? [...usage.uses, ...asOperands(own)] : usage.uses,
    hazards: [...hazards],
    head: isOffered ? start + named : undefined,
    code: program.code,
    discloses: program.access !== undefined || usage.uses.some(({ role }) => role === "url"),
  };
  if (!inner) return behaviour;
  const outer = usage.uncertain ? { ...behaviour, head: undefined } : behaviour;
  return around(words.length - inner.length, outer, behaviourOf(inner, true, depth + 1));
}
