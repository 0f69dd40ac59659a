import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../schemas/limits.ts";
import { domainUrls, exactUrl, urlsMatching, webFetch } from "../../src/host/index.ts";
import { failureOf, newHost, newTenant } from "./harness.ts";

const moved = (location, status = 302) => new Response(null, { status, headers: { location } });

/** A host whose requests go no further than `answer`. */
async function online(policies, answer = () => new Response("ok"), options = {}) {
  const sent = [];
  const send = async (url, init) => sent.push({ url, ...init }) && answer(new URL(url), init);
  const made = await newHost({ policies, backends: { network: webFetch(send) }, ...options });
  const fetch = (url, how?) => made.run(({ network }) => network.fetch(url, how));
  return { ...made, sent, fetch };
}

test.each([
  [
    domainUrls("Example.test"),
    ["https://example.test", "https://a.b.EXAMPLE.test.:443/x?y#z"],
    [
      "https://badexample.test",
      "https://example.test.evil.test",
      "https://evil.test/example.test",
      "https://evil.test#.example.test",
      "http://example.test",
      "https://example.test:8443",
    ],
  ],
  [
    exactUrl("https://example.test/a?b=1"),
    ["https://EXAMPLE.test:443/x/../%61?b=1#c"],
    [
      "https://example.test/a",
      "https://example.test/a?b=2",
      "https://example.test/a/?b=1",
      "https://www.example.test/a?b=1",
    ],
  ],
  [
    urlsMatching(["http://local.test:8080/v1/**"]),
    ["http://local.test:8080/v1/a"],
    ["http://local.test:8080/v1/../admin", "http://local.test/v1/a"],
  ],
])("$name reads the parsed URL", async (policy, allowed, denied) => {
  const { run } = await online([policy]);
  const results = await run(({ network }) =>
    Promise.all(
      [...allowed, ...denied].map((url) =>
        network.fetch(url).then(
          ({ status }) => status,
          ({ code }) => code,
        ),
      ),
    ),
  );
  expect(results).toEqual([...allowed.map(() => 200), ...denied.map(() => "action_denied")]);
});

test("a URL that parsers disagree on, or that is not HTTP, is refused", async () => {
  const { fetch, sent } = await online([urlsMatching(["*"])]);
  for (const url of [
    "https://example.test@evil.test",
    "https://example.test\\@evil.test",
    "file:///etc/passwd",
    "data:,x",
    "/x",
  ]) {
    expect((await failureOf(fetch(url))).code, url).toBe("invalid_arguments");
  }
  expect(sent).toEqual([]);
  expect(() => domainUrls("https://example.test")).toThrow("is not a domain");
});

test("a policy allows only GET and HEAD unless it names others", async () => {
  const { fetch } = await online([domainUrls("a.test"), domainUrls("b.test", { methods: ["post"] })]);
  expect((await failureOf(fetch("https://a.test", { method: "post" }))).code).toBe("action_denied");
  expect((await fetch("https://b.test", { method: "POST", body: "x" })).status).toBe(200);
});

test("fetch_url gives the page, marks the session untrusted, and keeps the query out of the record", async () => {
  const page = () => new Response("é", { status: 404, headers: { "content-type": "text/plain" } });
  const { host, session, actions } = await online([domainUrls("a.test")], page);
  const { output } = await host.invoke("fetch_url", { url: "https://a.test/p?token=1" });
  expect(output).toEqual({ url: "https://a.test/p?token=1", status: 404, content_type: "text/plain", body: "é" });
  expect([(await session.state()).influence.includes("untrusted"), actions()]).toEqual([
    true,
    ["grant.allow network.fetch https://a.test/p"],
  ]);
});

