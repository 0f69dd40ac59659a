import { describe, expect, test } from "vitest";
import { balance } from "../fixtures.ts";
import { newTenant, refusalOf } from "./harness.ts";

describe("a call", () => {
  test.each([
    ["a duplicate key", '{"tool":"a","tool":"b","arguments":{}}', "400 invalid_json"],
    ["a lone surrogate", '{"tool":"\\ud800","arguments":{}}', "400 invalid_json"],
    ["bytes that are not UTF-8", new Uint8Array([0x22, 0xff, 0x22]), "400 invalid_json"],
    ["nothing", "", "400 invalid_json"],
    ["a list", "[]", "400 invalid_request"],
    ["no arguments", '{"tool":"a"}', "400 invalid_request"],
    ["both forms of arguments", '{"tool":"a","arguments":{},"arguments_json":"{}"}', "400 invalid_request"],
    ["a BOM and CRLF", '\ufeff{"tool":"a",\r\n"arguments":{}}\r\n', "200"],
  ])("whose body holds %s is answered as it should be", async (_, body, answer) => {
    expect(await refusalOf((await (await newTenant()).open()).propose(body))).toBe(answer);
  });

  test("with a misspelt field is told the right one", async () => {
    const { body } = await (await (await newTenant()).open()).propose(balance({ callId: "c" }));
    expect(body.detail).toBe('The body has an unknown field. Did you mean "call_id"?');
  });
});
