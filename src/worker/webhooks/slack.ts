/** A click in Slack. Slack shows nothing of our answer to it, so what came of it goes to its `response_url`. */

import * as v from "valibot";
import { SlackClick } from "../../../schemas/webhooks.ts";
import { parseJson } from "../../lang/json/parse.ts";
import { isSlackDestination, post } from "../../platform/outbound.ts";
import { reportFailure } from "../../platform/report.ts";
import { slackReply } from "../../platform/slack-message.ts";
import { submitResponse } from "../credentials/responder.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";
import { asWebhook, type CallbackAddress, checkSlackSignature } from "./authenticate.ts";

type Address = CallbackAddress<"slack">;

/** Slack tells the person that the click failed unless it is acknowledged within 3 s. */
const ACKNOWLEDGE_MS = 2000;

/** Returns once the click has had its effect, or when Slack can wait no longer. The work then goes on. */
export async function takeInteraction(service: Service, address: Address, headers: Headers, body: Uint8Array) {
  const form = new URLSearchParams(new TextDecoder().decode(body));
  // Slack's probe of the certificate is not signed.
  if (form.has("ssl_check")) return;

  const work = (async () => {
    await asWebhook(service, address, async ({ sealed }) => {
      const { signingSecret } = await address.keyring.webhooks.unseal(sealed);
      checkSlackSignature(signingSecret, headers, body);
    });
    // Any other interaction, such as a click on the link, needs only to be acknowledged.
    const payload = parseJson(form.get("payload") ?? "");
    const click = v.safeParse(SlackClick, payload.ok && payload.value);
    if (!click.success) return;

    const reply = await answer(service, address, click.output).catch(replyToFailure);
    const { response_url: url } = click.output;
    if (url && isSlackDestination(url, service.env)) service.waitUntil(post(url, JSON.stringify(reply)));
  })();

  // A refusal that comes after the acknowledgement has nobody to go to.
  service.waitUntil(work.catch(() => {}));
  const late = Promise.withResolvers<void>();
  const timer = setTimeout(() => late.resolve(), ACKNOWLEDGE_MS);
  await Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}

function answer(service: Service, address: Address, { user, actions: [action] }: SlackClick) {
  const { action_id: verdict, value } = action;
  const [id, digest] = value;
  return asWebhook(service, address, async ({ approvers }, actor) => {
    const person = Object.hasOwn(approvers, user.id) && approvers[user.id];
    if (!person) return slackReply("Your Slack account is not among this webhook's approvers.", "ephemeral");

    const responder = { id: person.id, groups: person.groups ?? [], relayed: true };
    const { tool, subject, status } = await submitResponse(service, actor, id, { verdict, digest }, responder);
    const said = `${person.id} ${verdict === "approve" ? "approved" : "rejected"} ${tool} for ${subject}.`;
    return slackReply(status === "pending" ? `${said} It needs more approvals.` : said, "in_channel");
  });
}

function replyToFailure(error: unknown) {
  if (error instanceof Refused) return slackReply(error.refusal.detail, "ephemeral");
  reportFailure("request.failed", error, { route: "slack" });
  return slackReply("The service failed. Try again.", "ephemeral");
}
