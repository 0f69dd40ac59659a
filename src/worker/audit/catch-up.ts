/** A ledger may keep events for the deployment's audit delay. A query about one ledger has it send them first. */

import * as v from "valibot";
import { ledgerOf } from "../../../durable-objects/contract.ts";
import { ADDRESS_LENGTH, addressOf, SessionID } from "../../../schemas/ids.ts";
import { ownerOf } from "../../core/audit/logs.ts";
import { auditDelayMs } from "../../platform/audit-delay.ts";
import { reportFailure } from "../../platform/report.ts";
import type { Exchange } from "../http/route.ts";

const ADDRESS = new RegExp(`^[0-9a-f]{${ADDRESS_LENGTH}}$`);

/** A ledger that is stuck must not keep an auditor from what the log has. */
const PATIENCE_MS = 5000;

interface About {
  readonly subject?: string | undefined;
  readonly session?: string | undefined;
  readonly chain?: string | undefined;
}

/** This never fails. If the ledger fails, or is of a version that keeps nothing back, the log answers as it stands. */
export async function catchUp({ service, caller }: Exchange, { subject, session, chain }: About): Promise<void> {
  if (auditDelayMs(service.env) === 0) return;
  const address = v.is(SessionID, session)
    ? addressOf(session)
    : subject !== undefined
      ? caller.keyring.addressOf(subject)
      : ownerOf(chain ?? "");
  if (!ADDRESS.test(address)) return;

  const sent = ledgerOf(service.env, caller.head, address)
    .sendEvents()
    .catch((error) => reportFailure("object.failed", error, { part: "ledger", trace_id: service.trace?.id }));
  await new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    void sent.then(() => clearTimeout(timer)).then(resolve);
  });
}
