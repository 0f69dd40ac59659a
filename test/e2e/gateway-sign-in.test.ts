/** A client that knows only a gateway's URL, with a real provider and a service that may be killed. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { configurationOf, refusal } from "./mcp-harness.ts";
import { signIn, startProviderForMcp } from "./oauth-client.ts";
import { CREDENTIAL, REMOTE_TOOLS, startRemote } from "./remote-server.ts";
import { eventually, Server } from "./server.ts";

const RULES = [
  { id: "tainted", effect: "deny", tools: ["t.count"], when: { influence: ["untrusted"] } },
  { id: "interns", effect: "deny", tools: ["t.look"], when: { expr: '"interns" in subject.groups' } },
];
const TAINTED = refusal("denied_by_rule: tainted");

let server: Server;
beforeAll(async () => {
  server = await Server.start();
});
afterAll(() => server.stop());

describe.each(["legacy", "current"])("a %s client", (revision) => {
  async function company() {
    const people = { ada: ["developers"], alan: ["developers"] };
    const [idp, remote] = [await startProviderForMcp(people), await startRemote()];
    const as = (key) => new Countersign({ url: server.url, key });
    const admin = as((await server.as("root").createTenant({ id: `t-${crypto.randomUUID()}` })).admin_key);
    const approver = as((await admin.createKey({ name: "test", roles: ["approver"], principal: "grace" })).key);
    const configuration = configurationOf(REMOTE_TOOLS);
    configuration.policy.rules.push(...RULES);
    await admin.publish(configuration);
    await idp.register(admin);

    const settings = { url: remote.url, prefix: "t.", labels: ["untrusted"], headers: { Authorization: CREDENTIAL } };
    const addGateway = async (name) => (await admin.createServer({ ...settings, name })).gateway_url;
    const url = await addGateway("desk");
    return {
      people,
      remote,
      url,
      addGateway,
      connect: (person = "ada", to = url) => signIn(to, person, revision),
      approve: async (id) =>
        approver.respond(id, { verdict: "approve", digest: (await approver.getChallenge(id)).digest }),
    };
  }

  /** Starts a payment, and gives the challenge that it waits for. */
  async function waiting({ call }, signal?) {
    const links = [];
    const ended = call("pay", { to: "bob" }, { signal, onprogress: ({ message }) => links.push(message) });
    ended.catch(() => {});
    await eventually(() => expect(links).toHaveLength(1));
    return { ended, challenge: /chl_\w+/.exec(links[0])[0] };
  }

  test("signs in, lists, calls and waits for a person, and neither side sees the other's credential", async () => {
    const { connect, approve, remote } = await company();
    const ada = await connect();
    expect(ada.client.getProtocolEra()).toBe(revision === "current" ? "modern" : "legacy");
    expect(await ada.names()).toEqual(REMOTE_TOOLS.map(({ name }) => name));
    expect(await ada.call("count")).toMatchObject({ isError: false });
    const { ended, challenge } = await waiting(ada);
    expect(remote.ran).toEqual(["count"]);
    await approve(challenge);
    expect(await ended).toMatchObject({ isError: false });
    expect(remote.ran).toEqual(["count", "pay"]);

    const [sent, received] = [JSON.stringify(remote.requests), ada.received.join()];
    expect(new Set(remote.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([CREDENTIAL]));
    for (const part of ada.token.split(".")) expect(sent).not.toContain(part);
    expect(received).toContain(challenge);
    for (const secret of [CREDENTIAL.split(" ")[1], remote.url]) expect(received).not.toContain(secret);
  });

  test.each(["before", "after"])(
    "runs the tool once when the service is killed during the wait, and the yes comes %s its repeat",
    async (when) => {
      const { connect, approve, remote } = await company();
      const ada = await connect();
      const patience = new AbortController();
      const { ended, challenge } = await waiting(ada, patience.signal);
      await server.restart();
      // The SDK waits out its minute for an answer on a stream that has broken, and then cancels like this.
      patience.abort("Request timed out");
      await expect(ended).rejects.toThrow();

      const repeat = when === "after" ? await waiting(ada) : undefined;
      expect([repeat?.challenge ?? challenge, remote.ran]).toEqual([challenge, []]);
      await approve(challenge);
      expect(await (repeat?.ended ?? ada.call("pay", { to: "bob" }))).toMatchObject({ isError: false });

      // The yes is spent, so the same call asks anew.
      expect((await waiting(ada)).challenge).not.toBe(challenge);
      expect(remote.ran).toEqual(["pay"]);
    },
  );

  test("cannot use its token at another gateway", async () => {
    const { connect, addGateway, remote, url } = await company();
    const other = await addGateway("other");
    const { token } = await connect();
    const ping = (at) =>
      fetch(at, {
        method: "POST",
        headers: { Authorization: `Bearer ${token}` },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" }),
      });
    const pings = () => remote.requests.filter(({ method }) => method === "ping");

    const refused = await ping(other);
    expect([refused.status, refused.headers.get("WWW-Authenticate"), await refused.text()]).toEqual([
      401,
      expect.stringMatching(/^Bearer error="invalid_token", resource_metadata=".*\/other"$/),
      expect.stringContaining("aud"),
    ]);
    expect(pings()).toEqual([]);
    await (await ping(url)).text();
    expect(pings()).toHaveLength(1);
  });

  test("sheds no label with a new token, at another gateway, or in other groups", async () => {
    const { connect, addGateway, people } = await company();
    const first = await connect();
    expect(await first.call("count")).toMatchObject({ isError: false });
    await first.client.readResource({ uri: "mail://1" });
    expect(await first.call("count")).toEqual(TAINTED);

    const second = await connect();
    expect(second.token).not.toBe(first.token);
    expect(await second.call("count")).toEqual(TAINTED);
    expect(await second.call("look")).toMatchObject({ isError: false });
    expect(await (await connect("ada", await addGateway("other"))).call("count")).toEqual(TAINTED);

    people.ada = ["interns"];
    const moved = await connect();
    expect(await moved.call("look")).toEqual(refusal("denied_by_rule: interns"));
    expect(await moved.call("count")).toEqual(TAINTED);
    // The token of her former groups is still valid, and finds the label too.
    expect(await first.call("count")).toEqual(TAINTED);
    expect(await (await connect("alan")).call("count")).toMatchObject({ isError: false });
  });
});
