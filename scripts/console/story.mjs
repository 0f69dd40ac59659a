// A tenant with something on every page of the console, for the screenshots and the browser tests.
import { Countersign } from "../../dist/client.js";

const EVERYTHING = { tools: "*", capabilities: "*", resources: "*" };
const text = { type: "string" };

function configuration(threshold, note) {
  const tool = (name, description, properties, more) => ({
    name,
    description: description + note,
    inputSchema: { type: "object", properties, required: Object.keys(properties).slice(0, 2) },
    capabilities: ["data.read"],
    effect: "read",
    ...more,
  });
  const rule = (id, effect, tools, more) => ({ id, effect, tools, ...more });
  const paying = ["payments.transfer"];
  return {
    capabilities: ["payment.send", "mail.send"],
    tools: [
      tool("invoices.get", "Read an invoice.", { id: text }),
      tool(
        "web.fetch",
        "Read a web page.",
        { url: text },
        { output: ["untrusted"], resources: [{ kind: "url", from: "/url" }] },
      ),
      tool(
        "payments.transfer",
        "Send money to an account.",
        { to: text, amount: { type: "number" }, memo: text },
        {
          capabilities: ["payment.send"],
          effect: "write",
          risk: "high",
          resources: [{ kind: "account", from: "/to" }],
        },
      ),
      tool(
        "mail.send",
        "Send a message.",
        { to: { type: "array", items: text }, body: text, options: { type: "object" } },
        { capabilities: ["mail.send"], effect: "write", resources: [{ kind: "email", from: "/to/*" }] },
      ),
    ],
    policy: {
      counters: [{ id: "daily-spend", tools: paying, amount: "args.amount", per: "subject", window: "24h" }],
      rules: [
        rule("reads", "allow", ["invoices.get", "web.fetch"]),
        rule("writes", "allow", ["payments.transfer", "mail.send"]),
        rule("large-transfer", "confirm", paying, {
          when: { expr: `args.amount > ${threshold}` },
          message: `Transfers over ${threshold} need a yes.${note}`,
          approval: { show: { "With fees": "round(args.amount * 1.015, 2)" } },
        }),
        rule("two-signers", "confirm", paying, {
          when: { all: [{ expr: "args.amount > 5000" }, { not: { group: ["treasury"] } }] },
          message: "Over 5,000, two people from finance must sign.",
          approval: { count: 2, from: { groups: ["finance"] }, signed: true, ttl: "2h" },
        }),
        rule("outgoing-mail", "confirm", ["mail.send"], { message: "Mail goes out only with a yes." }),
        rule("daily-cap", "deny", paying, { when: { counter: { id: "daily-spend", above: 20_000 } } }),
      ],
    },
  };
}

/** A tenant with nothing published, and a key with every role of the console. `note` is put into every text that it can. */
export async function newTenant(url, rootKey, id, note = "") {
  const as = (key) => new Countersign({ url, key });
  const admin = as((await as(rootKey).createTenant({ id })).admin_key);
  const keyFor = async (fields) => (await admin.createKey({ name: `Grace's laptop${note}`, ...fields })).key;
  const key = await keyFor({ roles: ["admin", "approver", "auditor"], principal: `grace${note}`, groups: ["finance"] });
  const host = as(await keyFor({ name: "backend", roles: ["host", "executor"] }));
  const publish = (threshold = 100) => admin.publish(configuration(threshold, note));
  const open = (subject = `ada${note}`, more = {}) =>
    host.openSession({ subject: { id: subject }, intent: EVERYTHING, influence_complete: true, ...more });
  return { url, note, as, admin, key, keyFor, person: as(key), publish, open };
}

const EMPTY_PAGES = [
  "inbox",
  "signing",
  "activity",
  "sessions",
  "changes",
  "events",
  "policy",
  "tools",
  "releases",
  "playground",
  "budgets",
  "grants",
  "controls",
  "people",
  "keys",
  "servers",
  "webhooks",
];

/** The pages of a tenant in which nothing has happened, by name. */
export const emptyPages = Object.fromEntries(EMPTY_PAGES.map((name) => [name, `/${name}`]));

