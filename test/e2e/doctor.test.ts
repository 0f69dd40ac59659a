import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Miniflare } from "miniflare";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { serviceWorker } from "../../src/cli/local/server.ts";
import { Countersign } from "../../src/client/index.ts";
import { payments } from "../fixtures.ts";
import { type Fault, proxyTo } from "./faulty-proxy.ts";
import { serveWith } from "./hosted-server.ts";
import { eventually, runCli, Server, spawnCli, temporaryFolder } from "./server.ts";

const SECRETS = { ROOT_KEY: "r".repeat(32), MASTER_SECRET: "m".repeat(32) };

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

/** Runs doctor. `found` has what it says of each check that failed or warned, with the cure. */
async function doctor(url: string, { key = server.credentials.root_key, env = {}, lease = "5m", wait = "1" } = {}) {
  const { code, stdout, stderr } = await runCli(["doctor", "--json", "--wait", wait, "--lease", lease], {
    env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key, ...env },
  });
  const { ok, checks } = JSON.parse(stdout);
  expect([code, stderr]).toEqual([ok ? 0 : 1, ""]);
  expect(stdout).not.toContain(key);
  const faults = checks.filter(({ cure }) => cure);
  const found = faults.map(({ name, status, detail, cure }) => [name, `${status}: ${detail} ${cure}`]);
  return { ok, checks, found: Object.fromEntries(found) };
}

/** What a run reports if it finds these, and nothing else. */
function finding(expected: Record<string, RegExp>, ok = false) {
  const found = Object.entries(expected).map(([name, words]) => [name, expect.stringMatching(words)]);
  return { ok, checks: expect.any(Array), found: Object.fromEntries(found) };
}

const behind = async (fault: Fault, options?) => doctor(await proxyTo(server.url, fault), options);
const page = (status: number, headers = {}) => ({
  status,
  headers: { "content-type": "text/html", ...headers },
  body: "<h1>A page</h1>",
});

/** The built Worker, less one binding. It keeps its state in `folder`, if there is one. */
async function worker(without = "", secrets: Record<string, string> = SECRETS, folder?: string) {
  const whole = serviceWorker(0, secrets);
  const durableObjects = Object.fromEntries(Object.entries(whole.durableObjects).filter(([name]) => name !== without));
  const kvNamespaces = whole.kvNamespaces.filter((name) => name !== without);
  const handleRuntimeStdio = (...streams) => streams.map((stream) => stream.resume());
  const kept = folder && { durableObjectsPersist: join(folder, "objects"), kvPersist: join(folder, "kv") };
  const runtime = new Miniflare({ ...whole, ...kept, durableObjects, kvNamespaces, cf: false, handleRuntimeStdio });
  let stopped: Promise<void> | undefined;
  const stop = () => (stopped ??= runtime.dispose());
  onTestFinished(stop);
  const url = (await runtime.unsafeGetDirectURL()).origin;
  const root = new Countersign({ url, key: SECRETS.ROOT_KEY });
  return { url, root, stop, doctor: () => doctor(url, { key: SECRETS.ROOT_KEY }) };
}

/** An admin of the service's only tenant, with the names of the keys that were there before its own. */
async function inspect({ url, root }) {
  const { items: tenants } = await root.listTenants();
  expect(tenants).toHaveLength(1);
  const { id, key } = await root.createAdminKey(tenants[0].id);
  const admin = new Countersign({ url, key });
  const keys = (await admin.listKeys()).items.filter((each) => each.id !== id).map(({ name }) => name);
  return { admin, keys };
}

