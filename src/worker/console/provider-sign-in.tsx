/** The way to a provider and back, for this browser or for a terminal on its computer. */
import * as v from "valibot";
import { matching } from "../../../schemas/fields.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { PersonRole } from "../../../schemas/people.ts";
import { Digest } from "../../../schemas/primitives.ts";
import { refusal } from "../../../schemas/problems.ts";
import { withQuery } from "../../client/administration.ts";
import { mintNote, readNote } from "../credentials/note.ts";
import { mintTerminalCode } from "../credentials/terminal-code.ts";
import { expectFormat } from "../http/input.ts";
import { Refused } from "../http/problem.ts";
import type { CodeFlow } from "../people/code-flow.ts";
import { redirectUri } from "../people/redirect-uri.ts";
import { startSignIn } from "../people/sign-in.ts";
import { headOf, ProviderButtons } from "./provider-choice.tsx";
import { type ConsoleRequest, dropCookie, nextOf, readCookie, startVisit, writeCookie } from "./request.ts";
import { field, publicUrlOf, type View } from "./visit.ts";

/** A command that waits on loopback for one role. */
const Terminal = v.object({
  role: v.picklist(PersonRole.options.filter((role) => role !== "executor")),
  port: v.pipe(
    matching(/^[1-9]\d{3,4}$/, "must be a port"),
    v.check((port) => Number(port) < 2 ** 16, "must be a port"),
  ),
  challenge: Digest,
});
type Terminal = v.InferOutput<typeof Terminal>;

interface Flow extends CodeFlow {
  readonly provider: string;
  readonly next: string | undefined;
  readonly terminal: Terminal | undefined;
}

/** A browser drops a cookie of more than 4 KiB. */
const NEXT_LENGTH = 1024;

const NO_PROVIDER = refusal("not_found", "No tenant of this name has such an identity provider.");

function terminalOf({ fields }: ConsoleRequest): Terminal {
  return expectFormat(Terminal, Object.fromEntries(fields), "The address");
}

/** An agent can start a command too, and a provider may ask nothing. So the person is told what for, and must press. */
export async function askForTerminal(request: ConsoleRequest): Promise<View> {
  const terminal = terminalOf(request);
  const head = await headOf(request, field(request, "tenant"));
  if (!head?.providers?.length) throw new Refused(NO_PROVIDER);
  const body = (
    <div class="card stack door">
      <h1>Sign in a terminal</h1>
      {terminal.role === "host" ? (
        <p>Agents on this computer will act as you at {head.tenant}. They will not be able to approve anything.</p>
      ) : (
        <p>
          A command on this computer will act as you at {head.tenant}, with the role <strong>{terminal.role}</strong>,
          until it ends.
        </p>
      )}
      <p>Go on only if you have just run it yourself. If an agent opened this page, close it.</p>
      <ProviderButtons href={request.href} head={head} fields={terminal} />
    </div>
  );
  return { title: "Sign in a terminal", body, isNarrow: true };
}

export async function goToProvider(request: ConsoleRequest): Promise<View> {
  const { service } = request;
  const head = await headOf(request, field(request, "tenant"));
  const provider = head?.providers?.find(({ id }) => id === field(request, "provider"));
  if (!head || !provider) throw new Refused(NO_PROVIDER);
  const terminal = request.fields.has("port") ? terminalOf(request) : undefined;

  const { beginFlow } = await import("../people/code-flow.ts");
  const { url, flow } = await beginFlow(service, head, provider, request.fields.has("fresh"));
  const next = nextOf(request);
  const note: Flow = {
    ...flow,
    provider: provider.id,
    terminal,
    next: next && next.length <= NEXT_LENGTH ? next : undefined,
  };
  writeCookie(request, "flow", mintNote(service.issuer(head.tenant), "cs1f", note, LIMITS.sign_in_flow_seconds));
  return onward(request, url, "On to your identity provider");
}

export async function returnFromProvider(request: ConsoleRequest): Promise<View | Response> {
  const { c, service } = request;
  const flow = readNote<Flow>(service, "cs1f", readCookie(request, "flow"));
  if (!flow || flow.state !== field(request, "state")) {
    const detail = "This sign-in did not begin in this browser, or another has begun since, or it took too long.";
    throw new Refused(refusal("forbidden", detail));
  }
  dropCookie(request, "flow");
  const head = await headOf(request, flow.tenant);
  const provider = head?.providers?.find(({ id }) => id === flow.provider);
  if (!head || !provider) throw new Refused(NO_PROVIDER);
  if (redirectUri(service, head.tenant, provider) !== publicUrlOf(c).href.split("?")[0])
    throw new Refused(refusal("forbidden", "This answer is from another provider than the sign-in began at."));

  const { tenant, revision } = head;
  const { finishFlow } = await import("../people/code-flow.ts");
  const starting = finishFlow(service, head, provider, flow, request.fields).then(async (person) => {
    const signIn = await startSignIn(service, head, provider, person, flow.terminal?.role);
    writeCookie(request, "tenant", tenant);
    return signIn;
  });
  if (!flow.terminal) return startVisit(request, { kind: "key", tenant, id: (await starting).id, revision }, flow.next);

  // The terminal waits for either answer.
  const { port, challenge } = flow.terminal;
  const answer = await starting.then(
    ({ id }) => ({ code: mintTerminalCode(service, tenant, { id, revision, challenge }) }),
    (error: unknown) => (error instanceof Refused ? { error: error.message } : Promise.reject(error)),
  );
  return onward(request, withQuery(`http://127.0.0.1:${port}/${challenge}`, answer), "Back to your terminal");
}

/** A redirect would count as part of a form's sending, which a page's policy keeps to its own origin. */
function onward({ c }: ConsoleRequest, url: string, title: string): View {
  c.header("Refresh", `0; url=${url}`);
  const body = (
    <div class="card stack door">
      <h1>{title}</h1>
      <a class="button" href={url}>
        Go on
      </a>
    </div>
  );
  return { title, body, isNarrow: true, interrupts: true };
}
