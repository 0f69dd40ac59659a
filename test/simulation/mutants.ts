/** Faults put into the product on purpose, to show that the simulation can fail. Each must break its own promise. */

export const MUTANTS = [
  {
    name: "no spent check",
    breaks: "at most once",
    edits: [
      {
        file: "durable-objects/ledger/consume.ts",
        find: "if (call.consumed) return alreadyConsumed(call);",
        replace: "",
      },
    ],
  },
  {
    name: "no dropping of repeats",
    breaks: "logged once",
    edits: [{ file: "durable-objects/audit-log/chains.ts", find: "!held.has(link.hash)", replace: "true" }],
  },
  {
    name: "no reservation",
    breaks: "budget",
    edits: [
      {
        file: "durable-objects/ledger/reservations.ts",
        // An authorization that is handed out then counts only once it is consumed.
        find: "post(tx, charge, at)",
        replace: "(at > tx.now ? { ...charge, bucket: -1 } : post(tx, charge))",
      },
    ],
  },
];
