import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { ChallengeTerms } from "../../../schemas/challenges.ts";
import type { Challenge, Countersign, NewResponse, Offer, Remember } from "../../client/index.ts";
import { findOffer, termsOf } from "../../core/approval/reach.ts";
import { editDigest } from "../../core/approval/statement.ts";
import { digestJson } from "../../core/digest.ts";
import { visible } from "../../core/visible.ts";
import { Failure } from "../command.ts";
import { isOutage, listAll, poll, withService } from "../service.ts";
import { print, printError, printJson } from "../terminal.ts";
import { describeChanges, editablePointers, promptForEdit } from "./editing.ts";
import { describeChallenge, describeReach, progressOf, shortId } from "./layout.ts";
import { SigningKey } from "./signing-key.ts";

/** `sign` is the file of a signing key. */
type InboxOptions = { data?: string; json?: boolean; tool?: string; sign?: string };

/** An approver's challenges, at the command line. The service is found anew each time, as a restart may move it. */
export class Inbox {
  readonly #options: InboxOptions;
  readonly #signingKey: SigningKey | undefined;

  constructor(options: InboxOptions) {
    this.#options = options;
    this.#signingKey = options.sign === undefined ? undefined : SigningKey.read(options.sign);
  }

  /** What waits for this approver, oldest first. */
  async pending(): Promise<Challenge[]> {
    const { tool } = this.#options;
    const all = await this.#ask((approver) => listAll((cursor) => approver.listChallenges({ cursor })));
    return all.filter((challenge) => tool === undefined || challenge.tool === tool);
  }

  /** A challenge, whole and checked against its digest. */
  read(id: string): Promise<Challenge> {
    return this.#ask((approver) => readChallenge(approver, id));
  }

