/** A webhook's endpoint on loopback, which fails every delivery until it is told to accept them. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export async function startReceiver() {
  const accepted = [];
  let accepting = false;
  const http = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (accepting && body) accepted.push({ body, headers: request.headers });
    response.writeHead(accepting ? 204 : 500).end();
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${http.address().port}/hook`,
    accepted,
    accept() {
      accepting = true;
    },
    close: () => http.close().closeAllConnections(),
  };
}
