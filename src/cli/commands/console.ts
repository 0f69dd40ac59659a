import { withQuery } from "../../client/administration.ts";
import { readArgs } from "../command.ts";
import { DataFolder } from "../local/data-folder.ts";
import { companyAt, isRemote, SERVICE_OPTIONS, signInLink, withService } from "../service.ts";
import { print, printError, printJson, printResult } from "../terminal.ts";

export const help = `Usage: countersign console [--data DIR] [--json]

Prints a link that signs one browser in to the console. It works once, for ten minutes.

With COUNTERSIGN_URL and COUNTERSIGN_KEY, it signs in as that key. Without those, it is for the local
service that \`countersign serve\` runs, with every role that the console has pages for.
After \`countersign login\`, it only leads to your company's sign-in page.`;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, SERVICE_OPTIONS);
  const company = companyAt(values.data);
  if (company) {
    const url = withQuery(`${company.url}/console/sign-in`, { tenant: company.tenant });
    return printResult(values, { url }, [url]);
  }

  const link = await withService("admin", values.data, (client, url) =>
    isRemote(values.data) ? client.createSignInLink() : signInLink(client, url, new DataFolder(values.data)),
  );

  if (values.json) return printJson(link);
  printError("Open this in a browser. It works once, for ten minutes.");
  print(link.url);
}
