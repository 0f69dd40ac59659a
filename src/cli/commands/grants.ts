import { GrantQuery, NewGrant } from "../../../schemas/grants.ts";
import type { GrantFilter, ListedGrant } from "../../client/index.ts";
import { forEachId, idCompleter, readIds, TERM_OPTIONS, TERMS_HELP, termFields } from "../approving/arguments.ts";
import { grantTable, shortId } from "../approving/layout.ts";
import { readArgs, textOptions, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { listAll, SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { print, printJson, printResult } from "../terminal.ts";

export const help = `Usage: countersign grants [list] [--subject ID] [--session ID]
       countersign grants (allow | deny) TOOL (--subject ID | --session ID | --everyone) [options]
       countersign grants revoke ID...

A grant is a standing answer. \`allow\` meets a tool's confirmations in advance, and \`deny\` denies its calls.
To revoke one, give its id or the id's last 8 characters.

  --subject ID             For one subject, in all of their sessions
  --session ID             For one session
  --everyone               For the whole tenant
  --lifetime LIFETIME      once, session or permanent (where a yes lasts a day unless --ttl says otherwise).
                           By default once with --call, else session with --session, else the last
  --call ID                Only this call, which the session has already proposed
  --digest DIGEST          Only the request that has this digest
${TERMS_HELP}
  --json                   Print JSON

${serviceHelp("admin")}
An approver's key will do too, except for --everyone and for revoking what others made.`;

const LIST_OPTIONS = { ...SERVICE_OPTIONS, subject: { type: "string" }, session: { type: "string" } } as const;
const OPTIONS = {
  ...LIST_OPTIONS,
  ...TERM_OPTIONS,
  ...textOptions("call", "digest"),
  everyone: { type: "boolean" },
} as const;

const [allow, deny] = [create.bind(null, "allow"), create.bind(null, "deny")];
export const run = withActions(OPTIONS, Infinity, { list, allow, deny, revoke });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, LIST_OPTIONS, 1);
  const filter = readOptions(GrantQuery, {
    subject: ["--subject", values.subject],
    session_id: ["--session", values.session],
  });
  const items = await fetchGrants(values.data, filter);
  printResult(values, { items }, items.length > 0 ? grantTable(items, Date.now()) : ["There are no grants."]);
}

async function create(action: NewGrant["effect"], args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  // The widest grant is never the result of leaving something out.
  if (((values.subject ?? values.session) === undefined) !== (values.everyone === true))
    throw new WrongUse("Say whom it is for: --subject, --session, or else --everyone.");
  const { effect, tool, ...terms } = readOptions(NewGrant, {
    effect: ["The action", action],
    tool: ["TOOL", positionals[1]],
    subject: ["--subject", values.subject],
    session_id: ["--session", values.session],
    call_id: ["--call", values.call],
    request_digest: ["--digest", values.digest],
    ...termFields(values, values.call ? "once" : values.session ? "session" : "permanent", action === "allow"),
  });
  const grant = await withService("admin", values.data, (admin) =>
    effect === "allow" ? admin.grant(tool, terms) : admin.deny(tool, terms),
  );

  if (values.json) return printJson(grant);
  print(...grantTable([grant], Date.now()));
  if (grant.effective_at) print(`It holds everywhere from ${grant.effective_at}.`);
}

async function revoke(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, SERVICE_OPTIONS, Infinity);
  const complete = idCompleter("grant", () => fetchGrants(values.data));
  await forEachId(readIds(positionals.slice(1), "grt", "countersign grants list"), values.json, async (given) => {
    const id = await complete(given);
    const revoked = await withService("admin", values.data, (admin) => admin.revoke(id));
    printResult(values, revoked, [`Revoked ${shortId(id)}, everywhere from ${revoked.effective_at}.`]);
  });
}

function fetchGrants(data: string | undefined, filter?: GrantFilter): Promise<ListedGrant[]> {
  return withService("admin", data, (admin) => listAll((cursor) => admin.listGrants({ ...filter, cursor })));
}
