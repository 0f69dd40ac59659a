import * as v from "valibot";
import { NewResponse, Offer } from "../../../schemas/challenges.ts";
import { Remember } from "../../../schemas/grants.ts";
import type { Challenge } from "../../client/index.ts";
import { forEachId, idCompleter, readIds, TERM_OPTIONS, TERMS_HELP, termFields } from "../approving/arguments.ts";
import { editedBy, readEditOptions } from "../approving/editing.ts";
import { type Answer, confirmNote, Inbox, rememberIn, watchInbox } from "../approving/inbox.ts";
import { challengeTable } from "../approving/layout.ts";
import { Failure, type OptionValues, readArgs, textOptions, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { SERVICE_OPTIONS, serviceHelp } from "../service.ts";
import { printError, printResult } from "../terminal.ts";

export const help = `Usage: countersign approvals [list] [--tool TOOL]
       countersign approvals show ID...
       countersign approvals approve (ID... | --all --tool TOOL) [--sign FILE] [--remember SCOPE]
       countersign approvals approve ID --edit ARGUMENT=VALUE [--sign FILE] [--message TEXT]
       countersign approvals reject (ID... | --all --tool TOOL) [--sign FILE] [--remember SCOPE] [--message TEXT]
       countersign approvals watch [--tool TOOL] [--sign FILE]

Lists, shows and answers the calls that wait for you. An ID is a challenge's id, or its last 8 characters.
\`watch\` asks about each as it comes. With --json, or without a terminal, it only prints them.
With several ids, a failure is reported, the rest go on, and the exit code is 1.

  --tool TOOL              Only calls of this tool
  --all                    Every call of that tool that waits for you now
  --message TEXT           Goes with the answer. The model is shown a rejection's or an edit's
  --edit ARGUMENT=VALUE    Approve the call with an editable argument changed, as in amount=400. Repeat it for more.
                           Type a text as it is and any other value as JSON, where an empty one removes the argument
  --sign FILE              Sign with this key, from \`countersign keys new --signing\` or \`countersign keys pair\`
  --digest DIGEST          Answer only if this is the challenge's digest, as \`show\` printed it
  --remember SCOPE         Also answer later calls: request, resources, similar or tool
  --lifetime LIFETIME      What is remembered holds once, for the session (the default), or is permanent: in all of
                           the subject's sessions, where a yes lasts a day unless --ttl says otherwise
${TERMS_HELP}
  --json                   Print JSON: one line for each challenge, or {items} for list

${serviceHelp("approver")}`;

const LIST_OPTIONS = { ...SERVICE_OPTIONS, tool: { type: "string" } } as const;
const WATCH_OPTIONS = { ...LIST_OPTIONS, sign: { type: "string" } } as const;
const ANSWER_OPTIONS = {
  ...WATCH_OPTIONS,
  ...TERM_OPTIONS,
  ...textOptions("message", "digest", "remember"),
  edit: { type: "string", multiple: true },
  all: { type: "boolean" },
} as const;

const [approve, reject] = [answer.bind(null, "approve"), answer.bind(null, "reject")];
export const run = withActions(ANSWER_OPTIONS, Infinity, { list, show, approve, reject, watch });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, LIST_OPTIONS, 1);
  const items = await new Inbox(values).pending();
  printResult(values, { items }, items.length > 0 ? challengeTable(items, Date.now()) : ["Nothing waits for you."]);
}

async function show(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, Infinity);
  const inbox = new Inbox(values);
  const read = readerOf(inbox);
  await forEachId(idsIn(positionals), values.json, async (id) => inbox.show(await read(id)));
}

async function answer(verdict: Answer["verdict"], args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, ANSWER_OPTIONS, Infinity);
  if (values.all ? values.tool === undefined || positionals.length > 1 : values.tool !== undefined)
    throw new WrongUse("Give either ids, or --all with --tool.");
  const { message } = readOptions(v.pick(NewResponse, ["message"]), { message: ["--message", values.message] });
  const memoryOf = readMemory(values, verdict);
  const edits = values.edit && readEditOptions(values.edit);
  if (edits && (verdict !== "approve" || positionals.length !== 2 || memoryOf))
    throw new WrongUse("--edit goes with approve and one id, and without --remember.");

  const inbox = new Inbox(values);
  const read = readerOf(inbox);
  const ids = values.all ? (await inbox.pending()).map(({ id }) => id) : idsIn(positionals);
  if (ids.length === 0) printError(`No call of ${values.tool} waits for you.`);
  await forEachId(ids, values.json, async (id) => {
    const challenge = await read(id);
    if (values.digest !== undefined && values.digest !== challenge.digest)
      throw new Failure("digest_mismatch", "The challenge's digest is not the one that you gave.");
    if (!values.json) inbox.show(challenge);
    const remember = memoryOf?.(challenge);
    // With --digest, the person has read the challenge already.
    const note = verdict === "approve" && values.digest === undefined ? remember?.note : undefined;
    const terminal = terminalOf(values);
    if (note && terminal) await confirmNote(note, terminal);
    else if (note && values.json) printError(`Note: ${note}`);
    await inbox.answer(challenge, { verdict, arguments: edits && editedBy(edits, challenge), message, remember });
  });
}

function watch(args: string[]): Promise<void> {
  const { values } = readArgs(args, WATCH_OPTIONS, 1);
  return watchInbox(new Inbox(values), terminalOf(values));
}

/** The terminal, if a person is there to be asked. */
function terminalOf({ json }: { json?: boolean }) {
  const { stdin: input, stdout: output } = process;
  return input.isTTY && output.isTTY && !json ? { input, output } : undefined;
}

function idsIn([, ...given]: string[]): string[] {
  return readIds(given, "chl", "countersign approvals list");
}

/** Reads challenges by their ids, whole or short. */
function readerOf(inbox: Inbox): (id: string) => Promise<Challenge> {
  const complete = idCompleter("challenge that waits for you", () => inbox.pending());
  return async (id) => inbox.read(await complete(id));
}

/** What to remember of an answer to each challenge, if anything. */
function readMemory(values: OptionValues<typeof ANSWER_OPTIONS>, verdict: Answer["verdict"]) {
  const ownPatterns = values.resource ? "--resource" : values.readable && "--readable";
  const { remember = ownPatterns && "resources", lifetime, uses, ttl } = values;
  if (remember === undefined) {
    if ((lifetime ?? uses ?? ttl) !== undefined) throw new WrongUse("--lifetime, --uses and --ttl go with --remember.");
    return undefined;
  }
  const { scope } = readOptions(Offer, { scope: ["--remember", remember] });
  if (ownPatterns && scope !== "resources") throw new WrongUse(`${ownPatterns} goes with --remember resources.`);
  const terms = readOptions(Remember, termFields(values, "session", verdict === "approve"));
  return (challenge: Challenge) => rememberIn(scope, terms, challenge, verdict);
}
