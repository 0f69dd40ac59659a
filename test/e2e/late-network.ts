import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { url as service } from "./service.ts";

/**
 * A network before the shared server that cuts the first request to authorize, and keeps a copy. Once `approve` has had a
 * person say yes, the copy reaches the service, ahead of every other request that has come since.
 */
export async function lateNetwork() {
  let copy;
  let delivered;
  const network = createServer(async (request, response) => {
    const { host, connection, ...headers } = request.headers;
    const body = (await text(request)) || undefined;
    const pass = () => fetch(service + request.url, { method: request.method, headers, body });
    if (!copy && request.url.startsWith("/v1/authorize")) {
      copy = pass;
      return response.destroy();
    }
    await delivered;
    const answer = await pass();
    response.writeHead(answer.status).end(await answer.text());
  }).listen(0, "127.0.0.1");
  await once(network, "listening");
  onTestFinished(() => network.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${network.address().port}`,
    /** Gives the outcomes that the copy got. */
    approve(sayYes) {
      delivered = sayYes().then(async () => {
        const answer = await (await copy()).json();
        return (answer.decisions ?? [answer]).map(({ outcome }) => outcome);
      });
      return delivered;
    },
  };
}
