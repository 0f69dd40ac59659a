import { isChallenge } from "./answers.ts";
import type { Listener } from "./connection.ts";

/** As much of a WebSocket as waiting needs. The browser's, Node 22's, `undici`'s and `ws`'s all have it. */
export interface Socket {
  readonly readyState: number;
  send(data: string): void;
  close(): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close" | "error", listener: () => void): void;
}

/** A socket that stays silent from one ping to the next is given up, as a dead connection does not always close. */
const PING_INTERVAL_MS = 25_000;
const OPEN = 1;

/**
 * Waits for people on a WebSocket, which costs the service nothing while it is idle. Where the socket fails, a long poll
 * takes its place, and then a new socket is tried.
 *
 * @example
 * const session = new Session({ url, token, waitBy: webSockets(WebSocket) });
 */
export function webSockets(WebSocket: new (url: string, protocols: string[]) => Socket): Listener {
  return (url, credential, until, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted || !(Date.now() < until)) return resolve();
      // A browser's socket cannot set a header, so the credential goes as a second subprotocol.
      const socket = new WebSocket(url.replace(/^http/i, "ws"), ["countersign", credential]);
      let heard = false;

      const ping = () => {
        if (!heard || socket.readyState !== OPEN) return stop();
        heard = false;
        socket.send("ping");
      };
      const stop = () => {
        clearInterval(pings);
        clearTimeout(timer);
        signal?.removeEventListener("abort", stop);
        resolve();
        if (socket.readyState <= OPEN) socket.close();
      };
      const pings = setInterval(ping, PING_INTERVAL_MS);
      const timer = setTimeout(stop, until - Date.now());

      signal?.addEventListener("abort", stop);
      socket.addEventListener("close", stop);
      socket.addEventListener("error", stop);
      socket.addEventListener("message", ({ data }) => {
        heard = true;
        if (data !== "pong" && !isPending(data)) stop();
      });
    });
}

function isPending(message: unknown): boolean {
  try {
    const challenge: unknown = JSON.parse(String(message));
    return isChallenge(challenge) && challenge.status === "pending";
  } catch {
    return false;
  }
}
