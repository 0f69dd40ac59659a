/** Guesses a tool's effect, its resources, what it can reach and what it brings back. */
import type { Access, ResourceDeclaration } from "../../../schemas/resources.ts";
import { type Capability, type OutputLabel, ToolEffect } from "../../../schemas/vocabulary.ts";
import { listOf } from "../../mcp/protocol.ts";
import type { ListedTool } from "../../mcp/tools.ts";
import { type Guess, type TextArgument, wordsOf } from "./arguments.ts";
import { guessLocality, type Locality } from "./local-files.ts";

/** A tool, and what has been guessed of it so far. */
interface Evidence {
  readonly tool: ListedTool;
  readonly args: readonly TextArgument[];
  readonly effect: ToolEffect;
  readonly resources: readonly ResourceDeclaration[];
}

const wordSet = (words: string) => new Set(words.split(/\s+/));

const READING = wordSet(
  "get list read search find describe show view fetch lookup query count inspect check stat download",
);
const RUNNING = wordSet("evaluate eval execute exec run spawn");
const DESTROYING = wordSet(
  "delete remove destroy erase purge wipe truncate drop kill terminate revoke reset clear cancel",
);
const WRITING = wordSet(`add append apply approve assign click close commit copy create deploy dismiss edit
  exchange fill fork goto insert install invite mark merge modify move navigate patch pay post press publish push put
  refund rename replace reply restart return save send set start stop submit toggle transfer trigger update upload
  upsert visit write`);

/** After a reading verb these name what is read, as in `get_workflow_run`. */
const ALSO_NOUNS = wordSet(`close commit copy deploy edit exchange fork invite merge patch pay post push refund
  reply return run set start stop transfer trigger update upload visit`);

/**
 * The most cautious effect that the hints, the name or the arguments point to.
 *
 * @param mayHideFile - An argument may be a file that no rule will see, so only a hint lets the tool run unasked.
 */
export function guessEffect(evidence: Omit<Evidence, "effect">, mayHideFile: boolean): Guess<ToolEffect> {
  const hint: Guess<ToolEffect> =
    hintedEffect(evidence.tool) ??
    (!mayHideFile && plainlyReads(evidence)
      ? { value: "read", because: "it has no hints" }
      : { value: "write", because: "it has no readOnlyHint" });
  const signs = [...verbsOf(evidence.tool.name, "its name"), ...argumentSigns(evidence)];
  const [sign] = signs.toSorted((a, b) => rank(b) - rank(a));

  if (!sign) return hint;
  const [stronger, weaker] = rank(sign) > rank(hint) ? [sign, hint] : [hint, sign];
  const disagree = weaker.value === "read" && stronger.value !== "read";
  return { value: stronger.value, because: `${stronger.because}, ${disagree ? "although" : "and"} ${weaker.because}` };
}

/** Why the tool seems to run code that its caller supplies, if it does. */
function runsCode({ name }: ListedTool, args: readonly TextArgument[]): string | undefined {
  const running = wordsOf(name).some((word) => RUNNING.has(word));
  const code = args.find(
    ({ name, schema }) =>
      !schema.enum && (/^(command|cmd|script)s?$/.test(name) || (running && /^(code|function|expression)$/.test(name))),
  );
  return code && `${code.pointer} seems to be run as code`;
}

function rank({ value }: Guess<ToolEffect>): number {
  return ToolEffect.options.indexOf(value);
}

function hintedEffect({ annotations: { readOnlyHint, destructiveHint } }: ListedTool): Guess<ToolEffect> | undefined {
  if (destructiveHint) return { value: "destructive", because: "destructiveHint is true" };
  if (readOnlyHint === undefined) return undefined;
  return { value: readOnlyHint ? "read" : "write", because: `readOnlyHint is ${readOnlyHint}` };
}

/** `check_in` and `download_file` change something. */
const PLAINLY_READING = wordSet(
  "get list read search find describe show view fetch lookup query count inspect retrieve",
);
const QUERY_LANGUAGE = /\b(\w*sql\w*|cypher|graphql|gremlin|sparql|mutations?|statements?)\b/i;

