/** A click in Slack. Slack shows nothing of our answer to it, so what came of it goes to its `response_url`. */

import * as v from "valibot";
import type { Remember } from "../../../schemas/grants.ts";
import { addressOf, type ChallengeID } from "../../../schemas/ids.ts";
import { refusal } from "../../../schemas/problems.ts";
import { SlackClick } from "../../../schemas/webhooks.ts";
import { findOffer, termsOf } from "../../core/approval/reach.ts";
import { digestJson } from "../../core/digest.ts";
import { parseJson } from "../../lang/json/parse.ts";
import type { SlackSecrets } from "../../platform/derived-keys.ts";
import { isSlackDestination, post } from "../../platform/outbound.ts";
import { reportFailure } from "../../platform/report.ts";
import { slackReply } from "../../platform/slack-message.ts";
import { submitResponse } from "../credentials/responder.ts";
import { Refused } from "../http/problem.ts";
import { type Actor, ledgerAt } from "../objects.ts";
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
      const { signingSecret } = await address.issuer.secrets.unseal<SlackSecrets>(sealed);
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
  const verdict = action.action_id === "reject" ? "reject" : "approve";
  const [id, digest, offerDigest] = action.value;
  return asWebhook(service, address, async ({ approvers }, actor) => {
    const person = Object.hasOwn(approvers, user.id) && approvers[user.id];
    if (!person) return slackReply("Your Slack account is not among this webhook's approvers.", "ephemeral");

    const responder = { id: person.id, groups: person.groups ?? [], relayed: true };
    const remember = offerDigest === undefined ? undefined : await shownOffer(service, actor, id, offerDigest);
    const answered = await submitResponse(service, actor, id, { verdict, digest, remember }, responder);
    const { tool, subject, status, grant_id } = answered;
    const said = [
      `${person.id} ${verdict === "approve" ? "approved" : "rejected"} ${tool} for ${subject}.`,
      status === "pending" && "It needs more approvals.",
      offerDigest &&
        (remember && grant_id
          ? "Similar calls are allowed for this session."
          : "It had this answer already, so nothing new is remembered."),
    ];
    return slackReply(said.filter(Boolean).join(" "), "in_channel");
  });
}

/** The terms come from the ledger and never from the click, which only says which offer the message showed. */
async function shownOffer(
  service: Service,
  actor: Actor,
  id: ChallengeID,
  shown: string,
): Promise<Remember | undefined> {
  const { status, offers } = await ledgerAt(service, actor, addressOf(id)).readChallenge(id, undefined, 0);
  // The ledger will take the answer as a repeat, or say why it is late.
  if (status !== "pending") return undefined;
  const offer = findOffer(offers, "similar");
  if (offer && digestJson(offer) === shown) return { ...termsOf(offer, "approve"), lifetime: "session" };
  throw new Refused(
    refusal("digest_mismatch", "The challenge does not make the offer that was shown. Open it to answer."),
  );
}

function replyToFailure(error: unknown) {
  if (error instanceof Refused) return slackReply(error.refusal.detail, "ephemeral");
  reportFailure("request.failed", error, { route: "slack" });
  return slackReply("The service failed. Try again.", "ephemeral");
}
