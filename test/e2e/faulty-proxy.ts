/** A reverse proxy on loopback that is sound, but for the faults that it is given. */
import { once } from "node:events";
import { createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Answer {
  status: number;
  headers?: IncomingMessage["headers"];
  body?: Buffer | string;
  /** The body is sent, and the response never ends. */
  stalls?: boolean;
}

/** Answers a request. `pass` sends it on, with whatever has been changed in it. */
export type Fault = (request: IncomingMessage, pass: () => Promise<Answer>) => Answer | Promise<Answer>;

interface ProxyOptions {
  tls?: { key: Buffer; cert: Buffer };
  dropsUpgrades?: boolean;
}

/** The proxy's address. It stops when the current test ends. */
export async function proxyTo(target: string, fault: Fault = (_, pass) => pass(), options: ProxyOptions = {}) {
  const forward = ({ method, url, headers }: IncomingMessage) => httpRequest(target + url, { method, headers });
  const serve = async (request: IncomingMessage, response: ServerResponse) => {
    const sent = await buffer(request);
    delete request.headers.upgrade;
    request.headers.connection = "close";
    const { status, headers, body, stalls } = await fault(request, async () => {
      const [answer] = await once(forward(request).end(sent), "response");
      return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    });
    const { "content-length": _, "transfer-encoding": __, ...kept } = headers ?? {};
    response.writeHead(status, kept)[stalls ? "write" : "end"](body);
  };

  const server = options.tls ? createTlsServer(options.tls) : createServer();
  server.on("request", (request, response) => serve(request, response).catch(() => response.destroy()));
  if (!options.dropsUpgrades) {
    server.on("upgrade", (request, client) => {
      const upgrade = forward(request).end();
      upgrade.on("upgrade", ({ headers }, upstream, start) => {
        const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
        client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
        client.write(start);
        upstream.pipe(client).pipe(upstream);
        for (const end of [client, upstream]) end.on("error", () => {});
      });
    });
  }
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http${options.tls ? "s" : ""}://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
