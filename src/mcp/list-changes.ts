/** Tells a client that a release has changed its tools, whether or not the server would ever say such a thing. */
import { unlessAborted } from "../client/abort.ts";
import { edited } from "./editing.ts";
import {
  type Client,
  ERRORS,
  fieldsOf,
  type Id,
  META,
  type Message,
  metaOf,
  type Request,
  type Server,
  written,
} from "./protocol.ts";

export const LIST_CHANGED = "notifications/tools/list_changed";
const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

/** The answer to a handshake, changed to declare `listChanged` for tools. */
export function withListChanged(answer: Message): Message {
  const { tools } = fieldsOf(answer.result?.capabilities);
  if (tools === undefined || fieldsOf(tools).listChanged === true) return answer;
  return edited(answer, ["result", "capabilities", "tools", "listChanged"], "true");
}

export function wantsListChanges({ method, params }: Request): boolean {
  return method === "subscriptions/listen" && fieldsOf(params?.notifications).toolsListChanged === true;
}

/** The subscriptions of the current revision. A legacy client has none, and is simply told. */
export class ListChanges {
  readonly #client: Client;
  /** By each one's id: what the server has agreed to send, once it has said. */
  readonly #subscriptions = new Map<Id, { agreed?: string[] }>();

  constructor(client: Client) {
    this.#client = client;
  }

  /** Passes a subscription on. If the server has nothing to send for it, it stays open here until it is given up. */
  async listen(request: Request, server: Server, signal: AbortSignal): Promise<Message> {
    const subscription: { agreed?: string[] } = {};
    this.#subscriptions.set(request.id, subscription);
    try {
      const answer = await server.request(request, signal);
      const isIdle = answer.error ? answer.error.code === ERRORS.methodNotFound : !subscription.agreed?.length;
      if (!isIdle) return answer;
      const params = { notifications: { toolsListChanged: true }, _meta: { [META.subscription]: request.id } };
      if (!subscription.agreed) this.#client.send(written({ method: ACKNOWLEDGED, params }));
      subscription.agreed = [];
      return await unlessAborted<never>(signal, () => {});
    } finally {
      this.#subscriptions.delete(request.id);
    }
  }

  fromServer(message: Message): Message {
    const subscription =
      message.method === ACKNOWLEDGED && this.#subscriptions.get(metaOf(message)[META.subscription] as Id);
    if (!subscription) return message;
    subscription.agreed = Object.keys(fieldsOf(message.params?.notifications));
    return edited(message, ["params", "notifications", "toolsListChanged"], "true");
  }

  /** Tells each subscription, and says whether there was none that is yet to be acknowledged. */
  announce(): boolean {
    const all = [...this.#subscriptions];
    for (const [id] of all.filter(([, { agreed }]) => agreed))
      this.#client.send(written({ method: LIST_CHANGED, params: { _meta: { [META.subscription]: id } } }));
    return all.every(([, { agreed }]) => agreed);
  }
}
