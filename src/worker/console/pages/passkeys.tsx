import { NewPasskey, type Passkey } from "../../../../schemas/passkeys.ts";
import { isFresh } from "../../credentials/passkeys.ts";
import { expectFormat } from "../../http/input.ts";
import { Act, Card, Empty, Input, Notice, Rows, titled } from "../parts/blocks.tsx";
import { action } from "../parts/form.tsx";
import { Text, Time } from "../parts/text.tsx";
import { SignInAgain } from "../provider-choice.tsx";
import { field, get, publicUrlOf, type Visit } from "../visit.ts";

/** A person's own passkeys or, with `subject`, those that an admin looks up. */
const page = get("/passkeys", ["approver", "admin"], async (visit) => {
  const subject = field(visit, "subject");
  const { items } = await visit.api.listPasskeys({ subject });
  const view = titled(
    "Passkeys",
    <p>
      {subject === undefined ? (
        "Some rules ask for your signature. A passkey signs the exact call, with your fingerprint, face or PIN."
      ) : (
        <>
          Those of <Text>{subject}</Text>.
        </>
      )}
    </p>,
    <Rows
      rows={items.map((passkey) => <Row visit={visit} of={passkey} subject={subject} />)}
      empty={<Empty title="No passkey is enrolled" />}
    />,
    subject === undefined && visit.can("approver") && <Enrolment visit={visit} enrolled={items} />,
  );
  return { ...view, tab: subject === undefined ? "/inbox" : "/people", isNarrow: true };
});

export const passkeyPages = [
  page,
  ...action(page, "/passkeys/new", async (visit) => {
    const sent = Object.fromEntries(Object.keys(NewPasskey.entries).map((name) => [name, field(visit, name)]));
    await visit.api.enrolPasskey(expectFormat(NewPasskey, sent, "The form"));
    return visit.href("/passkeys");
  }),
  ...action(page, "/passkeys/:id/remove", async (visit) => {
    await visit.api.removePasskey(visit.id);
    return visit.href("/passkeys", { subject: field(visit, "subject") });
  }),
];

function Row({ visit, of: passkey, subject }: { visit: Visit; of: Passkey; subject: string | undefined }) {
  return (
    <li>
      <div>
        <Text>{passkey.name}</Text>
        <small>
          Enrolled <Time of={passkey.created_at} />
        </small>
      </div>
      <Act
        label="Remove"
        action={visit.href(`/passkeys/${passkey.id}/remove`)}
        confirm="Remove this passkey? What it has signed stays valid."
      >
        {subject !== undefined && <input type="hidden" name="subject" value={subject} />}
      </Act>
    </li>
  );
}

function Enrolment({ visit, enrolled }: { visit: Visit; enrolled: readonly Passkey[] }) {
  const { hostname } = publicUrlOf(visit.c);
  if (/^[\d.]+$|^\[/.test(hostname)) {
    return (
      <Notice tone="confirm">
        A browser makes no passkey for an IP address. Open the console by a name, such as localhost.
      </Notice>
    );
  }
  const about = {
    person: `${visit.key.principal} at ${visit.tenant}`,
    enrolled: enrolled.map((each) => each.credential_id),
  };
  return (
    <Card title="Add a passkey">
      {isFresh(visit.signIn) ? (
        <form class="stack" method="post" action={visit.href("/passkeys/new")} data-enrols={JSON.stringify(about)}>
          <p class="notice deny" id="not-enrolled" role="alert" hidden>
            No passkey was made. It was cancelled, this device has one already, or it cannot check who you are.
          </p>
          <Input visit={visit} name="name" label="A name for it, such as the device" required />
          {["credential_id", "algorithm", "public_key"].map((name) => (
            <input type="hidden" name={name} />
          ))}
          <button type="submit" class="primary">
            Add a passkey
          </button>
        </form>
      ) : (
        <>
          <p>Your identity provider must first check again who you are.</p>
          <SignInAgain visit={visit} next="/passkeys">
            Sign in again
          </SignInAgain>
        </>
      )}
    </Card>
  );
}
