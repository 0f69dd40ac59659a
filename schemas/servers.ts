/** The remote MCP servers that a tenant's gateway stands before. */
import * as v from "valibot";
import { described, list, matching, optional, page, text } from "./fields.ts";
import { isJsonObject } from "./json.ts";
import { duration, EffectiveAt, Message, Timestamp } from "./primitives.ts";
import { OutputLabel } from "./vocabulary.ts";

export const ServerName = matching(
  /^[a-z0-9][a-z0-9_-]{0,62}$/,
  "must be 1 to 63 lower-case letters, digits, dashes or underscores",
);

export const ToolPrefix = matching(/^[\w.-]{0,64}$/, "must be up to 64 letters, digits, dots, dashes or underscores");

/** Those that HTTP or MCP sets for each request. */
const RESERVED =
  /^(host|connection|upgrade|te|expect|accept|keep-alive|transfer-encoding|last-event-id|content-.*|mcp-.*)$/i;

export const ServerHeaders = v.pipe(
  v.custom<Record<string, string>>(isJsonObject, "must be an object"),
  v.check(
    (headers) => Object.keys(Object(headers)).every((name) => /^[\w-]+$/.test(name) && !RESERVED.test(name)),
    "must name headers that HTTP and MCP do not set themselves",
  ),
  v.check(
    (headers) => Object.values(Object(headers)).every((value) => typeof value === "string" && /^[ -~]+$/.test(value)),
    "must give each header one line of ASCII text",
  ),
  v.metadata({ type: "object", additionalProperties: { type: "string" } }),
);

const settings = {
  name: ServerName,
  prefix: optional(ToolPrefix, "What `import --prefix` put before each tool's name."),
  labels: optional(
    list(OutputLabel),
    "What a session takes on when it reads one of the server's resources or prompts.",
  ),
  audience: optional(Message, "What an access token may have in `aud`, beside `gateway_url`."),
  timeout: optional(duration("gateway_seconds"), "For how long the server may be silent during a call. 5m, if absent."),
};

export const NewServer = v.strictObject({
  ...settings,
  url: described(text("resource_length"), "Its path and query may be secret, so only its origin is shown again."),
  headers: v.optional(described(ServerHeaders, "Sent with each request. They are stored sealed, and never shown.")),
});
export type NewServer = v.InferOutput<typeof NewServer>;

export const Server = v.strictObject({
  ...settings,
  origin: v.string(),
  gateway_url: described(v.string(), "The one URL that an MCP client needs."),
  created_at: Timestamp,
});
export type Server = v.InferOutput<typeof Server>;

export const ServerPage = page(Server);
export type ServerPage = v.InferOutput<typeof ServerPage>;

export const DeletedServer = v.strictObject({
  name: ServerName,
  effective_at: EffectiveAt,
});
export type DeletedServer = v.InferOutput<typeof DeletedServer>;

/** How one tool of a server stands to the active release. Only one that is `published` is offered. */
export const ServerTool = v.strictObject({
  name: described(v.string(), "With the prefix."),
  status: v.picklist(["published", "changed", "unregistered", "retired", "missing"]),
  reason: v.optional(v.string()),
});
export type ServerTool = v.InferOutput<typeof ServerTool>;

export const ServerDrift = v.strictObject({
  tools: v.array(ServerTool),
  error: optional(v.string(), "Why the server's tools could not be listed."),
});
export type ServerDrift = v.InferOutput<typeof ServerDrift>;
