// The customer's chat and the manager's desk. The page holds no credential, and shows every value as text.
const find = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (label, onclick) => element("button", { type: "button", onclick }, label);
const reasonsOf = ({ requirements }) =>
  element("p", { className: "hint" }, requirements.map(({ message }) => message).join(" "));

function customerCard(challenge) {
  const { id, digest, needsSubject } = challenge;
  const answer = (verdict) => () => act("answer", { id, digest, verdict });
  const [question, ...buttons] = needsSubject
    ? [`Refund ${challenge.arguments.amount}?`, button("Yes", answer("approve")), button("No", answer("reject"))]
    : [`A manager is looking at a refund of ${challenge.arguments.amount}.`, button("Check now", () => act("resume"))];
  return element("article", {}, element("p", {}, question), reasonsOf(challenge), ...buttons);
}

function managerCard(challenge) {
  const { id, digest, subject, arguments: asked } = challenge;
  const amount = element("input", { inputMode: "decimal", value: asked.amount });
  const approve = () =>
    act("decide", { id, digest, verdict: "approve", edited: { ...asked, amount: Number(amount.value) } });
  return element(
    "article",
    {},
    element("p", {}, `${subject} asks for ${asked.amount}.`),
    reasonsOf(challenge),
    element("label", {}, "Amount ", amount),
    button("Approve", approve),
    button("Reject", () => act("decide", { id, digest, verdict: "reject" })),
  );
}

function lineOf({ from, text, process }) {
  return element("li", { className: from }, text, process ? element("small", {}, `process ${process}`) : "");
}

const shown = new Map();

/** Leaves a list alone while its items are the same, so that what someone is typing stays. */
function show(selector, items, render) {
  const state = JSON.stringify(items);
  if (shown.get(selector) !== state) find(selector).replaceChildren(...items.map(render));
  shown.set(selector, state);
}

async function request(action, body = {}) {
  const response = await fetch(`/api/${find("select").value}/${action}`, {
    method: "POST",
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  const { lines, isPaused, waiting, inbox } = await response.json();
  const pending = waiting.filter(({ status }) => status === "pending");
  show("ol", lines, lineOf);
  show("#waiting", pending, customerCard);
  show("#inbox", inbox, managerCard);
  find("form button").disabled = isPaused;
  // Whoever answered, and wherever, the run can now go on.
  if (isPaused && pending.length === 0 && action !== "resume") await request("resume");
}

let queue = Promise.resolve();

/** One request at a time, so that an older answer never replaces a newer one. */
function act(action, body) {
  const alert = find("[role=alert]");
  if (action !== "view") alert.textContent = "";
  queue = queue.then(() => request(action, body)).catch((error) => alert.replaceChildren(error.message));
  return queue;
}

find("select").onchange = () => act("view");
find("form").onsubmit = (event) => {
  event.preventDefault();
  act("say", { text: event.target.elements.text.value });
  event.target.reset();
};

for (;;) {
  await act("view");
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
