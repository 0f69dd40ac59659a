/** What `doctor` checks, in order. */
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { get as httpGet } from "node:http";
import { get as httpsGet } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { LIMITS } from "../../../schemas/limits.ts";
import { milliseconds } from "../../../schemas/primitives.ts";
import { verifyExport } from "../../audit/index.ts";
import { challengePath } from "../../client/challenges.ts";
import { Connection } from "../../client/connection.ts";
import type { Challenge } from "../../client/index.ts";
import { counted } from "../../core/counted.ts";
import { isLoopback } from "../../lang/loopback.ts";
import { failedWith, ignoring } from "../command.ts";
import { CONFIGURATION, type Examination, SUBJECT, TOOLS } from "./examination.ts";
import { bindingCure, Finding, fetchApi, fetchDirectly, OLD_SECRET_CURE } from "./findings.ts";

export interface Check {
  readonly name: string;
  /** The earlier checks without which this one could only repeat their fault. */
  readonly needs?: readonly string[];
  /** Its failure is only a warning. */
  readonly isOptional?: true;
  /** For a failure that names no cure of its own. */
  readonly cure: string;
  /** Says what was seen, or throws. */
  run(exam: Examination): Promise<string>;
}

const CALLS = 10;
const CONSUMERS = 16;
/** How many tenants are asked which secret they are under. Asking wakes a tenant. */
const TENANTS_ASKED = 20;
/** How long to wait for what follows within seconds. */
const PATIENCE_MS = 30_000;

const READ_LOG = "Read the Worker's log for lines of the level error, and the proxy's if there is one.";
const PUBLIC_URL =
  "Start the service with `countersign serve --public-url` and this address. In front of a Worker, have the proxy keep the Host header and https.";

