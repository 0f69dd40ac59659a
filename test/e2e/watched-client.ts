import { afterAll, beforeAll, onTestFinished } from "vitest";
import type { Configuration, ConnectionOptions, NewSession, RunOptions, Session } from "../../src/client/index.ts";
import { EVERYTHING } from "../fixtures.ts";
import { Server } from "./server.ts";

export const [SINGLE, BATCH, OUTCOMES] = ["/v1/authorize", "/v1/authorize/batch", "/v1/outcomes"];

const CONFIGURATION: Configuration = {
  tools: ["note", "look", "pay", "scarce", "ask"].map((name) => ({
    name,
    inputSchema: { type: "object" },
    capabilities: ["data.write"],
    effect: "write",
  })),
  policy: {
    counters: [
      { id: "looked", tools: ["look"], per: "subject", counts: "successes" },
      { id: "taken", tools: ["scarce"], per: "session" },
    ],
    rules: [
      { id: "all", effect: "allow", tools: "*" },
      { id: "ask", effect: "confirm", tools: ["ask"] },
      { id: "look-first", effect: "deny", tools: ["pay"], when: { counter: { id: "looked", below: 1 } } },
      { id: "seventy", effect: "deny", tools: ["scarce"], when: { counter: { id: "taken", above: 70 } } },
    ],
  },
};

export let server: Server;

/** Call at the top of a file. */
export function useServer(): void {
  beforeAll(async () => {
    server = await Server.start();
    await server.as("admin").publish(CONFIGURATION);
  });
  afterAll(() => server.stop());
}

export const newClaims = () => ({ subject: { id: crypto.randomUUID() }, intent: EVERYTHING });
export const times = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, n) => make(n));

/** Stands between the client and the server. `pass` sends the request on. */
export type Network = (path: string, pass: () => Promise<Response>) => Promise<Response>;

/** A session of a new subject, and the requests that its client makes from then on. */
export async function open(network?: Network, claims?: Partial<NewSession>, options?: Partial<ConnectionOptions>) {
  const sent: { path: string; init: RequestInit }[] = [];
  const through = (url: string, init: RequestInit) => {
    const path = new URL(url).pathname;
    sent.push({ path, init });
    return network ? network(path, () => fetch(url, init)) : fetch(url, init);
  };
  const client = server.as("host", { ...options, fetch: through });
  const session = await client.openSession({ ...newClaims(), ...claims });
  const asked = () => sent.filter(({ path }) => path.startsWith(SINGLE));
  return { client, session, asked, paths: () => asked().map(({ path }) => path) };
}

/** Holds back the requests to one path until `release`. */
export function holding(held: string) {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const network: Network = (path, pass) => (path === held ? released.then(pass) : pass());
  onTestFinished(release);
  return { network, release };
}

/** "ran", or the code of what was thrown. */
export const attempt = (session: Session, tool: string, options: RunOptions = {}, args: object = {}) =>
  session.run(tool, args, options, () => "ran").catch((error) => error.code);
