/** Which master secret a tenant is under. Under any other, each of its subjects would get a new and empty ledger. */
import { type Head, tenantOf } from "../../../durable-objects/contract.ts";
import { ADDRESS_LENGTH } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import { fingerprintOf, masterOf, secretsOf } from "../../platform/derived-keys.ts";
import { queryEvents } from "../audit/events.ts";
import { Logs } from "../audit/logs.ts";
import { Refused } from "../http/problem.ts";
import type { Platform } from "../service.ts";
import { Keyring } from "./keyring.ts";

/** The chain of a ledger begins with its address. */
const LEDGER_CHAIN = new RegExp(`^([0-9a-f]{${ADDRESS_LENGTH}})-`);

/** Every head passes through here before it is used. */
export async function underKnownSecret(platform: Platform, sent: Head): Promise<Head> {
  const head = await recognise(platform, sent);
  if (head) return head;
  const cure = `Set that one as PREVIOUS_MASTER_SECRET, and run \`countersign secret move ${sent.tenant}\`.`;
  throw new Refused(refusal("not_configured", `This tenant is under another master secret. Nothing is lost. ${cure}`));
}

/**
 * The head, if the tenant is under a secret that is in force. A tenant from an earlier version has no fingerprint, and
 * gets one here: its log pairs a subject with an address, which only one secret derives. Until then it has no ledger to lose.
 */
export async function recognise(platform: Platform, head: Head): Promise<Head | undefined> {
  const [secrets, { tenant }] = [secretsOf(platform.env), head];
  if (head.secret) return masterOf(secrets, tenant, head.secret) === undefined ? undefined : head;

  const known = await findLedger(new Logs(platform, head));
  if (!known) return head;
  const master = secrets.find((each) => new Keyring(each, tenant).addressOf(known.subject) === known.address);
  if (master === undefined) return undefined;
  const fingerprint = fingerprintOf(master, tenant);
  // During a deploy the object may not have this method yet. The next fetch of the head then tries again.
  await tenantOf(platform.env, tenant)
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