export const CHECKS: readonly Check[] = [
  {
    name: "address",
    cure: "Use https. Put a TLS proxy in front of `countersign serve`, and give it that address as --public-url.",
    async run({ url }) {
      const { protocol, hostname } = new URL(url);
      if (protocol === "https:") return "https";
      expect(isLoopback(hostname), "Plain http would show every key to the network, so nothing was sent.");
      return "Plain http, on loopback";
    },
  },
  {
    name: "service",
    needs: ["address"],
    cure: "Check the address, with the base path if your Worker mounts the service under one, and where the proxy sends it.",
    async run(exam) {
      await health(exam).catch((error: unknown) => {
        expect(!failedWith(error, "not_found"), "Countersign answers here, but under another base path.");
        throw error;
      });
      return "Countersign answers, and has its secrets";
    },
  },
  {
    name: "root key",
    needs: ["service"],
    cure: "Put the service's ROOT_KEY in COUNTERSIGN_KEY. A tenant's key will not do.",
    async run({ root }) {
      // The key is checked before KV is read.
      await root.listTenants().catch(ignoring("internal_error"));
      return "Accepted";
    },
  },
  {
    name: "kv",
    needs: ["root key"],
    cure: bindingCure("SNAPSHOTS"),
    run: ({ root }) => root.listTenants().then(() => "The tenants can be listed"),
  },
  {
    name: "tenant",
    needs: ["kv"],
    cure: READ_LOG,
    run: (exam) => exam.enterTenant().then(() => `Working in ${exam.tenant}`),
  },
  {
    name: "secret",
    needs: ["tenant"],
    cure: READ_LOG,
    async run({ root, tenant }) {
      // A tenant that was made after MASTER_SECRET was replaced works, so doctor's own says nothing of the others.
      const listed = (await root.listTenants()).items.slice(0, TENANTS_ASKED).map(({ id }) => id);
      const statuses = await Promise.all([...new Set([tenant, ...listed])].map((id) => root.getSecretStatus(id)));
      const lost = statuses.filter(({ under, rotating }) => under === "unknown" || (under === "previous" && !rotating));
      if (lost.length > 0)
        throw new Finding(`The master secret of ${lost.map(({ id }) => id).join(", ")} is not set.`, OLD_SECRET_CURE);
      if (statuses.some(({ rotating }) => rotating)) {
        const cure = "Finish it as docs/operating.md says. `countersign secret status` shows what is left.";
        throw new Finding("A rotation is under way, so the old secret is still accepted.", cure, { isWarning: true });
      }
      return `MASTER_SECRET is that of ${counted(statuses.length, "tenant")}`;
    },
  },
  {
    name: "call",
    needs: ["tenant"],
    cure: READ_LOG,
    async run(exam) {
      await exam.openSession();
      const times: number[] = [];
      while (times.length < CALLS) {
        times.push(await timed(() => exam.session.run(TOOLS.allowed, {}, {}, () => {})));
        await exam.session.flush();
      }
      times.sort((a, b) => a - b);
      return `${CALLS} decided and consumed: median ${ms(times[CALLS / 2])}, slowest ${ms(times.at(-1))}`;
    },
  },
  {
    name: "clock",
    needs: ["call"],
    cure: "Set the clocks of this machine and of the server by NTP. Waits, callbacks and providers' tokens depend on them.",
    async run({ admin }) {
      // A Date header may be a proxy's. A link's end comes from the service's own clock, and making one stores nothing.
      const [before, link, after] = [Date.now(), await admin.createSignInLink(), Date.now()];
      const theirs = Date.parse(link.expires_at) - LIMITS.sign_in_link_seconds * 1000;
      const seconds = Math.round(Math.max(0, theirs - after, before - theirs) / 1000);
      const seen = `The service's clock is ${seconds} s ${theirs > after ? "ahead of" : "behind"} this machine's`;
      expect(seconds <= LIMITS.clock_skew_seconds, `${seen}.`);
      return seconds === 0 ? "It agrees with this machine's" : seen;
    },
  },
  {
    name: "lease",
    needs: ["call"],
    cure: "Lengthen the lease with `countersign settings --lease`.",
    async run(exam) {
      // A lease runs between the Worker and its objects, so the way from here to the Worker is taken off both trips.
      let worker = Infinity;
      for (let trips = 0; trips < 3; trips++) worker = Math.min(worker, await timed(() => health(exam)));
      const tenant = await timed(() => exam.admin.getSettings());
      const needed = Math.max(0, tenant - worker) + Math.max(0, exam.openingMs - worker);
      const lease = milliseconds(exam.options.lease);
      const seen = `A trip to the tenant and one to a ledger take ${ms(needed)} of a lease of ${exam.options.lease}`;
      // A tenant's head is refreshed once half of its lease is over.
      if (needed > lease / 2)
        throw new Finding(`${seen}, so calls can get 503s.`, undefined, { isWarning: needed < lease });
      return seen;
    },
  },
  {
    name: "approval",
    needs: ["call"],
    cure: READ_LOG,
    async run({ session, approver }) {
      let isApproved = false;
      const onChallenge = async ({ id }: { id: string }) => {
        const { digest } = await approver.getChallenge(id);
        isApproved = (await approver.respond(id, { verdict: "approve", digest })).status === "approved";
      };
      const options = { onChallenge, wait: PATIENCE_MS };
      expect(await session.run(TOOLS.confirmed, { nonce: randomUUID() }, options, () => isApproved), "It ran unasked.");
      return "A call waited for a yes, and then ran";
    },
  },
  {
    name: "race",
    needs: ["call"],
    cure: "Send no real calls until this passes. Nothing in front of the service may cache, join or repeat POST requests.",
    async run({ session, host }) {
      const { authorization } = await session.authorize(TOOLS.allowed, {});
      const call = { token: authorization?.token ?? "", subject: SUBJECT, tool: TOOLS.allowed, arguments: {} };
      const tries = Array.from({ length: CONSUMERS }, () => host.consume(call).catch(ignoring("already_consumed")));
      const winners = (await Promise.all(tries)).filter((receipt) => receipt !== undefined);
      const seen = `${winners.length} of ${CONSUMERS} consumers of one authorization won`;
      expect(winners.length === 1, `${seen}.`);
      for (const { id } of winners) await host.reportOutcome({ receipt: id, status: "succeeded" });
      return seen;
    },
  },
  {
    name: "cache",
    needs: ["call"],
    cure: "Turn the proxy's cache off for this host, or have it obey Cache-Control: no-store.",
    async run(exam) {
      const { id } = await exam.ask();
      await poll(exam, id, 0);
      await exam.session.cancelChallenge(id);
      const { status } = await poll(exam, id, 0);
      expect(status === "cancelled", "A poll got an old answer from a cache, so an agent would never hear a yes.");
      return "No answer is served twice";
    },
  },
  {
    name: "inbox",
    needs: ["cache"],
    cure: bindingCure("INBOX"),
    async run(exam) {
      const { id } = await exam.ask();
      const isListed = async () => (await exam.approver.listChallenges()).items.some((each) => each.id === id);
      await until(isListed, "A challenge did not reach the inbox");
      return "A challenge is listed for its approver";
    },
  },
  {
    name: "counter",
    needs: ["tenant"],
    isOptional: true,
    cure: `No other policy needs it. ${bindingCure("COUNTER")}`,
    async run({ admin }) {
      const counters = [{ id: "calls", tools: [TOOLS.allowed], per: "tenant", window: "1h" }] as const;
      const counting = { ...CONFIGURATION, policy: { ...CONFIGURATION.policy, counters } };
      // The binding is looked for before the condition, which cannot hold. So nothing is published.
      await admin.publish(counting, { ifRelease: 0 }).catch(ignoring("release_changed"));
      return "A policy may have tenant-wide counters";
    },
  },
  {
    name: "links",
    needs: ["call"],
    cure: PUBLIC_URL,
    async run(exam) {
      const link = await exam.ask();
      const [own, named] = [new URL(exam.url), new URL(link.url)];
      if (named.href.startsWith(new URL(`${exam.url}/console/`).href)) return "They lead to this address";
      const seen = `Links and callbacks lead to ${link.url.split("/console/")[0]}, and not to this address.`;
      // Plain http on loopback is what a proxy that changes Host leaves, and no public address.
      const mayBePublic = named.protocol === "https:" || !isLoopback(named.hostname);
      if (!isLoopback(own.hostname) || !mayBePublic) throw new Finding(seen);
      exam.publicOrigin = named.origin;
      throw new Finding(seen, "If that is the public address, run doctor against it too.", { isWarning: true });
    },
  },
  {
    name: "console",
    needs: ["service"],
    cure: "Have the proxy pass /console on as it does /v1.",
    async run({ url, publicOrigin: origin = new URL(url).origin }) {
      // With no cookie, this form changes nothing.
      const response = await fetchDirectly(`${url}/console/sign-out`, { method: "POST", headers: { origin } });
      if ((await response.text()).includes("not sent from the console"))
        throw new Finding(`The console refuses forms from ${origin}.`, `${PUBLIC_URL} It must pass Origin on.`);
      const isOwn = response.headers.get("location")?.endsWith("/console/sign-in");
      expect(isOwn, `The answer to a form (HTTP ${response.status}) is not the console's.`);
      return `It takes forms from ${origin}`;
    },
  },
  {
    name: "body",
    needs: ["call"],
    cure: `Let the proxy take bodies of ${LIMITS.call_body_bytes} bytes. In nginx: client_max_body_size ${LIMITS.call_body_bytes / 2 ** 20}m.`,
    async run(exam) {
      const text = JSON.stringify({ tool: TOOLS.allowed, arguments: {} }).padEnd(LIMITS.call_body_bytes);
      await asAgent(exam).request("POST", "/v1/authorize", { text });
      return `A call of ${LIMITS.call_body_bytes / 2 ** 20} MiB gets through`;
    },
  },
  {
    name: "websocket",
    needs: ["call"],
    cure: "Have the proxy pass WebSockets. In nginx: proxy_http_version 1.1, and the headers Upgrade and Connection.",
    run: (exam) => exam.ask().then(({ id }) => hearOnSocket(exam, id)),
  },
  {
    name: "long poll",
    needs: ["cache"],
    cure: `Let the proxy wait more than ${LIMITS.wait_seconds} s for an answer, and pass the query on. In nginx: proxy_read_timeout.`,
    async run(exam) {
      const [{ id }, { wait }] = [await exam.ask(), exam.options];
      const held = await timed(() => poll(exam, id, wait));
      expect(held > wait * 900, `A poll of ${wait} s was answered after ${ms(held)}.`);
      return `Held for ${wait} s`;
    },
  },
  {
    name: "drain",
    needs: ["cache"],
    cure: "Look for alarm.failed in the Worker's log, and for a full disk. Each object's alarm must run, and reach AUDIT_LOG.",
    async run({ session, admin, revokedKey }) {
      // A session's events arrive in order, so once its closing is there, all are.
      await session.close();
      const query = { subject: SUBJECT, session: session.id, type: "session.closed" } as const;
      await until(async () => (await admin.listEvents(query)).items.length > 0, "Events did not reach the audit log");
      // That query can have the ledger send its events. The tenant's arrive only if alarms run.
      const revocations = () => admin.listEvents({ type: "key.revoked", order: "desc" });
      const hasArrived = async () => (await revocations()).items.some(({ target }) => target === revokedKey);
      await until(hasArrived, "The tenant's own events did not reach the audit log");
      return "This run's events are in the audit log";
    },
  },
  {
    name: "verifier",
    needs: ["drain"],
    cure: "Have the proxy pass long answers whole and unchanged. If it does, read Recovery in docs/audit.md.",
    async run({ admin }) {
      const { key } = await admin.getAuditKey();
      const signal = AbortSignal.timeout(10 * PATIENCE_MS);
      const { ok, faults, events } = await verifyExport(await admin.exportLog({ signal }), { keys: key });
      expect(ok, `The log does not verify. ${faults[0]?.message}`);
      return `${counted(events, "event")} verified against a signed checkpoint`;
    },
  },
  {
    name: "clean-up",
    needs: ["kv"],
    cure: "Have the proxy pass DELETE requests on. Keys and sessions that are left end within 15 minutes.",
    run: (exam) => exam.cleanUp().then(() => "This run's keys are revoked, and its session is closed"),
  },
];

