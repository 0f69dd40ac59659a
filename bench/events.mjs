// The events that ledgers record for allowed calls, chained by the service's own code.
import { randomBytes } from "node:crypto";
import { importSource } from "./source.mjs";

const { emptyChain, extendChain } = await importSource("../src/core/audit/chain.ts");

export const EVENTS_PER_CALL = 3;

export const RARE_TOOL = "payments.close_account";
const RARE_EVERY = 170;
let made = 0;

const hex = (digits) => randomBytes(digits / 2).toString("hex");

export class Ledger {
  #address = hex(24);
  #session = `ses_${this.#address}${hex(20)}`;
  #key = `key_${hex(20)}`;
  #calls = 0;
  tail = emptyChain(`${this.#address}-${hex(8)}`);

  /** The next `calls` calls, as the lines of one drain. */
  batch(calls) {
    const time = new Date().toISOString();
    const lines = Array.from({ length: calls }, () => this.#call()).flatMap((bodies) =>
      bodies.map((body) => {
        const { link, line } = extendChain(this.tail, body, time);
        this.tail = link;
        return line;
      }),
    );
    return { chain: this.tail.chain, seq: this.tail.seq, lines: lines.join("\n") };
  }

  #call() {
    const n = this.#calls++;
    const random = randomBytes(32);
    const id = (prefix, digits) => `${prefix}_${this.#address}${random.toString("hex").slice(0, digits)}`;
    const call = {
      subject: `subject-${this.#address.slice(0, 6)}`,
      session: this.#session,
      key: this.#key,
      tool: made++ % RARE_EVERY === 0 ? RARE_TOOL : `payments.transfer_${n % 20}`,
      call_id: `call_${n}`,
      commitment: random.toString("base64url"),
    };
    const [decision_id, authorization_id] = [id("dec", 20), id("aut", 56)];
    const verdict = {
      outcome: "allow",
      release: 1,
      tool_version: 1,
      capabilities: ["data.write"],
      resources: [{ kind: "account", value: `acct_${n % 1000}` }],
      reasons: ["allowed_by_rule"],
      rules: [`${call.tool}-0`],
    };
    return [
      { type: "call.allow", ...call, ...verdict, decision_id },
      { type: "authorization.issued", ...call, authorization_id, decision_id },
      { type: "authorization.consumed", ...call, authorization_id, receipt_id: id("rcp", 44) },
    ];
  }
}
