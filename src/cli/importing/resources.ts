import type { Access, ResourceDeclaration } from "../../../schemas/resources.ts";
import { type Guess, type ListedTool, type TextArgument, wordsOf } from "./tool.ts";

const KIND_OF_FORMAT = new Map([
  ["uri", "url"],
  ["url", "url"],
  ["email", "email"],
  ["path", "path"],
  ["file-path", "path"],
]);

/** An argument's name tells its kind. Where the name is vague, the tool's name or the argument's text must agree. */
const NAMES: { kind: string; name: RegExp; context?: RegExp }[] = [
  { kind: "url", name: /\b(url|uri|href)s?$/ },
  { kind: "email", name: /\bemail(s| address(es)?)?$/ },
  { kind: "email", name: /^(to|cc|bcc|recipients?)$/, context: /mail/i },
  { kind: "command", name: /^(shell )?(command|cmd)s?( line)?$/ },
  { kind: "path", name: /(?<!\b(json|x|url|api|key) )\b((file)?paths?|dirs?|director(y|ies)|cwd|workdir)$/ },
  { kind: "path", name: /\b(files?|file ?names?|folder)$/, context: /\b(path|save|load|read|write|upload|delete)\b/i },
  { kind: "path", name: /^(source|src|destination|dest)$/, context: /\b(file|directory|folder|path)s?\b/i },
  { kind: "repo", name: /\brepo(sitory)?$/ },
  { kind: "org", name: /^org(ani[sz]ation)?$/ },
  ...["account", "bucket", "channel", "database", "table"].map((kind) => ({
    kind,
    name: new RegExp(`^${kind}( id| name)?$`),
  })),
];

/** The arguments that seem to name something in the world. */
export function guessResources(tool: ListedTool, args: readonly TextArgument[]): Guess<ResourceDeclaration>[] {
  const toolWords = wordsOf(tool.name).join(" ");
  const guesses = args.flatMap((argument) => guessResource(argument, toolWords, tool, args) ?? []);
  // A path in a hosted repository or a bucket is not on this machine, and must not be resolved in the workspace.
  const hosted = guesses.some(({ value }) => value.kind === "repo" || value.kind === "bucket");
  return guesses.filter(({ value }) => !hosted || value.kind !== "path");
}

function guessResource(
  argument: TextArgument,
  toolWords: string,
  { annotations }: ListedTool,
  args: readonly TextArgument[],
): Guess<ResourceDeclaration> | undefined {
  const { pointer, name, description, required, schema } = argument;
  if (schema.enum || schema.const !== undefined) return undefined;
  const formatted = KIND_OF_FORMAT.get(String(schema.format));
  const named = NAMES.find((row) => row.name.test(name) && (row.context?.test(`${toolWords} ${description}`) ?? true));
  const kind = formatted ?? named?.kind;
  if (kind === undefined) return undefined;

  const owner = kind === "repo" && args.find((other) => other.name === name.replace(/repo(sitory)?$/, "owner"));
  if (owner && !`${owner.pointer}${pointer}`.includes("*")) return repoTemplate(owner, argument);

  const preset = typeof schema.default === "string" && schema.default !== "" ? schema.default : undefined;
  const access = kind === "path" ? pathAccess(argument, toolWords, annotations.readOnlyHint) : undefined;
  const origin = formatted ? `its format is ${schema.format}` : "the argument's name";
  return {
    value: {
      kind,
      from: pointer,
      ...(!required && (preset ? { default: preset } : { optional: true })),
      ...(access && { access: access.value }),
    },
    because: access ? `${origin}; ${access.value} access, since ${access.because}` : origin,
  };
}

function repoTemplate(owner: TextArgument, repo: TextArgument): Guess<ResourceDeclaration> {
  const optional = !owner.required && !repo.required;
  const partial = !owner.required || !repo.required;
  return {
    value: {
      kind: "repo",
      from: `{${owner.pointer}}/{${repo.pointer}}`,
      case: "insensitive",
      ...(optional && { optional }),
    },
    because: `the arguments' names${partial ? "; a call with only one of the two is opaque" : ""}`,
  };
}

function pathAccess(
  { name, description }: TextArgument,
  toolWords: string,
  readOnlyHint: boolean | undefined,
): Guess<Access> | undefined {
  if (/^(cwd|workdir|working)\b/.test(name)) return undefined;
  const said = (value: Access, words: RegExp, text: string, where: string) => {
    const word = words.exec(text)?.[0];
    return word === undefined ? undefined : { value, because: `${where} has "${word}"` };
  };
  return (
    said("write", /\b(destination|dest|output|out|save)\b/, name, "its name") ??
    said("write", /\b(save|write)\b/i, description, "its description") ??
    said("write", /\b(write|edit|create|append|save|move|rename|delete|remove)\b/, toolWords, "the tool's name") ??
    said("read", /\b(read|load|upload)\b/i, description, "its description") ??
    said("read", /\b(read|upload|copy)\b/, toolWords, "the tool's name") ??
    (readOnlyHint ? { value: "read", because: "readOnlyHint is true" } : undefined)
  );
}
