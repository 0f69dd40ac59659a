/** All that happened in a run, in order: the service's answers, the faults, and what the operator was told. */
export class History {
  readonly entries = [];
  readonly #clock;
  readonly #start: number;

  constructor(clock) {
    this.#clock = clock;
    this.#start = clock.now;
  }

  answer(exchange, status: number, text: string) {
    return this.#add(Object.assign(exchange, { kind: "answer", status, text, body: JSON.parse(text) }));
  }

  fault(fault: string, target = ""): void {
    this.#add({ kind: "fault", fault, text: `${fault} ${target}` });
  }

  /** A line that the product wrote to its console. */
  report(text: string): void {
    this.#add({ kind: "report", text });
  }

  /** An error of the product's own that left an object. */
  threw(where: string, error: Error): void {
    this.#add({ kind: "throw", text: `${where} threw ${error.name}: ${error.message}` });
  }

  of(kind: string) {
    return this.entries.filter((entry) => entry.kind === kind);
  }

  /** One line for each entry, for a person to read. */
  lines(): string[] {
    return this.entries.map((entry) => {
      const seconds = ((entry.time - this.#start) / 1000).toFixed(3).padStart(9);
      return `${seconds}  ${entry.kind.padEnd(6)}  ${describe(entry)}`;
    });
  }

  #add(entry) {
    entry.time = this.#clock.now;
    this.entries.push(entry);
    return entry;
  }
}

function describe({ kind, text, route, call, status, body }): string {
  if (kind === "report") return text.replace(/,"stack":.*/, "}");
  if (kind !== "answer") return text;
  const asked = call ? `${route} ${call.id} ${call.tool} ${call.arguments.amount ?? ""}` : route;
  const gist = (said) => [
    said.outcome ?? said.code ?? said.status,
    said.reasons?.map(({ code }) => code).join(),
    (said.receipt ?? said.authorization ?? said.challenge ?? said).id,
  ];
  return [asked.trim(), "→", status, ...(body.decisions ?? [body]).flatMap(gist)].filter(Boolean).join(" ");
}
