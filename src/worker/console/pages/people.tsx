import type { IdentityProvider, SignIn } from "../../../../schemas/people.ts";
import { visible } from "../../../core/visible.ts";
import { Act, Badge, Empty, Input, More, Rows, titled } from "../parts/blocks.tsx";
import { action } from "../parts/form.tsx";
import { Code, Codes, Text, TextIn, Time } from "../parts/text.tsx";
import { field, get, type Visit } from "../visit.ts";

const KINDS: Readonly<Record<SignIn["kind"], string>> = {
  console: "In the console",
  login: "For a hook or a proxy",
  command: "For one command",
};

const GROUPS_SHOWN = 10;

const list = get("/people", ["admin"], async (visit) => {
  const { api, href } = visit;
  const subject = field(visit, "subject");
  const [providers, { items, cursor }] = await Promise.all([
    api.listIdentityProviders(),
    api.listSignIns({ subject, cursor: field(visit, "cursor") }),
  ]);
  if (providers.items.length === 0) {
    const empty = (
      <Empty title="No identity provider">
        Add one with <code>countersign providers new</code>, and people sign in with no key.
      </Empty>
    );
    return titled("People", <Rows rows={[]} empty={empty} />);
  }

  return titled(
    "People",
    <form class="card stack" method="get" action={href("/people")}>
      <Input visit={visit} name="subject" label="Only this person's sign-ins" />
      <p class="line">
        <button type="submit">Show</button>
        {subject && <a href={href("/passkeys", { subject })}>Their passkeys</a>}
      </p>
    </form>,
    subject && items.length > 0 && (
      <Act label="End all of them" action={href("/people/end")} confirm={endQuestion("every sign-in", subject)}>
        <input type="hidden" name="subject" value={subject} />
      </Act>
    ),
    <Rows rows={items.map((each) => <SignInRow visit={visit} of={each} />)} empty={<Empty title="No sign-ins" />} />,
    <More href={cursor && href("/people", { subject, cursor })} />,
    <h2>Identity providers</h2>,
    <Rows rows={providers.items.map((each) => <ProviderRow visit={visit} of={each} />)} empty={null} />,
  );
});

export const peoplePages = [
  list,

  ...action(list, "/people/end", async (visit) => {
    // An id may begin or end with a space.
    await visit.api.endSignIns(visit.fields.get("subject") ?? "");
    return visit.href("/people");
  }),

  ...action(list, "/sign-ins/:id/end", async ({ api, id, href }) => {
    await api.endSignIn(id);
    return href("/people");
  }),

  ...action(list, "/identity-providers/:id/delete", async ({ api, id, href }) => {
    await api.deleteIdentityProvider(id);
    return href("/people");
  }),
];

function endQuestion(what: string, subject: string): string {
  return `End ${what} of ${visible(subject)}? The sessions that it opened end too. Only their provider can keep them from signing in again.`;
}

function SignInRow({ visit, of }: { visit: Visit; of: SignIn }) {
  const { id, kind, subject, groups, roles, created_at, expires_at } = of;
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <a href={visit.href("/people", { subject })}>
            <TextIn tag="strong">{subject}</TextIn>
          </a>
          {roles.map((role) => (
            <Badge of={role} />
          ))}
          {id === visit.key.id && <span class="warning">signed in here</span>}
        </p>
        <p class="muted line">
          <span>{KINDS[kind]}</span>
          <Codes of={groups.slice(0, GROUPS_SHOWN)} />
          {groups.length > GROUPS_SHOWN && <span>and {groups.length - GROUPS_SHOWN} more</span>}
          <span>
            Since <Time of={created_at} />
          </span>
          <span>
            Until <Time of={expires_at} />
          </span>
          <a href={visit.href("/passkeys", { subject })}>Passkeys</a>
        </p>
      </div>
      <Act label="End" action={visit.href(`/sign-ins/${id}/end`)} confirm={endQuestion("this sign-in", subject)} />
    </li>
  );
}

function ProviderRow({ visit, of }: { visit: Visit; of: IdentityProvider }) {
  const { id, issuer, prefix, roles = {}, redirect_uri } = of;
  const question = [
    `Delete ${visible(issuer)}? All of its sign-ins end, and the sessions that they opened.`,
    id === visit.signIn?.provider && "You signed in through it. You will be signed out, and need a key to come back.",
  ];
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <TextIn tag="strong">{issuer}</TextIn>
          {prefix && <Code>{prefix}</Code>}
        </p>
        {Object.entries(roles).map(([group, given]) => (
          <p class="line">
            <Code>{group}</Code>
            {given.map((role) => (
              <Badge of={role} />
            ))}
          </p>
        ))}
        <p class="muted">
          Redirect URI: <Text>{redirect_uri}</Text>
        </p>
      </div>
      <Act
        label="Delete"
        action={visit.href(`/identity-providers/${id}/delete`)}
        confirm={question.filter(Boolean).join("\n\n")}
      />
    </li>
  );
}
