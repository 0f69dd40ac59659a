import type { IncomingMessage } from "node:http";

/** Room for the registry of the largest configuration. */
const MOST_ANSWER_BYTES = 16 * 2 ** 20;

/**
 * As much of `fetch` as the client uses, over `node:http`. Loading Node's own `fetch`, or even its `Response`, takes
 * about as long again as starting Node. Redirects are not followed.
 */
export async function lightFetch(url: string, { method, headers, body, signal }: RequestInit): Promise<Response> {
  // An `import` would evaluate every export, and in newer versions of Node some of those load `fetch`.
  const { request } = /^https:/.test(url)
    ? process.getBuiltinModule("node:https")
    : process.getBuiltinModule("node:http");
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    // Node sends none, and a Cloudflare zone's default checks may challenge a request for that.
    const named = { "user-agent": "countersign-hook", ...(headers as Record<string, string>) };
    const options = { method, headers: named, signal: signal ?? undefined };
    request(url, options, resolve).on("error", reject).end(body);
  });

  const { statusCode: status = 0 } = answer;
  return {
    ok: status >= 200 && status < 300,
    status,
    redirected: false,
    headers: { get: (name: string) => answer.headers[name] ?? null },
    text: () => readText(answer),
  } as Response;
}

async function readText(answer: AsyncIterable<Buffer>): Promise<string> {
  const bytes = await readUpTo(answer, MOST_ANSWER_BYTES);
  if (!bytes) throw new RangeError("The answer is too large.");
  return bytes.toString();
}

/** All of a stream, or nothing if it is longer than `most` bytes. */
export async function readUpTo(stream: AsyncIterable<Buffer>, most: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    length += chunk.length;
    if (length > most) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
