/** The releases that an export carries, and whether they are the ones that its log says were published. */

import * as v from "valibot";
import type { StoredEvent } from "../../schemas/audit.ts";
import type { PolicyDocument, RegistryDocument } from "../../schemas/configuration.ts";
import { ReleaseDocuments } from "../../schemas/records.ts";
import type { HostCapabilityBoundary } from "../core/boundary.ts";
import { digestJson } from "../core/digest.ts";
import { policySnapshot } from "../core/policy/snapshot.ts";
import { ToolRegistrySnapshot } from "../core/registry/snapshot.ts";
import type { ActiveRelease } from "../core/release/release.ts";
import { parseStored } from "../lang/json/parse.ts";
import { orNothing } from "../lang/or-nothing.ts";
import { BOUNDS } from "./bounds.ts";
import type { Fault, Position } from "./faults.ts";

/** One line's release, and how many decisions were derived from it. */
interface Tally {
  readonly number: number;
  readonly digests: string;
  readonly position: Position;
  derived: number;
}

export interface HeldRelease {
  /** Absent if a later version wrote it, in a format that this one cannot open. */
  readonly opened: ActiveRelease | undefined;
  readonly tally: Tally;
}

/** Adds to the last few releases of an export. Its writer and its reader both do, so each knows which the other has. */
export function holdRelease<Value>(held: Map<number, Value>, number: number, value: Value): void {
  held.set(number, value);
  for (const oldest of held.keys()) if (held.size > BOUNDS.releases) held.delete(oldest);
}

export class Releases {
  readonly #boundary: HostCapabilityBoundary;
  readonly #held = new Map<number, HeldRelease>();
  /** By number and digests, since a release may come more than once. */
  readonly #tallies = new Map<string, Tally>();
  /** A number has several pairs of digests only if the tenant was restored. */
  readonly #published = new Map<number, string[]>();

  constructor(boundary: HostCapabilityBoundary) {
    this.#boundary = boundary;
  }

  get(number: number): HeldRelease | undefined {
    return this.#held.get(number);
  }

  /** Takes a release's line. */
  add(text: string, position: Position): Fault | undefined {
    const parsed = orNothing(() => parseStored(text));
    if (!v.is(ReleaseDocuments, parsed))
      return {
        code: "wrong_release",
        message: "This is not a release as it was exported. It was changed or cut short.",
      };
    const { release: number, registry, policy } = parsed;
    const policyDigest = digestJson(policy);
    const digests = `${digestJson(registry)} ${policyDigest}`;
    const tally = this.#tallies.get(`${number} ${digests}`) ?? { number, digests, position, derived: 0 };
    this.#tallies.set(`${number} ${digests}`, tally);
    const opened = orNothing(() => ({
      registry: new ToolRegistrySnapshot(this.#boundary, registry as RegistryDocument),
      policy: policySnapshot(this.#boundary, policy as unknown as PolicyDocument, policyDigest),
    }));
    holdRelease(this.#held, number, { opened, tally });
    return undefined;
  }

  notePublication({ release = 0, registry_digest, policy_digest }: StoredEvent): void {
    const known = this.#published.get(release) ?? [];
    this.#published.set(release, [...new Set(known).add(`${registry_digest} ${policy_digest}`)]);
  }

  /** Ask at the end: a publication can reach the log after a call that it decided, or reach another shard. */
  get faults(): Fault[] {
    return [...this.#tallies.values()]
      .filter(({ number, digests }) => this.#published.get(number)?.includes(digests) === false)
      .map(({ number, position }) => ({
        code: "wrong_release",
        message: `These are not the tools and the policy that the log says were published as release ${number}.`,
        ...position,
      }));
  }

  /** How many decisions were derived from releases that no event vouches for. */
  get unvouched(): number {
    const tallies = [...this.#tallies.values()].filter(({ number }) => !this.#published.has(number));
    return tallies.reduce((sum, { derived }) => sum + derived, 0);
  }
}

/** Whether this version can enforce all that a release says about a tool. Reading throws at what it cannot. */
export function understands({ registry, policy }: ActiveRelease, tool: string): boolean {
  const definition = registry.definition(tool);
  return !definition || orNothing(() => [registry.lookup(tool), policy.about(definition)]) !== undefined;
}
