import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { defineTool } from "../tool.ts";
import { atTarget } from "./links.ts";

interface Page {
  readonly url: string;
  readonly status: number;
  readonly content_type: string | null;
  readonly body: string;
}

export const fetchUrl = defineTool({
  name: "fetch_url",
  description: "Get an http or https URL, and read its body as UTF-8 text.",
  input: toStandardJsonSchema(v.strictObject({ url: v.string() })),
  capabilities: ["network.fetch"],
  effect: "read",
  resources: [{ kind: "url", from: "/url", access: "read" }],
  output: ["untrusted"],
  run: ({ url }, context) =>
    context.network.fetch(url, { followRedirects: false }).then(
      pageOf,
      atTarget<Page>(context, (to) => ({ url: to })),
    ),
});

async function pageOf(response: Response): Promise<Page> {
  const { url, status, headers } = response;
  return { url, status, content_type: headers.get("content-type"), body: await response.text() };
}
