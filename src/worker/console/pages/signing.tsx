import { Facts } from "../parts/blocks.tsx";
import { Code } from "../parts/text.tsx";
import { get, type View, type Visit } from "../visit.ts";

export const signingPages = [get("/signing", ["approver"], async (visit) => signing(visit))];

function signing({ key }: Visit): View {
  const body = (
    <section class="card stack" data-signing={key.public_key ?? ""}>
      <h1>Signing</h1>
      <p>Some rules ask for your signature. This browser can make a key for that, which never leaves it.</p>
      <Facts
        of={{
          "Registered for you": key.public_key ? <Code>{key.public_key}</Code> : "None",
          "In this browser": <span id="local-key">None</span>,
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
