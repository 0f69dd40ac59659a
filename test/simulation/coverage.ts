/** How much of each thing the runs did. A checker that is shown no receipts has checked nothing about them. */
import { decisionsOf, receiptsOf } from "./checker/answers.ts";
import { FAULTS } from "./faults.ts";
import { LOCAL_CHANGES } from "./local-reads.ts";

/** What a long series of runs must have met. */
const EXPECTED = {
  faults: FAULTS,
  answers: ["receipt", "receipt, again", "already_consumed", "binding_mismatch", "forbidden", "not_editable"],
  edits: ["made", "told", "carried", "run under the same id"],
  forgetting: ["erasure", "erasure and retention", "ledger gone"],
  reasons: ["approved", "quorum_not_met", "denied_by_rule", "no_matching_rule", "outside_scope", "session_ended"],
  "runs of the client": ["the tool succeeds", "the tool fails", "the tool is aborted"],
  "local reads": ["ran", "disputed", ...LOCAL_CHANGES.map((change) => `runs with ${change}`)],
};

export class Coverage {
  /** By heading, and then by name. */
  readonly counts = {
    faults: {},
    answers: {},
    edits: {},
    forgetting: {},
    reasons: {},
    "runs of the client": {},
    "local reads": {},
    events: {},
  };

  add({ history, log, calls, forgotten, local }): void {
    const count = (heading, name) => {
      this.counts[heading][name] = (this.counts[heading][name] ?? 0) + 1;
    };
    const answers = history.of("answer");
    const successes = answers.filter(({ status }) => status < 300);

    for (const { fault } of history.of("fault")) count("faults", fault);
    for (const { status, body } of answers) count("answers", status < 300 ? "success" : body.code);
    if (forgotten) count("forgetting", forgotten.retentionMs ? "erasure and retention" : "erasure");
    for (const { name, rows } of forgotten?.stored ?? [])
      if (name.startsWith("Ledger") && !rows.ledger) count("forgetting", "ledger gone");
    if (local) count("local reads", `runs with ${local.change}`);
    for (const event of local?.log ?? []) if (event.local) count("local reads", event.disputed ? "disputed" : "ran");
    const receipts = new Set();
    for (const { call, receipt } of receiptsOf({ successes })) {
      if (call.before) count("edits", "run under the same id");
      count("answers", receipts.has(receipt.id) ? "receipt, again" : "receipt");
      receipts.add(receipt.id);
    }
    for (const { decision } of decisionsOf({ successes })) {
      for (const { code } of decision.reasons) count("reasons", code);
      if (decision.edit) count("edits", "told");
    }
    for (const { throughClient, ending, error } of calls.values()) {
      if (throughClient) count("runs of the client", ending ? `the tool ${ending}` : error);
    }
    for (const { type, edit, carried_from } of log) {
      count("events", type);
      if (edit) count("edits", carried_from ? "carried" : "made");
    }
  }

  get missing(): string[] {
    return Object.entries(EXPECTED).flatMap(([heading, names]) => names.filter((name) => !this.counts[heading][name]));
  }

  toString(): string {
    const table = ([heading, counts]) => {
      const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
      const row = (name) => `${counts[name].toLocaleString("en").padStart(12)}  ${name}`;
      return [`${heading} (${total.toLocaleString("en")})`, ...Object.keys(counts).sort().map(row)].join("\n");
    };
    return Object.entries(this.counts).map(table).join("\n\n");
  }
}
