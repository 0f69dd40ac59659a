import { expect, test } from "vitest";
import { isDestination, isSlackDestination } from "../../src/platform/outbound.ts";

const [DEPLOYED, SERVED] = [{}, { LOOPBACK_WEBHOOKS: true }];

test.each(["https://app.example.com/hook?a=1", "https://app.example.com:8443", "https://bücher.example.org"])(
  "%s is a destination",
  (url) => expect(isDestination(url, DEPLOYED)).toBe(true),
);

test.each([
  "app.example.com",
  "http://app.example.com",
  "ftp://app.example.com",
  "https://ada@app.example.com",
  "https://:secret@app.example.com",
  "https://10.0.0.1",
  "https://169.254.0.1",
  "https://2130706433",
  "https://0x7f.1",
  "https://[::ffff:10.0.0.1]",
  "https://localhost",
  "https://app.localhost",
  "https://intranet",
  "https://db.INTERNAL",
  "https://db.internal.",
  "https://app.default.svc",
  "http://10.0.0.1",
  "http://127.0.0.1.example.com",
  "http://ada@127.0.0.1",
])("%s is not, even under serve", (url) => expect(isDestination(url, SERVED)).toBe(false));

test.each(["http://127.0.0.1:9000/hook", "http://localhost:9000", "http://[::1]:9000"])(
  "%s is one only under serve",
  (url) => expect([isDestination(url, DEPLOYED), isDestination(url, SERVED)]).toEqual([false, true]),
);

test("a reply to a click goes only to Slack", () => {
  const urls = [
    "https://hooks.slack.com/actions/T1/2/x",
    "https://hooks.slack.com.example.com",
    "https://hooks.slack.com@example.com",
    "https://hooks.slack.com:8443",
    "http://hooks.slack.com",
    "http://127.0.0.1:9000",
  ];
  expect(urls.filter((url) => isSlackDestination(url, DEPLOYED))).toEqual([urls[0]]);
});

test.each([
  ["https://app.example.com", true, true],
  ["https://db.internal", false, true],
  ["https://intranet:8443", false, true],
  ["http://10.1.2.3:8080", false, true],
  ["https://[fd00::1]", false, true],
  ["https://10.2.0.1", false, false],
  ["https://[::ffff:10.2.0.1]", false, false],
  ["http://db.internal", false, false],
  ["http://localhost", false, false],
  ["http://127.0.0.1", false, false],
  ["https://ada@10.1.2.3", false, false],
])("with a public URL, %s is one: %s, and with private ranges: %s", (url, ...expected) => {
  const settings = [{ PRIVATE_RANGES: [] }, { PRIVATE_RANGES: ["10.1.0.0/16", "fd00::/8"] }];
  expect(settings.map((setting) => isDestination(url, setting))).toEqual(expected);
});
