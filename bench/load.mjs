// A load generator on raw sockets. It shares the machine with the server, so it must cost far less than `fetch` does.
//
// A target is a `url` and an `exchange(socket)`, which makes its next request and answers with the number of calls that
// this completed. It throws at any other answer than the one it is after, and that ends the run.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const CONNECTIONS = 32;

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
    send: ({ method = "POST", path, key, attempt, headers = {}, body = "" }) =>
      new Promise((resolve, reject) => {
        if (socket.destroyed) return reject(new Error("The connection is closed."));
        pending = { resolve, reject };
        const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
        socket.write(
          `${method} ${path} HTTP/1.1\r\nHost: ${host}\r\n${key ? `Authorization: Bearer ${key}\r\n` : ""}` +
            `${attempt ? `Idempotency-Key: ${attempt}\r\n` : ""}${lines.join("")}Content-Type: application/json\r\n` +
            `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
        );
      }),
    close: () => socket.destroy(),
  };
}

/** Opens a connection for as long as `work` takes. */
export async function connected(url, work) {
  const socket = await open(url);
  try {
    return await work(socket);
  } finally {
    socket.close();
  }
}

/** Keeps every connection busy while `wanted` says so, and tells `done` of each exchange's calls. */
async function press({ url, exchange }, wanted, done) {
  const work = async (socket) => {
    while (wanted()) done(await exchange(socket));
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, () => connected(url, work)));
}

/** Completes at least this many calls, as fast as they go. Answers with how many it did. */
export async function complete(target, calls) {
  let completed = 0;
  await press(
    target,
    () => completed < calls,
    (count) => {
      completed += count;
    },
  );
  return completed;
}

/** Calls a second, over the `seconds` that follow `warmUp` seconds. */
export async function throughput(target, { warmUp, seconds }) {
  const from = performance.now() + warmUp * 1000;
  const until = from + seconds * 1000;
  let completed = 0;
  await press(
    target,
    () => performance.now() < until,
    (count) => {
      const now = performance.now();
      if (now >= from && now < until) completed += count;
    },
  );
  return completed / seconds;
}

/** Milliseconds. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Yields each time that one of `perSecond` turns is due, for `seconds`. Turns that are late are made up for. */
export async function* paced(perSecond, seconds) {
  const start = performance.now();
  for (let turn = 0; turn < perSecond * seconds; turn++) {
    const wait = start + (turn * 1000) / perSecond - performance.now();
    if (wait > 0) await sleep(wait);
    yield turn;
  }
}

/** The milliseconds from each request to its answer, on one connection at a steady rate, after `warmUp` seconds. */
export function latencies({ url, exchange }, { perSecond, warmUp, seconds }) {
  return connected(url, async (socket) => {
    const samples = [];
    for await (const turn of paced(perSecond, warmUp + seconds)) {
      const ms = await timed(() => exchange(socket));
      if (turn >= perSecond * warmUp) samples.push(ms);
    }
    return samples;
  });
}
