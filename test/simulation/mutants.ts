/** Faults put into the product on purpose, at least one for each promise of docs/threat-model.md. */

const DECISION = "src/core/policy/decision.ts";

const mutant = (promise: number, name: string, breaks: RegExp, file: string, find: string, replace: string) => ({
  promise,
  name,
  breaks,
  edits: [{ file, find, replace }],
});

export const MUTANTS = [
  mutant(1, "no allow rule needed", /^default deny:/, DECISION, "allowing.length === 0", "false"),
  mutant(
    2,
    "an agent may attest",
    /^no authority:/,
    "src/worker/routes/authorize.ts",
    "caller.session && ATTESTED",
    "false && ATTESTED",
  ),
  mutant(
    3,
    "no spent check",
    /^at most once:/,
    "src/core/state/consume.ts",
    "if (call.consumed) return alreadyConsumed(call);",
    "",
  ),
  mutant(
    4,
    "an approval is not spent",
    /^approval:/,
    "src/core/state/confirm.ts",
    'if (challenge) endChallenge(draft, challenge, "used");',
    "",
  ),
  mutant(4, "a mode waives a quorum", /^(approval|quorum):/, DECISION, "due.filter(({ firm }) => firm)", "[]"),
  mutant(
    5,
    "a delegation does not bind",
    /^narrowing:/,
    "src/core/authority/input.ts",
    "context.delegations.map(({ scope }) => scope),\n",
    "[],",
  ),
  mutant(
    5,
    "no reservation",
    /^budget:/,
    "src/core/settle.ts",
    // An authorization that is handed out is then posted so long ago that it has left every window.
    "order.consume ? draft.now : authorization.expiresAt",
    "order.consume ? draft.now : 0",
  ),
  mutant(
    5,
    "a new session resets a budget",
    /^budget:/,
    "src/core/policy/counters.ts",
    'per === "session" ?',
    "true ?",
  ),
  mutant(
    5,
    "a tenant's total is taken for zero",
    /^budget:/,
    "durable-objects/ledger/tenant-totals.ts",
    "return (reading?.total ?? 0n) + change;",
    "return change;",
  ),
  mutant(
    5,
    "a tenant's counter takes a late update",
    /^budget:/,
    "durable-objects/counter/counter.ts",
    "seen !== undefined && version <= seen",
    "false",
  ),
  mutant(
    6,
    "no dropping of repeats",
    /^logged once:/,
    "durable-objects/audit-log/chains.ts",
    "!held.has(link.hash)",
    "true",
  ),
  mutant(
    6,
    "unsent events are deleted",
    /^(arrival|whole chains):/,
    "durable-objects/storage/outbox.ts",
    '"DELETE FROM outbox WHERE id <= ?"',
    '"DELETE FROM outbox WHERE ?"',
  ),
  mutant(
    7,
    "an allow silences later denials",
    /^rule order:/,
    DECISION,
    'saying("deny");',
    'saying("deny").filter((rule) => !saying("allow").some((allow) => values.indexOf(allow) < values.indexOf(rule)));',
  ),
  mutant(
    8,
    "an error quotes the arguments",
    /^privacy:/,
    "src/core/registry/proposal.ts",
    'deny("invalid_arguments", describeError(error, "argument"),',
    'deny("invalid_arguments", describeError(error, "argument") + JSON.stringify(proposal.arguments),',
  ),
];
