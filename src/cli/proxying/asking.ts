/** Shows a person the way to a challenge. Whatever the client answers, only the service knows of an approval. */
import { inputRequired } from "@modelcontextprotocol/server";
import type { JsonObject } from "../../../schemas/json.ts";
import type { ChallengeLink } from "../../client/index.ts";
import { randomId } from "../../client/json.ts";
import { type Answer, capabilitiesOf, fieldsOf, isCurrent, type Request } from "./messages.ts";
import type { Peer } from "./peer.ts";

/** The proxy's own entry among a call's `inputRequests` and `inputResponses`. */
const INPUT_KEY = "countersign_approval";

const MESSAGE = "A tool call is waiting for approval in Countersign.";

function opensUrls(capabilities: JsonObject): boolean {
  return "url" in fieldsOf(capabilities.elicitation);
}

function replyIn({ params }: Request) {
  return fieldsOf(fieldsOf(params?.inputResponses)[INPUT_KEY]).action;
}

/**
 * In the current revision a client is asked by answering its call, which it then sends again. It is asked once, since
 * one that accepts at once would use up its rounds in no time.
 */
export function askByRoundTrip(call: Request, { url }: ChallengeLink): Answer | undefined {
  if (!isCurrent(call) || !opensUrls(capabilitiesOf(call)) || replyIn(call) !== undefined) return undefined;
  const inputRequests = { [INPUT_KEY]: inputRequired.elicitUrl({ message: MESSAGE, url }) };
  return { result: inputRequired({ inputRequests }) as JsonObject };
}

/** Whether a call is the repeat that says that its person will not open the link. */
export function wasDeclined(call: Request): boolean {
  return (replyIn(call) ?? "accept") !== "accept";
}

/**
 * Shows the link while `wait` runs: as progress, and to a legacy client that has it by URL elicitation. The signal that
 * `wait` is given aborts if the person declines.
 */
export async function askWhile<Result>(
  client: Peer,
  { call, handshake, link }: { call: Request; handshake: JsonObject; link: ChallengeLink },
  wait: (declined: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const { url } = link;
  const { progressToken } = fieldsOf(call.params?._meta);
  if (progressToken !== undefined) {
    const params = { progressToken, progress: 0, message: `${MESSAGE} ${url}` };
    client.send({ method: "notifications/progress", params });
  }
  const over = new AbortController();
  if (isCurrent(call) || !opensUrls(handshake)) return wait(over.signal);

  const id = randomId();
  const params = { mode: "url", elicitationId: id, message: MESSAGE, url };
  const accepted = client.request({ id, method: "elicitation/create", params }, over.signal).then(
    (answer) => {
      if ("result" in answer && answer.result.action !== "accept") over.abort();
      return "result" in answer && !over.signal.aborted;
    },
    () => false,
  );
  try {
    return await wait(over.signal);
  } finally {
    over.abort();
    if (await accepted) client.send({ method: "notifications/elicitation/complete", params: { elicitationId: id } });
  }
}
