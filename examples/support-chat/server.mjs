// The application's backend. It keeps the conversations, runs each turn in a new process, and relays people's answers.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Countersign, CountersignError } from "countersign";

// Your own sign-in says who is asking, and in which groups. Here one page plays everyone.
const CUSTOMERS = ["ada", "grace"];
const MANAGER = { id: "morgan", groups: ["managers"] };

const FILES = new Map([
  ["/", ["text/html", "index.html"]],
  ["/page.js", ["text/javascript", "page.js"]],
  ["/page.css", ["text/css", "page.css"]],
]);

class BadRequest extends Error {}

/** Gives the page's address. */
export async function serveChat({ url, hostKey, relayKey, port }) {
  const relay = new Countersign({ url, key: relayKey });
  // Stands in for your database. `saved` is all that one turn's process leaves for the next.
  const chats = new Map(
    CUSTOMERS.map((customer) => [
      customer,
      { lines: [], saved: { customer, messages: [], approvalIds: [], pending: [] } },
    ]),
  );

  async function takeTurn(chat, said) {
    if (chat.isBusy) throw new BadRequest("The agent is still working.");
    chat.isBusy = true;
    try {
      // The agent's process gets no key that can approve.
      const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: hostKey };
      const turn = promisify(execFile)(process.execPath, [fileURLToPath(new URL("turn.mjs", import.meta.url))], {
        env,
      });
      turn.child.stderr.pipe(process.stdout, { end: false });
      const messages = [...chat.saved.messages, ...(said ? [{ role: "user", content: said }] : [])];
      turn.child.stdin.end(JSON.stringify({ ...chat.saved, messages }));
      const { reply, ...saved } = JSON.parse((await turn).stdout);

      chat.saved = saved;
      if (said) chat.lines.push({ from: "customer", text: said });
      const text =
        reply || (saved.pending.some((call) => call.needsOthers) ? "I am waiting for a manager." : "Please confirm.");
      chat.lines.push({ from: "agent", text, process: turn.child.pid });
    } finally {
      chat.isBusy = false;
    }
  }

  /** People are shown the challenge's own arguments, and their answer quotes its digest. */
  async function viewOf({ lines, saved }) {
    const waiting = saved.pending.map(async ({ challenge, needsSubject }) => ({
      ...(await relay.getChallenge(challenge.id)),
      needsSubject,
    }));
    const { items: inbox } = await relay.listChallenges({ approver: MANAGER });
    return { lines, isPaused: saved.approvalIds.length > 0, waiting: await Promise.all(waiting), inbox };
  }

  const actions = {
    view() {},
    say(chat, { text }) {
      if (typeof text !== "string" || !text.trim()) throw new BadRequest("Write something first.");
      if (chat.saved.approvalIds.length > 0) throw new BadRequest("A refund is still waiting.");
      return takeTurn(chat, text);
    },
    resume: (chat) => chat.saved.approvalIds.length > 0 && !chat.isBusy && takeTurn(chat),
    async answer({ saved: { customer } }, { id, verdict, digest }) {
      await relay.respond(id, { verdict, digest, approver: { id: customer } });
    },
    async decide(_, { id, verdict, digest, edited }) {
      await relay.respond(id, { verdict, digest, approver: MANAGER, arguments: edited });
    },
  };

  const server = createServer(async (request, response) => {
    const send = (status, type, body) =>
      response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
    const [type, file] = FILES.get(request.url) ?? [];
    if (file) return send(200, type, readFileSync(new URL(file, import.meta.url)));
    const [, customer, action] = /^\/api\/(\w+)\/(\w+)$/.exec(request.url) ?? [];
    const chat = chats.get(customer);
    if (request.method !== "POST" || !chat || !Object.hasOwn(actions, action))
      return send(404, "text/plain", "Not found.");
    if (request.headers.origin !== origin()) return send(403, "text/plain", `Open ${origin()}.`);
    if (!(Number(request.headers["content-length"]) <= 16_384)) return send(413, "text/plain", "That is too long.");
    try {
      await actions[action](chat, await json(request));
      send(200, "application/json", JSON.stringify(await viewOf(chat)));
    } catch (error) {
      if (error instanceof BadRequest || error instanceof CountersignError) send(400, "text/plain", error.message);
      else send(500, "text/plain", "The request failed.");
    }
  });

  // Not 127.0.0.1: a browser would send this server the cookie of a local console, which is for every port of that host.
  const origin = () => `http://localhost:${server.address().port}`;
  await once(server.listen(port, "127.0.0.1"), "listening");
  return origin();
}