/** Has agents work, and answers with the pages that then exist, by name. */
export async function tell({ url, note, admin, person, publish, open }) {
  await publish(250);
  await publish(100);
  for (const release of [1, 2]) await admin.activateRelease(release);
  // The service's own port, where every delivery fails. A webhook to loopback must be http.
  const endpoint = `http://${new URL(url).host}/hooks/approvals${note}`;
  const webhook = await admin.createWebhook({ kind: "standard", url: endpoint });
  const desk = { name: "desk", prefix: "desk.", labels: ["untrusted"], audience: `desk${note}` };
  await admin.createServer({ ...desk, url: endpoint });
  const [ada, bo] = [await open(), await open("bo")];
  const helper = ada.actingAs(await ada.delegate({ ...EVERYTHING, tools: ["invoices.get", "web.fetch"] }));
  await helper.delegate({ ...EVERYTHING, tools: ["invoices.get"] });
  const run = (session, tool, args) => session.run(tool, args, {}, () => {});
  const ask = async (session, tool, args) => person.getChallenge((await session.authorize(tool, args)).challenge.id);
  const pay = (to, amount, memo) => ["payments.transfer", { to: to + note, amount, memo: memo + note }];

  await bo.authorizeBatch(
    Array.from({ length: 24 }, (_, n) => ({ tool: "invoices.get", arguments: { id: `inv-${n}` } })),
  );
  await run(helper, "web.fetch", { url: "https://northwind.example/invoices/2041" });
  await run(ada, ...pay("acct_printers", 80, "Toner"));
  await ada.authorize(...pay("acct_unknown", 50_000, "Urgent"));
  const approved = await ask(ada, ...pay("acct_landlord", 4200, "Rent"));
  const remember = { lifetime: "permanent", resources: approved.offers[1].resources, uses: 3 };
  await person.respond(approved.id, { verdict: "approve", digest: approved.digest, remember });
  await run(ada, ...pay("acct_landlord", 4200, "Rent"));
  const rejected = await ask(bo, ...pay("acct_casino", 900, "Team event"));
  await person.respond(rejected.id, {
    verdict: "reject",
    digest: rejected.digest,
    message: `Not a company expense.${note}`,
    remember: { lifetime: "permanent", request_digest: rejected.request_digest },
  });
  await admin.deny("mail.send", { lifetime: "permanent", resources: { email: ["*@rival.example"] } });

  const waiting = await ask(ada, ...pay("acct_northwind", 1250, "Invoice 2041, office chairs"));
  const quorum = await ask(bo, ...pay("acct_\u202Ediov\u200B", 9800, "500 "));
  const body = `Hello all,${note}\n\n${"The quarter's figures are attached, with notes on each line. ".repeat(30)}`;
  const to = Array.from({ length: 12 }, (_, n) => `team-${n}@example.com`);
  const long = await ask(bo, "mail.send", {
    to,
    body,
    options: { [`track${note}`]: false, retries: "3", reply: { to: "", lang: null } },
  });

  const hasArrived = async ({ session_id: session, id }) =>
    (await person.listEvents({ session, type: "call.confirm" })).items.some(({ challenge_id }) => challenge_id === id);
  for (let tries = 0; !((await hasArrived(waiting)) && (await hasArrived(long))); tries++) {
    if (tries === 100) throw new Error("The events did not reach the log.");
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
  const [{ log, index }] = (await person.listEvents({ session: ada.id, type: "call.deny" })).items;

  const challenges = Object.entries({ waiting, quorum, long, approved, rejected });
  return {
    ...emptyPages,
    ...Object.fromEntries(challenges.map(([name, { id }]) => [`challenge-${name}`, `/challenges/${id}`])),
    event: `/events/${log}-${index}`,
    call: `/calls/${(await person.listCalls({ session: ada.id, outcome: "confirm" })).items.at(-1).id}`,
    session: `/sessions/${ada.id}`,
    tool: "/tools/payments.transfer",
    "tools-found": "/tools?q=send",
    "policy-earlier": "/policy?release=1",
    release: "/releases/1",
    "release-active": "/releases/2",
    deliveries: `/webhooks/${webhook.id}`,
    server: "/servers/desk",
    missing: "/nowhere",
  };
}

export async function signIn(page, url, key) {
  await page.goto(`${url}/console/sign-in`);
  await page.getByLabel("Your key").fill(key);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

export async function explainCall(page, url, args) {
  await page.goto(`${url}/console/playground?tool=payments.transfer`);
  await page.getByLabel("Arguments").fill(JSON.stringify(args));
  await page.getByRole("button", { name: "Explain" }).click();
  await page.locator("#result [role=status]").first().waitFor();
}
