import * as v from "valibot";
import { SignInID } from "../../../schemas/ids.ts";
import { PersonQuery } from "../../../schemas/people.ts";
import { counted } from "../../core/counted.ts";
import { readArgs, textOptions, WrongUse, withActions } from "../command.ts";
import { readOptions } from "../options.ts";
import { listAll, SERVICE_OPTIONS, serviceHelp, withService } from "../service.ts";
import { printResult, table } from "../terminal.ts";

export const help = `Usage: countersign people [list] [--subject ID]
       countersign people end (SIGN_IN | --subject ID)

Lists and ends people's sign-ins. The sessions that a sign-in opened end with it.
Only their identity provider can keep a person from signing in again.

  --subject ID  Only this person's, or for \`end\` all of theirs
  --json        Print JSON

${serviceHelp("admin")}`;

const OPTIONS = { ...SERVICE_OPTIONS, ...textOptions("subject") } as const;

export const run = withActions(OPTIONS, 2, { list, end });

async function list(args: string[]): Promise<void> {
  const { values } = readArgs(args, OPTIONS, 1);
  const query = readOptions(v.partial(PersonQuery), { subject: ["--subject", values.subject] });
  const items = await withService("admin", values.data, (admin) =>
    listAll((cursor) => admin.listSignIns({ ...query, cursor, limit: 100 })),
  );
  const rows = items.map(({ id, subject, kind, roles, expires_at }) => [
    id,
    subject,
    kind,
    roles.join(","),
    expires_at,
  ]);
  const lines = table([["SIGN-IN", "SUBJECT", "KIND", "ROLES", "EXPIRES"], ...rows]);
  printResult(values, { items }, items.length > 0 ? lines : ["Nobody is signed in."]);
}

async function end(args: string[]): Promise<void> {
  const { values, positionals } = readArgs(args, OPTIONS, 2);
  if ((positionals[1] === undefined) === (values.subject === undefined))
    throw new WrongUse("Give either a sign-in's id, or --subject.");
  const { id, subject = "" } = readOptions(v.partial(v.object({ id: SignInID, ...PersonQuery.entries })), {
    id: ["SIGN_IN", positionals[1]],
    subject: ["--subject", values.subject],
  });
  const result = await withService("admin", values.data, (admin) =>
    id ? admin.endSignIn(id) : admin.endSignIns(subject),
  );
  printResult(values, result, [`Ended ${counted(result.ended, "sign-in")}, everywhere from ${result.effective_at}.`]);
}
