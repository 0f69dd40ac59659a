/** Who a provider's claims say that a person is, in the tenant's own names. */
import * as v from "valibot";
import type { Head, ProviderRecord } from "../../../durable-objects/contract.ts";
import { list } from "../../../schemas/fields.ts";
import { fromPointer, isJsonObject } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { PersonRole } from "../../../schemas/people.ts";
import { Name } from "../../../schemas/primitives.ts";
import { overLimit } from "../../../schemas/problems.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { Refused, unauthenticated } from "../http/problem.ts";

export type Claims = Readonly<Record<string, unknown>>;

export interface Identity {
  readonly provider: string;
  readonly subject: string;
  readonly groups: string[];
  /** All that their groups give them. No one credential has them all. */
  readonly roles: PersonRole[];
}

/** The names of the two claims that are read. */
export function claimsRead({ subject_claim = "sub", groups_claim = "groups" }: ProviderRecord) {
  return [subject_claim, groups_claim] as const;
}

/** A claim's name may be a URL, with dots and slashes. So a nested one is named by a JSON Pointer. */
export function claimAt(claims: Claims, name: string): unknown {
  const step = (part: unknown, key: string) => (isJsonObject(part) && Object.hasOwn(part, key) ? part[key] : undefined);
  return (name.startsWith("/") ? fromPointer(name) : [name]).reduce(step, claims);
}

export function identityOf({ providers = [] }: Head, provider: ProviderRecord, claims: Claims): Identity {
  const [subjectClaim, groupsClaim] = claimsRead(provider);
  const { prefix = "", roles = {} } = provider;
  const id = claimAt(claims, subjectClaim);
  if (!v.is(Name, id) || !v.is(Name, prefix + id))
    throw unauthenticated(`The claim ${subjectClaim} holds no usable id.`);
  // Some providers let people type in any address.
  if (id === claims.email && id !== claims.sub && String(claims.email_verified) === "false")
    throw unauthenticated("The provider has not verified this email address.");

  const given = claimAt(claims, groupsClaim);
  // A rule may deny by group, so a person is never taken to have fewer than they do.
  if (given === undefined && claimAt(claims, `/_claim_names/${groupsClaim}`) !== undefined)
    throw unauthenticated(
      "The provider left the groups out, as too many. Have it send only those of this application.",
    );
  // Only an admin who names the claim says that every token has it. Some providers leave out an empty list.
  if ((given === undefined || given === null) && provider.groups_claim !== undefined)
    throw unauthenticated(`The claim ${groupsClaim} is missing, so this person's groups are not known.`);
  const own = [...new Set([given ?? []].flat())];
  if (!v.is(list(Name, "groups"), own) || !own.every((group) => v.is(Name, prefix + group)))
    throw unauthenticated(`The claim ${groupsClaim} is not a list of at most ${LIMITS.groups} names.`);

  const [subject, groups] = [prefix + id, own.map((group) => prefix + group)];
  const isForeign = (name: string) =>
    providers.some((other) => other.id !== provider.id && other.prefix && name.startsWith(other.prefix));
  if ([subject, ...groups].some(isForeign))
    throw unauthenticated("An id or a group has the prefix of another provider.");
  if (jsonBytes(groups) > LIMITS.person_groups_bytes)
    throw new Refused(overLimit("too_large", "The size of this person's groups", "person_groups_bytes"));

  const granted = own.flatMap((group) => (Object.hasOwn(roles, group) && roles[group]) || []);
  return { provider: provider.id, subject, groups, roles: [...new Set(granted)] };
}
