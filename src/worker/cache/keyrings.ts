import type { Head } from "../../../durable-objects/contract.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { LastingKeys, type Secrets } from "../../platform/derived-keys.ts";
import { type Credential, readCredential } from "../credentials/bearer.ts";
import { type Issued, Issuer, Keyring } from "../credentials/keyring.ts";

const TENANTS_KEPT = 1000;
const CREDENTIAL_CHARACTERS_KEPT = 2 * 1024 * 1024;

/** A tenant's keyrings while it is under one secret. They differ only in which secret they issue under. */
interface Opened {
  readonly fingerprint: string | undefined;
  readonly current: Keyring;
  readonly previous: Keyring;
  /** `current` or `previous`, whichever has the secret that the tenant is under. */
  readonly own: Keyring;
}

/** The keys that come from one set of master secrets, and the credentials that those have been found to have made. */
export class Keyrings {
  readonly #secrets: Secrets;
  readonly #issuers = new BoundedCache<Issuer>(TENANTS_KEPT);
  readonly #opened = new BoundedCache<Opened>(TENANTS_KEPT);
  /** Only credentials whose MAC was right. Whether a credential is still live is asked afresh each time. */
  readonly #credentials = new BoundedCache<Credential>(CREDENTIAL_CHARACTERS_KEPT);
  /** The tenants of those credentials. */
  readonly #vouched = new BoundedCache<true>(TENANTS_KEPT);

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  areFrom([current, previous]: Secrets): boolean {
    return current === this.#secrets[0] && previous === this.#secrets[1];
  }

  issuer(tenant: string): Issuer {
    return this.#issuers.get(tenant) ?? this.#issuers.set(tenant, new Issuer(this.#secrets[0], tenant, this.#secrets));
  }

  async of(head: Head, credential: Issued | undefined): Promise<Keyring> {
    const cached = this.#opened.get(head.tenant);
    const opened = cached && cached.fingerprint === head.secret?.fingerprint ? cached : await this.#open(head);
    if (!credential) return opened.own;
    return credential.isPrevious ? opened.previous : opened.current;
  }

  credential(text: string): Credential | undefined {
    const cached = this.#credentials.get(text);
    if (cached) return cached;
    // A token may be a slice of a request's body, all of which the cache would then keep alive.
    const copy = structuredClone(text);
    const credential = readCredential(copy, (tenant) => this.issuer(tenant));
    if (!credential) return undefined;
    this.#vouched.set(credential.tenant, true);
    return this.#credentials.set(copy, credential, text.length);
  }

  isVouchedFor(tenant: string): boolean {
    return this.#vouched.get(tenant) ?? false;
  }

  async #open({ tenant, secret }: Head): Promise<Opened> {
    const secrets = this.#secrets;
    const lasting = await LastingKeys.open(secrets, tenant, secret);
    const under = (master: string) => new Keyring(master, tenant, secrets, lasting, secret?.moved);
    const current = under(secrets[0]);
    const previous = secrets[1] === undefined ? current : under(secrets[1]);
    const own = lasting.master === secrets[0] ? current : previous;
    return this.#opened.set(tenant, { fingerprint: secret?.fingerprint, current, previous, own });
  }
}
