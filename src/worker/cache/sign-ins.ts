import type { Head } from "../../../durable-objects/contract.ts";
import type { SignIn } from "../../../schemas/people.ts";
import { BoundedCache } from "../../lang/bounded-cache.ts";
import { jsonBytes } from "../../lang/json/write.ts";
import { tenantAt } from "../objects.ts";
import type { Platform } from "../service.ts";
import { SharedLoads } from "./shared-loads.ts";

/** What the tenant said of a sign-in, and at which revision. */
interface Finding {
  readonly signIn: SignIn | undefined;
  readonly revision: number;
}

const BYTES_KEPT = 4 * 1024 * 1024;
const ENTRY_BYTES = 200;

/**
 * People's sign-ins, which are too many for the head. Ending one raises the tenant's revision, so what was read at a
 * head's revision or later is as good as that head. A sign-in thus ends within the lease, and is not read again until
 * the tenant changes.
 */
export class SignIns {
  readonly #findings = new BoundedCache<Finding>(BYTES_KEPT);
  readonly #loads = new SharedLoads<Finding>();

  /** The sign-in, if it is live. */
  async get(platform: Platform, { tenant, revision }: Head, id: string): Promise<SignIn | undefined> {
    const name = `${tenant}/${id}`;
    const load = async () => {
      const found = await tenantAt(platform, tenant).findSignIn(id);
      return this.#findings.set(name, found, ENTRY_BYTES + jsonBytes(found.signIn ?? null));
    };
    const cached = this.#findings.get(name);
    const { signIn } =
      cached && cached.revision >= revision ? cached : await this.#loads.join(platform, `${name}/${revision}`, load);
    return signIn && Date.now() < Date.parse(signIn.expires_at) ? signIn : undefined;
  }
}
