import type { Challenge } from "../../../../schemas/challenges.ts";
import { Refused as RefusedByApi } from "../../../client/index.ts";
import { markedResources } from "../../../core/approval/asking.ts";
import { editableIn } from "../../../core/approval/edit.ts";
import { qualifiedFor } from "../../../core/approval/quorum.ts";
import { findOffer } from "../../../core/approval/reach.ts";
import { counted } from "../../../core/counted.ts";
import { responderOf } from "../../credentials/responder.ts";
import { Empty, Facts, More, NoDefaultButton, Notice } from "../parts/blocks.tsx";
import { Arguments, Directory, Influence, needsSignature, Requirements, Risk, TimeLeft } from "../parts/challenge.tsx";
import { Code, Resources, Text } from "../parts/text.tsx";
import { field, get, post, type View, type Visit } from "../visit.ts";

const PAGE_ITEMS = 50;
/** The service ends a page early once it has looked through many calls that are not for this person. */
const MOST_LISTINGS = 4;

export const inboxPages = [
  get("/inbox", ["approver"], (visit) => inbox(visit)),

  post("/inbox", ["approver"], async (visit) => {
    const verdict = field(visit, "verdict");
    if (verdict !== "approve" && verdict !== "reject") return inbox(visit);
    const chosen = visit.fields.getAll("challenge").slice(0, 2 * PAGE_ITEMS);
    const refused = (error: unknown) => (error instanceof RefusedByApi ? error.message : Promise.reject(error));
    const results = await Promise.all(
      chosen.map((value) => {
        const [id = "", digest = ""] = value.split(".");
        return visit.api.respond(id, { verdict, digest }).catch(refused);
      }),
    );
    const answered = results.filter((result) => typeof result !== "string");
    return inbox(visit, { verdict, answered, faults: results.filter((result) => typeof result === "string") });
  }),

  get("/signing", ["approver"], async (visit) =>
    visit.signIn ? visit.c.redirect(visit.href("/passkeys"), 303) : signing(visit),
  ),
];

interface Sent {
  readonly verdict: "approve" | "reject";
  readonly answered: readonly Challenge[];
  readonly faults: readonly string[];
}

/** The inbox hears of an answer a moment after its ledger does, so what was just `answered` is left out here. */
async function waitingFrom({ api }: Visit, from: string | undefined, answered: readonly Challenge[] = []) {
  const waiting: Challenge[] = [];
  let cursor = from;
  for (let listings = 0; listings < MOST_LISTINGS; listings++) {
    const page = await api.listChallenges({ limit: PAGE_ITEMS - waiting.length, cursor });
    waiting.push(...page.items.filter(({ id }) => !answered.some((each) => each.id === id)));
    cursor = page.cursor;
    if (!cursor || waiting.length === PAGE_ITEMS) break;
  }
  return { waiting, cursor };
}

async function inbox(visit: Visit, sent?: Sent): Promise<View> {
  const { href } = visit;
  const from = field(visit, "cursor");
  const { waiting, cursor } = await waitingFrom(visit, from, sent?.answered);
  const unmet = sent?.answered.filter(({ status }) => status === "pending").length ?? 0;

  const body = (
    <form
      class="stack inbox"
      method="post"
      action={href("/inbox")}
      autocomplete="off"
      data-poll={href("/inbox", { cursor: from })}
    >
      <NoDefaultButton />
      <div class="spread">
        <h1>Inbox</h1>
        <div class="aside">
          <span class="muted" id="waiting" role="status" data-live>
            {waiting.length > 0 && `${waiting.length}${cursor ? "+" : ""} waiting`}
          </span>
          <a href={href("/signing")}>Signing</a>
        </div>
      </div>
      {sent && sent.answered.length > 0 && (
        <Notice tone={sent.verdict === "approve" ? "allow" : "plain"}>
          {sent.verdict === "approve" ? "Approved" : "Rejected"} {counted(sent.answered.length, "call")}.
          {unmet > 0 && ` Others must still approve ${counted(unmet, "call")}.`}
        </Notice>
      )}
      {sent?.faults.map((fault) => (
        <Notice tone="deny">
          One answer was not taken. <Text>{fault}</Text>
        </Notice>
      ))}
      <ul class="stack" id="challenges">
        {waiting.map((challenge) => (
          <Item visit={visit} challenge={challenge} />
        ))}
      </ul>
      <div class="card nothing" id="nothing" data-live>
        {cursor || from ? (
          <Empty title="None of the calls here is for you">
            {cursor ? "Later ones may be." : <a href={href("/inbox")}>Earlier ones may be.</a>}
          </Empty>
        ) : (
          <Empty title="Nothing is waiting for you">A call that needs your answer appears here by itself.</Empty>
        )}
      </div>
      <div id="more" data-live hidden={!cursor}>
        <More href={cursor && href("/inbox", { cursor })} />
      </div>
      <p class="muted keys">
        <kbd>j</kbd> <kbd>k</kbd> move, <kbd>Enter</kbd> opens, <kbd>x</kbd> selects, <kbd>a</kbd> approves and{" "}
        <kbd>r</kbd> rejects the selected.
      </p>
      <div class="verdicts">
        <button type="submit" name="verdict" value="reject" class="danger" data-key="r">
          Reject <span data-selected>selected</span>
        </button>
        <button type="submit" name="verdict" value="approve" class="primary" data-key="a">
          Approve <span data-selected>selected</span>
        </button>
      </div>
    </form>
  );
  return { title: "Inbox", body, isNarrow: true };
}

