// The agent. It holds a session's token and no key, so it can propose calls and can approve none.
import { Denied, Session } from "countersign";

const session = new Session(await post("/api/session"));

async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function say(...parts) {
  const line = document.createElement("li");
  line.append(...parts);
  document.querySelector("ol").append(line);
}

/** A tool of the page's own. The session's `executes` lets the token consume it. */
function draft(message) {
  return session.run("page.draft", message, {}, ({ text }) => {
    document.querySelector("textarea").value = text;
  });
}

/** A tool of the backend's. The page only gets the authorization, and the backend consumes it. */
async function send(message) {
  const callId = crypto.randomUUID();
  let decision = await session.authorize("mail.send", message, { callId });
  while (decision.outcome === "confirm") {
    const { id, url } = decision.challenge;
    say("Waiting for a yes: ", Object.assign(document.createElement("a"), { href: url, target: "_blank", text: id }));
    const { status } = await session.waitForChallenge(decision.challenge);
    if (status !== "approved") throw new Error(`The request was ${status}.`);
    decision = await session.authorize("mail.send", message, { callId });
  }
  if (decision.outcome !== "allow") throw new Denied(decision);
  return post("/api/send", { token: decision.authorization.token, arguments: message });
}

async function act() {
  // A model would propose these two calls.
  const message = { to: "grace@example.com", text: "The report is ready." };
  await draft(message);
  say("Drafted in the page.");
  say(`Sent by the backend, with the receipt ${(await send(message)).receipt}.`);
}

document.querySelector("button").onclick = () => act().catch((error) => say(`Stopped: ${error.message}`));
say("Ready.");
