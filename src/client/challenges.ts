import type { DecisionReason } from "../../schemas/calls.ts";
import type { Challenge } from "../../schemas/challenges.ts";
import { EDIT_USED } from "../../schemas/edit-used.ts";
import { sleep } from "./abort.ts";
import { isChallenge } from "./answers.ts";
import { type Connection, isLost, type Listener, type RequestOptions } from "./connection.ts";

export interface WaitOptions extends RequestOptions {
  /** Milliseconds to wait for a person. Until the challenge ends, if absent. */
  wait?: number | undefined;
}

/** Short enough for the idle timeouts of common proxies. */
export const POLL_SECONDS = 25;

/** Polls start at least this far apart, however quickly they are answered or fail. */
const POLL_INTERVAL_MS = 1000;

export function challengePath(id: string): string {
  return `/v1/challenges/${encodeURIComponent(id)}`;
}

/** When a wait that starts now is over. */
export function deadlineOf({ wait = Infinity }: WaitOptions): number {
  if (!(wait >= 0)) throw new TypeError("wait must be a number of milliseconds.");
  return Date.now() + wait;
}

/**
 * Waits until a challenge is no longer pending, or until `deadline`. Challenges are stored, so it waits through an outage
 * for as long as the challenge could still be answered. After a socket, the poll reads the answer or stands in for it.
 */
export async function pollChallenge(
  connection: Connection,
  { id, expires_at }: { id: string; expires_at: string },
  deadline: number,
  signal: AbortSignal | undefined,
): Promise<Challenge> {
  const until = Math.min(deadline, Date.parse(expires_at));
  for (;;) {
    await connection.listen(challengePath(id), until, signal);
    const start = Date.now();
    const seconds = Math.max(0, Math.min(POLL_SECONDS, Math.floor((deadline - start) / 1000)));
    try {
      const challenge = await connection.send<Challenge>("GET", `${challengePath(id)}?wait=${seconds}`, {
        holdMs: seconds * 1000,
        repeatable: false,
        expect: isChallenge,
        signal,
      });
      if (challenge.status !== "pending" || Date.now() >= deadline) return challenge;
    } catch (error) {
      if (!isLost(error) || !(Date.now() < until)) throw error;
    }
    await sleep(Math.min(start + POLL_INTERVAL_MS, deadline) - Date.now(), signal);
  }
}

/** Why a call cannot go ahead, if its challenge ended without a yes. */
export function denialBy({ status, responses, edit }: Challenge): DecisionReason | undefined {
  if (status === "expired") return { code: "ttl_expired", message: "Nobody approved the call in time." };
  if (status === "cancelled")
    return { code: "challenge_cancelled", message: "The request for approval was cancelled." };
  if (status !== "rejected") return undefined;
  const { message = "A person rejected the call.", edit: wasEdit } = responses.at(-1) ?? {};
  return { code: "rejected_by_approver", message: wasEdit && !edit ? EDIT_USED : message };
}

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
 * takes its place, and then a new socket is tried. Node 20 has no global `WebSocket`: pass that of `undici` or `ws`.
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
