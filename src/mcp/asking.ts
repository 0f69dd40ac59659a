/** How a client's person is shown the link at which a call waits for them. */
import type { JsonObject } from "../../schemas/json.ts";
import { randomId } from "../client/json.ts";
import { writeJson } from "../lang/json/write.ts";
import { edited } from "./editing.ts";
import { type Client, fieldsOf, META, type Message, metaOf, type Request, written } from "./protocol.ts";

/** Our own entry in `inputRequests`. Whatever the client answers to it, only the service knows of an approval. */
export const INPUT_KEY = "countersign_approval";

/** The ids of our own requests to a client start with this. */
export const ID_PREFIX = "countersign-";

const MESSAGE = "A tool call is waiting for approval in Countersign.";

/** Small enough that a server's own progress soon overtakes ours. */
const PROGRESS_STEP = 2 ** -20;

export function opensUrls(capabilities: JsonObject): boolean {
  return "url" in fieldsOf(capabilities.elicitation);
}

function replyIn({ params }: Request) {
  return fieldsOf(fieldsOf(params?.inputResponses)[INPUT_KEY]).action;
}

/**
 * In the current revision a client is asked by answering its call, which it then sends again. It is asked once, since
 * one that accepts at once would use up its rounds in no time.
 */
export function askByRoundTrip(call: Request, url: string): Message | undefined {
  if (!opensUrls(fieldsOf(metaOf(call)[META.capabilities])) || replyIn(call) !== undefined) return undefined;
  const elicitation = { method: "elicitation/create", params: { mode: "url", message: MESSAGE, url } };
  return written({
    id: call.id,
    result: { resultType: "input_required", inputRequests: { [INPUT_KEY]: elicitation } },
  });
}

/** Whether a call is the repeat that says that its person will not open the link. */
export function wasDeclined(call: Request): boolean {
  return (replyIn(call) ?? "accept") !== "accept";
}

/** Shows the link to a legacy client while `wait` runs. The signal that `wait` is given aborts if the person declines. */
export async function elicitWhile<Result>(
  client: Client,
  url: string,
  wait: (declined: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const [id, over] = [ID_PREFIX + randomId(), new AbortController()];
  const params = { mode: "url", elicitationId: id, message: MESSAGE, url };
  const accepted = client.request(written({ id, method: "elicitation/create", params }), over.signal).then(
    ({ result }) => {
      if (result && result.action !== "accept") over.abort();
      return result && !over.signal.aborted;
    },
    () => false,
  );
  try {
    return await wait(over.signal);
  } finally {
    over.abort();
    if (await accepted)
      client.send(written({ method: "notifications/elicitation/complete", params: { elicitationId: id } }));
  }
}

/** Progress must rise with each message. A call that waited has had ours, so the server's is kept above that. */
export class Progress {
  /** By token, for each open call that we have reported on. */
  readonly #last = new Map<string, number>();

  /** The message that shows the link, if the call asks for progress. */
  waiting(call: Request, url: string): Message | undefined {
    const { progressToken } = metaOf(call);
    if (progressToken === undefined) return undefined;
    const progress = (this.#last.get(writeJson(progressToken)) ?? -PROGRESS_STEP) + PROGRESS_STEP;
    this.#last.set(writeJson(progressToken), progress);
    const params = { progressToken, progress, message: `${MESSAGE} ${url}` };
    return written({ method: "notifications/progress", params });
  }

  /** A server's own message, raised if it has to be. */
  fromServer(message: Message): Message {
    const { progressToken, progress } = message.params ?? {};
    const token = typeof progressToken === "object" ? "" : writeJson(progressToken ?? "");
    const last = this.#last.get(token);
    if (last === undefined || typeof progress !== "number") return message;
    this.#last.set(token, Math.max(progress, last + PROGRESS_STEP));
    return progress > last ? message : edited(message, ["params", "progress"], String(last + PROGRESS_STEP));
  }

  end(call: Request): void {
    if (this.#last.size > 0) this.#last.delete(writeJson(metaOf(call).progressToken ?? null));
  }
}
