/** What the inbox and a challenge's own page both show. */
import type { Challenge } from "../../../../schemas/challenges.ts";
import { layOutArguments } from "../../../core/approval/shown.ts";
import { timeLeft } from "../time-left.ts";
import { Badge } from "./blocks.tsx";
import { Code, Codes, Message } from "./text.tsx";
import { LaidOut, Value } from "./value.tsx";

const LABELS = {
  untrusted: "has read untrusted content",
  private: "has read private data",
  unknown: "may have read more than its host reported",
};

export function needsSignature({ requirements }: Challenge): boolean {
  return requirements.some(({ signed }) => signed);
}

/** The browser's clock may be wrong, so its script is told how long is left, and not when that ends. */
export function TimeLeft({ of: { expires_at } }: { of: Challenge }) {
  const ms = Date.parse(expires_at) - Date.now();
  return (
    <span class="left" data-left={ms}>
      {timeLeft(ms)}
    </span>
  );
}

export function Risk({ of: { risk } }: { of: Challenge }) {
  return <Badge of={risk}>{risk} risk</Badge>;
}

/** The incidental arguments come last and apart, so that a model's description is not taken for the call. */
export function Arguments({ of: challenge }: { of: Challenge }) {
  const { significant, incidental, nested, hasMarks } = layOutArguments(challenge);
  if (!significant && !incidental) return <p class="muted">It has no arguments.</p>;
  return (
    <>
      {significant && <LaidOut of={significant} />}
      {hasMarks && <small>What is underlined needs approval.</small>}
      {(incidental || nested.length > 0) && (
        <div class="incidental stack tight">
          <small>Not checked, and no proof of what will run</small>
          {incidental && <LaidOut of={incidental} />}
          {nested.length > 0 && (
            <p>
              What is at <Codes of={nested} /> above
            </p>
          )}
        </div>
      )}
    </>
  );
}

/** What relative paths and commands mean depends on it. */
export function Directory({ of: { cwd } }: { of: Challenge }) {
  return cwd ? (
    <p class="muted">
      In <Code>{cwd}</Code>
    </p>
  ) : null;
}

/** Why the call was stopped, with the values that each rule shows and how far its quorum has come. */
export function Requirements({ of: { id, requirements } }: { of: Challenge }) {
  return (
    <ul class="reasons">
      {requirements.map(({ rule, message, show, need, have, from, signed }, at) => (
        <li>
          <p>
            <Message>{message}</Message> {rule && <small>{rule}</small>}
          </p>
          {show && <Value of={show} />}
          {(need > 1 || from || signed) && (
            <p class="quorum" id={`quorum-${id}-${at}`} data-live>
              <progress value={have} max={need} aria-label="Approvals so far" />
              <span>
                {have} of {need} {signed && "signed "}
                {need === 1 ? "approval" : "approvals"}
                {from === "subject" && ", from the subject"}
                {typeof from === "object" && [" from ", <Codes of={from.groups} />]}
              </span>
            </p>
          )}
        </li>
      ))}
    </ul>
  );
}

export function Influence({ of: { influence } }: { of: Challenge }) {
  const { labels = [], sources = [] } = influence ?? {};
  if (labels.length === 0) return <p class="muted">The agent has read nothing untrusted or private.</p>;
  const said = new Intl.ListFormat("en").format(labels.map((label) => LABELS[label]));
  return (
    <p class={labels.includes("untrusted") ? "warning" : "muted"}>
      The agent {said}. {sources.length > 0 && <Codes of={sources} />}
    </p>
  );
}