/** With no hint, a tool is a read only if its name plainly says so and nothing casts doubt on that. */
function plainlyReads({ tool, args }: Omit<Evidence, "effect">): boolean {
  const words = wordsOf(tool.name);
  const [summary = ""] = (tool.description ?? "").trim().split(/\.\s|\n/);
  const stems = (word = "") => [word, word.replace(/s$/, ""), word.replace(/es$/, ""), word.replace(/ies$/, "y")];
  const isIn = (verbs: ReadonlySet<string>, word?: string) => stems(word).some((stem) => verbs.has(stem));
  const told = wordsOf(summary);

  // Later in a name the word may be a noun, as in `archive_list`, so the description must start with one too.
  const at = words.findIndex((word) => PLAINLY_READING.has(word));
  const reads = at === 0 || (at > 0 && isIn(PLAINLY_READING, told[0]));
  const joins = (word = "") => /^(and|or|then)$/.test(word);
  const doesMore = words.some((word, index) => joins(word) && !PLAINLY_READING.has(words[index + 1] ?? ""));
  const changes = (word: string) =>
    !/^returns?$/.test(word) && [WRITING, DESTROYING, RUNNING].some((verbs) => isIn(verbs, word));
  // "Executes a query" is how many readers describe themselves.
  const tellsOfChange = told.some(
    (word, index) => (index === 0 ? !isIn(RUNNING, word) : joins(told[index - 1])) && changes(word),
  );
  const takesAnyRequest = args.some(
    ({ name, description, schema }) =>
      !schema.enum &&
      (/^(http )?(method|action|operation)$/.test(name) ||
        (/\b(query|statement)$/.test(name) &&
          (words[at] === "query" || QUERY_LANGUAGE.test(`${words.join(" ")} ${summary} ${description}`)))),
  );
  return reads && !doesMore && !tellsOfChange && !takesAnyRequest && !secretWord(tool);
}

function verbsOf(name: string, where: string): Guess<ToolEffect>[] {
  const signs: Guess<ToolEffect>[] = [];
  let reading = false;
  for (const word of wordsOf(name)) {
    const because = `${where} has "${word}"`;
    if (/^(and|or|then)$/.test(word)) reading = false;
    if (reading && ALSO_NOUNS.has(word)) continue;
    if (DESTROYING.has(word)) signs.push({ value: "destructive", because });
    if (WRITING.has(word) || RUNNING.has(word)) signs.push({ value: "write", because });
    if (READING.has(word)) signs.push({ value: "read", because });
    reading ||= READING.has(word);
  }
  return signs;
}

function* argumentSigns({ tool, args, resources }: Omit<Evidence, "effect">): Generator<Guess<ToolEffect>> {
  const code = runsCode(tool, args);
  if (code) yield { value: "destructive", because: code };
  for (const { name, pointer, schema } of args) {
    if (name === "sql") yield { value: "write", because: `${pointer} takes SQL` };
    if (!/^(method|action|operation|command)$/.test(name)) continue;
    for (const choice of listOf(schema.enum)) yield* verbsOf(String(choice), `a choice of ${pointer}`);
  }
  for (const { kind, from, access } of resources) {
    if (kind === "path" && access === "write") yield { value: "write", because: `it writes the file at ${from}` };
  }
}