function expect(holds: unknown, otherwise: string): void {
  if (!holds) throw new Finding(otherwise);
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function ms(time = 0): string {
  return `${time.toFixed(time < 10 ? 1 : 0)} ms`;
}

async function until(holds: () => Promise<boolean>, otherwise: string): Promise<void> {
  for (const end = performance.now() + PATIENCE_MS; !(await holds()); await sleep(200))
    expect(performance.now() < end, `${otherwise} within ${PATIENCE_MS / 1000} s.`);
}

/** What answers is not yet known to be Countersign, so it is not sent the root key. */
function health({ url }: Examination): Promise<unknown> {
  const stranger = new Connection({ url, fetch: fetchApi, retries: 0 }, "none");
  return stranger.send("GET", "/healthz", { expect: ({ status }) => status === "ok" });
}

/** For requests that the client would repeat or reshape. */
function asAgent({ url, session }: Examination): Connection {
  return new Connection({ url, fetch: fetchApi, retries: 0, timeout: 2 * PATIENCE_MS }, session.token);
}

function poll(exam: Examination, id: string, seconds: number): Promise<Challenge> {
  return asAgent(exam).send("GET", `${challengePath(id)}?wait=${seconds}`, { holdMs: seconds * 1000 });
}

/** Node 20 has no WebSocket. The handshake and the start of the first message show enough. */
async function hearOnSocket({ url, session }: Examination, id: string): Promise<string> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const headers = {
    connection: "Upgrade",
    upgrade: "websocket",
    "user-agent": "node",
    "sec-websocket-version": "13",
    "sec-websocket-key": randomBytes(16).toString("base64"),
    "sec-websocket-protocol": `countersign, ${session.token}`,
  };
  const request = (/^https/i.test(url) ? httpsGet : httpGet)(url + challengePath(id), { headers, signal });
  request.on("response", ({ statusCode }) => request.destroy(new Finding(`The upgrade got HTTP ${statusCode}.`)));
  const [, socket, start] = await once(request, "upgrade");
  try {
    if (start.length === 0) await once(socket, "data", { signal });
    return "A challenge is sent over one";
  } finally {
    socket.destroy();
  }
}
