/** The arguments that a person may change, as fields of the form that answers, and what an edit changed. */
import type { Challenge } from "../../../../schemas/challenges.ts";
import type { Edit } from "../../../../schemas/edits.ts";
import type { JsonObject } from "../../../../schemas/json.ts";
import { isRefusal } from "../../../../schemas/problems.ts";
import { liesWithin } from "../../../core/approval/changes.ts";
import { editableIn } from "../../../core/approval/edit.ts";
import { type EditField, editedWith, fieldsOf, readField } from "../../../core/approval/fields.ts";
import { qualifiedFor, type Responder } from "../../../core/approval/quorum.ts";
import { counted } from "../../../core/counted.ts";
import { Refused } from "../../http/problem.ts";
import type { Visit } from "../visit.ts";
import { Card, Pairs } from "./blocks.tsx";
import type { Fault } from "./form.tsx";
import { Text } from "./text.tsx";
import { Value } from "./value.tsx";

/** A form is sent whole, changed or not, so its fields must leave room in a body of `other_body_bytes`. */
const ROOM_BYTES = 32 * 1024;
const MOST_FIELDS = 50;
const ONE_LINE_CHARACTERS = 40;

type Sent = Pick<Visit, "fields">;

const nameOf = (at: number) => `edit.${at}`;

function fieldsFor(challenge: Challenge, editor: Responder): { fields: EditField[]; leftOut: number } {
  const all = fieldsOf(challenge.arguments ?? {}, editableIn(challenge, qualifiedFor(editor, challenge)));
  let room = ROOM_BYTES;
  const fields = all.slice(0, MOST_FIELDS).filter(({ text }) => {
    const bytes =
      text.length > room ? Infinity : String(new URLSearchParams({ text: text.replaceAll("\n", "\r\n") })).length;
    if (bytes > room) return false;
    room -= bytes;
    return true;
  });
  return { fields, leftOut: all.length - fields.length };
}

/** A browser sends each line break as two characters. */
function typedIn({ fields }: Sent, at: number): string | undefined {
  return fields.get(nameOf(at))?.replaceAll("\r\n", "\n");
}

export function hasEditFields(sent: Sent): boolean {
  return sent.fields.has(nameOf(0));
}

/** The whole new arguments, if the form changes any. */
export function editedFrom(sent: Sent, challenge: Challenge, editor: Responder): JsonObject | undefined {
  const { arguments: original } = challenge;
  if (!original) return undefined;
  const changes = fieldsFor(challenge, editor).fields.flatMap((field, at) => {
    const change = readField(field, typedIn(sent, at) ?? field.text);
    if (isRefusal(change)) throw new Refused(change);
    return change ?? [];
  });
  return editedWith(original, changes);
}

interface EditFieldsProps {
  readonly challenge: Challenge;
  readonly editor: Responder;
  readonly sent: Sent;
  readonly fault: Fault | undefined;
}

export function EditFields({ challenge, editor, sent, fault }: EditFieldsProps) {
  const { fields, leftOut } = fieldsFor(challenge, editor);
  if (fields.length + leftOut === 0) return null;
  return (
    <Card title="Change it before you approve">
      {fields.map((field, at) => {
        const { path, value, text, isJson } = field;
        const typed = typedIn(sent, at) ?? text;
        const isNumber = typeof value === "number" || typeof value === "bigint";
        const isFaulty = liesWithin(fault?.path ?? "", `/arguments${path}`);
        const marks = isFaulty && { "aria-invalid": "true", autofocus: true };
        const shared = {
          name: nameOf(at),
          "data-was": text,
          autocapitalize: "none",
          spellcheck: false,
          ...marks,
        } as const;
        const lines = text.split("\n").length;
        return (
          // biome-ignore lint/a11y/noLabelWithoutControl: each branch below is its control.
          <label class="editable">
            <span>
              <Text>{path.slice(1)}</Text>{" "}
              {isJson && !isNumber && <small>{value === undefined ? "not given" : "as JSON"}</small>}
            </span>
            {lines === 1 && text.length <= ONE_LINE_CHARACTERS ? (
              // A phone's keypad for decimals has no minus.
              <input {...shared} value={typed} inputmode={isNumber && value >= 0 ? "decimal" : undefined} />
            ) : (
              // A parser drops the first line break of a text area.
              <textarea {...shared} rows={Math.min(lines + 2, 12)}>{`\n${typed}`}</textarea>
            )}
            {/* The focus brings the field into view, which on a phone puts the page's notice out of it. */}
            {isFaulty && (
              <span class="warning">
                <Text>{fault?.detail ?? ""}</Text>
              </span>
            )}
          </label>
        );
      })}
      <small>
        The changed call is checked again, and anyone else who must approve it is asked again.
        {leftOut > 0 && ` There is no room here for ${counted(leftOut, "more argument")}: use countersign approvals.`}
      </small>
    </Card>
  );
}

export function Changes({ of: { changes } }: { of: Edit }) {
  const pairs = changes.map(({ path, value }) => {
    const now = value === undefined ? <span class="muted">removed</span> : <Value of={value} />;
    return [<Text>{path.slice(1)}</Text>, now] as const;
  });
  return (
    <Card title="What was changed">
      <Pairs kind="value" of={pairs} />
    </Card>
  );
}