const KIND_OF_FORMAT = new Map([
  ["uri", "url"],
  ["url", "url"],
  ["email", "email"],
  ["path", "path"],
  ["file-path", "path"],
  ["directory-path", "path"],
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

/** The arguments that seem to name something in the world, and those that are only named like a local file. */
export function guessResources(tool: ListedTool, args: readonly TextArgument[], servesFiles: boolean) {
  const guesses: Guess<ResourceDeclaration>[] = [];
  const passedOver: Guess<Locality>[] = [];
  for (const argument of args) {
    const guess = guessResource(argument, tool, args);
    if (guess?.value.kind !== "path") {
      if (guess) guesses.push(guess);
      continue;
    }
    const { value: locality, because } = guessLocality(argument, tool, args, servesFiles);
    if (locality === "stated") guesses.push({ ...guess, because: `${because}; ${guess.because}` });
    else if (locality === "likely") {
      const caution = 'if it is a file on this machine, delete "rewrite", so that the proxy sends its real path';
      guesses.push({ value: { ...guess.value, rewrite: false }, because: `${because}; ${guess.because}; ${caution}` });
    } else
      passedOver.push({
        value: locality,
        because: `${argument.pointer} is not taken for a local file, since ${because}`,
      });
  }
  return { guesses, passedOver };
}

/** A rule about reads or writes cannot judge a path with no access, so one that nothing else tells has its tool's. */
export function withAccess(guess: Guess<ResourceDeclaration>, effect: ToolEffect): Guess<ResourceDeclaration> {
  const { value, because } = guess;
  if (value.kind !== "path" || value.access) return guess;
  const access = effect === "read" ? "read" : "write";
  return { value: { ...value, access }, because: `${because}; ${access} access, from the tool's effect` };
}

function guessResource(argument: TextArgument, tool: ListedTool, args: readonly TextArgument[]) {
  const toolWords = wordsOf(tool.name).join(" ");
  const { pointer, name, description, required, schema } = argument;
  if (schema.enum || schema.const !== undefined) return undefined;
  const formatted = KIND_OF_FORMAT.get(String(schema.format));
  const named = NAMES.find((row) => row.name.test(name) && (row.context?.test(`${toolWords} ${description}`) ?? true));
  const kind = formatted ?? named?.kind;
  if (kind === undefined) return undefined;

  const owner = kind === "repo" && args.find((other) => other.name === name.replace(/repo(sitory)?$/, "owner"));
  if (owner && !`${owner.pointer}${pointer}`.includes("*")) return repoTemplate(owner, argument);

  const preset = typeof schema.default === "string" && schema.default !== "" ? schema.default : undefined;
  const access = kind === "path" ? pathAccess(argument, toolWords, tool.annotations.readOnlyHint) : undefined;
  const origin = formatted ? `its format is ${schema.format}` : "the argument's name";
  const absent = !required && (preset ? { default: preset } : { optional: true });
  const value: ResourceDeclaration = { kind, from: pointer, ...absent, ...(access && { access: access.value }) };
  return { value, because: access ? `${origin}; ${access.value} access, since ${access.because}` : origin };
}

function repoTemplate(owner: TextArgument, repo: TextArgument): Guess<ResourceDeclaration> {
  const optional = !owner.required && !repo.required;
  const partial = !owner.required || !repo.required;
  const from = `{${owner.pointer}}/{${repo.pointer}}`;
  return {
    value: { kind: "repo", from, case: "insensitive", ...(optional && { optional }) },
    because: `the arguments' names${partial ? "; a call with only one of the two is opaque" : ""}`,
  };
}

function pathAccess(argument: TextArgument, toolWords: string, readOnlyHint?: boolean): Guess<Access> | undefined {
  const { name, description } = argument;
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

/** Only built-in capabilities, so that a draft has none to declare. */
export function guessCapabilities(evidence: Evidence): Guess<Capability[]> {
  const { tool, args, effect, resources } = evidence;
  const guesses = resources.flatMap((resource) => capabilitiesFor(resource, evidence));
  const code = runsCode(tool, args);
  if (code) guesses.push({ value: "process.spawn", because: code });
  const secret = secretWord(tool);
  if (secret) guesses.push({ value: effect === "read" ? "secret.read" : "secret.mutate", because: secret });
  // What a call may leave out is not all that the tool is about.
  if (guesses.length === 0 || tool.annotations.openWorldHint || resources.some(({ optional }) => optional)) {
    guesses.push({ value: effect === "read" ? "data.read" : "data.write", because: "its effect" });
  }
  return together(guesses);
}

function capabilitiesFor({ kind, from, access }: ResourceDeclaration, { tool, effect }: Evidence): Guess<Capability>[] {
  const because = `${from} is a ${kind}`;
  if (kind === "url") return [{ value: "network.fetch", because }];
  if (kind !== "path") return [];
  const reading = readingCapability(wordsOf(tool.name));
  const unknown = effect === "read" ? [reading] : ["fs.read", "fs.write"];
  const capabilities = access === undefined ? unknown : access === "read" ? [reading] : ["fs.write"];
  return capabilities.map((value) => ({ value, because }));
}

function readingCapability(words: readonly string[]): Capability {
  if (words.some((word) => /^(list|ls|tree)$/.test(word))) return "fs.list";
  return words.some((word) => /^(info|stat|metadata)$/.test(word)) ? "fs.metadata" : "fs.read";
}

/** The labels that plainly fit, which are often none. */
export function guessOutput({ tool, effect, resources }: Evidence): Guess<OutputLabel[]> {
  const guesses: Guess<OutputLabel>[] = [];
  const has = (kind: string) => resources.some((resource) => resource.kind === kind);
  if (tool.annotations.openWorldHint) guesses.push({ value: "untrusted", because: "openWorldHint is true" });
  else if (has("url")) guesses.push({ value: "untrusted", because: "it takes a URL" });
  else if (effect === "read" && (has("repo") || has("channel"))) {
    guesses.push({ value: "untrusted", because: "it reads where other people write" });
  }
  const secret = secretWord(tool);
  if (secret) guesses.push({ value: "private", because: secret });
  if (effect === "read" && has("path") && readingCapability(wordsOf(tool.name)) === "fs.read") {
    guesses.push({ value: "private", because: "it reads local files" });
  }
  return together(guesses);
}

/** Only the end of a name says what a tool is about: `list_secret_scanning_alerts` lists alerts. */
function secretWord({ name }: ListedTool): string | undefined {
  const ending = /\b(env|secrets?|credentials?|passwords?|api keys?)( values?| vars?| variables?)?$/;
  const word = ending.exec(wordsOf(name).join(" "))?.[1];
  return word && `its name has "${word}"`;
}

function together<Value>(guesses: readonly Guess<Value>[]): Guess<Value[]> {
  return {
    value: [...new Set(guesses.map(({ value }) => value))],
    because: [...new Set(guesses.map(({ because }) => because))].join("; "),
  };
}
