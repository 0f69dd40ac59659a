import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { defineTool } from "../tool.ts";

export const fetchUrl = defineTool({
  name: "fetch_url",
  description: "Get an http or https URL, and read its body as UTF-8 text.",
  input: toStandardJsonSchema(v.strictObject({ url: v.string() })),
  capabilities: ["network.fetch"],
  effect: "read",
  resources: [{ kind: "url", from: "/url", access: "read" }],
  output: ["untrusted"],
  async run({ url }, { network }) {
    const response = await network.fetch(url);
    const { status, headers } = response;
    return { url: response.url, status, content_type: headers.get("content-type"), body: await response.text() };
  },
});
