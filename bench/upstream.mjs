// Remote MCP servers for the gateway to stand before, in a process of their own. Its argument is a loopback address.
//
// At /sdk is the official SDK's server. At /bare is the least that can answer, and at /events the same in a stream.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { configurationOf } from "./policy.mjs";

const tools = configurationOf().tools.map(({ name, inputSchema }) => ({ name, inputSchema }));
const LINE = 'A line of a file, with a "quotation" in it, that a tool has read.\n';
const LINE_BYTES = JSON.stringify(LINE).length - 2;

/** A call whose memo is a number gets a result of that many bytes. */
function resultOf({ memo }) {
  const words = Number(memo) ? LINE.repeat(Math.ceil(memo / LINE_BYTES)) : "Transferred";
  return { content: [{ type: "text", text: words }] };
}

const sdk = createMcpHandler(() => {
  const server = new Server({ name: "bench", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({ tools }));
  server.setRequestHandler("tools/call", ({ params }) => resultOf(params.arguments));
  return server;
});

async function answerTo({ url, method, headers }, body) {
  if (url === "/sdk") return (await sdk.fetch(new Request(`http://127.0.0.1${url}`, { method, headers, body }))).text();
  const { id, params } = JSON.parse(body);
  const result = { ...(params.name ? resultOf(params.arguments) : { tools }), resultType: "complete" };
  const message = JSON.stringify({ jsonrpc: "2.0", id, result });
  return url === "/events" ? `event: message\ndata: ${message}\n\n` : message;
}

const [host, port] = process.argv[2].split(":");
createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
  if (request.method !== "POST") return response.end();
  const answer = await answerTo(request, await text(request));
  response.setHeader("Content-Type", request.url === "/events" ? "text/event-stream" : "application/json").end(answer);
}).listen(Number(port), host);
