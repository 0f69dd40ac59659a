import * as v from "valibot";
import { Challenge } from "../../../schemas/challenges.ts";
import { Callback } from "../../../schemas/webhooks.ts";
import { submitResponse, vouchFor } from "../credentials/responder.ts";
import { expectFormat, parseBody } from "../http/input.ts";
import { signedRoute } from "../http/route.ts";
import { asWebhook, checkStandardSignature, readAddress } from "../webhooks/authenticate.ts";
import { takeInteraction } from "../webhooks/slack.ts";

export const callbackRoutes = [
  signedRoute({
    method: "POST",
    path: "/v1/callbacks/standard/{address}",
    operation: "answerByWebhook",
    summary: "Answer a challenge, in a message signed with a webhook's secret",
    headers: {
      "webhook-id": "Any id for the message.",
      "webhook-timestamp": "Unix seconds.",
      "webhook-signature": "As Standard Webhooks defines it.",
    },
    documentedBody: Callback,
    response: Challenge,
    // No ids are remembered. A ledger counts one person's answer once, so a repeat changes nothing.
    async handle(c, service, body) {
      const address = readAddress(service, "standard", c.req.param("address"));
      checkStandardSignature(address.issuer.webhooks, address.id, c.req.raw.headers, body);
      // One secret signs in both directions. It is the `type` that keeps our own message from passing for an answer.
      const { challenge_id: id, approver, ...claim } = expectFormat(Callback, parseBody(body), "The body").data;
      return asWebhook(service, address, ({ groups = [] }, actor) =>
        submitResponse(service, actor, id, claim, vouchFor(approver, groups)),
      );
    },
  }),

  signedRoute({
    method: "POST",
    path: "/v1/callbacks/slack/{address}",
    operation: "answerBySlack",
    summary: "Take a Slack app's interactions, form-encoded and signed as Slack sends them",
    headers: { "X-Slack-Request-Timestamp": "Unix seconds.", "X-Slack-Signature": "As Slack defines it." },
    bodyLimit: "slack_body_bytes",
    response: v.void(),
    handle: (c, service, body) =>
      takeInteraction(service, readAddress(service, "slack", c.req.param("address")), c.req.raw.headers, body),
  }),
];
