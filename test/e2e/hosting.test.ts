/** `serve` for other machines, with no proxy. Every address here is loopback, which is as private as any. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readHosting } from "../../src/cli/local/hosting.ts";
import { EVERYTHING } from "../fixtures.ts";
import { certify, serveWith } from "./hosted-server.ts";
import { eventually, runCli, temporaryFolder } from "./server.ts";

const PUBLIC = ["--public-url", "https://localhost:8443"];
const BARRED = "has a private address, which the operator has not allowed with --allow-private";

async function serve(...args: Parameters<typeof serveWith>) {
  const server = await serveWith(...args);
  onTestFinished(server.stop);
  return server;
}

/** Counts connections too, since one that is opened and sends nothing has still got through. */
async function listen(server = createServer(), host = "127.0.0.1") {
  const seen = { connections: 0, paths: [] };
  server.on("connection", () => seen.connections++);
  server.on("request", (request, response) => {
    seen.paths.push(request.url);
    response.writeHead(204).end();
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(seen, { port: server.address().port });
}

async function ask(server, id = "ada") {
  const session = await server.as("host").openSession({ subject: { id }, intent: EVERYTHING });
  return (await session.authorize("payments.transfer", { to: "acct_1", amount: 500 })).challenge;
}

const creations = (admin, url) => [
  () => admin.createWebhook({ kind: "standard", url }),
  () => admin.createServer({ name: "desk", url }),
  () => admin.createIdentityProvider({ issuer: url, client_id: "c", roles: { staff: ["approver"] } }),
];

test.each([
  [{ host: "0.0.0.0" }, "give --public-url too"],
  [{ host: "::" }, "give --public-url too"],
  [{ host: "example.com" }, "must be an IP address"],
  [{ host: "" }, "must be an IP address"],
  [{ "allow-private": ["10.0.0.0/8"] }, "needs --public-url"],
  ...[
    "",
    "example.com",
    "ftp://example.com",
    "https://a@example.com",
    "https://example.com?",
    "https://example.com#a",
  ].map((url) => [{ "public-url": url }, "must be like https://"]),
  [{ "public-url": "http://0.0.0.0:8787" }, "what a browser opens"],
  [{ "public-url": "https://example.com/a:b" }, "may hold only"],
  [{ "public-url": "https://example.com", "allow-private": ["private"] }, "must be an IP address or a range"],
  [{ "public-url": "https://example.com", "allow-private": ["10.1.2.3/8"] }, "10.1.2.3 or all of 10.0.0.0/8"],
])("the options %j are refused", (options, cause) => expect(() => readHosting(options)).toThrow(cause));

test("the options are read in their usual spellings", () => {
  const options = {
    host: "[::]",
    "public-url": "HTTPS://Example.com:443/a/b/",
    "allow-private": ["10.0.0.1", "FD00::/8"],
  };
  expect(readHosting(options)).toEqual({
    host: "::",
    site: { origin: "https://example.com", path: "/a/b", ranges: ["10.0.0.1/32", "fd00::/8"] },
  });
  expect(readHosting({ host: "localhost" })).toEqual({ host: "127.0.0.1" });
});

test("a faulty option is reported before anything is made", async () => {
  const data = join(temporaryFolder(), "data");
  const { code, stderr } = await runCli(["serve", "--data", data, "--public-url", "localhost"]);
  expect([code, stderr, existsSync(data)]).toEqual([2, expect.stringContaining("--public-url must be"), false]);
});

test("it prints no credential, makes links from the setting alone, and is found by local commands", async () => {
  const [data, site] = [temporaryFolder(), "http://countersign.example.com:8080/team/a"];
  const server = await serve(data, ["--host", "127.0.0.2", "--public-url", site]);
  expect([server.url, server.public_url]).toEqual([expect.stringMatching(/^http:..127.0.0.2:\d+.team.a$/), site]);
  await eventually(() => expect(server.log()).toContain("is not https"));
  expect(server.log()).toContain(`${site}/console\n`);
  expect(server.log()).not.toMatch(/link=|cs1\w*\./);

  const headers = {
    "X-Forwarded-Host": "other.example",
    "X-Forwarded-Proto": "https",
    Forwarded: "host=other.example",
  };
  expect(await (await fetch(`${server.url}/openapi.json`, { headers })).json()).toMatchObject({
    servers: [{ url: site }],
  });
  const form = await fetch(`${server.url}/console/sign-out`, {
    method: "POST",
    headers: { Origin: new URL(server.url).origin },
  });
  expect([form.status, await form.text()]).toEqual([403, expect.stringContaining(`at ${site}/console.`)]);

  const challenge = await ask(server);
  expect(challenge.url).toContain(`${site}/console/`);
  const cli = (...args) => runCli([...args, "--data", data]);
  expect((await cli("console")).stdout).toContain(`${site}/console/sign-in?link=`);
  await eventually(async () => expect((await cli("approvals", "list", "--json")).stdout).toContain(challenge.id));

  await server.stop();
  const plain = await serve(data, []);
  expect([plain.public_url, plain.log()]).toEqual([undefined, expect.stringMatching(/link=.*cs1\w*\./s)]);
});

test("a private address is refused at creation, but not for the operator's collector", async () => {
  const [collector, other] = [await listen(), await listen()];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}` };
  const server = await serve(temporaryFolder(), PUBLIC, env);
  for (const url of [
    `http://127.0.0.1:${other.port}`,
    `https://localhost:${other.port}`,
    env.OTEL_EXPORTER_OTLP_ENDPOINT,
  ])
    for (const create of creations(server.as("admin"), url)) await expect(create()).rejects.toThrow(BARRED);
  await eventually(() => expect(collector.paths).toContain("/v1/traces"));
  expect(other.connections).toBe(0);
});

