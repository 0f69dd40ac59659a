/** Editing a call's arguments, by options or at a prompt. */
import type { Change } from "../../../schemas/edits.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { isRefusal } from "../../../schemas/problems.ts";
import type { Challenge } from "../../client/index.ts";
import { changesBetween, liesWithin } from "../../core/approval/changes.ts";
import { type EditField, editedWith, fieldsOf, readField } from "../../core/approval/fields.ts";
import { writeJson } from "../../lang/json/write.ts";
import { Failure, WrongUse } from "../command.ts";
import { word } from "./values.ts";

/** The arguments that any approver may edit. The service limits each person to those of their own requirements. */
export function editablePointers({ requirements }: Challenge): string[] {
  return [...new Set(requirements.flatMap(({ editable = [] }) => editable))];
}

/** Reads `--edit amount=400` as a pointer and what was typed for it. */
export function readEditOptions(given: readonly string[]): [path: string, typed: string][] {
  return given.map((each) => {
    const [, name, typed = ""] = /^\/?([^=]+)=(.*)$/s.exec(each) ?? [];
    if (name === undefined) throw new WrongUse("--edit must be ARGUMENT=VALUE, such as amount=400.");
    return [`/${name}`, typed];
  });
}

/** The whole new arguments, if the options change any. */
export function editedBy(options: ReturnType<typeof readEditOptions>, challenge: Challenge): JsonObject | undefined {
  const { arguments: args } = challenge;
  if (!args) return undefined;
  const pointers = editablePointers(challenge);
  const changes = options.flatMap(([path, typed]) => {
    const fields = pointers.some((pointer) => liesWithin(path, pointer)) ? fieldsOf(args, [path]) : [];
    if (fields.length === 0) {
      const may = pointers.length > 0 ? `Those that can are ${pointers.join(", ")}.` : "None of this call's can.";
      throw new Failure("not_editable", `The argument ${path} cannot be edited. ${may}`);
    }
    return fields.flatMap((field) => {
      const change = readField(field, typed);
      if (isRefusal(change)) throw new Failure(change.refused, change.detail);
      return change ?? [];
    });
  });
  return editedWith(args, changes);
}

/** Asks for each editable argument, and then whether to send. Answers with the new arguments, unless there are none. */
export async function promptForEdit(challenge: Challenge, ask: (question: string) => Promise<string>) {
  const { arguments: args = {} } = challenge;
  const changes: Change[] = [];
  for (const field of fieldsOf(args, editablePointers(challenge))) changes.push(...(await askFor(field, ask)));
  const edited = editedWith(args, changes);
  const question = edited && `Approve with ${describeChanges(changesBetween(args, edited))}? [y]es, [n]o: `;
  return question && /^y(es)?$/i.test(await ask(question)) ? edited : undefined;
}

async function askFor(field: EditField, ask: (question: string) => Promise<string>): Promise<Change[]> {
  for (let fault = ""; ; ) {
    const typed = await ask(`${fault}New ${word(field.path.slice(1))} (Enter keeps it): `);
    const change = typed === "" ? undefined : readField(field, typed);
    if (!isRefusal(change)) return change ? [change] : [];
    fault = `${change.detail} `;
  }
}

export function describeChanges(changes: readonly Change[]): string {
  const each = ({ path, value }: Change) =>
    `${word(path.slice(1))} ${value === undefined ? "removed" : `set to ${writeJson(value)}`}`;
  return changes.map(each).join(", ");
}
