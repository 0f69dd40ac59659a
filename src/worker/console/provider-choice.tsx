/** The buttons that begin a sign-in at a provider. Only a press does, so that no link can change who is signed in. */
import type { Child } from "hono/jsx";
import * as v from "valibot";
import { TenantID } from "../../../schemas/ids.ts";
import type { Lease } from "../cache/heads.ts";
import { readLocalSetup } from "./local-setup.ts";
import { Input, Notice } from "./parts/blocks.tsx";
import { Text } from "./parts/text.tsx";
import { type ConsoleRequest, nextOf, readCookie } from "./request.ts";
import { field, type Visit } from "./visit.ts";

type Head = Lease["head"];

export const BEGIN = "/sign-in/provider";

/** The tenant's head as it is now, since a provider works at once. */
export async function headOf({ service }: ConsoleRequest, tenant: string | undefined): Promise<Head | undefined> {
  if (!v.is(TenantID, tenant) || !(await service.heads.mayExist(service, tenant))) return undefined;
  return (await service.heads.fetch(service, tenant))?.head;
}

/** Under `countersign serve`, nobody need name its tenant. */
async function localTenant({ service }: ConsoleRequest): Promise<string | undefined> {
  return (await readLocalSetup(service.env))?.tenant;
}

type Hidden = Readonly<Record<string, string | undefined>>;

function BeginForm({ href, fields, children }: Pick<Visit, "href"> & { fields: Hidden; children: Child }) {
  return (
    <form class="stack" method="post" action={href(BEGIN)}>
      {Object.entries(fields).map(([name, value]) => value && <input type="hidden" name={name} value={value} />)}
      <button type="submit" class="primary">
        {children}
      </button>
    </form>
  );
}

export function ProviderButtons({ href, head, fields }: Pick<Visit, "href"> & { head: Head; fields: Hidden }) {
  const { tenant, providers = [] } = head;
  const buttons = providers.map(({ id, issuer, prefix }) => (
    <BeginForm href={href} fields={{ ...fields, tenant, provider: id }}>
      <span>
        Continue with <Text>{new URL(issuer).host + (prefix ? ` (${prefix.slice(0, -1)})` : "")}</Text>
      </span>
    </BeginForm>
  ));
  return <>{buttons}</>;
}

/** Has the visitor's provider check again who they are, and leads to the page `next` with a new `authenticated_at`. */
export function SignInAgain({ visit, next, children }: { visit: Visit; next: string; children: Child }) {
  return (
    <BeginForm href={visit.href} fields={{ tenant: visit.tenant, provider: visit.signIn?.provider, next, fresh: "1" }}>
      {children}
    </BeginForm>
  );
}

/** For the sign-in page: the buttons if the tenant is known, and the form that asks which it is. */
export async function providerChoice(request: ConsoleRequest): Promise<{ buttons?: Child; question?: Child }> {
  const named = field(request, "tenant");
  const head = await headOf(request, named ?? readCookie(request, "tenant") ?? (await localTenant(request)));
  const next = nextOf(request);
  const buttons = head?.providers?.length ? (
    <ProviderButtons href={request.href} head={head} fields={{ next }} />
  ) : undefined;
  const isUnknown = named !== undefined && !buttons;
  const question = (
    <details open={isUnknown}>
      <summary>{buttons ? `Not at ${head?.tenant}?` : "Use single sign-on"}</summary>
      <form class="stack" method="get" action={request.href("/sign-in")}>
        {isUnknown && <Notice tone="deny">No tenant of this name has an identity provider.</Notice>}
        {next && <input type="hidden" name="next" value={next} />}
        <Input visit={request} name="tenant" label="Your company's tenant" isFaulty={isUnknown} required />
        <button type="submit">Find it</button>
      </form>
    </details>
  );
  return { buttons, question };
}
