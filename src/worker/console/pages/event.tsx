import { ProofQuery } from "../../../../schemas/logs.ts";
import { readEvent } from "../../../core/audit/stored.ts";
import { expectFormat } from "../../http/input.ts";
import { Facts } from "../parts/blocks.tsx";
import { assetOf } from "../parts/layout.tsx";
import { Resources, shortId, Time, Value } from "../parts/text.tsx";
import { get } from "../visit.ts";

export const eventPages = [
  get("/events/:id", ["auditor"], async ({ api, href, id, can }) => {
    const [asked, index] = id.split("-");
    const [proof, { key }] = await Promise.all([
      api.getProof(expectFormat(ProofQuery, { log: asked, index }, "The address")),
      api.getAuditKey(),
    ]);
    if (!proof.event) throw new TypeError("An inclusion proof has its event.");
    const { type, time, log, session, resources, challenge_id: challenge } = readEvent(proof.event).event;
    const shownAbove = ["type", "time", session && "session", resources && "resources"];
    const rest = Object.fromEntries(Object.entries(proof.event).filter(([name]) => !shownAbove.includes(name)));

    const body = (
      <div class="stack">
        <h1>{type}</h1>
        <section class="card stack">
          <Facts
            of={{
              When: <Time of={time} />,
              Place: `Entry ${Number(index).toLocaleString("en")} of log ${log}`,
              Session: session && <a href={href(`/sessions/${session}`)}>{shortId(session)}</a>,
              Challenge: challenge && can("approver") && (
                <a href={href(`/challenges/${challenge}`)}>{shortId(challenge)}</a>
              ),
            }}
          />
        </section>
        <section class="card stack" data-proof={JSON.stringify(proof)}>
          <div class="spread">
            <h2>Is it in the log?</h2>
            <button type="button" class="primary" id="verify">
              Verify
            </button>
          </div>
          <p id="verdict" role="status">
            Your browser hashes this event, follows its proof to a checkpoint, and checks that checkpoint's signature.
          </p>
          <details>
            <summary>The verifier key</summary>
            <label>
              This one is from the service. Paste the one that you kept to rely on it less.
              <input id="key" value={key} spellcheck={false} />
            </label>
          </details>
          <script type="module" src={assetOf(href, "verify.js")} />
        </section>
        <section class="card stack">
          {resources && <h2>Resources</h2>}
          {resources && <Resources of={resources} />}
          <h2>Fields</h2>
          <Value of={rest} />
        </section>
      </div>
    );
    return { title: type, body, tab: "/activity", isNarrow: true };
  }),
];
