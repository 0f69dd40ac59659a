/** Asks the person at a terminal about one challenge. */
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import type { Challenge } from "../../client/index.ts";
import { visible } from "../../core/visible.ts";
import { type Answer, rememberIn } from "./answer.ts";

/** The keyboard must be still for this long after a challenge is shown, before a key can be meant for it. */
const STILL_MS = 600;

export interface Terminal {
  readonly input: Readable;
  readonly output: Writable;
}

/** The person pressed Ctrl-C or Ctrl-D, or chose to quit. */
export class Quit extends Error {}

/**
 * The person's answer to a challenge that has just been shown, or nothing if they skip it.
 *
 * @throws Quit
 */
export async function promptFor(challenge: Challenge, terminal: Terminal): Promise<Answer | undefined> {
  const { offers } = challenge;
  const question = `Approve? [y]es, [n]o, ${offers.length > 0 ? "yes and [r]emember, " : ""}[s]kip, [q]uit: `;
  await discardTypedAhead(terminal);
  for (;;) {
    const typed = (await ask(question, terminal)).toLowerCase();
    const chose = (choice: string) => typed === choice || typed === choice[0];
    if (chose("yes")) return { verdict: "approve" };
    if (chose("no"))
      return { verdict: "reject", message: (await ask("Tell the model why (optional): ", terminal)) || undefined };
    if (chose("skip")) return undefined;
    if (chose("quit")) throw new Quit();
    if (!chose("remember") || offers.length === 0) continue;

    const scope = await pick(
      "Remember for which",
      offers.map(({ scope }) => scope),
      terminal,
    );
    const lifetime = scope && (await pick("For how long", ["session", "permanent"] as const, terminal));
    if (scope && lifetime) return { verdict: "approve", remember: rememberIn(scope, { lifetime }, challenge) };
  }
}

/** One of `choices`, by its number or its name. Anything else is none. */
async function pick<Choice extends string>(question: string, choices: readonly Choice[], terminal: Terminal) {
  const typed = await ask(
    `${question}? ${choices.map((choice, index) => `[${index + 1}] ${choice}`).join(", ")}: `,
    terminal,
  );
  return choices.find((choice, index) => typed === choice || typed === `${index + 1}`);
}

/** Each question has a reader of its own, so that nothing typed for one is left over for the next. */
function ask(question: string, { input, output }: Terminal): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = createInterface({ input, output, terminal: true });
    reader.once("close", () => reject(new Quit()));
    reader.question(visible(question), (line) => {
      resolve(line.trim());
      reader.close();
    });
  });
}

/** A reader puts the terminal in raw mode, which also brings out a line that was typed and not yet entered. */
function discardTypedAhead({ input }: Terminal): Promise<void> {
  return new Promise((resolve, reject) => {
    const reader = createInterface({ input, terminal: true });
    const timer = setTimeout(() => {
      resolve();
      reader.close();
    }, STILL_MS);
    const startOver = () => timer.refresh();
    input.on("data", startOver);
    reader.once("close", () => {
      clearTimeout(timer);
      input.off("data", startOver);
      reject(new Quit());
    });
  });
}
