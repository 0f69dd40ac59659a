/** An edit is a rejection with a counter-proposal. This is who may make one, and how the edited call is known again. */
import type { Change } from "../../../schemas/edits.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { type Refusal, refusal } from "../../../schemas/problems.ts";
import { digestJson } from "../digest.ts";
import { maskSecrets, withoutIncidental } from "../registry/pointers.ts";
import { changesBetween, liesWithin } from "./changes.ts";
import { type Ballot, qualifiedFor, type Responder } from "./quorum.ts";

/**
 * A call as two digests. An approver never sees the secrets, so the edited call's own digest cannot be known in advance.
 * Its `hidden` part is the original's, and its `shown` part follows from what the approver wrote.
 */
export interface CallParts {
  /** Of the tool's name, the directory and the secret arguments. */
  readonly hidden: string;
  /** Of the other arguments, less the incidental ones. */
  readonly shown: string;
}

/** What a challenge keeps of a call that may be edited. */
export interface EditableCall extends CallParts {
  /** The `shown` of each earlier form of the call, if edits led to this one. */
  readonly earlier: readonly string[];
}

/** An edit as the Worker hands it to the ledger, beside a rejection. */
export interface EditClaim {
  readonly shown: string;
  /** Absent if the challenge had ended, so that the answer can only be a repeat. */
  readonly made?: {
    readonly changes: readonly Change[];
    readonly digest: string;
    /** It has been verified. It is over a yes with `digest`, so it must not stand where a rejection's would. */
    readonly signature: string | undefined;
  };
}

/** An edit as its rejected challenge keeps it. */
export interface StoredEdit {
  readonly shown: string;
  /** The editor's yes to the edited call, until it is spent. It lapses with the challenge. */
  readonly yes?: { readonly by: Responder; readonly isSigned: boolean } | undefined;
  /** Erased at `until`, or once the edited call is consumed. */
  readonly changes?: readonly Change[] | undefined;
  /** The challenge's expiry, or later while the edited call waits. */
  readonly until: number;
}

export function partsOf(
  { name, secret = [], incidental }: { name: string; secret?: string[] | undefined; incidental?: string[] | undefined },
  args: JsonObject,
  cwd: string | undefined,
): CallParts {
  const masked = maskSecrets(args, secret);
  const secrets = changesBetween(masked, args);
  return { hidden: digestJson({ tool: name, cwd, secrets }), shown: shownDigest(masked, incidental) };
}

export function shownDigest(masked: JsonObject, incidental: readonly string[] = []): string {
  return digestJson(withoutIncidental(masked, incidental));
}

/** The pointers that the requirements at these indexes call editable. */
export function editableIn({ requirements }: Pick<Ballot, "requirements">, indexes: readonly number[]): string[] {
  return [...new Set(indexes.flatMap((index) => requirements[index]?.editable ?? []))];
}

export const NOT_ELIGIBLE = refusal("not_eligible", "None of the challenge's requirements is open to this person.");
export const UNSIGNED = refusal("signature_required", "This answer must be signed.", { path: "/signature" });

/** Holds changes to what is editable in the requirements that the person qualifies for. */
export function checkChanges(
  ballot: Ballot,
  changes: readonly Change[],
  editor: Responder,
  isSigned: boolean,
): Refusal | undefined {
  const qualified = qualifiedFor(editor, ballot);
  if (qualified.length === 0) return NOT_ELIGIBLE;
  const outside = (pointers: readonly string[]) =>
    changes.find(({ path }) => !pointers.some((pointer) => liesWithin(path, pointer)));

  const editable = editableIn(ballot, qualified);
  const stray = outside(editable);
  if (stray) {
    const may = editable.length > 0 ? `only ${editable.join(", ")}` : "no argument of this call";
    const detail = `The argument ${stray.path} is not editable. This person may change ${may}.`;
    return refusal("not_editable", detail, { path: `/arguments${stray.path}` });
  }
  const met = qualified.filter((index) => isSigned || !ballot.requirements[index]?.signed);
  return outside(editableIn(ballot, met)) && UNSIGNED;
}