describe("a sound service", () => {
  test("passes every check, found by its data folder", async () => {
    const { code, stdout } = await runCli(["doctor", "--data", server.data, "--wait", "1", "--lease", "5m"]);
    expect(stdout).toMatch(/^ok +call +\d+ ms +10 decided and consumed: median [\d.]+ ms, slowest [\d.]+ ms$/m);
    expect(stdout).toMatch(/^ok +race +\d+ ms +1 of 16 consumers/m);
    expect(stdout).toMatch(/^ok +verifier +\d+ ms +\d+ events verified/m);
    expect(stdout).toMatch(/\n\d+ passed, 0 failed, 0 warnings, 0 skipped.\n$/);
    expect(code).toBe(0);
  });

  test("keeps one tenant, one release and one key after runs at once, and the tenant is left alone if a user takes it", async () => {
    const service = await worker();
    expect(await Promise.all([service.doctor(), service.doctor()])).toEqual([finding({}, true), finding({}, true)]);
    const { admin, keys } = await inspect(service);
    expect(keys).toEqual(["admin"]);
    expect((await admin.listReleases()).items).toHaveLength(1);
    expect(await admin.getSettings()).toMatchObject({ audit_retention: "7d" });
    expect((await admin.listSessions()).items.map(({ status }) => status)).toEqual(["closed", "closed"]);

    await admin.publish(payments());
    expect(await service.doctor()).toEqual(finding({ tenant: /leaves it alone/ }));
    expect((await admin.listReleases()).items).toHaveLength(2);
    expect((await admin.listKeys()).items).toHaveLength(2);
  });

  test.each([
    ["a key is being made", "/admin-keys", []],
    ["a poll is held", "?wait=0", ["closed"]],
  ])("keeps nothing of a run that gets Ctrl-C while %s", async (_, moment, sessions) => {
    const service = await worker();
    const url = await proxyTo(service.url, async (request, pass) => {
      const answer = await pass();
      if (request.url.endsWith(moment)) child.kill("SIGINT");
      return answer;
    });
    const child = spawnCli(["doctor"], { env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: SECRETS.ROOT_KEY } });
    expect(await once(child, "exit")).toEqual([null, "SIGINT"]);
    const { admin, keys } = await inspect(service);
    expect(keys).toEqual(["admin"]);
    await eventually(async () =>
      expect((await admin.listSessions()).items.map(({ status }) => status)).toEqual(sessions),
    );
  });
});

