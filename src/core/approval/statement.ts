import type { JsonObject } from "../../../schemas/json.ts";
import { canonicalJson } from "../../lang/json/write.ts";
import { digestJson } from "../digest.ts";

/** What an approver vouches for by signing. */
export interface Statement {
  readonly tenant: string;
  readonly challenge: string;
  readonly digest: string;
  readonly verdict: "approve" | "reject";
  /** With a yes that changes the arguments: their `editDigest`. */
  readonly edit?: string | undefined;
}

/** The bytes that an approver signs. The first line keeps the signature from meaning anything elsewhere. */
export function statementBytes({ tenant, challenge, digest, verdict, edit }: Statement): Uint8Array {
  const fields = canonicalJson({ tenant, challenge, digest, verdict, edit });
  return new TextEncoder().encode(`countersign-approval-v1\n${fields}`);
}

/** Names an edit's whole new arguments. The challenge's nonce is never logged, so a reader of the log cannot guess them. */
export function editDigest(nonce: string, edited: JsonObject): string {
  return digestJson({ arguments: edited, nonce });
}
