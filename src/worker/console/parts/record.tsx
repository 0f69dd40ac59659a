/** What a call's page shows of its record. */

import type { LoggedEvent } from "../../../../schemas/audit.ts";
import type { RecordLine } from "../../../../schemas/records.ts";
import { placeOfEvent } from "../../../core/audit/calls.ts";
import { unlessMissing, type Visit } from "../visit.ts";
import { Card } from "./blocks.tsx";
import { Code } from "./text.tsx";
import { Value } from "./value.tsx";

/** The card of a call's arguments, from its latest record. A call that was not recorded has none. */
export async function argumentsCard({ api, can }: Visit, events: readonly LoggedEvent[]) {
  const event = events.findLast(({ record }) => record !== undefined);
  if (!event) return undefined;
  const record = can("records") && (await unlessMissing(api.getRecord(placeOfEvent(event))));
  const lacking = can("records")
    ? "Their record has expired."
    : "They were recorded. Reading them needs the role records.";
  return (
    <Card title="Arguments">{record ? <Recorded of={record} event={event} /> : <p class="muted">{lacking}</p>}</Card>
  );
}

const WITHHELD = {
  secret: "They were not kept: they may hold a secret, and were not found to fit the tool's schema.",
  size: "They were too large to record.",
};

function Recorded({ of: record, event }: { of: RecordLine; event: LoggedEvent }) {
  const { tool, arguments: args, arguments_json: text, cwd, withheld } = record;
  const isEmpty = args && Object.keys(args).length === 0;
  const absence = isEmpty ? "It has none." : !args && !text && withheld && WITHHELD[withheld];
  return (
    <>
      {event.tool === undefined && (
        <p>
          For <Code>{tool}</Code>, which is not registered
        </p>
      )}
      {absence ? <p class="muted">{absence}</p> : <Value of={args ?? text} />}
      {cwd && (
        <p class="muted">
          In <Code>{cwd}</Code>
        </p>
      )}
    </>
  );
}
