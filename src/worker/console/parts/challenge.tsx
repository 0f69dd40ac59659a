/** What the inbox and a challenge's own page both show. */
import type { Challenge } from "../../../../schemas/challenges.ts";
import { timeLeft } from "../time-left.ts";
import { Badge } from "./blocks.tsx";
import { Code, Codes, Text, Value } from "./text.tsx";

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

export function Arguments({ of: { arguments: args } }: { of: Challenge }) {
  return Object.keys(args ?? {}).length > 0 ? <Value of={args} /> : <p class="muted">It has no arguments.</p>;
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
            <Text>{message}</Text> {rule && <small>{rule}</small>}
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
