import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { INVALID, MISSING, outcome, WRONG_TYPE } from "./evaluate.ts";

const args = { n: 2, price: 2.5, items: [10, 20, 30], big: 9007199254740993n, top: 2n ** 64n - 1n, huge: 1e308 };

describe("one number type", () => {
  it.each([
    ["args.n + 1", 3],
    ["args.n == 2 && args.n == 2.0 && args.n == 2u", true],
    ["args.n in [1, 2] && [args.n] == [2.0]", true],
    ["args.n % 2", 0],
    ["args.price % 1", 0.5],
    ["args.items[args.n]", 30],
    ["args.items[4.0 / 2]", 30],
    ["size(args.items) * args.price", 7.5],
    ["7 / 2", 3.5],
    ["int(-7 / 2)", -3],
    ["0 * -1", 0],
    ["args.big + 1", 9007199254740994n],
    ["args.big - 2", 9007199254740991],
    ["args.big / 3", 3002399751580331],
    ["args.big == 9007199254740992.0", false],
    ["args.big > 9007199254740992.0", true],
    ["1e18 + 1", 1000000000000000001n],
    ["-9223372036854775808", -(2n ** 63n)],
    ["string(args.top)", "18446744073709551615"],
    ['int("9007199254740993") == args.big && double("-2.5e1") == -25', true],
    ["[sum(args.items), args.items.sum(), sum([])]", [60, 60, 0]],
    ["[min(args.items), args.items.max(), min(3, args.price, 4), max(args.big, 1.5)]", [10, 30, 2.5, args.big]],
    ["[round(1.005, 2), round(-2.5), round(0.1 + 0.2, 2), round(1e-9, 3), round(7, 2)]", [1.01, -3, 0.3, 0, 7]],
  ])("%s", (source, value) => expect(outcome(source, args)).toEqual(value));

  it.each([
    ["args.top + 1", INVALID],
    ["-args.top", INVALID],
    ["args.huge * 10 > 1", INVALID],
    ["1.5 / 0 > 1", INVALID],
    ["0 / 0 > 1", INVALID],
    ["args.big % 0", INVALID],
    ['double("NaN") > 1', INVALID],
    ['double("1e999")', INVALID],
    ['int("")', INVALID],
    ["int(args.huge)", INVALID],
    ["min([])", INVALID],
    ["round(1.5, -1)", INVALID],
    ['sum([1, "2"])', WRONG_TYPE],
    ['args.n > "1"', WRONG_TYPE],
    ["args.items[0.5]", MISSING],
    ["args.items[-1]", MISSING],
  ])("%s is an error", (source, error) => expect(outcome(source, args)).toEqual(error));

  const json = (value: bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : value);
  const exact = (value: bigint) => (value < -(2n ** 63n) || value >= 2n ** 64n ? INVALID : json(value));
  const integer = fc.oneof(
    fc.bigInt(-100n, 100n),
    fc.bigInt(-(2n ** 33n), 2n ** 33n),
    fc.bigInt(2n ** 53n - 4n, 2n ** 53n + 4n),
    fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n),
  );

  it("is exact on 64-bit integers, or refuses", () => {
    const property = fc.property(integer, integer, (a, b) => {
      const pair = { a: json(a), b: json(b) };
      expect(outcome("args.a + args.b", pair)).toEqual(exact(a + b));
      expect(outcome("args.a - args.b", pair)).toEqual(exact(a - b));
      expect(outcome("args.a * args.b", pair)).toEqual(exact(a * b));
      expect(outcome("args.a % args.b", pair)).toEqual(b === 0n ? INVALID : exact(a % b));
      expect(outcome("args.a * args.b / args.b", pair)).toEqual(b && exact(a * b) !== INVALID ? json(a) : INVALID);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("orders an integer and a fraction exactly", () => {
    const property = fc.property(integer, fc.bigInt(-(2n ** 50n), 2n ** 50n), (a, quarters) => {
      const pair = { a: json(a), b: Number(quarters) / 4 };
      const order = [4n * a < quarters, 4n * a === quarters, 4n * a > quarters];
      expect(outcome("[args.a < args.b, args.a == args.b, args.a > args.b]", pair)).toEqual(order);
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
  });
});
