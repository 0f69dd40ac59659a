/** The server behind the proxy: a program that it starts, or a URL. */
import { cutOff, type Message, type Server } from "../../mcp/protocol.ts";
import { idOfMalformed } from "../../mcp/reading.ts";
import { RemoteServer } from "../../mcp-http/connection.ts";
import type { Endpoint } from "../../mcp-http/remote.ts";
import { printError } from "../terminal.ts";
import { PROXY_LIMITS } from "./limits.ts";
import { linesOf, Peer, textOf } from "./peer.ts";
import { startServer } from "./server-process.ts";

export interface Upstream {
  readonly server: Server & { send(message: Message): void };
  /** Resolves if it ends by itself, with words that say how. */
  readonly failed: Promise<string>;
  /** Ends the server, and fails the requests that it has not answered. */
  end(): Promise<void>;
}

type Listener = (message: Message) => void;

export async function startProgram(command: string, args: string[], onMessage: Listener): Promise<Upstream> {
  const child = await startServer(command, args);
  const server = new Peer(child.stdin);
  const read = async () => {
    for await (const line of linesOf(child.stdout, PROXY_LIMITS.message_bytes)) {
      const message = line.end() ?? inPlaceOfMalformed(line.bytes);
      if (!message) printError(`| ${textOf(line, PROXY_LIMITS.log_line_bytes)}`);
      else if (message.method !== undefined) onMessage(message);
      // An answer that nobody awaits is dropped, or a second one to `tools/list` would pass unscreened.
      else server.settle(message);
    }
    return child.end();
  };
  return {
    server,
    failed: Promise.race([child.exited, read()]).then((how) => `${command} ${how}.`),
    end: () => child.end().then(() => server.abandon()),
  };
}

function inPlaceOfMalformed(bytes: Uint8Array | undefined): Message | undefined {
  const id = idOfMalformed(bytes);
  return id === undefined ? undefined : cutOff(id, "The server's answer is malformed.");
}

/** Its silences are not bounded here: the client has a timeout of its own, and cancels. */
export function connectTo(endpoint: Endpoint, onMessage: Listener): Upstream {
  const sizes = { keptBytes: PROXY_LIMITS.message_bytes, mostBytes: Infinity };
  const server = new RemoteServer(endpoint, { ...sizes, idleMs: Infinity, onMessage });
  return { server, failed: new Promise(() => {}), end: () => server.close() };
}
