/** The Worker's half of an edit: finding what was changed, and holding the result to the tool's schema. */
import type { Challenge } from "../../../schemas/challenges.ts";
import type { Change } from "../../../schemas/edits.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import { overLimit, type Refusal, refusal } from "../../../schemas/problems.ts";
import { changesBetween, editMessage } from "../../core/approval/changes.ts";
import { checkChanges, shownDigest } from "../../core/approval/edit.ts";
import type { Responder } from "../../core/approval/quorum.ts";
import type { ResponseClaim } from "../../core/approval/response.ts";
import { editDigest } from "../../core/approval/statement.ts";
import { isDenial } from "../../core/denial.ts";
import { faultOfEdit } from "../../core/registry/masked.ts";
import type { ActiveRelease } from "../../core/release/release.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { describeError } from "../../lang/schema/compile.ts";
import { Refused } from "../http/problem.ts";

/**
 * What a yes with `edited` arguments comes to: the same claim if they are unchanged, and otherwise a rejection with the
 * edit beside it. A ledger that knows nothing of edits can then never take it for a yes.
 */
export function claimOfEdit(
  release: ActiveRelease,
  challenge: Challenge,
  claim: ResponseClaim,
  edited: JsonObject,
  editor: Responder,
): ResponseClaim {
  const { arguments: original, nonce, incidental } = challenge;
  const { digest, message, signature, remember } = claim;
  const shown = shownDigest(edited, incidental);
  if (!original || !nonce) return { verdict: "reject", digest, edit: { shown } };
  const changes = changesBetween(original, edited);
  if (changes.length === 0) return claim;

  const fault =
    checkChanges(challenge, changes, editor, signature !== undefined) ??
    (remember && refusal("invalid_request", "An edit cannot be remembered.", { path: "/remember" })) ??
    checkSize(changes) ??
    checkSchema(release, challenge.tool, original, edited);
  if (fault) throw new Refused(fault);
  const made = { changes, digest: editDigest(nonce, edited), signature };
  return { verdict: "reject", digest, message: editMessage(changes, message), edit: { shown, made } };
}

function checkSize(changes: readonly Change[]): Refusal | undefined {
  if (jsonBytes(changes) <= LIMITS.edit_bytes) return undefined;
  return { ...overLimit("too_large", "What the edit changes", "edit_bytes"), path: "/arguments" };
}

function checkSchema({ registry }: ActiveRelease, name: string, original: JsonObject, edited: JsonObject) {
  const tool = registry.lookup(name);
  if (isDenial(tool)) return refusal("invalid_edit", tool.denied.message, { path: "/arguments" });
  const error = faultOfEdit(tool, original, edited);
  return error && refusal("invalid_edit", describeError(error, "argument"), { path: `/arguments${error.path}` });
}
