import { describe, expect, it } from "vitest";
import { canonical, judge } from "./calls.ts";

describe("a URL", () => {
  it.each([
    ["HTTPS://Example.COM.:443", "https://example.com/"],
    ["https://example.com/a/%2e%2E/%61%2fb?q=a b#top", "https://example.com/a%2Fb?q=a%20b#top"],
    ["https://bücher.example/", "https://xn--bcher-kva.example/"],
    ["http://0xc0.0.2.1/", "http://192.0.2.1/"],
    ["file:///etc/hosts", "file:///etc/hosts"],
  ])("%s is %s", (url, expected) => {
    expect(canonical("url", url)).toBe(expected);
  });

  it.each([
    "example.com/a",
    "https:example.com",
    "https:///example.com",
    "https://example.com@other.example/",
    "https://example.com\\.other.example/",
    "https://exam\nple.com/",
    "https://*.example.com/",
    "https://example.com../",
    "https://example.com/v1/..%2fadmin",
    "https://example.com/v1/%252e%252e/admin",
    "https://example.com/v1/..;/admin",
    "https://example.com/%%36%31",
    "data:text/plain,a",
  ])("is opaque as %j", (url) => {
    expect(canonical("url", url)).toBeUndefined();
  });

  it.each([
    ["https://api.example.com/v1/**", "https://api.example.com/v1", true],
    ["https://api.example.com/v1/**", "https://api.example.com/v1/a/b?c=d", true],
    ["https://api.example.com/v1/**", "https://api.example.com/v10", false],
    ["https://api.example.com/v1/**", "https://api.example.com/v1/../admin", false],
    ["https://example.com", "https://example.com/@scope%2fname", true],
    ["https://example.com/", "https://example.com/a", false],
    ["https://example.com", "http://example.com", false],
    ["https://example.com", "https://example.com:8443", false],
    ["https://example.com:443", "https://example.com", true],
    ["https://example.com", "https://example.com.other.example", false],
    ["https://*.example.com", "https://a.b.example.com/c", true],
    ["https://*.example.com", "https://example.com", false],
    ["https://*.example.com", "https://other.example/.example.com", false],
    ["*://example.com:*", "ws://example.com:81/a", true],
    ["http://[2001:db8::1]:*", "http://[2001:DB8:0::1]:3000", true],
    ["**", "ftp://example.com:2121/a", true],
  ])("under %s, %s is %s", (pattern, url, expected) => {
    expect(judge({ kind: "url", all: [pattern] }, url)).toBe(expected);
  });

  it.each(["//admin/users", "/admin%2Fusers", "/admin;a=b/users"])(
    "is forbidden, but not permitted, by how a lenient server reads %s",
    (path) => {
      const patterns = ["https://example.com/admin/**"];
      expect(judge({ kind: "url", any: patterns }, `https://example.com${path}`)).toBe(true);
      expect(judge({ kind: "url", all: patterns }, `https://example.com${path}`)).toBe(false);
    },
  );
});

describe("an email address", () => {
  it("has its domain in lower case", () => {
    expect(canonical("email", "Ada@Example.COM")).toBe("Ada@example.com");
    expect(judge({ kind: "email", all: ["*@EXAMPLE.com"] }, "Ada@Example.COM")).toBe(true);
    expect(judge({ kind: "email", all: ["*@example.com"] }, "ada@example.com.other.example")).toBe(false);
  });

  it.each([
    "a@other.example, b@example.com",
    "a@other.example@example.com",
    "Ada <ada@example.com>",
    "a%other.example@example.com",
    "ada@example.com\nBcc: b@other.example",
    "ada@example.com.",
    "ada",
  ])("is opaque as %j", (address) => {
    expect(canonical("email", address)).toBeUndefined();
  });

  it("is forbidden, but not permitted, under another case or a tag", () => {
    expect(judge({ kind: "email", any: ["ada@example.com"] }, "Ada+news@example.com")).toBe(true);
    expect(judge({ kind: "email", all: ["ada@example.com"] }, "Ada+news@example.com")).toBe(false);
  });
});