/** A call can be answered from the list only if the list shows all of it, and it needs no signature. */
function Item({ visit, challenge }: { visit: Visit; challenge: Challenge }) {
  const { id, digest, tool, subject, offers, delegation_id, influence } = challenge;
  const resources = markedResources(challenge);
  const editable = editableIn(challenge, qualifiedFor(responderOf(visit.key, undefined), challenge));
  const mustOpen = !challenge.arguments
    ? "Its arguments are too long for the list."
    : needsSignature(challenge) && "It needs your signature.";
  return (
    <li class="card stack" id={id}>
      <div class="heading">
        {!mustOpen && (
          <input type="checkbox" name="challenge" value={`${id}.${digest}`} aria-labelledby={`about-${id}`} />
        )}
        <h2 id={`about-${id}`}>
          <a href={visit.href(`/challenges/${id}`)}>
            <code>{tool}</code>
          </a>{" "}
          <span>
            {delegation_id && "by a sub-agent "}for <Text>{subject}</Text>
          </span>
        </h2>
        <div class="aside">
          <Risk of={challenge} />
          <TimeLeft of={challenge} />
        </div>
      </div>
      {challenge.arguments && <Arguments of={challenge} />}
      {resources.some(({ kind, opaque, asks }) => asks || opaque || kind === "path") && <Resources of={resources} />}
      <Directory of={challenge} />
      <Requirements of={challenge} />
      {influence?.labels.includes("untrusted") && <Influence of={challenge} />}
      {mustOpen && <p class="muted">{mustOpen} Open it to answer.</p>}
      {editable.length > 0 && <a href={visit.href(`/challenges/${id}`)}>Open it to change its arguments</a>}
      {findOffer(offers, "similar") && <a href={visit.href(`/challenges/${id}`)}>Open it to allow similar calls too</a>}
    </li>
  );
}

function signing({ key, tenant }: Visit): View {
  const body = (
    <section
      class="card stack"
      data-signing={key.public_key ?? ""}
      data-person={`${tenant}/${key.principal ?? key.id}`}
    >
      <h1>Signing</h1>
      <p>Some rules ask for your signature. This browser can make a key for that, which never leaves it.</p>
      <Facts
        of={{
          "Registered for you": key.public_key ? <Code>{key.public_key}</Code> : "None",
          "Yours in this browser": <span id="local-key">None</span>,
        }}
      />
      <p class="notice allow" id="is-ready" role="status" hidden>
        They match. You can sign in this browser.
      </p>
      <p class="notice confirm" id="to-register" role="status" hidden>
        Send this browser's public key to an admin. They make you an approver key with it, and you sign in here with
        that.
      </p>
      <p class="notice deny" id="cannot-sign" role="alert" hidden>
        This browser cannot make or keep an Ed25519 key. Sign with countersign approvals approve --sign.
      </p>
      <button type="button" class="primary" id="make-key" hidden>
        Make a key in this browser
      </button>
    </section>
  );
  return { title: "Signing", body, tab: "/inbox", isNarrow: true };
}
