/** What webhooks are sent, and for how long it is tried. */
import type { Challenge } from "../../schemas/challenges.ts";
import type { CheckpointNews } from "../../schemas/logs.ts";
import { timestamp } from "../../schemas/primitives.ts";
import { writeJson } from "../../src/lang/json/write.ts";
import { slackQuestion } from "../../src/platform/slack-message.ts";
import type { Message } from "./deliveries.ts";
import type { ChallengeNews } from "./listing.ts";

const CLOSED_TRIED_MS = 3_600_000;
/** A sealed log's last checkpoint has no successor to make up for it, so an endpoint gets days to come back. */
const CHECKPOINT_TRIED_MS = 72 * 3_600_000;

export function challengeMessage(type: ChallengeNews, challenge: Challenge, now: number): Message {
  return {
    type,
    topic: challenge.id,
    endsAt: type === "challenge.opened" ? Date.parse(challenge.expires_at) : now + CLOSED_TRIED_MS,
    bodyFor({ kind, link }) {
      const url = link.replaceAll("{id}", challenge.id);
      if (kind === "slack") return writeJson(slackQuestion(challenge, url));
      return writeJson({ type, timestamp: timestamp(now), data: { ...challenge, url } });
    },
  };
}

export function checkpointMessage(data: CheckpointNews, now: number): Message {
  const type = "audit.checkpoint";
  const body = writeJson({ type, timestamp: timestamp(now), data });
  return { type, topic: data.id, endsAt: now + CHECKPOINT_TRIED_MS, bodyFor: () => body };
}
