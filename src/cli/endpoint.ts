/** A remote MCP server as the command line names it: a URL, and headers whose values come from the environment. */
import * as v from "valibot";
import { ServerHeaders } from "../../schemas/servers.ts";
import { isLoopback } from "../lang/loopback.ts";
import type { Endpoint } from "../mcp-http/remote.ts";
import { WrongUse } from "./command.ts";

export const HEADER_OPTION = { header: { type: "string", multiple: true } } as const;

export const HEADER_HELP =
  "--header NAME=VAR  Send the header NAME, with the value of the environment variable VAR; may be repeated";

export function isUrl(text: string | undefined): text is string {
  return /^https?:\/\//i.test(text ?? "");
}

/** A value never stands on the command line, where other users and the shell's history could read it. */
export function readHeaders(options: readonly string[] = []): Record<string, string> {
  const entries = options.map((option) => {
    const [, name = "", variable] = /^([^=]+)=([A-Za-z_]\w*)$/.exec(option) ?? [];
    if (variable === undefined)
      throw new WrongUse("--header takes a header's name and a variable's name, such as Authorization=GITHUB_AUTH.");
    const value = process.env[variable]?.trim();
    if (!value) throw new WrongUse(`The variable for the header ${name} is not set.`);
    return [name, value];
  });
  const read = v.safeParse(ServerHeaders, Object.fromEntries(entries));
  if (!read.success) throw new WrongUse(`--header ${read.issues[0].message}.`);
  return read.output;
}

export function readEndpoint(url: string, headerOptions: readonly string[] | undefined): Endpoint {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || parsed.username || parsed.password) throw new WrongUse("Give a URL with no user or password in it.");
  const headers = readHeaders(headerOptions);
  if (parsed.protocol === "http:" && !isLoopback(parsed.hostname) && headerOptions?.length)
    throw new WrongUse("Headers are sent only over https, or to this computer.");
  return { url: parsed.href, headers };
}
