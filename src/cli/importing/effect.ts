import type { ResourceDeclaration } from "../../../schemas/resources.ts";
import { ToolEffect } from "../../../schemas/vocabulary.ts";
import { type Guess, type ListedTool, listOf, type TextArgument, wordsOf } from "./tool.ts";

const set = (words: string) => new Set(words.split(/\s+/));

const READING = set(
  "get list read search find describe show view fetch lookup query count inspect check stat download",
);
const RUNNING = set("evaluate eval execute exec run spawn");
const DESTROYING = set("delete remove destroy erase purge wipe truncate drop kill terminate revoke reset clear cancel");
const WRITING = set(`add append apply approve assign click close commit copy create deploy dismiss edit
  exchange fill fork goto insert install invite mark merge modify move navigate patch pay post press publish push put
  refund rename replace reply restart return save send set start stop submit toggle transfer trigger update upload
  upsert visit write`);

/** After a reading verb these name what is read, as in `get_workflow_run`. */
const ALSO_NOUNS = set(`close commit copy deploy edit exchange fork invite merge patch pay post push refund
  reply return run set start stop transfer trigger update upload visit`);

/** The most cautious effect that the hints, the name or the arguments point to. Only a hint can make it a read. */
export function guessEffect(
  tool: ListedTool,
  args: readonly TextArgument[],
  resources: readonly ResourceDeclaration[],
): Guess<ToolEffect> {
  const hint = hintedEffect(tool);
  const signs = [...verbsOf(tool.name, "its name"), ...argumentSigns(tool, args, resources)];
  const [sign] = signs.toSorted((a, b) => rank(b) - rank(a));

  if (!sign) return hint;
  const [stronger, weaker] = rank(sign) > rank(hint) ? [sign, hint] : [hint, sign];
  const disagree = weaker.value === "read" && stronger.value !== "read";
  return { value: stronger.value, because: `${stronger.because}, ${disagree ? "although" : "and"} ${weaker.because}` };
}

/** Why the tool seems to run code that its caller supplies, if it does. */
export function runsCode({ name }: ListedTool, args: readonly TextArgument[]): string | undefined {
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

function hintedEffect({ annotations: { readOnlyHint, destructiveHint } }: ListedTool): Guess<ToolEffect> {
  if (destructiveHint) return { value: "destructive", because: "destructiveHint is true" };
  if (readOnlyHint === undefined) return { value: "write", because: "it has no readOnlyHint" };
  return { value: readOnlyHint ? "read" : "write", because: `readOnlyHint is ${readOnlyHint}` };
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

function* argumentSigns(
  tool: ListedTool,
  args: readonly TextArgument[],
  resources: readonly ResourceDeclaration[],
): Generator<Guess<ToolEffect>> {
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
