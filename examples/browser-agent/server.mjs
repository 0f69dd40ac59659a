// The application's backend. It serves the page, opens its session, and runs the one tool that a page cannot.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Countersign, CountersignError } from "countersign";

const { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, PORT = "8788" } = process.env;
if (!url || !key)
  throw new Error("Set COUNTERSIGN_URL, and COUNTERSIGN_KEY to a key with the host and executor roles.");
const countersign = new Countersign({ url, key });

// Your own sign-in says who this is. Never take it from the request's body.
const subject = "ada";

const FILES = new Map([
  ["/", ["text/html", new URL("index.html", import.meta.url)]],
  ["/agent.js", ["text/javascript", new URL("agent.js", import.meta.url)]],
  ["/countersign.js", ["text/javascript", new URL(import.meta.resolve("countersign"))]],
]);

async function openSession() {
  const { token } = await countersign.openSession({
    subject: { id: subject },
    intent: { tools: ["page.*", "mail.send"], capabilities: "*", resources: { email: ["*@example.com"] } },
    executes: ["page.*"],
    origins: [origin()],
    ttl: "1h",
  });
  return { url, token };
}

async function sendMail({ token, arguments: message }) {
  // This throws unless the token is for this subject, this tool and these arguments, and has never been used.
  const receipt = await countersign.consume({ token, subject, tool: "mail.send", arguments: JSON.stringify(message) });
  console.log("Sent", JSON.stringify(message));
  await countersign.reportOutcome({ receipt: receipt.id, status: "succeeded" }).catch(() => {});
  return { receipt: receipt.id };
}

const API = new Map([
  ["/api/session", openSession],
  ["/api/send", sendMail],
]);

const server = createServer(async (request, response) => {
  const answer = (status, type, body) =>
    response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
  const [type, file] = FILES.get(request.url) ?? [];
  if (file) return answer(200, type, readFileSync(file));
  const handle = request.method === "POST" && API.get(request.url);
  if (!handle) return answer(404, "text/plain", "Not found.");
  if (!(Number(request.headers["content-length"]) <= 16_384))
    return answer(413, "text/plain", "The body must be 16 KiB or less.");
  try {
    answer(200, "application/json", JSON.stringify(await handle(await json(request))));
  } catch (error) {
    if (error instanceof CountersignError) answer(403, "text/plain", error.message);
    else answer(400, "text/plain", "The request cannot be read.");
  }
});

// Not 127.0.0.1: a browser would send this server the cookie of a local console, which is for every port of that host.
const origin = () => `http://localhost:${server.address().port}`;
server.listen(Number(PORT), "127.0.0.1", () => console.log(`Open ${origin()}`));
