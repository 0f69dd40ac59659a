import type { Child } from "hono/jsx";
import { type Key, NewKey, Role } from "../../../../schemas/tenants.ts";
import { visible } from "../../../core/visible.ts";
import { expectFormat } from "../../http/input.ts";
import { Act, Badge, Notice, Rows } from "../parts/blocks.tsx";
import { Choices, Input } from "../parts/forms.tsx";
import { Code, Codes, Text, Time } from "../parts/text.tsx";
import { field, get, isRefused, names, post, type View, type Visit } from "../visit.ts";

export const keyPages = [
  get("/keys", ["admin"], (visit) => keys(visit)),

  post("/keys", ["admin"], async (visit) => {
    const [name, principal, public_key] = ["name", "principal", "public_key"].map((each) => field(visit, each));
    const asked = { name, roles: visit.fields.getAll("role"), principal, groups: names(visit, "groups"), public_key };
    try {
      const { key } = await visit.api.createKey(expectFormat(NewKey, asked, "The form"));
      const made = (
        <Notice tone="allow">
          Copy the new key now. It is not shown again. <code class="secret">{key}</code>
        </Notice>
      );
      return await keys({ ...visit, fields: new URLSearchParams() }, made);
    } catch (error) {
      if (!isRefused(error)) throw error;
      return { ...(await keys(visit, <Notice tone="deny">No key was made. {error.message}</Notice>)), status: 400 };
    }
  }),

  post("/keys/:id/revoke", ["admin"], async ({ api, id, href }) => {
    await api.revokeKey(id);
    return href("/keys");
  }),
];

async function keys(visit: Visit, notice?: Child): Promise<View> {
  const { items } = await visit.api.listKeys();
  const body = (
    <div class="stack">
      <h1>Keys</h1>
      {notice}
      <div class="columns">
        <Rows rows={items.map((key) => <KeyRow visit={visit} of={key} />)} empty={null} />
        <form class="card stack own-height" method="post" action={visit.href("/keys")}>
          <h2>A new key</h2>
          <Input visit={visit} name="name" label="Name" required />
          <Choices visit={visit} name="role" label="Roles" of={Role.options} />
          <Input visit={visit} name="principal" label="For an approver: the person" />
          <Input visit={visit} name="groups" label="Their groups, with commas" />
          <Input visit={visit} name="public_key" label="Their public key, if they sign" />
          <button type="submit" class="primary">
            Make the key
          </button>
        </form>
      </div>
    </div>
  );
  return { title: "Keys", body };
}

function KeyRow({
  visit,
  of: { id, name, roles, principal, groups, public_key, ceiling, created_at },
}: {
  visit: Visit;
  of: Key;
}) {
  return (
    <li class="spread">
      <div class="stack tight">
        <p class="line">
          <strong>
            <Text>{name}</Text>
          </strong>
          {roles.map((role) => (
            <Badge of={role} />
          ))}
          {id === visit.key.id && <span class="muted">signed in here</span>}
        </p>
        <p class="muted line">
          {principal && (
            <span>
              As <Text>{principal}</Text>
            </span>
          )}
          {groups && <Codes of={groups} />}
          {public_key && (
            <span>
              Signs with <Code>{`${public_key.slice(0, 8)}…`}</Code>
            </span>
          )}
          {ceiling && <span>Has a ceiling</span>}
          <span>
            Made <Time of={created_at} />
          </span>
        </p>
      </div>
      <Act
        action={visit.href(`/keys/${id}/revoke`)}
        confirm={`Revoke the key ${visible(name)}? The sessions that it opened end too.`}
      >
        Revoke
      </Act>
    </li>
  );
}
