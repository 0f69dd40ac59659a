import { BlockList, isIP } from "node:net";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { INVALID, outcome, WRONG_TYPE } from "./evaluate.ts";

const SEEDED = { seed: 5, numRuns: 500 };

describe("strings", () => {
  it.each([
    ['"a.b.c".replace(".", "$&")', "a$&b$&c"],
    ['[0, 1, 5, -1].map(n, "a.b.c".replace(".", "", n))', ["a.b.c", "ab.c", "abc", "abc"]],
    ['["a😀".replace("", "-"), "a😀".replace("", "-", 2), "".replace("", "-")]', ["-a-😀-", "-a-😀", "-"]],
    ['"a".replace("a", "b", 0.5)', INVALID],
    ['["a", "", "x"].map(part, "😀a😀a".lastIndexOf(part))', [3, 4, -1]],
    ['[0, 1, 2, 4].map(at, "😀a😀a".lastIndexOf("a", at))', [-1, 1, 1, 3]],
    ['[0, 1, 2, 4].map(at, "😀a😀a".indexOf("a", at))', [1, 1, 3, -1]],
    ['"a".indexOf("a", 2)', INVALID],
    ['"a".lastIndexOf("a", -1)', INVALID],
    ['{"😀": 1, "\ufffd": 2}.map(key, key)', ["\ufffd", "😀"]],
    ['[bool("true"), bool("0"), bool(true)]', [true, false, true]],
    ['bool("yes")', INVALID],
    ["bool(1)", WRONG_TYPE],
  ])("%s", (source, expected) => expect(outcome(source)).toEqual(expected));

  it("are ordered as their UTF-8 is", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", "\0", "\ud7ff", "\ue000", "\uffff", "😀", "😁"),
      maxLength: 3,
    });
    const property = fc.property(text, text, (a, b) => {
      const order = Buffer.compare(Buffer.from(a), Buffer.from(b));
      expect(outcome("[args.a < args.b, args.a <= args.b]", { a, b })).toEqual([order < 0, order <= 0]);
    });
    fc.assert(property, SEEDED);
  });

  it("are trimmed of exactly Unicode's white space", () => {
    const all = Array.from({ length: 0x10000 }, (_, unit) => String.fromCharCode(unit));
    expect(outcome('args.all.filter(c, (c + "a" + c).trim() == "a")', { all: all.slice(0, 0x4000) })).toEqual(
      all.filter((each) => /\p{White_Space}/u.test(each)),
    );
    expect(outcome("args.text.trim()", { text: " \ufeff a \n" })).toBe("\ufeff a");
  });
});

describe("math", () => {
  it.each([
    ["[math.floor(-1.5), math.ceil(-1.5), math.trunc(-1.5), math.round(-1.5), math.abs(-1.5)]", [-2, -1, -1, -2, 1.5]],
    ["[math.ceil(-0.5), math.floor(1e300)]", [0, 1e300]],
    ["math.floor(math.abs(-9007199254740993))", 9007199254740993n],
    ["[math.greatest(1), math.greatest(1, 2.5, 2), math.least([3, 2]), math.least(2, 1)]", [1, 2.5, 2, 1]],
    ["math.greatest([])", INVALID],
    ['math.least(1, "a")', WRONG_TYPE],
  ])("%s", (source, expected) => expect(outcome(source)).toEqual(expected));
});

describe("sets", () => {
  it("agree with == and in", () => {
    const long = "a".repeat(9000);
    const item = fc.constantFrom(0, -0, 1, "1", 1e19, 10n ** 19n, null, "null", true, [1], { a: 1 }, long, `${long}b`);
    const list = fc.array(item, { maxLength: 5 });
    const laws = `[
      sets.contains(args.a, args.b) == args.b.all(x, x in args.a),
      sets.intersects(args.a, args.b) == args.b.exists(x, x in args.a),
      sets.equivalent(args.a, args.b) == (args.b.all(x, x in args.a) && args.a.all(x, x in args.b)),
      args.a.all(x, args.a.distinct().exists_one(y, x == y))]`;
    const property = fc.property(list, list, (a, b) => {
      expect(outcome(laws, { a, b })).toEqual([true, true, true, true]);
    });
    fc.assert(property, SEEDED);
  });

  it("keep the first of each value, in order", () => {
    expect(outcome('[2, "b", 2.0, [1], "a", "b", [1]].distinct()')).toEqual([2, "b", [1], "a"]);
  });
});

