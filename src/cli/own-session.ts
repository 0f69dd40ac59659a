import { userInfo } from "node:os";
import type { NewSession } from "../../schemas/sessions.ts";
import { type Countersign, type HostSession, Refused } from "../client/index.ts";

/** A session's claims, with a subject only if the user named one. */
export type OwnClaims = Omit<NewSession, "subject"> & Partial<Pick<NewSession, "subject">>;

/** Opens a session for this computer's user, or for the credential's own subject if it has one. Only a refusal shows which. */
export async function openOwnSession(countersign: Countersign, claims: OwnClaims): Promise<HostSession> {
  if (claims.subject) return countersign.openSession(claims);
  try {
    return await countersign.openSession({ ...claims, subject: { id: userInfo().username } });
  } catch (error) {
    const isBound = error instanceof Refused && error.code === "forbidden" && error.problem.path === "/subject/id";
    if (!isBound) throw error;
    return countersign.openSession(claims);
  }
}