describe("an address", () => {
  test("where nothing listens fails, and the rest is skipped", async () => {
    const socket = createServer().listen(0, "127.0.0.1");
    await once(socket, "listening");
    const { port } = socket.address();
    await once(socket.close(), "close");
    const report = await doctor(`http://127.0.0.1:${port}`);
    expect(report).toEqual(finding({ service: /Nothing listens.*Start the service/ }));
    expect(new Set(report.checks.slice(2).map(({ detail }) => detail))).toEqual(new Set(["Needs: service"]));
  });

  test("with plain http away from loopback is sent nothing", async () => {
    const seen = [];
    const url = await proxyTo(server.url, (request) => seen.push(request.url) && page(500));
    // This reaches the proxy, by a name that is not one of loopback's.
    expect(await doctor(url.replace("127.0.0.1", "0.0.0.0"))).toEqual(finding({ address: /Plain http.*Use https/ }));
    expect(seen).toEqual([]);
  });

  test("of another site is not sent the key", async () => {
    const seen = [];
    const report = await behind((request) => seen.push(request.headers.authorization) && page(200));
    expect(report).toEqual(finding({ service: /is not Countersign's.*Check the address/ }));
    expect(seen.join()).not.toContain(server.credentials.root_key);
  });

  test("with a wrong base path, or https to a plain port, is named", async () => {
    expect(await doctor(`${server.url}/countersign`)).toEqual(finding({ service: /under another base path/ }));
    const plain = await proxyTo(server.url);
    expect(await doctor(plain.replace("http", "https"))).toEqual(finding({ service: /TLS handshake failed/ }));
  });

  test("with a password is refused, and not printed", async () => {
    const env = { COUNTERSIGN_URL: server.url.replace("//", "//ada:hunter2@"), COUNTERSIGN_KEY: "key" };
    const { code, stdout, stderr } = await runCli(["doctor"], { env });
    expect([code, stdout, stderr.includes("hunter2")]).toEqual([2, "", false]);
  });
});

test("a wrong key and a tenant's key are told from the root key", async () => {
  const cure = (words: string) => finding({ "root key": new RegExp(`${words}.*ROOT_KEY in COUNTERSIGN_KEY`) });
  expect(await doctor(server.url, { key: "x".repeat(32) })).toEqual(cure("This is not the root key"));
  expect(await doctor(server.url, { key: server.credentials.keys.admin })).toEqual(cure("needs the root key"));
});

describe("a Worker", () => {
  test("with a secret missing and one short", async () => {
    expect(await (await worker("", { ROOT_KEY: "short" })).doctor()).toEqual(
      finding({ service: /ROOT_KEY is too short.*MASTER_SECRET is not set.*openssl rand/ }),
    );
  });

  test.each([
    ["SNAPSHOTS", "kv"],
    ["TENANT", "tenant"],
    ["LEDGER", "call"],
    ["INBOX", "inbox"],
    ["AUDIT_LOG", "drain"],
    ["COUNTER", "counter"],
  ])("without %s", async (binding, check) => {
    const isOptional = binding === "COUNTER";
    const words = new RegExp(`^${isOptional ? "warning" : "failed"}: .*Declare the binding ${binding} `);
    expect(await (await worker(binding)).doctor()).toEqual(finding({ [check]: words }, isOptional));
  });
});

describe("a proxy", () => {
  test.each<[string, Fault, Record<string, RegExp>]>([
    [
      "redirects",
      () => page(302, { location: "/login?state=private" }),
      { service: /redirected to http:\S+\/login, .*final address/ },
    ],
    ["challenges", () => page(403, { "cf-mitigated": "challenge" }), { service: /A firewall.*bot checks/ }],
    ["cannot reach the service", () => page(502), { service: /HTTP 502.*where the proxy sends it/ }],
    [
      "strips Authorization",
      (request, pass) => delete request.headers.authorization && pass(),
      { "root key": /pass the Authorization header on/ },
    ],
  ])("that %s", async (_, fault, expected) => {
    expect(await behind(fault)).toEqual(finding(expected));
  });

  test("that caches", async () => {
    const cache = new Map();
    const report = await behind((request, pass) => {
      if (request.method === "GET" && !cache.has(request.url)) cache.set(request.url, pass());
      return request.method === "GET" ? cache.get(request.url) : pass();
    });
    expect(report).toEqual(finding({ cache: /old answer from a cache.*no-store/ }));
  });

  test("that changes Host, limits bodies, drops upgrades and cuts polls", async () => {
    const fault: Fault = (request, pass) => {
      request.headers.host = new URL(server.url).host;
      if (Number(request.headers["content-length"]) > 2 ** 20) return page(413);
      return request.url.endsWith("?wait=1") ? page(504) : pass();
    };
    expect(await doctor(await proxyTo(server.url, fault, { dropsUpgrades: true }))).toEqual(
      finding({
        links: new RegExp(`^failed: .*lead to ${server.url},.*serve --public-url`),
        console: /refuses forms from http:.*serve --public-url/,
        body: /HTTP 413.*client_max_body_size 9m/,
        websocket: /upgrade got HTTP 200.*pass WebSockets/,
        "long poll": /HTTP 504.*proxy_read_timeout/,
      }),
    );
  });

  test("that drops a poll's query, repeats a receipt, cuts the export and blocks DELETE of keys", async () => {
    let [receipt, isExported] = [undefined, false];
    const fault: Fault = async (request, pass) => {
      request.url = request.url.replace("?wait=55", "?wait=0");
      if (request.url === "/v1/consume") {
        receipt ??= pass();
        return receipt;
      }
      if (isExported && request.url.startsWith("/v1/keys/")) return page(405);
      const answer = await pass();
      if (request.url !== "/v1/audit/export") return answer;
      isExported = true;
      return { ...answer, body: answer.body.toString().replace(/.*\n$/, "") };
    };
    expect(await behind(fault, { wait: "55" })).toEqual(
      finding({
        "long poll": /55 s was answered after/,
        race: /16 of 16 consumers/,
        verifier: /does not verify/,
        "clean-up": /HTTP 405.*DELETE/,
      }),
    );
  });

  test("with TLS is not trusted until its authority is named, and then shows that the service takes it for http", async () => {
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(temporaryFolder(), name));
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
    const url = await proxyTo(server.url, undefined, { tls: { key: readFileSync(key), cert: readFileSync(cert) } });

    expect(await doctor(url)).toEqual(finding({ service: /certificate is not trusted.*NODE_EXTRA_CA_CERTS/ }));
    expect(await doctor(url, { env: { NODE_EXTRA_CA_CERTS: cert } })).toEqual(
      finding({ links: /lead to http:.*--public-url/, console: /refuses forms from https:/ }),
    );
  });
});

test("links to a public URL are only a warning over loopback, and the console is tried with that origin", async () => {
  const site = "https://localhost:8443/team/a";
  const hosted = await serveWith(temporaryFolder(), ["--public-url", site]);
  onTestFinished(hosted.stop);
  const report = await doctor(hosted.url, { key: hosted.root_key });
  expect(report).toEqual(finding({ links: new RegExp(`^warning: .*lead to ${site},`) }, true));
  expect(report.checks.find(({ name }) => name === "console").detail).toBe(
    "It takes forms from https://localhost:8443",
  );
});

test("a master secret that was replaced is named with its cure, and doctor's tenant works through the rotation", async () => {
  const persist = temporaryFolder();
  const next = "n".repeat(32);
  async function under<Result>(secrets: object, work: (service) => Promise<Result>) {
    const service = await worker("", { ...SECRETS, ...secrets }, persist);
    return work(service).finally(service.stop);
  }
  const cure = "Set exactly the old secret as PREVIOUS_MASTER_SECRET";
  await under({}, async ({ root }) => {
    await root.createTenant({ id: "acme" });
    await eventually(async () => expect((await root.listTenants()).items).toHaveLength(1));
  });
  // Doctor's own tenant is made under the wrong secret, and works.
  expect(await under({ MASTER_SECRET: next }, (service) => service.doctor())).toEqual(
    finding({ secret: new RegExp(`^failed: The master secret of acme is not set. ${cure}`) }),
  );
  expect(await under({}, (service) => service.doctor())).toEqual(finding({ tenant: new RegExp(cure) }));

  const report = await under({ PREVIOUS_MASTER_SECRET: next }, async ({ url, doctor }) => {
    const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: SECRETS.ROOT_KEY };
    expect((await runCli(["secret", "move"], { env })).stdout).toMatch(/^doctor-\w+ +now/m);
    return doctor();
  });
  expect(report).toEqual(finding({ secret: /^warning: A rotation is under way/ }, true));
});

test("a skewed clock, a lease shorter than the way to the objects, and a log that stays empty are named", async () => {
  // Doctor's clock is behind, and its patience runs out as soon as it asks for the event that never comes.
  const clocks = join(temporaryFolder(), "clocks.mjs");
  writeFileSync(
    clocks,
    `const [{ now }, running, send] = [Date, performance.now.bind(performance), fetch];
    let skipped = 0;
    Date.now = () => now() - 300_000;
    performance.now = () => running() + skipped;
    globalThis.fetch = (url, init) => {
      if (url.includes("type=session.closed")) skipped += 30_000;
      return send(url, init);
    };`,
  );
  const fault: Fault = async (request, pass) => {
    if (request.url === "/v1/settings" || request.url === "/v1/sessions") await sleep(3000);
    request.url = request.url.replace("type=session.closed", "type=tenant.frozen");
    return pass();
  };
  expect(await behind(fault, { lease: "1s", env: { NODE_OPTIONS: `--import=${clocks}` } })).toEqual(
    finding({
      clock: /clock is \d{3} s ahead of this machine's.*NTP/,
      lease: /^failed: .*of a lease of 1s.*settings --lease/,
      drain: /did not reach the audit log.*alarm.failed/,
    }),
  );
});