it.each([
  '["a"].all(sets, sets.contains("a"))',
  "[[1]].all(math, math.all(x, math.size() == math.abs(x)))",
  '["::1"].all(ip, ip(ip).isLoopback() && ip.isCanonical(ip) && ip.contains(":"))',
])("a local may have a namespace's name, as in %s", (source) => expect(outcome(source)).toBe(true));

describe("addresses", () => {
  it.each([
    ['ip("2001:DB8:0:0:1:0:0:1")', "2001:db8::1:0:0:1"],
    [
      '[ip("::"), ip("1::"), ip("64:ff9b::192.0.2.1"), ip("192.0.2.1")]',
      ["::", "1::", "64:ff9b::c000:201", "192.0.2.1"],
    ],
    ['ip("::1") == ip("0::0:1") && ip("::1") != ip("0.0.0.1") && cidr("::1/8") != cidr("::1/9")', true],
    ['[ip.isCanonical("::a"), ip.isCanonical("::A")]', [true, false]],
    ['cel.bind(r, cidr("10.1.2.3/15"), [r.ip(), r.masked(), r.prefixLength()])', ["10.1.2.3", "10.0.0.0/15", 15]],
    [
      '["10.0.0.0/7", "10.0.0.0/8", "10.9.0.0/16", "::/8"].map(r, cidr("10.0.0.0/8").containsCIDR(r))',
      [false, true, true, false],
    ],
    ['cidr("::/0").containsIP(ip("10.0.0.1"))', false],
    ['["10.0.0.0", "10.0.0.0/33", "10.0.0.0/08", "::/129", "::/1/1"].exists(r, isCIDR(r))', false],
  ])("%s", (source, expected) => expect(outcome(source)).toEqual(expected));

  it.each([
    "",
    "1.2.3",
    "010.0.0.1",
    "256.0.0.1",
    "0x7f.0.0.1",
    "2130706433",
    "1.2.3.4\n",
    "[::1]",
    "fe80::1%eth0",
    "::ffff:10.0.0.1",
    "::ffff:a00:1",
    "1::2::3",
  ])("do not include %j", (text) => {
    expect(outcome("isIP(args.text)", { text })).toBe(false);
    expect(outcome('cidr("0.0.0.0/0").containsIP(args.text)', { text })).toEqual(INVALID);
  });

  it.each([
    ["isUnspecified", ["0.0.0.0", "::"]],
    ["isLoopback", ["127.9.0.1", "::1"]],
    ["isLinkLocalUnicast", ["169.254.0.1", "febf::1"]],
    ["isLinkLocalMulticast", ["224.0.0.9", "ff12::1"]],
    ["isGlobalUnicast", ["10.0.0.1", "2001:db8::1"]],
  ])("are told by %s", (name, expected) => {
    const v4 = ["0.0.0.0", "127.9.0.1", "169.254.0.1", "224.0.0.9", "224.0.1.1", "255.255.255.255", "10.0.0.1"];
    const v6 = ["::", "::1", "febf::1", "ff12::1", "ff05::1", "2001:db8::1"];
    expect(outcome(`args.all.filter(a, ip(a).${name}())`, { all: [...v4, ...v6] })).toEqual(expected);
  });

  it.each([
    ["ipv4", fc.ipV4(), 32],
    ["ipv6", fc.ipV6(), 128],
  ] as const)("in %s lie in the ranges that Node says", (family, address, width) => {
    const prefix = fc.oneof(fc.nat(4), fc.nat(width));
    const property = fc.property(address, address, prefix, (network, text, length) => {
      const list = new BlockList();
      list.addSubnet(network, length, family);
      const source =
        "[cidr(args.range).containsIP(args.text), ip(string(ip(args.text))) == ip(args.text), ip(args.text).family()]";
      expect(outcome(source, { range: `${network}/${length}`, text })).toEqual([
        list.check(text, family),
        true,
        isIP(text),
      ]);
    });
    fc.assert(property, SEEDED);
  });
});
