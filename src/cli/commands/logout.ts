import { Failure, readArgs, reasonOf } from "../command.ts";
import { loginFile, readLogin, removeLogin } from "../local/login-file.ts";
import { endLogin } from "../service.ts";
import { printResult } from "../terminal.ts";

export const help = `Usage: countersign logout [--json]

Ends the sign-in that \`countersign login\` made, on the server, and with it the sessions of your hook and proxy.`;

export async function run(args: string[]): Promise<void> {
  const { values } = readArgs(args, {});
  const login = readLogin();
  if (!login) return printResult(values, { signed_out: false }, ["You are not signed in."]);

  // The file stays until the server has ended the sign-in, since nothing else could.
  await endLogin(login).catch((error: unknown) => {
    const advice = `Try again, or delete ${loginFile()} and let it expire at ${login.expires_at}.`;
    throw new Failure(Failure.from(error).code, `You are still signed in. ${reasonOf(error)} ${advice}`);
  });
  removeLogin();
  printResult(values, { signed_out: true }, [`Signed ${login.subject} out of ${login.tenant}.`]);
}