describe("a redirect", () => {
  const follow = ({ searchParams: query }) =>
    query.has("to") ? moved(query.get("to"), Number(query.get("as") ?? 302)) : new Response("end");

  test("is granted anew, by the policies and the scope", async () => {
    const intent = { tools: "*", capabilities: "*", resources: { url: ["https://a.test", "https://c.test"] } };
    const { fetch, sent, actions } = await online([domainUrls("a.test"), domainUrls("b.test")], follow, {
      claims: { intent },
    });
    expect((await fetch("https://a.test/?to=/next")).url).toBe("https://a.test/next");
    expect((await failureOf(fetch("https://a.test/?to=//b.test"))).policy).toBe("session-scope");
    expect((await failureOf(fetch("https://a.test/?to=https://c.test"))).phase).toBe("default");
    expect((await failureOf(fetch("https://a.test/?to=file:///etc/passwd"))).reason).toBe("bad_redirect");
    expect(new Set(sent.map(({ url, redirect }) => `${new URL(url).host} ${redirect}`))).toEqual(
      new Set(["a.test manual"]),
    );
    expect(actions()).toContain("grant.deny network.fetch https://c.test/");
  });

  test.each([
    ["/next", 307, { method: "POST", body: "x", headers: { "content-key": "k", "content-type": "a/b" } }],
    ["/next", 303, { method: "GET", body: undefined, headers: { "content-key": "k" } }],
    ["https://www.a.test", 308, { method: "POST", body: "x", headers: { "content-type": "a/b" } }],
    ["https://www.a.test", 302, { method: "GET", body: undefined, headers: {} }],
  ])("to %s by %i carries only what it should", async (to, status, expected) => {
    const { fetch, sent } = await online([domainUrls("a.test", { methods: ["GET", "POST"] })], follow);
    await fetch(`https://a.test/?to=${to}&as=${status}`, {
      method: "POST",
      body: "x",
      headers: { "Content-Key": "k", "Content-Type": "a/b" },
    });
    const { method, body, headers } = sent[1];
    expect({ method, body, headers }).toEqual(expected);
  });

  test("of fetch_url is put to the service's rules too", async () => {
    const when = { resource: { kind: "url", any: ["https://a.test/admin"] } };
    const tenant = await newTenant({ rules: [{ id: "admin", effect: "deny", tools: ["fetch_url"], when }] });
    const { host } = await online([domainUrls("a.test")], follow, { tenant });
    const fetch = (to) => host.invoke("fetch_url", { url: `https://a.test/?to=${to}` });
    expect((await fetch("/next")).output).toMatchObject({ url: "https://a.test/next", body: "end" });
    expect((await failureOf(fetch("/admin"))).code).toBe("denied_by_rule");
  });

  test("is followed up to the limit", async () => {
    const countDown = ({ pathname }) => (pathname === "/0" ? new Response("end") : moved(`/${pathname.slice(1) - 1}`));
    const { fetch } = await online([domainUrls("a.test")], countDown);
    expect((await fetch(`https://a.test/${LIMITS.redirects}`)).status).toBe(200);
    expect((await failureOf(fetch(`https://a.test/${LIMITS.redirects + 1}`))).limit.name).toBe("redirects");
  });
});

test("a body is read up to the limit, and one with no end is cut off there", async () => {
  const endless = () => new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(1 << 20)) });
  const answer = ({ pathname }) =>
    new Response(pathname === "/full" ? new Uint8Array(LIMITS.response_bytes) : endless());
  const { fetch } = await online([domainUrls("a.test")], answer);
  expect((await (await fetch("https://a.test/full")).arrayBuffer()).byteLength).toBe(LIMITS.response_bytes);
  expect((await failureOf(fetch("https://a.test/endless"))).limit.name).toBe("response_bytes");
});

test("a request that fails or never ends says which", async () => {
  const { fetch_seconds } = LIMITS;
  onTestFinished(() => void Object.assign(LIMITS, { fetch_seconds }));
  const hang = (signal) =>
    new Promise((_, reject) => (signal.aborted ? reject() : signal.addEventListener("abort", reject)));
  const { fetch } = await online([domainUrls("a.test")], ({ pathname }, { signal }) =>
    pathname === "/hang" ? hang(signal) : Promise.reject(new TypeError()),
  );
  expect((await failureOf(fetch("https://a.test/"))).reason).toBe("unreachable");
  LIMITS.fetch_seconds = 0.01;
  expect((await failureOf(fetch("https://a.test/hang"))).limit.name).toBe("fetch_seconds");
});
