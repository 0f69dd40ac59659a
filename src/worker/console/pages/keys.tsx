import type { Child } from "hono/jsx";
import { type Key, NewKey, Role } from "../../../../schemas/tenants.ts";
import { visible } from "../../../core/visible.ts";
import { localSetupOf } from "../local-setup.ts";
import { Act, Badge, Choices, Input, Notice, Rows, titled } from "../parts/blocks.tsx";
import { action, type Fault, Form, faultOf } from "../parts/form.tsx";
import { Code, Codes, Text, TextIn, Time } from "../parts/text.tsx";
import { field, get, names, post, type View, type Visit } from "../visit.ts";

const FORM = new Form({
  name: ["Name", "/name"],
  role: ["Roles", "/roles"],
  principal: ["For an approver: the person", "/principal"],
  groups: ["Their groups, with commas", "/groups"],
  public_key: ["Their public key, if they sign", "/public_key"],
  subject: ["For a host: the only subject", "/subject"],
  ttl: ["Expires after, such as 90d", "/ttl"],
});

const list = get("/keys", ["admin"], (visit) => keys(visit));

export const keyPages = [
  list,

  post("/keys", ["admin"], async (visit) => {
    const texts = ["name", "principal", "public_key", "subject", "ttl"].map((each) => [each, field(visit, each)]);
    const asked = { ...Object.fromEntries(texts), roles: visit.fields.getAll("role"), groups: names(visit, "groups") };
    try {
      const { key, warnings = [] } = await visit.api.createKey(FORM.check(NewKey, asked));
      const made = (
        <>
          <Notice tone="allow">
            Copy the new key now. It is not shown again. <code class="secret">{key}</code>
          </Notice>
          {warnings.map((warning) => (
            <Notice tone="confirm">{warning}</Notice>
          ))}
        </>
      );
      // The key is shown only now, so a failure to read the list must not lose it.
      return keys({ ...visit, fields: new URLSearchParams() }, { made }).catch(() => titled("Keys", made));
    } catch (error) {
      return keys(visit, { fault: faultOf(error) });
    }
  }),

  ...action(list, "/keys/:id/revoke", async ({ api, id, href }) => {
    await api.revokeKey(id);
    return href("/keys");
  }),
];

async function keys(visit: Visit, { made, fault }: { made?: Child; fault?: Fault } = {}): Promise<View> {
  const [{ items }, setup] = await Promise.all([visit.api.listKeys(), localSetupOf(visit)]);
  const rows = items.map((key) => <KeyRow visit={visit} of={key} localName={setup?.keys[key.id]} />);
  const { at, notice } = FORM.draw(visit, fault, "No key was made.");
  const body = (
    <div class="columns">
      <Rows rows={rows} empty={null} />
      <form class="card stack own-height" method="post" action={visit.href("/keys")}>
        <h2>A new key</h2>
        {notice}
        <Input {...at("name")} required />
        <Choices {...at("role")} of={Role.options} />
        <Input {...at("principal")} />
        <Input {...at("groups")} />
        <Input {...at("public_key")} />
        <Input {...at("subject")} />
        <Input {...at("ttl")} />
        <button type="submit" class="primary">
          Make the key
        </button>
      </form>
    </div>
  );
  return { ...titled("Keys", made, body), status: fault?.status };
}

/** What stops working without the key that `credentials.json` holds under this name. */
function localLoss(name: string): string {
  return name === "admin"
    ? "countersign serve starts with this key. Until you put a live admin key into credentials.json, it cannot start with --config, and no local command can publish or make a console link."
    : `This is the ${name} key in credentials.json. Local commands that use it fail until you put a live one there.`;
}

function KeyRow({ visit, of: key, localName }: { visit: Visit; of: Key; localName: string | undefined }) {
  const { id, name, roles, principal, groups, public_key, ceiling, subject, created_at, expires_at } = key;
  const isOwn = id === visit.key.id;
  const question = [
    `Revoke the key ${visible(name)}? The sessions that it opened end too.`,
    isOwn && "You are signed in with this key. You will be signed out, and need another to sign in again.",
    localName && localLoss(localName),
  ];
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <TextIn tag="strong">{name}</TextIn>
          {roles.map((role) => (
            <Badge of={role} />
          ))}
          {isOwn && <span class="warning">signed in here</span>}
          {localName === "admin" && <span class="warning">countersign serve starts with it</span>}
        </p>
        <p class="muted line">
          {principal && (
            <span>
              {roles.includes("approver") ? "As" : "Labelled"} <Text>{principal}</Text>
            </span>
          )}
          {subject && (
            <span>
              Only for <Text>{subject}</Text>
            </span>
          )}
          {groups && <Codes of={groups} />}
          {public_key && (
            <span>
              Signs with <Code>{`${public_key.slice(0, 8)}…`}</Code>
            </span>
          )}
          {ceiling && <span>Has a ceiling</span>}
          {localName && <span>In credentials.json</span>}
          <span>
            Made <Time of={created_at} />
          </span>
          {expires_at && (
            <span>
              Expires <Time of={expires_at} />
            </span>
          )}
        </p>
      </div>
      <Act label="Revoke" action={visit.href(`/keys/${id}/revoke`)} confirm={question.filter(Boolean).join("\n\n")} />
    </li>
  );
}
