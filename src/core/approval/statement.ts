import { canonicalJson } from "../../lang/json/write.ts";

/** What an approver vouches for by signing. */
export interface Statement {
  readonly tenant: string;
  readonly challenge: string;
  readonly digest: string;
  readonly verdict: "approve" | "reject";
}

/** The bytes that an approver signs. The first line keeps the signature from meaning anything elsewhere. */
export function statementBytes({ tenant, challenge, digest, verdict }: Statement): Uint8Array {
  return new TextEncoder().encode(`countersign-approval-v1\n${canonicalJson({ tenant, challenge, digest, verdict })}`);
}
