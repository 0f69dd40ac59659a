import * as v from "valibot";
import { expect, it } from "vitest";
import { readFormat } from "../../src/core/format.ts";

const fields = { name: v.string() };

it.each([v.object(fields), v.looseObject(fields), v.strictObject(fields)])(
  "a missing field of a $type is named",
  (inner) => {
    const format = v.object({ inner });
    expect(readFormat(format, { inner: {} })).toMatchObject({
      errors: [{ path: "/inner/name", message: "is required." }],
    });
    expect(readFormat(format, { inner: 1 })).toMatchObject({
      errors: [{ path: "/inner", message: "must be an object." }],
    });
  },
);
