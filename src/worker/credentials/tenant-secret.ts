/** Which master secret a tenant is under. Under any other, each of its subjects would get a new and empty ledger. */
import { type Head, tenantOf } from "../../../durable-objects/contract.ts";
import { ADDRESS_LENGTH } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import { fingerprintOf, masterOf } from "../../platform/derived-keys.ts";
import { queryEvents } from "../audit/events.ts";
import { Logs } from "../audit/logs.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";
import { Keyring } from "./keyring.ts";

/** The chain of a ledger begins with its address. */
const LEDGER_CHAIN = new RegExp(`^([0-9a-f]{${ADDRESS_LENGTH}})-`);

/** Every head that is fetched passes through here before it is used. */
export async function underKnownSecret(service: Service, sent: Head): Promise<Head> {
  const head = await recognise(service, sent);
  if (head) return head;
  const cure = `Set that one as PREVIOUS_MASTER_SECRET, and run \`countersign secret move ${sent.tenant}\`.`;
  throw new Refused(refusal("not_configured", `This tenant is under another master secret. Nothing is lost. ${cure}`));
}

/**
 * The head, if the tenant is under a secret that is in force. A tenant from an earlier version has no fingerprint, and
 * gets one here. Outside a rotation a caller's credential shows the secret, so that no call depends on the log. Otherwise
 * the log pairs a subject with an address, which only one secret derives. Until it does, there is no ledger to lose.
 */
export async function recognise(service: Service, head: Head): Promise<Head | undefined> {
  const [{ secrets }, { tenant }] = [service, head];
  if (head.secret) return masterOf(secrets, tenant, head.secret) === undefined ? undefined : head;
  if (secrets.length === 1 && service.isVouchedFor(tenant)) return withFingerprint(service, head, secrets[0]);

  const known = await findLedger(new Logs(service, head));
  if (!known) return head;
  const master = secrets.find((each) => new Keyring(each, tenant).addressOf(known.subject) === known.address);
  return master === undefined ? undefined : withFingerprint(service, head, master);
}

async function withFingerprint({ env }: Service, head: Head, master: string): Promise<Head> {
  const fingerprint = fingerprintOf(master, head.tenant);
  // During a deploy the object may not have this method yet. The next fetch of the head then tries again.
  await tenantOf(env, head.tenant)
    .noteSecret(fingerprint)
    .catch(() => {});
  return { ...head, secret: { fingerprint } };
}

async function findLedger(logs: Logs): Promise<{ subject: string; address: string } | undefined> {
  let cursor: string | undefined;
  do {
    const page = await queryEvents(logs, { cursor });
    for (const { subject, chain } of page.items) {
      const address = LEDGER_CHAIN.exec(chain)?.[1];
      if (subject !== undefined && address !== undefined) return { subject, address };
    }
    cursor = page.cursor;
  } while (cursor !== undefined);
  return undefined;
}
