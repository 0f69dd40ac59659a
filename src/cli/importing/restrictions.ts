/** Turns the `deny` and `ask` lists of Claude Code's permissions into rules. */
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PolicyCondition, PolicyRule } from "../../../schemas/policy.ts";
import type { Access } from "../../../schemas/resources.ts";
import { writeJson } from "../../lang/json/write.ts";
import {
  homeExpression,
  lineExpression,
  mayLieInQuotes,
  type Places,
  restrictedCommands,
  restrictedPaths,
  sitePatterns,
  slashNote,
  wildcardExpression,
} from "./permission-patterns.ts";
import { type Entry, MALFORMED, matchesSample, readEntry, toolsNamed, whyUnregistered } from "./permissions.ts";

/** What the entries of one rule are about. Their items are tools' names, patterns or expressions. */
type Subject = "tools" | "commands" | "reads" | "edits" | "sites" | "arguments" | "unclear";

interface Restriction {
  readonly items: Partial<Record<Subject, readonly string[]>>;
  readonly note?: string | undefined;
}

/** A program that is not known in this form has only operands, and these programs' operands are files. */
const READERS = ["cat", "head", "tail", "sed", "awk", "grep", "rg", "less", "more", "cp"];
const WRITERS = ["sed", "tee", "cp", "mv", "rm"];

function onFiles(any: string[], programs: string[], access?: Access): PolicyCondition {
  const named: PolicyCondition[] = [
    { resource: { kind: "command", any: programs, access: "unknown" } },
    { resource: { kind: "operand", any } },
  ];
  return { any: [{ resource: { kind: "path", ...(access && { access }), any } }, { all: named }] };
}

/** A rule about a resource names no tools, so that it reaches those that are added later. */
const TERMS: Record<Subject, (items: string[]) => Pick<PolicyRule, "tools" | "when">> = {
  tools: (tools) => ({ tools }),
  commands: (any) => ({ when: { resource: { kind: "command", any } } }),
  // What may not be read may not be edited either.
  reads: (any) => ({ when: onFiles(any, READERS) }),
  edits: (any) => ({ when: onFiles(any, WRITERS, "write") }),
  sites: (any) => ({ when: { resource: { kind: "url", any } } }),
  arguments: (expressions) => ({ when: { any: expressions.map((expr) => ({ expr })) } }),
  unclear: (tools) => ({ tools }),
};

/** The rules for one list, and a note on each entry that is not carried over exactly. */
export function restrictions(
  list: "ask" | "deny",
  entries: readonly string[],
  tools: readonly ToolDeclaration[],
  places: Places,
) {
  const read = entries.map((text) => {
    const entry = readEntry(text);
    return { text, ...(entry ? restrictionOf(entry, tools, places) : { items: {}, note: MALFORMED }) };
  });
  const rules = (Object.keys(TERMS) as Subject[]).flatMap((subject) => {
    const items = [...new Set(read.flatMap(({ items }: Restriction) => items[subject] ?? []))];
    const denies = list === "deny" && subject !== "unclear";
    const ruleOf = (some: string[]): PolicyRule => ({
      id: `settings-${list}-${subject}`,
      effect: denies ? "deny" : "confirm",
      ...TERMS[subject](some),
      // An entry under `ask` outranks every standing yes.
      ...(!denies && { approval: { each_time: true } }),
      message: `The user's settings ${denies ? "forbid" : "ask about"} this.`,
    });
    const size = LIMITS.list_items;
    return Array.from({ length: Math.ceil(items.length / size) }, (_, at) =>
      ruleOf(items.slice(at * size, (at + 1) * size)),
    );
  });
  const notes = read.flatMap(({ text, items, note }) =>
    note
      ? [{ list, entry: text, carried: Object.keys(items).some((subject) => subject !== "unclear"), message: note }]
      : [],
  );
  return { rules, notes };
}

const PATH_SUBJECTS = new Map<string, Subject>([
  ...["Read", "Glob", "Grep", "LS", "NotebookRead"].map((tool) => [tool, "reads"] as const),
  ...["Edit", "Write", "MultiEdit", "NotebookEdit"].map((tool) => [tool, "edits"] as const),
]);

