import type { Challenge } from "../../schemas/challenges.ts";
import type { ChallengeID } from "../../schemas/ids.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { writeJson } from "../../src/lang/json/write.ts";

/**
 * Whoever waits for a challenge. A long poll is lost with the object, and its caller asks again. A WebSocket hibernates
 * with it, and costs nothing meanwhile.
 */
export class Waiters {
  readonly #state: DurableObjectState;
  readonly #polls = new Set<{ readonly challenge: ChallengeID; readonly wake: () => void }>();

  constructor(state: DurableObjectState) {
    this.#state = state;
  }

  get full(): boolean {
    return this.#polls.size + this.#state.getWebSockets().length >= LIMITS.waiters;
  }

  /** Resolves when the challenge is no longer pending, or after `ms`. */
  poll(challenge: ChallengeID, ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#polls.delete(poll);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      const poll = { challenge, wake };
      this.#polls.add(poll);
    });
  }

  /** Opens a socket that is sent the challenge now and at each change, so connecting again misses nothing. */
  connect(challenge: Challenge): WebSocket {
    const { 0: client, 1: server } = new WebSocketPair();
    this.#state.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    this.#state.acceptWebSocket(server, [challenge.id]);
    send(server, challenge);
    return client;
  }

  tell(challenge: Challenge): void {
    for (const socket of this.#state.getWebSockets(challenge.id)) send(socket, challenge);
    if (challenge.status === "pending") return;
    for (const poll of this.#polls) if (poll.challenge === challenge.id) poll.wake();
  }
}

function send(socket: WebSocket, challenge: Challenge): void {
  if (socket.readyState !== WebSocket.OPEN) return;
  socket.send(writeJson(challenge));
  if (challenge.status !== "pending") socket.close(1000, challenge.status);
}
