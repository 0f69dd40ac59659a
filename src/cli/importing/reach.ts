/** What a tool can reach, and what it brings back. */
import type { ResourceDeclaration } from "../../../schemas/resources.ts";
import type { Capability, OutputLabel, ToolEffect } from "../../../schemas/vocabulary.ts";
import { runsCode } from "./effect.ts";
import { type Guess, type ListedTool, type TextArgument, wordsOf } from "./tool.ts";

/** A tool, and what has been guessed of it so far. */
interface Evidence {
  readonly tool: ListedTool;
  readonly args: readonly TextArgument[];
  readonly effect: ToolEffect;
  readonly resources: readonly ResourceDeclaration[];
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