/** `Tool(argument:value)`. In a shell's entry, `npm:*` is a command, so only its real arguments count. */
const ARGUMENT = /^(?!(?:domain|https?)\b)([a-z]\w+)\s*:\s*(.*)$/s;
const SHELL_ARGUMENT = /^(run_in_background|dangerouslyDisableSandbox|description|timeout(?=\s*:\s*\d))\s*:/;
/** The argument that a bare specifier is the value of. */
const NAMED_BY = new Map(Object.entries({ Agent: "subagent_type", Task: "subagent_type", Skill: "skill" }));

function restrictionOf({ tool, specifier }: Entry, declared: readonly ToolDeclaration[], places: Places): Restriction {
  const tools = toolsNamed(tool, declared, true);
  if (tools.length === 0) return { items: {}, note: whyUnregistered(tool) };
  if (specifier === undefined) return { items: { tools } };
  if (tool.startsWith("mcp__")) return { items: {}, note: "Claude Code skips it too: an MCP tool takes no specifier." };

  const isLine = (tool === "Bash" || tool === "PowerShell") && !SHELL_ARGUMENT.test(specifier);
  const subject = ARGUMENT.test(specifier) ? undefined : PATH_SUBJECTS.get(tool);
  if (subject && specifier.startsWith("!")) {
    return { items: {}, note: "An exception is left out, so the other entries hold in full." };
  }
  let restriction: Restriction;
  if (isLine) restriction = ofLine(tool, specifier, tools, declared);
  else if (subject) restriction = ofPath(subject, specifier, toolsNamed("Bash", declared, true), places);
  else restriction = ofArgument(tool, specifier, tools);

  if (Object.values(restriction.items).some((items) => items.length > 0)) return restriction;
  return { items: { unclear: tools }, note: `No rule can say it, so every call to ${tool} asks.` };
}

function ofLine(tool: string, specifier: string, tools: string[], declared: readonly ToolDeclaration[]): Restriction {
  if (tool === "PowerShell") {
    const note = "It is looked for in the line's text, where a cmdlet's aliases are not known.";
    return { items: { arguments: argumentTests(tools, "command", `(?is)${lineExpression(specifier)}`) }, note };
  }
  const commands = restrictedCommands(specifier);
  const areEnough =
    matchesSample({ kind: "command", any: commands }, specifier, declared) && !mayLieInQuotes(specifier);
  if (areEnough) return { items: { commands } };
  const tests = argumentTests(tools, "command", `(?s)${lineExpression(specifier)}`);
  const note = "Words alone cannot say it, so it is looked for in the line's text, quoted text included.";
  return { items: tests.length > 0 ? { commands, arguments: tests } : {}, note };
}

function ofPath(subject: Subject, specifier: string, shells: string[], places: Places): Restriction {
  const patterns = restrictedPaths(specifier, places);
  const isInHome = subject === "reads" && specifier.startsWith("~/") && patterns.length > 0;
  const tests = isInHome ? argumentTests(shells, "command", homeExpression(specifier)) : [];
  const widened = /(?<!\\)[?[]/.test(specifier) ? "? and brackets became *, which matches more." : undefined;
  return { items: { [subject]: patterns, arguments: tests }, note: slashNote(specifier) ?? widened };
}

function ofArgument(tool: string, specifier: string, tools: string[]): Restriction {
  const [, argument, value = ""] = ARGUMENT.exec(specifier) ?? [];
  if (tool === "WebFetch" && argument === undefined) return { items: { sites: sitePatterns(specifier, ["*"]) } };
  const named = NAMED_BY.get(tool);
  // A skill's own name may have a colon in it, and its arguments may follow.
  if (named && (tool === "Skill" || argument === undefined)) {
    const name = wildcardExpression(specifier.replace(/[: ]\*$/, "*"));
    return { items: { arguments: argumentTests(tools, named, `^/?${name}$`) } };
  }
  return { items: { arguments: argument ? argumentTests(tools, argument, `(?s)^${wildcardExpression(value)}$`) : [] } };
}

/** The expression that searches an argument of these tools, or none if it would be too long. */
function argumentTests(tools: readonly string[], argument: string, search: string): string[] {
  const value = `args.${argument}`;
  const test = `tool in ${writeJson(tools)} && has(${value}) && string(${value}).matches(${writeJson(search)})`;
  return tools.length > 0 && test.length <= LIMITS.cel_length && search.length <= LIMITS.pattern_length ? [test] : [];
}