test("workerd connects to a name only while its address is allowed, and each part says why not", async () => {
  const data = temporaryFolder();
  const { certFile, ...pair } = certify(temporaryFolder());
  const [named, near] = [await listen(createTlsServer(pair)), await listen(createServer(), "127.0.0.2")];
  const url = `https://localhost:${named.port}`;
  const start = (range) => serve(data, [...PUBLIC, "--allow-private", range], { NODE_EXTRA_CA_CERTS: certFile });

  let server = await start("127.0.0.1");
  const made = [];
  for (const create of creations(server.as("admin"), url)) made.push(await create());
  const deliveries = async () => (await server.as("admin").listDeliveries(made[0].id)).items;
  await ask(server);
  await eventually(async () => expect(await deliveries()).toMatchObject([{ status: "delivered" }]));
  await server.stop();

  // The URL's text passes as before. Only what its name resolves to is no longer allowed.
  server = await start("127.0.0.2/32");
  named.connections = 0;
  const admin = server.as("admin");
  await admin.createWebhook({ kind: "standard", url: `http://127.0.0.2:${near.port}/near` });
  await ask(server, "grace");
  const barred = { last_attempt: { error: "unreachable", reason: "private_address" } };
  await eventually(async () => expect((await deliveries())[0]).toMatchObject(barred));
  await eventually(() => expect(near.paths).toContain("/near"));
  expect((await runCli(["webhooks", "deliveries", made[0].id, "--data", data])).stdout).toContain("private_address");

  expect((await admin.getServerDrift("desk")).error).toContain(BARRED);
  const metadata = await fetch(`${server.url}/.well-known/oauth-protected-resource/mcp/local/desk`);
  expect((await metadata.json()).detail).toBe(`The identity provider ${BARRED}.`);
  for (const create of creations(admin, url)) await expect(create()).rejects.toThrow(BARRED);
  expect(named.connections).toBe(0);
});

test("what plain `serve` let a tenant keep on loopback is cut off by a public URL", async () => {
  const [data, receiver] = [temporaryFolder(), await listen()];
  const plain = await serve(data, []);
  const [createWebhook, createServer] = creations(plain.as("admin"), `http://127.0.0.1:${receiver.port}`);
  const [{ id }] = [await createWebhook(), await createServer()];
  await plain.stop();

  const server = await serve(data, PUBLIC);
  await eventually(() => expect(server.log()).toContain(`the webhook ${id} gives out links to an earlier address`));
  await ask(server);
  const admin = server.as("admin");
  const barred = [{ last_attempt: { reason: "private_address" } }];
  await eventually(async () => expect((await admin.listDeliveries(id)).items).toMatchObject(barred));
  expect((await admin.getServerDrift("desk")).error).toContain(BARRED);
  expect(receiver.connections).toBe(0);
});