  show(challenge: Challenge): void {
    if (this.#options.json) printJson(challenge);
    else print(...describeChallenge(challenge, Date.now(), process.stdout.columns || undefined), "");
  }

  /** Sends an answer, and prints what came of it. */
  async answer(shown: Challenge, answer: Answer): Promise<void> {
    const answered = await this.#ask((approver) => sendAnswer(approver, shown, answer, this.#signingKey));
    if (this.#options.json) printJson(answered);
    else print(...describeAnswer(shown, answer, answered));
  }

  #ask<Result>(work: (approver: Countersign) => Promise<Result>): Promise<Result> {
    return withService("approver", this.#options.data, work);
  }
}

/** Shows each pending challenge once, and at a terminal asks about it. Returns when the person quits. */
export async function watchInbox(inbox: Inbox, terminal: Terminal | undefined): Promise<void> {
  // A service that is not there at the start is an error. Later it is an outage, and the watch waits.
  await inbox.pending();
  printError("Watching for calls that need you. Ctrl-C stops.");

  const seen = new Set<string>();
  const read = async () => new Set<string>((await inbox.pending()).map(({ id }) => id));
  await poll("what is unanswered will be shown again", read, async (pending) => {
    for (const id of seen) if (!pending.has(id)) seen.delete(id);
    for (const id of pending) {
      if (!seen.has(id) && (await present(inbox, id, terminal)) === "quit") return "stop";
      seen.add(id);
    }
    return "wait";
  });
  print("");
}

async function present(inbox: Inbox, id: string, terminal: Terminal | undefined): Promise<"quit" | undefined> {
  try {
    const challenge = await inbox.read(id);
    if (challenge.status !== "pending") return;
    if (terminal) print("");
    inbox.show(challenge);
    if (terminal) await askAndAnswer(inbox, challenge, terminal);
  } catch (error) {
    if (error instanceof Quit) return "quit";
    if (!(error instanceof Failure) || isOutage(error)) throw error;
    printError(`countersign: ${shortId(id)}: ${error.message}`);
  }
}

/** An edit that is refused leaves the challenge pending, so the person is asked again. */
async function askAndAnswer(inbox: Inbox, challenge: Challenge, terminal: Terminal): Promise<void> {
  const answer = await promptFor(challenge, terminal);
  try {
    if (answer) await inbox.answer(challenge, answer);
  } catch (error) {
    if (!(error instanceof Failure) || !["not_editable", "invalid_edit"].includes(error.code)) throw error;
    printError(error.message);
    await askAndAnswer(inbox, challenge, terminal);
  }
}

/** What a person has decided. */
export type Answer = Pick<NewResponse, "verdict" | "arguments" | "message" | "remember">;

/** The digest of what a challenge shows, whatever the service says that it is. */
export function digestOfChallenge(challenge: Challenge): string {
  const requirements = challenge.requirements.map(({ have: _, ...requirement }) => requirement);
  const fields = Object.entries({ ...challenge, requirements });
  return digestJson(Object.fromEntries(fields.filter(([name]) => Object.hasOwn(ChallengeTerms.entries, name))));
}

/** Reads a challenge whole, and refuses one whose digest covers something other than what it shows. */
export async function readChallenge(countersign: Pick<Countersign, "getChallenge">, id: string): Promise<Challenge> {
  const challenge = await countersign.getChallenge(id);
  // A challenge that has ended has lost its arguments, so it cannot be checked, and `sendAnswer` will not answer it.
  const isErased = challenge.arguments === undefined && challenge.status !== "pending";
  if (challenge.id === id && (isErased || digestOfChallenge(challenge) === challenge.digest)) return challenge;
  const message = "What the service shows does not match the challenge's digest. Do not trust it.";
  throw new Failure("digest_mismatch", message);
}

/** Narrows `terms` to one of the scopes in which an answer to this challenge can be remembered. */
export function rememberIn(
  scope: Offer["scope"],
  terms: Remember,
  challenge: Challenge,
  verdict: Answer["verdict"] = "approve",
): Remember {
  if (scope === "tool" || terms.resources) return terms;
  if (scope === "request") return { ...terms, request_digest: challenge.request_digest };
  const offer = findOffer(challenge.offers, scope);
  if (offer) return { ...terms, ...termsOf(offer, verdict) };
  const what = scope === "similar" ? "similar calls" : "resources";
  throw new Failure("not_offered", `This challenge offers no ${what} to remember. Give your own with --resource.`);
}

/** Answers a challenge from `readChallenge`. What is quoted and signed is the digest of what was shown. */
export async function sendAnswer(
  countersign: Pick<Countersign, "respond">,
  shown: Challenge,
  answer: Answer,
  signingKey: SigningKey | undefined,
): Promise<Challenge> {
  const { id, tenant, status, nonce = "" } = shown;
  if (shown.arguments === undefined) throw new Failure("challenge_closed", `The challenge is already ${status}.`);
  const digest = digestOfChallenge(shown);
  const edit = answer.arguments && editDigest(nonce, answer.arguments);
  const signature = signingKey?.sign({ tenant, challenge: id, digest, verdict: answer.verdict, edit });
  try {
    return await countersign.respond(id, { ...answer, digest, signature });
  } catch (error) {
    const { code, message } = Failure.from(error);
    if (code !== "signature_required") throw error;
    throw new Failure(code, `${message} Name your signing key with --sign FILE.`);
  }
}

/** What came of an answer. */
function describeAnswer(shown: Challenge, { verdict, remember }: Answer, answered: Challenge): string[] {
  const { id, status, grant_id, edit } = answered;
  if (edit) return [`Edited ${shortId(id)}: ${describeChanges(edit.changes)}. The agent is told what to change.`];
  const result =
    status === "pending"
      ? `Counted your approval of ${shortId(id)}. It has ${progressOf(answered)}, and waits for the rest.`
      : `${verdict === "approve" ? "Approved" : "Rejected"} ${shortId(id)}.`;
  if (!remember) return [result];
  if (grant_id === undefined || grant_id === shown.grant_id)
    return [result, "It had your answer already, so nothing new is remembered."];
  const reach = describeReach(remember).replace(/\.?$/, ".");
  const isForADay = remember.lifetime === "permanent" && verdict === "approve" && remember.ttl === undefined;
  const lifetime = isForADay ? "permanent, which lasts a day unless told" : remember.lifetime;
  return [result, `Remembered as grant ${shortId(grant_id)} (${lifetime}): ${reach}`];
}

/** The keyboard must be still for this long after a challenge is shown, before a key can be meant for it. */
const STILL_MS = 600;

const HOW_LONG = "For how long (permanent is in all sessions, for a day)";

interface Terminal {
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
  // People type these by number, so `similar` comes last and moves no other.
  const offered = challenge.offers.map(({ scope }) => scope);
  const scopes = offered.toSorted((a, b) => Number(a === "similar") - Number(b === "similar"));
  const hasSimilar = scopes.includes("similar");
  const mayEdit = editablePointers(challenge).length > 0;
  const ways = [
    mayEdit && "[e]dit",
    hasSimilar && "[a]llow similar this session",
    scopes.length > 0 && "yes and [r]emember",
  ];
  const question = `Approve? ${["[y]es", "[n]o", ...ways, "[s]kip", "[q]uit"].filter(Boolean).join(", ")}: `;
  await discardTypedAhead(terminal);
  for (;;) {
    const typed = (await ask(question, terminal)).toLowerCase();
    const chose = (choice: string) => typed === choice || typed === choice[0];
    if (chose("yes")) return { verdict: "approve" };
    if (chose("no"))
      return { verdict: "reject", message: (await ask("Tell the model why (optional): ", terminal)) || undefined };
    const edited = chose("edit") && mayEdit && (await promptForEdit(challenge, (each) => ask(each, terminal)));
    if (edited) {
      const message = (await ask("Tell the model why (optional): ", terminal)) || undefined;
      return { verdict: "approve", arguments: edited, message };
    }
    if (chose("skip")) return undefined;
    if (chose("quit")) throw new Quit();
    if (chose("allow") && hasSimilar)
      return { verdict: "approve", remember: rememberIn("similar", { lifetime: "session" }, challenge) };
    if (!chose("remember") || scopes.length === 0) continue;

    const scope = await pick("Remember for which", scopes, terminal);
    const lifetime = scope && (await pick(HOW_LONG, ["session", "permanent"] as const, terminal));
    if (scope && lifetime) return { verdict: "approve", remember: rememberIn(scope, { lifetime }, challenge) };
  }
}

/** Asks before an offer with a note is remembered, since whoever typed the command may not have seen that note. */
export async function confirmNote(note: string, terminal: Terminal): Promise<void> {
  try {
    await discardTypedAhead(terminal);
    if (/^y(es)?$/i.test(await ask(`${note} Approve and remember? [y]es, [n]o: `, terminal))) return;
  } catch (error) {
    if (!(error instanceof Quit)) throw error;
  }
  throw new Failure("not_confirmed", "Nothing was answered or remembered.");
}

/** One of `choices`, by its number or its name. Anything else is none. */
async function pick<Choice extends string>(question: string, choices: readonly Choice[], terminal: Terminal) {
  const menu = choices.map((choice, index) => `[${index + 1}] ${choice}`).join(", ");
  const typed = await ask(`${question}? ${menu}: `, terminal);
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
