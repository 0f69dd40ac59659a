// A load generator on raw sockets. It shares the machine with the server, so it must cost far less than `fetch` does.
import { once } from "node:events";
import { connect } from "node:net";

/** One keep-alive connection, with one request at a time. Every answer here has a Content-Length. */
export async function open(url) {
  const { hostname, port, host } = new URL(url);
  const socket = connect(Number(port), hostname).setNoDelay().setEncoding("latin1");
  await once(socket, "connect");

  let received = "";
  let pending;
  socket.on("error", (error) => pending?.reject(error));
  socket.on("close", () => pending?.reject(new Error("The server closed the connection.")));
  socket.on("data", (chunk) => {
    received += chunk;
    const start = received.indexOf("\r\n\r\n") + 4;
    if (start < 4 || received.length - start < Number(/content-length: (\d+)/i.exec(received)[1])) return;
    pending.resolve(received.slice(start));
    received = "";
  });

  return {
    post: ({ path, key = "none", attempt = "none", body }) =>
      new Promise((resolve, reject) => {
        pending = { resolve, reject };
        socket.write(
          `POST ${path} HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${key}\r\nIdempotency-Key: ${attempt}\r\n` +
            `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
        );
      }),
    close: () => socket.destroy(),
  };
}

/**
 * Keeps `connections` busy, and counts the receipts of the `seconds` that follow `warmUp` seconds. The warm-up is longer
 * than the audit drain's delay, so the measured time includes a full share of draining.
 */
export async function measure({ url, request }, { connections, warmUp, seconds }) {
  const sockets = await Promise.all(Array.from({ length: connections }, () => open(url)));
  const from = performance.now() + warmUp * 1000;
  const until = from + seconds * 1000;
  let receipts = 0;

  await Promise.all(
    sockets.map(async (socket) => {
      while (performance.now() < until) {
        const next = request();
        const answer = await socket.post(next);
        const count = answer.split('"receipt":').length - 1;
        if (count !== (next.calls ?? 1)) throw new Error(`A call got no receipt: ${answer.slice(0, 500)}`);
        const now = performance.now();
        if (now >= from && now < until) receipts += count;
      }
      socket.close();
    }),
  );
  return receipts / seconds;
}
